//! Names in the form in which they are compared: without case, accents or punctuation.

use super::records::Party;
use super::tables::{ME, NameKey};

/// Ends each of a party's names in the table. Folding leaves none in a name.
const END: char = '\n';

/// The words of `name`, with one space between them.
pub fn fold(name: &str) -> String {
    let mut plain = String::new();
    crate::search::words::fold_letter(name, &mut plain);
    let spaced = plain.replace(|c: char| c.is_ascii_punctuation(), " ");
    spaced.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A party's folded names.
pub struct Names<'a> {
    /// The alias and the address book's name.
    pub given: [&'a str; 2],
    /// The push name, the title and the verified name.
    pub claimed: [&'a str; 3],
    pub agent_alias: &'a str,
}

impl<'a> Names<'a> {
    pub fn parse(entry: &'a str) -> Self {
        let mut names = entry.split(END);
        let mut next = || names.next().unwrap_or_default();
        Self { given: [next(), next()], claimed: [next(), next(), next()], agent_alias: next() }
    }
}

/// A party's entry in the table of names. The account has none: it is `me`.
pub fn entry(party: &Party) -> Option<(NameKey, String)> {
    let any_name = party.given_name().or(party.claimed_name()).or(party.agent_alias.text());
    if any_name.is_none() || party.no == ME {
        return None;
    }
    let names = [
        party.alias.text(),
        party.book_name.text(),
        party.push_name.text(),
        party.title.text(),
        party.verified_name.text(),
        party.agent_alias.text(),
    ];
    let folded = names.map(|name| format!("{}{END}", fold(name.unwrap_or_default()))).concat();
    Some(((party.chat.listed || party.given_name().is_some(), party.no), folded))
}
