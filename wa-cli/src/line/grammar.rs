//! Parses the flags and arguments of one command with clap. Values stay text here:
//! `wa_common::arguments` types and checks them, as it does for every other caller.

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, ArgMatches};
use serde_json::Value;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::table::Arguments;
use wa_proto::{Arg, Command, Kind};

use super::suggest;
use crate::reference::flags::{self, Flag};

pub struct Given(ArgMatches);

impl Given {
    pub fn parse(command: &'static Command, words: &[&str]) -> Result<Self> {
        let grammar = clap::Command::new("wa")
            .no_binary_name(true)
            .disable_help_flag(true)
            .args(flags::GLOBAL.iter().chain(flags::of(command)).map(flag))
            .args(command.args.iter().map(argument));
        let matches = grammar.try_get_matches_from(attach_negatives(command, words));
        matches.map(Self).map_err(|mistake| explain(command, &mistake))
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.try_contains_id(&id(flag)).unwrap_or(false)
    }

    pub fn value(&self, flag: &str) -> Option<&str> {
        self.0.try_get_one::<String>(&id(flag)).ok().flatten().map(String::as_str)
    }

    /// The command's own arguments, as they were typed.
    pub fn arguments(&self, command: &Command) -> Arguments {
        let values = |arg: &Arg| self.0.get_many::<String>(arg.field.name).into_iter().flatten();
        let mut arguments = Arguments::new();
        for arg in command.args {
            let earlier = command.args.iter().filter(|it| it.overflow == Some(arg.field.name));
            let overflow = earlier.flat_map(|earlier| values(earlier).skip(1));
            let all: Vec<_> = overflow.chain(values(arg)).map(String::as_str).collect();
            if let Some(&first) = all.first() {
                let value: Value = if arg.field.repeated { all.into() } else { first.into() };
                arguments.insert(arg.field.name.to_owned(), value);
            }
        }
        arguments
    }
}

/// Keeps a flag apart from a command's field of the same name.
fn id(flag: &str) -> String {
    format!("--{flag}")
}

fn flag(flag: &Flag) -> clap::Arg {
    let arg = clap::Arg::new(id(flag.name)).long(flag.name).action(ArgAction::Set);
    // An alias or a wrapper script may have given a flag already; but a write has one name.
    let is_repeatable = flag.name != flags::OPERATION_ID.name;
    let arg = if is_repeatable { arg.overrides_with(id(flag.name)) } else { arg };
    match flag.value {
        None => arg.num_args(0),
        Some(name) if flag.takes_word() => arg.value_name(name),
        Some(_) => arg.num_args(0..=1).require_equals(true),
    }
}

fn argument(declared: &Arg) -> clap::Arg {
    let is_repeatable = declared.field.repeated || declared.overflow.is_some();
    let action = if is_repeatable { ArgAction::Append } else { ArgAction::Set };
    let arg = clap::Arg::new(declared.field.name).action(action);
    match (declared.position, &declared.field.kind) {
        (Some(position), _) => arg.index(position as usize).allow_negative_numbers(true),
        (None, Kind::Bool) => arg
            .long(declared.flag)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        (None, _) if declared.value_optional => {
            arg.long(declared.flag).num_args(0..=1).default_missing_value("")
        }
        (None, _) => arg.long(declared.flag),
    }
}

/// Lets a value such as `-33.9,18.4` follow its flag. Any other word with a dash stays a flag, so
/// a forgotten value cannot swallow `--dry-run`.
fn attach_negatives(command: &Command, words: &[&str]) -> Vec<String> {
    let takes_word = |word: &str| {
        let mut own = command.args.iter().filter(|arg| !matches!(arg.field.kind, Kind::Bool));
        flags::takes_word(word) || own.any(|arg| word.strip_prefix("--") == Some(arg.flag))
    };
    let mut attached: Vec<String> = Vec::new();
    let mut past_flags = false;
    for &word in words {
        let is_negative = matches!(word.as_bytes(), [b'-', b'0'..=b'9', ..]);
        match attached.last_mut() {
            Some(flag) if is_negative && !past_flags && takes_word(flag) => {
                *flag += &format!("={word}")
            }
            _ => attached.push(word.to_owned()),
        }
        past_flags |= word == "--";
    }
    attached
}

fn explain(command: &Command, mistake: &clap::Error) -> Error {
    let context = |kind| mistake.get(kind).map(ToString::to_string);
    let culprit = context(ContextKind::InvalidArg).unwrap_or_default();
    let option = culprit.split([' ', '[', '=']).next().unwrap_or_default();
    let path = command.path;
    let (reason, problem) = match mistake.kind() {
        ErrorKind::UnknownArgument if culprit.starts_with('-') => {
            let advice = suggest::advice_on_option(command, option);
            (
                Reason::UnknownOption,
                format!("`{path}` has no option {}. {advice}", quoted(&culprit)),
            )
        }
        ErrorKind::UnknownArgument => (
            Reason::UnknownOption,
            format!(
                "`{path}` takes no further argument, and got {}. Put quotes around a name or a \
                 text that has spaces.",
                quoted(&culprit)
            ),
        ),
        ErrorKind::ArgumentConflict => {
            (Reason::ConflictingOptions, format!("{option} is given more than once."))
        }
        ErrorKind::TooManyValues => (Reason::InvalidValue, format!("{option} takes no value.")),
        _ => (
            Reason::MissingArgument,
            format!("{option} needs a value. Write {option}=VALUE if it starts with a dash."),
        ),
    };
    Error::new(reason, format!("{problem} See `wa {path} --help`."))
}
