//! Describes the commands and their options, for `wa commands`, the help and the manual alike.

pub mod flags;
pub mod man;
#[cfg(test)]
mod page;

use wa_common::{Exit, Reason, VERSION, preview};
use wa_proto::v1::{Catalogue, CommandDescription, ExitCode, Lifetime, OptionDescription};
use wa_proto::{Arg, COMMANDS, Command, Kind};

use self::flags::Flag;

/// Raised when a field of the description changes its meaning or goes away.
pub const SCHEMA_VERSION: u32 = 1;

/// The commands that can be typed.
pub fn listed() -> impl Iterator<Item = &'static Command> + Clone {
    COMMANDS.iter().filter(|command| !command.hidden)
}

/// The commands whose paths start with these whole words.
pub fn under(words: &str) -> impl Iterator<Item = &'static Command> + Clone {
    listed().filter(move |command| {
        let rest = command.path.strip_prefix(words);
        words.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    })
}

/// The words that can follow `words`, each once.
pub fn next_words(words: &str) -> Vec<&'static str> {
    let mut next = Vec::new();
    for command in under(words) {
        let word = command.path[words.len()..].split_whitespace().next();
        next.extend(word.filter(|word| !next.contains(word)));
    }
    next
}

pub fn catalogue(words: &str) -> Catalogue {
    let exit_code = |&exit: &Exit| {
        let reasons = Reason::ALL.iter().filter(|reason| reason.exit() == exit);
        ExitCode {
            code: exit.code().into(),
            name: exit.name().to_owned(),
            meaning: exit.meaning().to_owned(),
            reasons: reasons.map(|reason| reason.id().to_owned()).collect(),
        }
    };
    Catalogue {
        schema_version: SCHEMA_VERSION,
        version: VERSION.to_owned(),
        commands: under(words).map(describe).collect(),
        global_options: global_options(),
        exit_codes: Exit::ALL.iter().map(exit_code).collect(),
    }
}

pub fn global_options() -> Vec<OptionDescription> {
    flags::GLOBAL.iter().map(of_flag).collect()
}

pub fn describe(command: &Command) -> CommandDescription {
    let mut options: Vec<_> = command.args.iter().map(argument).collect();
    options.sort_by_key(|option| option.position.unwrap_or(u32::MAX));
    options.extend(flags::of(command).map(of_flag));
    CommandDescription {
        path: command.path.to_owned(),
        summary: command.summary().to_owned(),
        usage: usage(command, &options),
        permission: command.key(),
        effects: command.effects.iter().map(|&effect| preview::effect_name(effect)).collect(),
        persistent: command.lifetime == Lifetime::Persistent,
        options,
        examples: command.examples.iter().map(|&example| example.to_owned()).collect(),
    }
}

fn usage(command: &Command, options: &[OptionDescription]) -> String {
    let mut words = vec!["wa".to_owned()];
    words.extend((!command.no_profile).then(|| "PROFILE".to_owned()));
    words.push(command.path.to_owned());
    let (named, others): (Vec<_>, Vec<_>) =
        options.iter().partition(|option| option.required || option.position.is_some());
    words.extend(
        named.into_iter().map(|option| {
            if option.required { form(option) } else { format!("[{}]", form(option)) }
        }),
    );
    words.extend((!others.is_empty()).then(|| "[OPTIONS]".to_owned()));
    words.join(" ")
}

/// How an option is written: `CHAT`, `--since TIME` or `--json[=FIELDS]`.
pub fn form(option: &OptionDescription) -> String {
    let value = option.value_name();
    let gap =
        if option.flag.is_none() || value.is_empty() || value.starts_with("[=") { "" } else { " " };
    format!("{}{gap}{value}{}", option.flag(), if option.repeated { "..." } else { "" })
}

/// What an option means, with the values that it takes and its default.
pub fn meaning(option: &OptionDescription) -> String {
    let mut text = option.description.clone();
    if !option.values.is_empty() {
        text += &format!(" One of: {}.", option.values.join(", "));
    }
    if let Some(default) = &option.default {
        text += &format!(" Default: {default}.");
    }
    text
}

fn argument(arg: &Arg) -> OptionDescription {
    OptionDescription {
        name: arg.field.name.to_owned(),
        flag: arg.position.is_none().then(|| arg.label()),
        position: arg.position,
        value_name: match arg.field.kind {
            Kind::Bool if arg.position.is_none() => {
                arg.field.optional.then(|| "[=false]".to_owned())
            }
            _ if arg.value_optional => Some(format!("[{}]", arg.placeholder())),
            _ => Some(arg.placeholder()),
        },
        description: arg.field.doc.to_owned(),
        required: arg.required,
        repeated: arg.field.repeated,
        values: match arg.field.kind {
            Kind::Enum(names) => names.iter().map(|(_, name)| (*name).to_owned()).collect(),
            _ => Vec::new(),
        },
        default: arg.default.map(str::to_owned),
    }
}

fn of_flag(flag: &Flag) -> OptionDescription {
    OptionDescription {
        name: flag.name.replace('-', "_"),
        flag: Some(format!("--{}", flag.name)),
        value_name: flag.value.map(str::to_owned),
        description: flag.doc.to_owned(),
        default: flag.default.map(|default| default.to_string()),
        ..Default::default()
    }
}
