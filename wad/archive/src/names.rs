//! Names in the form in which they are compared: without case, accents or punctuation.

use std::sync::{Arc, Mutex};

use redb::ReadableTable;
use wa_common::locked;

use super::Reader;
use super::records::Party;
use super::tables::{ME, NAMES, NameKey};
use crate::store::TxResult;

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

/// The table of names as one text, which is far quicker to search.
pub struct AllNames {
    /// The archive's epoch, and its mark of this state of the table.
    mark: (u32, u64),
    text: String,
    /// Each entry's key, and where it ends in the text.
    entries: Vec<(NameKey, usize)>,
}

#[derive(Default)]
pub struct Cache(Mutex<Option<Arc<AllNames>>>);

impl AllNames {
    /// The entries that hold `folded`, in the order of their keys.
    pub fn containing(&self, folded: &str) -> Vec<(NameKey, &str)> {
        let finder = memchr::memmem::Finder::new(folded);
        let mut found = Vec::new();
        let mut from = 0;
        while let Some(distance) = finder.find(&self.text.as_bytes()[from..]) {
            let index = self.entries.partition_point(|(_, end)| *end <= from + distance);
            let Some(&(key, end)) = self.entries.get(index) else { break };
            let start = index.checked_sub(1).map_or(0, |before| self.entries[before].1);
            found.push((key, &self.text[start..end]));
            from = end;
        }
        found
    }
}

impl Reader<'_> {
    pub(super) fn all_names(&self) -> TxResult<Arc<AllNames>> {
        let header = self.header()?;
        let mark = (header.epoch, header.names_mark);
        if let Some(known) = locked(&self.names.0).as_ref().filter(|known| known.mark == mark) {
            return Ok(Arc::clone(known));
        }
        let mut all = AllNames { mark, text: String::new(), entries: Vec::new() };
        for entry in self.tx.open_table(NAMES)?.iter()? {
            let (key, folded) = entry?;
            all.text += folded.value();
            all.entries.push((key.value(), all.text.len()));
        }
        Ok(Arc::clone(locked(&self.names.0).insert(Arc::new(all))))
    }
}
