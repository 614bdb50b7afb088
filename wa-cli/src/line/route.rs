//! Picks the profile and the command out of the words, and leaves the rest for the grammar.

use wa_common::{Paths, ProfileName};
use wa_proto::Command;

use crate::reference;
use crate::reference::flags;

#[derive(Default)]
pub struct Route<'a> {
    pub profile: Option<&'a str>,
    /// The line starts with `help`.
    pub is_help: bool,
    /// The words that lead to a command, or as far towards one as they go.
    pub path: String,
    /// The first word that does not continue the path.
    pub stray: Option<&'a str>,
    /// Flags and arguments, in their order.
    pub rest: Vec<&'a str>,
}

impl<'a> Route<'a> {
    pub fn find(words: &[&'a str], paths: &Paths) -> Self {
        let mut route = Self::default();
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            let at_start = route.path.is_empty() && !route.is_help;
            if word.starts_with('-') {
                route.rest.push(word);
                if flags::takes_word(word) {
                    route.rest.extend(words.next());
                } else if word == "--" {
                    break;
                }
            } else if at_start && word == "help" {
                route.is_help = true;
            } else if at_start && route.profile.is_none() && is_profile(word, paths) {
                route.profile = Some(word);
            } else if !route.extend(word) {
                route.stray = Some(word);
                route.rest.push(word);
                break;
            }
        }
        route.rest.extend(words);
        // A lone word that is no command and no profile is a mistyped command.
        if route.path.is_empty() && route.profile.is_some_and(|name| !exists(name, paths)) {
            route.stray = route.stray.or_else(|| route.profile.take());
        }
        route
    }

    /// Adds `word` to the path if some command goes on with it.
    pub fn extend(&mut self, word: &str) -> bool {
        let fits = reference::next_words(&self.path).contains(&word);
        if fits {
            self.path = format!("{} {word}", self.path).trim_start().to_owned();
        }
        fits
    }

    pub fn command(&self) -> Option<&'static Command> {
        reference::listed().find(|command| command.path == self.path)
    }
}

/// A profile keeps working when a later release adds a command of its name.
fn is_profile(word: &str, paths: &Paths) -> bool {
    word.is_empty() || !reference::next_words("").contains(&word) || exists(word, paths)
}

pub fn exists(profile: &str, paths: &Paths) -> bool {
    ProfileName::parse(profile).is_ok_and(|name| paths.profile(&name).is_dir())
}
