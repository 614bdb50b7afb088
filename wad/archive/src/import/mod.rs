//! Turns WhatsApp's "Export chat" files into facts for the archive.

mod authors;
mod body;
mod byline;
mod calendar;
mod overlap;
pub(crate) mod phrases;
mod source;
mod stamp;
mod transcript;

use std::collections::HashMap;

use authors::Authors;
use body::Body;
use jiff::civil::Date;
use jiff::tz::TimeZone;
pub use overlap::Overlap;
use sha2::{Digest, Sha256};
pub use source::{Attachments, unpack};
use stamp::WrittenDate;
pub use transcript::Transcript;
use transcript::{Entry, ORDERS};
use wa_common::Error;
use wa_common::error::shorten;
use wa_proto::v1::{CallOutcome, FileKind, MessageKind};

use crate::Reader;
use crate::facts::{Fact, NewMessage, PartyChange, Who};
use crate::ids::{ChatId, MessageId};
use crate::names::fold;
use crate::records::{Call, Content, File, Party};
use crate::store::{Abort, TxResult};

/// A file that is ready to be stored in a chat.
pub struct Import<'a> {
    pub chat: Party,
    /// The names of the chat and the people that the archive did not know.
    pub names: Vec<Fact>,
    transcript: &'a Transcript,
    authors: Authors<'a>,
    zone: TimeZone,
    /// Of the files that came with the text, by their names.
    pub file_sizes: HashMap<String, u64>,
}

impl<'a> Import<'a> {
    /// `chat` names an existing chat, unless it fits none or `as_new` is set. `me` is the owner's
    /// name in the file.
    pub fn plan(
        reader: &Reader<'_>,
        transcript: &'a Transcript,
        (chat, as_new): (&str, bool),
        me: &str,
        zone: TimeZone,
    ) -> TxResult<Self> {
        let mut names = Vec::new();
        let chat = match if as_new { None } else { existing_chat(reader, chat)? } {
            Some(known) => known,
            None => {
                let id = made_up_id(chat, ChatId::IMPORTED_CHAT);
                let title = chat.trim().to_owned();
                let mut party =
                    reader.party_of(&id)?.map_or(Party::unknown(&id), |it| (*it).clone());
                party.title.set(0, title.clone());
                names.push(Fact::Party { id, at_ms: 0, change: PartyChange::Title(title) });
                party
            }
        };
        let authors = Authors::identify(reader, &chat, transcript, me, &mut names)?;
        Ok(Self { chat, names, transcript, authors, zone, file_sizes: HashMap::new() })
    }

    /// The file's messages. Their ids depend on the file alone, so they are the same every time.
    pub fn messages(&self) -> impl Iterator<Item = Result<NewMessage, Error>> {
        let mut ids = LineIds::default();
        self.transcript.entries.iter().map(move |entry| {
            let id = ids.next(entry, entry.at.date());
            let time = self.zone.to_timestamp(entry.at).map_err(Error::bug)?.as_second();
            let body = self.transcript.body(entry);
            let sender =
                if body.kind == MessageKind::Event { Who::Unknown } else { self.authors.of(entry) };
            let content = self.content(&body);
            let message = NewMessage::new(self.chat.chat_id(), id, sender, time, content);
            Ok(NewMessage { deleted: body.deleted, ..message })
        })
    }

    /// For each other way to read the file's dates, the ids that its messages would have had.
    fn other_readings(&self) -> Vec<Vec<MessageId>> {
        let entries = &self.transcript.entries;
        let mut readings = vec![entries.iter().map(|entry| entry.at.date()).collect::<Vec<_>>()];
        for order in ORDERS {
            for read in [WrittenDate::read, WrittenDate::read_in_this_century] {
                let dates = entries.iter().map(|entry| read(entry.written_date, order));
                if let Some(dates) = dates.collect::<Option<Vec<_>>>()
                    && !readings.contains(&dates)
                {
                    readings.push(dates);
                }
            }
        }
        let ids_of = |dates: Vec<Date>| {
            let mut ids = LineIds::default();
            entries.iter().zip(dates).map(|(entry, date)| ids.next(entry, date)).collect()
        };
        readings.into_iter().skip(1).map(ids_of).collect()
    }

    fn content(&self, body: &Body<'_>) -> Content {
        let mut content = Content { text: Some(body.text.to_owned()), ..Content::of(body.kind) };
        if body.kind == MessageKind::Call {
            let outcome = CallOutcome::Missed.into();
            content.call = Some(Call { video: body.video_call, outcome, seconds: None });
        } else if FileKind::try_from(i32::from(body.kind)).is_ok() {
            let name = body.filename.map(|name| shorten(name, Content::MAX_TEXT_CHARS));
            let size = body.filename.and_then(|name| self.file_sizes.get(name)).copied();
            content.file = Some(Box::new(File { name, size, ..File::default() }));
        }
        content.fit_text();
        content
    }
}

/// Gives each line an id of its own. It counts those that are alike.
#[derive(Default)]
struct LineIds(HashMap<[u8; 10], u32>);

impl LineIds {
    fn next(&mut self, entry: &Entry, date: Date) -> MessageId {
        let at = date.to_datetime(entry.at.time());
        let author = entry.author.as_deref().unwrap_or_default();
        let line = digest(&format!("{at}\n{author}\n{}", entry.text));
        let repeat = self.0.entry(line).and_modify(|count| *count += 1).or_default();
        MessageId::new(&format!("import-{}-{repeat}", hex::encode(line)))
    }
}

impl Transcript {
    fn body<'e>(&self, entry: &'e Entry) -> Body<'e> {
        match entry.author {
            Some(_) if self.from_ios => Body::of_ios(&entry.text, entry.is_marked),
            Some(_) => Body::of_android(&entry.text),
            None => Body::notice(&entry.text),
        }
    }
}

/// Part of a word is no fit here: "Ann" must not pour a history into Joanna's chat.
fn existing_chat(reader: &Reader<'_>, text: &str) -> TxResult<Option<Party>> {
    let is_id = ChatId::of_argument(text).is_some();
    let has_words = |name: &str| format!(" {} ", fold(name)).contains(&format!(" {} ", fold(text)));
    match reader.resolve_chat(text) {
        Ok(party) if is_id || fold(text) == "me" || has_words(&party.name()) => {
            Ok(Some((*party).clone()))
        }
        Ok(_) => Ok(None),
        Err(Abort::Refused(error)) if error.is(wa_common::Reason::ChatNotFound) && !is_id => {
            Ok(None)
        }
        Err(other) => Err(other),
    }
}

/// The id of a chat or a person of whom only the name is known.
fn made_up_id(name: &str, server: &str) -> ChatId {
    ChatId::stored(&format!("{}{server}", hex::encode(digest(&name.trim().to_lowercase()))))
}

fn digest(text: &str) -> [u8; 10] {
    Sha256::digest(text).first_chunk().copied().unwrap_or_default()
}
