//! A query that is put to one message at a time, as the feed needs it, with no index.

use std::collections::HashMap;

use super::document::{file_name, tags, texts};
use super::excerpt::holds;
use super::query::{Query, Test};
use crate::Reader;
use crate::ids::ChatId;
use crate::records::Row;
use crate::store::TxResult;
use crate::tables::Place;

/// The id that each name in a `from:` or `chat:` stood for when the query was given.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Names {
    people: HashMap<String, ChatId>,
    chats: HashMap<String, ChatId>,
}

impl Names {
    pub fn resolve(reader: &Reader<'_>, query: &Query) -> TxResult<Self> {
        let mut names = Self::default();
        for test in query.tests() {
            match test {
                Test::From(name) | Test::Mentions(name) => {
                    names.people.insert(name.clone(), reader.resolve_person(name)?.chat_id());
                }
                Test::Chat(name) => {
                    names.chats.insert(name.clone(), reader.resolve_chat(name)?.chat_id());
                }
                _ => {}
            }
        }
        Ok(names)
    }
}

pub struct StandingQuery {
    pub query: Query,
    pub names: Names,
}

impl StandingQuery {
    pub fn fits(&self, reader: &Reader<'_>, place: Place, row: &Row) -> TxResult<bool> {
        self.meets(reader, &self.query, place, row)
    }

    fn meets(&self, reader: &Reader<'_>, query: &Query, place: Place, row: &Row) -> TxResult<bool> {
        for group in &query.groups {
            let mut is_met = false;
            for condition in group {
                is_met |= self.passes(reader, &condition.test, place, row)? != condition.negated;
            }
            if !is_met {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn passes(&self, reader: &Reader<'_>, test: &Test, place: Place, row: &Row) -> TxResult<bool> {
        let is_party = |named: Option<&ChatId>, party| match named {
            Some(id) => reader.is_same(id, &reader.party(party)?.chat_id()),
            None => Ok(false),
        };
        Ok(match test {
            Test::Text(phrase) => texts(row).any(|text| holds(text, phrase)),
            Test::FileName(phrase) => file_name(row).is_some_and(|name| holds(name, phrase)),
            Test::Within(inner) => self.meets(reader, inner, place, row)?,
            Test::Mentions(name) => {
                let Some(person) = self.names.people.get(name) else { return Ok(false) };
                let mut is_mentioned = false;
                for id in &row.content.mentions {
                    is_mentioned |= reader.is_same(person, &ChatId::stored(id))?;
                }
                is_mentioned
            }
            Test::Tag(tag) => tags(row).any(|own| own == *tag),
            Test::From(name) => is_party(self.names.people.get(name), row.sender)?,
            Test::Chat(name) => is_party(self.names.chats.get(name), place.chat)?,
            Test::After(second) => i64::from(place.time) >= *second,
            Test::Before(second) => i64::from(place.time) < *second,
        })
    }
}
