//! Reads `wa [PROFILE] RESOURCE ACTION [ARGUMENTS]`, with global flags anywhere.

mod grammar;
pub mod route;
mod suggest;

use std::env;
use std::ffi::OsString;

use wa_common::error::quoted;
use wa_common::settings::proxy::without_password;
use wa_common::step::step;
use wa_common::time::{DURATION_FORMS, parse_duration};
use wa_common::{Error, OperationId, Paths, ProfileName, Reason, Result};
use wa_proto::v1::Call;
use wa_proto::{Command, rpc};

use self::grammar::Given;
use self::route::Route;
use crate::console::{Fields, Format, Options};
use crate::job::Request;
use crate::reference::flags;

pub enum Line {
    Version,
    /// The help for a command, for the commands under some words, or, with none, for `wa`.
    Help(String),
    Run(Box<Invocation>),
}

pub struct Invocation {
    pub request: Request,
    pub output: Options,
    pub dry_run: bool,
}

/// `is_machine` says that no person reads the output, so an unfinished command gets no help page.
pub fn parse(words: &[OsString], paths: &Paths, is_machine: bool) -> Result<Line> {
    let words =
        words.iter().map(|word| word.to_str()).collect::<Option<Vec<_>>>().ok_or_else(|| {
            Error::new(
                Reason::InputInvalid,
                "An argument is not UTF-8 text. Convert it with iconv.",
            )
        })?;
    understand(&words, paths, is_machine).map_err(|error| {
        // An error quotes the word to blame, so it is made again from words that are fit to show.
        let masked: Vec<_> = words.iter().map(|word| mask_login(word)).collect();
        let masked: Vec<_> = masked.iter().map(String::as_str).collect();
        understand(&masked, paths, is_machine).err().unwrap_or(error)
    })
}

fn mask_login(word: &str) -> String {
    match word.rsplit_once('@') {
        Some((login, _)) if login.contains(':') => without_password(word),
        _ => word.to_owned(),
    }
}

fn understand(words: &[&str], paths: &Paths, is_machine: bool) -> Result<Line> {
    let has = |names: [&str; 2]| {
        words.iter().take_while(|word| **word != "--").any(|word| names.contains(word))
    };
    if has(["--version", "-V"]) {
        return Ok(Line::Version);
    }
    let route = Route::find(words, paths);
    let wants_help = route.is_help || has(["--help", "-h"]);
    match (route.command(), route.stray) {
        (Some(_), _) if wants_help => Ok(Line::Help(route.path)),
        (Some(command), _) => Ok(Line::Run(Box::new(invocation(command, &route, paths)?))),
        (None, None) if wants_help || (words.is_empty() && !is_machine) => {
            Ok(Line::Help(route.path))
        }
        (None, _) => Err(suggest::no_command(&route, paths)),
    }
}

/// The command at `path`, whose words may also be joined by dots.
pub fn command_at(path: &str) -> Result<&'static Command> {
    let path = known_words(path)?;
    let found = Command::by_path(&path).filter(|command| !command.hidden);
    found.ok_or_else(|| suggest::unknown(&path, None))
}

/// `path` with spaces between its words, if some command starts with them.
pub fn known_words(path: &str) -> Result<String> {
    let words: Vec<_> = path.split([' ', '.']).filter(|word| !word.is_empty()).collect();
    let mut route = Route::default();
    match words.into_iter().find(|word| !route.extend(word)) {
        Some(stray) => Err(suggest::unknown(&route.path, Some(stray))),
        None => Ok(route.path),
    }
}

fn invocation(command: &'static Command, route: &Route, paths: &Paths) -> Result<Invocation> {
    let given = Given::parse(command, &route.rest)?;
    let output = output(command, &given)?;
    let timeout = given.value("timeout").map(|typed| {
        let length = parse_duration(typed).filter(|length| !length.is_zero());
        length.ok_or_else(|| {
            invalid("timeout", &format!("a duration such as {DURATION_FORMS}"), typed)
        })
    });
    let operation_id = given.value(flags::OPERATION_ID.name).map(OperationId::parse).transpose()?;
    let request = Request {
        // An empty one is a wrong one, so that a script's slip gives no more rights.
        token: std::env::var_os("WA_TOKEN").map(|token| token.display().to_string()),
        command,
        timeout: timeout.transpose()?,
        max_input_bytes: bytes(&given, "max-input-bytes", flags::DEFAULT_MAX_INPUT_BYTES)?,
        profile: profile(command, route.profile, paths)?,
        arguments: given.arguments(command),
        call: Call {
            yes: given.has("yes"),
            allow_dangerous: given.has("allow-dangerous"),
            operation_id: operation_id.map(|id| id.to_string()).unwrap_or_default(),
            ..Call::default()
        },
        all_pages: given.has(flags::ALL.name),
    };
    Ok(Invocation { request, output, dry_run: given.has("dry-run") })
}

fn output(command: &Command, given: &Given) -> Result<Options> {
    if given.has("jsonl") && command.report {
        let message = format!("`{}` answers with one object. Use --json.", command.path);
        return Err(Error::new(Reason::OutputOneObject, message));
    }
    let fields = given.value("json").filter(|_| !given.has("dry-run")).map(|typed| {
        Fields::parse(typed).ok_or_else(|| invalid("json", "fields such as id,message.text", typed))
    });
    Ok(Options {
        format: format(command, given)?,
        fields: fields.transpose()?,
        quiet: given.has("quiet"),
        debug: given.has("debug"),
        no_input: given.has("no-input"),
        no_pager: given.has("no-pager"),
        max_bytes: bytes(given, "max-output-bytes", flags::DEFAULT_MAX_OUTPUT_BYTES)?,
    })
}

fn format(command: &Command, given: &Given) -> Result<Format> {
    let chosen = Format::chosen(given.has("json"), given.has("jsonl"), given.has("no-json"));
    if given.has("no-json") && chosen != Format::Text {
        let message = "--no-json does not go with --json or --jsonl. Leave one out.";
        return Err(Error::new(Reason::ConflictingOptions, message));
    }
    // `store export` has an argument of that name.
    let named = flags::of(command).find(|flag| flag.name == flags::FORMAT.name);
    match (named.and_then(|flag| given.value(flag.name)), chosen) {
        (None, _) | (Some("json"), Format::Jsonl) => Ok(chosen),
        (Some("json"), _) => Ok(Format::Json),
        (Some("table"), Format::Automatic | Format::Text) => Ok(Format::Text),
        (Some("table"), _) => {
            let message = "--format table does not go with --json or --jsonl. Leave one out.";
            Err(Error::new(Reason::ConflictingOptions, message))
        }
        (Some(other), _) => Err(invalid("format", "table or json", other)),
    }
}

/// A limit in bytes, where 0 is none.
fn bytes(given: &Given, flag: &str, default: u64) -> Result<Option<u64>> {
    let limit = given.value(flag).map_or(Ok(default), |typed| {
        typed.trim().parse().map_err(|_| invalid(flag, "a whole number of bytes", typed))
    })?;
    Ok(Some(limit).filter(|&limit| limit > 0))
}

fn invalid(flag: &str, expected: &str, typed: &str) -> Error {
    Error::new(Reason::InvalidValue, format!("--{flag} takes {expected}, not {}.", quoted(typed)))
        .detail("argument", flag.replace('-', "_"))
}

fn profile(command: &Command, typed: Option<&str>, paths: &Paths) -> Result<Option<ProfileName>> {
    let from_env = env::var("WA_PROFILE").ok().filter(|name| !name.is_empty());
    if let Some(name) = typed.or(from_env.as_deref()) {
        return ProfileName::parse(name).map(Some);
    }
    if command.no_profile {
        return Ok(None);
    }
    let profiles: Vec<_> = paths.profiles().iter().map(ProfileName::to_string).collect();
    let example = ProfileName::parse(profiles.first().map_or("personal", String::as_str))?;
    let message = format!(
        "Name a profile, as in `wa {example} {}`, or set WA_PROFILE. {}",
        command.path,
        if profiles.is_empty() {
            "There is none yet.".to_owned()
        } else {
            format!("The profiles are: {}.", profiles.join(", "))
        }
    );
    let error = Error::new(Reason::ProfileMissing, message).detail("profiles", &profiles);
    Err(if profiles.is_empty() {
        error.next(step(Some(&example), rpc::Setup, &[], "To make one and link it"))
    } else {
        error
    })
}

#[cfg(test)]
mod tests;
