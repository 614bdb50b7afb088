//! Explains words that lead to no command, and suggests what was meant.

use wa_common::error::quoted;
use wa_common::{Error, Paths, Reason};

use super::route::{self, Route};
use crate::reference;

pub fn no_command(route: &Route, paths: &Paths) -> Error {
    // In `wa mesages list`, the word to blame is the one that was taken for a profile.
    let mistyped = route.profile.filter(|word| {
        let resources = reference::next_words("");
        // In `wa work send`, the word is a profile, although `workflows` starts with it.
        let fits = |resource: &str| {
            let follows = |action| reference::next_words(resource).contains(&action);
            !resource.starts_with(word) || route.stray.is_none_or(follows)
        };
        let is_action = reference::listed().any(|it| it.path.ends_with(&format!(" {word}")));
        route.path.is_empty()
            && !route::exists(word, paths)
            && (is_action || closest(word, resources).is_some_and(fits))
    });
    unknown(&route.path, mistyped.or(route.stray))
}

/// `stray` cannot follow the words in `path`; without one, the command is unfinished.
pub fn unknown(path: &str, stray: Option<&str>) -> Error {
    let choices = reference::next_words(path);
    let joined = |word: &str| format!("{path} {word}").trim().to_owned();
    let mut suggestions = Vec::new();
    if let Some(word) = stray {
        suggestions.extend(closest(word, choices.iter().copied()).map(joined));
        // An action without its resource, as in `wa send`.
        let elsewhere = reference::under(path).filter(|it| it.path.ends_with(&format!(" {word}")));
        suggestions.extend(elsewhere.take(3).map(|command| command.path.to_owned()));
    }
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
    let scored = choices.into_iter().map(|choice| (strsim::levenshtein(&word, choice), choice));
    let near = scored.filter(|&(distance, choice)| {
        distance <= choice.len().div_ceil(3).min(2) || (word.len() > 2 && choice.starts_with(&word))
    });
    near.min_by_key(|&(distance, _)| distance).map(|(_, choice)| choice)
}
