//! Tells when a message from an exported file and one from WhatsApp are the same. The file has no
//! ids, so they are compared by minute, sender and looks.

use std::hash::{DefaultHasher, Hash, Hasher};

use prost::Message;
use redb::ReadableTable;
use wa_proto::v1::MessageKind;

use super::records::{Content, Party, Row};
use super::tables::{ME, NOBODY, PartyNo, Place};
use super::writer::Writer;
use crate::ids::ChatId;
use crate::import::phrases::{Marker, marker};
use crate::store::TxResult;

/// What an export shows of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Looks {
    Deleted,
    Notice,
    /// A file, a place, a card or a poll. Without media, an export drops the caption too.
    Thing,
    Words(u64),
}

impl Looks {
    pub fn of(content: &Content, deleted: bool) -> Self {
        let text = content.text.as_deref().unwrap_or_default();
        match content.kind() {
            _ if deleted => Self::Deleted,
            MessageKind::Event | MessageKind::Call => Self::Notice,
            MessageKind::Unsupported if text.is_empty() => Self::Thing,
            MessageKind::Text | MessageKind::Business | MessageKind::Unsupported
                if !stands_for_thing(text) =>
            {
                let mut hasher = DefaultHasher::new();
                // An export writes a mention as a name between isolates; WhatsApp sends digits.
                let parts = text.split(['\u{2068}', '\u{2069}']).step_by(2);
                let words = parts.flat_map(str::split_whitespace);
                let words =
                    words.filter(|it| !it.starts_with('@') && !it.trim_matches(SIGNS).is_empty());
                for word in words {
                    word.hash(&mut hasher);
                }
                Self::Words(hasher.finish())
            }
            _ => Self::Thing,
        }
    }
}

/// The last word of iOS's "image omitted", in several languages.
const OMITTED: [&str; 13] = [
    "omitted",
    "weggelassen",
    "omitida",
    "omitido",
    "ocultada",
    "ocultado",
    "absente",
    "omis",
    "omise",
    "omessa",
    "omesso",
    "weggelaten",
    "отсутствует",
];

/// What may follow a mention.
const SIGNS: [char; 5] = [',', '.', ':', '!', '?'];

/// Whether a text is what an export writes for a file, a place or a poll. One whose language is
/// not known is stored as the text that it is, in case a person wrote it.
pub fn stands_for_thing(text: &str) -> bool {
    let inner = text.strip_prefix('<').and_then(|text| text.strip_suffix('>'));
    inner.is_some_and(|words| words.chars().all(|c| c.is_alphabetic() || c == ' '))
        || text
            .rsplit_once(' ')
            .is_some_and(|(what, last)| what.len() < 24 && OMITTED.contains(&last))
        || is_poll(text)
        || text.contains("https://maps.google.") && text.contains("/?q=")
        || marker(text) == Some(Marker::Omitted(MessageKind::Location))
        // Android's word for whatever it cannot export, such as a view-once photo.
        || text == "null"
}

/// `POLL:`, the question, and then lines like `OPTION: yes (2 votes)`, in any language.
fn is_poll(text: &str) -> bool {
    let Some((first, rest)) = text.split_once('\n') else { return false };
    let count = rest.rsplit_once(" (").map(|(_, count)| count).unwrap_or_default();
    first == "POLL:"
        || (first.ends_with(':') && count.starts_with(char::is_numeric) && count.ends_with(')'))
}

/// Whether the kept file of one may be the other's. A place or a card has none.
fn may_share_file(one: &Row, other: &Row) -> bool {
    if one.kept.is_none() && other.kept.is_none() {
        return true;
    }
    match (&one.content.file, &other.content.file) {
        (Some(one), Some(other)) => {
            one.size.zip(other.size).is_none_or(|(one, other)| one == other)
        }
        _ => false,
    }
}

/// Whether the two could have written the same message.
pub fn could_be(one: &Party, other: &Party) -> bool {
    let is_guess = |party: &Party| party.id.ends_with(ChatId::IMPORTED_PERSON);
    let is_ours = one.no == ME || other.no == ME;
    one.may_be(other)
        || one.no == NOBODY
        || other.no == NOBODY
        || !is_ours && is_guess(one) != is_guess(other)
}

impl Writer<'_> {
    /// Called for a row that is about to be added. One from WhatsApp replaces its imported copy,
    /// and takes over its file.
    pub(super) fn enlist_imported(
        &mut self,
        chat: PartyNo,
        time: u32,
        row: &mut Row,
    ) -> TxResult<()> {
        let minute = time - time % 60;
        let through = &mut self.party(chat)?.chat.imported_through;
        if row.imported {
            *through = time.max(*through);
        }
        if row.imported || *through == 0 || minute > *through {
            return Ok(());
        }
        if let Some(&place) = self.lookalikes(chat, time, row)?.first()
            && let Some((copy, _)) = self.remove(place)?
        {
            row.kept = row.kept.take().or(copy.kept);
        }
        Ok(())
    }

    /// The rows that could be `row` from the other source: a file, or WhatsApp. One with a file of
    /// the same size comes first.
    pub(super) fn lookalikes(
        &mut self,
        chat: PartyNo,
        time: u32,
        row: &Row,
    ) -> TxResult<Vec<Place>> {
        let minute = time - time % 60;
        let looks = Looks::of(&row.content, row.deleted);
        let size = |row: &Row| row.content.file.as_ref().and_then(|file| file.size);
        let mut alike = Vec::new();
        for entry in self.rows.range((chat, minute, 0)..(chat, minute.saturating_add(60), 0))? {
            let (key, value) = entry?;
            let copy = Row::decode(value.value())?;
            if may_share_file(row, &copy)
                && copy.imported != row.imported
                && Looks::of(&copy.content, copy.deleted) == looks
            {
                let is_same_file = size(row).is_some() && size(row) == size(&copy);
                let index = if is_same_file { 0 } else { alike.len() };
                alike.insert(index, (Place::from(key.value()), copy.sender));
            }
        }
        let sender = self.party(row.sender)?.clone();
        let mut places = Vec::new();
        for (place, author) in alike {
            places.extend(could_be(self.party(author)?, &sender).then_some(place));
        }
        Ok(places)
    }
}
