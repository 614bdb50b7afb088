//! Decides who is behind each name in an exported chat.

use std::collections::{BTreeMap, BTreeSet};

use wa_common::error::{quoted, shorten};
use wa_common::{Error, Reason};
use wa_proto::v1::{ChatKind, MessageKind};

use super::byline::clean_name;
use super::made_up_id;
use super::transcript::{Entry, Transcript};
use crate::Reader;
use crate::facts::{Fact, PartyChange, Who};
use crate::ids::ChatId;
use crate::names::fold;
use crate::records::Party;
use crate::store::{Abort, TxResult};
use crate::tables::ME;

/// Twice the largest group.
const MAX_AUTHORS: usize = 2048;
const MAX_NAMED: usize = 8;

pub struct Authors<'a>(BTreeMap<&'a str, Who>);

impl<'a> Authors<'a> {
    /// Adds a fact to `names` for each author whom the archive does not know.
    pub fn identify(
        reader: &Reader<'_>,
        chat: &Party,
        transcript: &'a Transcript,
        me: &str,
        names: &mut Vec<Fact>,
    ) -> TxResult<Self> {
        // iOS signs its notices with the chat's name.
        let written =
            transcript.entries.iter().filter(|it| transcript.body(it).kind != MessageKind::Event);
        let mut others: BTreeSet<_> = written.filter_map(|entry| entry.author.as_deref()).collect();
        if others.len() > MAX_AUTHORS {
            let message = format!("The file has more than {MAX_AUTHORS} authors. Split it.");
            return Err(Error::new(Reason::InputTooLarge, message)
                .detail("limit", MAX_AUTHORS)
                .into());
        }
        let me = clean_name(me);
        let alike = || others.iter().find(|name| !me.is_empty() && fold(name) == fold(&me));
        let own_words = fold(&format!("{me} {}", reader.party(ME)?.push_name.value));
        let resembles_owner = |name: &str| {
            fold(name).split(' ').any(|word| own_words.split(' ').any(|own| own == word))
        };
        let mut authors = BTreeMap::new();
        match others.get(me.as_str()).or_else(alike).copied() {
            Some(own) => authors.extend(others.take(own).map(|own| (own, Who::Me))),
            None if me.is_empty() => {}
            // Only the other side wrote, unless that name looks like a slip for the owner's.
            None if others.len() < 2 && !others.iter().any(|name| resembles_owner(name)) => {}
            None => return Err(no_such_author(&me, &others).into()),
        }
        let is_dialogue = chat.kind() == ChatKind::Private && others.len() == 1;
        for name in others {
            let known = if is_dialogue { Some(chat.chat_id()) } else { known(reader, chat, name)? };
            let id = known.unwrap_or_else(|| {
                let id = made_up_id(name, ChatId::IMPORTED_PERSON);
                let change = PartyChange::PushName(name.to_owned());
                names.push(Fact::Party { id: id.clone(), at_ms: 0, change });
                id
            });
            authors.insert(name, Who::Other(id));
        }
        Ok(Self(authors))
    }

    pub fn of(&self, entry: &Entry) -> Who {
        entry.author.as_deref().and_then(|name| self.0.get(name)).cloned().unwrap_or(Who::Unknown)
    }
}

/// A number, or the whole name of one contact or one member of the group.
fn known(reader: &Reader<'_>, chat: &Party, name: &str) -> TxResult<Option<ChatId>> {
    if let Some(id) = name.strip_prefix('+').and_then(ChatId::of_number) {
        return Ok(Some(id));
    }
    let person = match reader.resolve_person(name) {
        Err(Abort::Refused(_)) => return Ok(None),
        found => found?,
    };
    let members = reader.roster(chat.no)?.unwrap_or_default().members;
    let is_member = members.iter().any(|no| *no == person.no || person.absorbed.contains(no));
    let names = [
        person.alias.text(),
        person.book_name.text(),
        person.push_name.text().filter(|_| is_member),
    ];
    let fits = person.no != ME && names.into_iter().flatten().any(|it| fold(it) == fold(name));
    Ok(fits.then(|| person.chat_id()))
}

fn no_such_author(me: &str, authors: &BTreeSet<&str>) -> Error {
    let some: Vec<_> = authors.iter().take(MAX_NAMED).map(|name| shorten(name, 40)).collect();
    let message = format!(
        "Nobody in the file is called {}. Give --me your name as it is written there, or '' if you \
         wrote nothing. Its authors include: {}.",
        quoted(me),
        some.join(", ")
    );
    Error::new(Reason::InvalidValue, message).detail("argument", "me").detail("authors", some)
}
