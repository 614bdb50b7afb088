//! Explains words that lead to no command, and suggests what was meant.

use wa_common::error::quoted;
use wa_common::{Error, Paths, Reason};
use wa_proto::Command;

use super::route::{self, Route};
use crate::reference::{self, flags};

/// What other programs call a thing, and how it is said here.
const COMMAND_SYNONYMS: [(&str, &str); 9] = [
    ("reply", "messages send CHAT TEXT --reply-to last"),
    ("react", "reactions add"),
    ("read", "messages list"),
    ("history", "messages list"),
    ("unread", "inbox"),
    ("find", "search messages"),
    ("groups", "chats list --kind group"),
    ("login", "setup"),
    ("logout", "session end"),
];
const OPTION_SYNONYMS: [(&str, &[&str]); 8] = [
    ("file", &["attach", "attachment", "image", "photo", "video", "media"]),
    ("at", &["schedule", "when", "time", "later"]),
    ("reply-to", &["quote", "in-reply-to"]),
    ("limit", &["count", "max", "last", "n"]),
    ("since", &["after", "start"]),
    ("until", &["before", "end"]),
    ("chat", &["to", "recipient", "group"]),
    ("text", &["message", "body", "caption"]),
];

pub fn no_command(route: &Route, paths: &Paths) -> Error {
    // In `wa mesages list` or `wa reply Bob`, the word to blame is the one that was taken for a
    // profile. In `wa work send` it is not, although `workflows` starts with it.
    let mistyped = route.profile.filter(|word| {
        let resources = reference::next_words("");
        let leads_on = |resource: &str| {
            route.stray.is_none_or(|action| reference::next_words(resource).contains(&action))
        };
        let is_next_a_command = route.stray.is_some_and(|next| !meant("", next).is_empty());
        let is_command = !meant("", word).is_empty()
            && closest(word, resources).is_none_or(|it| !it.starts_with(word) || leads_on(it));
        route.path.is_empty() && !route::exists(word, paths) && (is_command || !is_next_a_command)
    });
    unknown(&route.path, mistyped.or(route.stray))
}

/// The commands that someone may want who types `word` after `path`.
fn meant(path: &str, word: &str) -> Vec<String> {
    let synonym =
        COMMAND_SYNONYMS.iter().find(|(typed, line)| *typed == word && line.starts_with(path));
    if let Some((_, line)) = synonym {
        return vec![(*line).to_owned()];
    }
    let near = closest(word, reference::next_words(path));
    let near = near.map(|near| format!("{path} {near}").trim().to_owned());
    // An action without its resource, as in `wa send`.
    let elsewhere = reference::under(path).filter(|it| it.path.ends_with(&format!(" {word}")));
    near.into_iter().chain(elsewhere.take(3).map(|command| command.path.to_owned())).collect()
}

/// What to do about an option that `command` does not have.
pub fn advice_on_option(command: &Command, option: &str) -> String {
    let typed = option.trim_start_matches('-');
    let synonym = OPTION_SYNONYMS.iter().find(|(_, others)| others.contains(&typed));
    let names = [Some(typed), synonym.map(|(name, _)| *name)];
    if let Some(arg) = command.args.iter().find(|arg| names.contains(&Some(arg.flag))) {
        return match arg.position {
            Some(_) => format!("Give {} as an argument, without a flag.", arg.label()),
            None => format!("Did you mean {}?", arg.label()),
        };
    }
    let own = command.args.iter().filter(|arg| arg.position.is_none()).map(|arg| arg.flag);
    let general = flags::GLOBAL.iter().chain(flags::of(command)).map(|flag| flag.name);
    let has_it =
        |other: &&Command| other.args.iter().any(|arg| arg.position.is_none() && arg.flag == typed);
    // A real option of another command is no slip of the fingers.
    match (reference::listed().find(has_it), closest(typed, own.chain(general))) {
        (Some(other), near) if near.is_none_or(|near| !near.starts_with(typed)) => {
            let other = reference::under(command.resource()).find(has_it).unwrap_or(other);
            format!("`{}` has it.", other.path)
        }
        (_, Some(near)) => format!("Did you mean --{near}?"),
        (_, None) => "Put `--` before an argument that starts with a dash.".to_owned(),
    }
}

/// `stray` cannot follow the words in `path`; without one, the command is unfinished.
pub fn unknown(path: &str, stray: Option<&str>) -> Error {
    let choices = reference::next_words(path);
    let joined = |word: &str| format!("{path} {word}").trim().to_owned();
    let suggestions = stray.map(|word| meant(path, word)).unwrap_or_default();
    let problem = match stray {
        Some(word) => format!("There is no command {}.", quoted(&joined(word))),
        None if path.is_empty() => "No command was given.".to_owned(),
        None => format!("`{path}` needs an action."),
    };
    let advice = match (suggestions.is_empty(), path) {
        (false, _) => format!("Did you mean `{}`?", suggestions.join("` or `")),
        (true, "") => "`wa --help` lists the commands.".to_owned(),
        (true, _) => format!("`{path}` has: {}.", choices.join(", ")),
    };
    Error::new(Reason::UnknownCommand, format!("{problem} {advice}"))
        .detail("suggestions", suggestions)
        .detail("choices", choices)
}

/// The choice that `word` is a slip of the fingers away from, or the start of.
fn closest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = choices.into_iter().map(|choice| (strsim::osa_distance(&word, choice), choice));
    let near = scored.filter(|&(distance, choice)| {
        distance <= choice.len().div_ceil(3).min(2) || (word.len() > 2 && choice.starts_with(&word))
    });
    near.min_by_key(|&(distance, _)| distance).map(|(_, choice)| choice)
}
