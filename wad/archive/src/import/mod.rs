//! Turns WhatsApp's "Export chat" files into facts for the archive.

mod authors;
mod body;
mod overlap;
mod source;
mod stamp;
mod transcript;

use std::collections::HashMap;

use authors::Authors;
use body::Body;
use jiff::tz::TimeZone;
pub use overlap::Overlap;
use sha2::{Digest, Sha256};
pub use source::read_text;
use transcript::Entry;
pub use transcript::Transcript;
use wa_common::Error;
use wa_common::error::shorten;
use wa_proto::v1::MessageKind;

use crate::Reader;
use crate::facts::{Fact, NewMessage, PartyChange, Who};
use crate::ids::{ChatId, MessageId};
use crate::names::fold;
use crate::records::{Content, File, Party};
use crate::store::{Abort, TxResult};

/// A file that is ready to be stored in a chat.
pub struct Import<'a> {
    pub chat: Party,
    /// The names of the chat and the people that the archive did not know.
    pub names: Vec<Fact>,
    transcript: &'a Transcript,
    authors: Authors<'a>,
    zone: TimeZone,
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
        Ok(Self { chat, names, transcript, authors, zone })
    }

    /// The file's messages. Their ids depend on the file alone, so they are the same every time.
    pub fn messages(&self) -> impl Iterator<Item = Result<NewMessage, Error>> {
        let mut repeats = HashMap::<[u8; 10], u32>::new();
        self.transcript.entries.iter().map(move |entry| {
            let Entry { at, author, text } = entry;
            let line = digest(&format!("{at}\n{}\n{text}", author.as_deref().unwrap_or_default()));
            let repeat = repeats.entry(line).and_modify(|count| *count += 1).or_default();
            let id = MessageId::new(&format!("import-{}-{repeat}", hex::encode(line)));
            let time = self.zone.to_timestamp(*at).map_err(Error::bug)?.as_second();
            let body = self.transcript.body(entry);
            let sender =
                if body.kind == MessageKind::Event { Who::Unknown } else { self.authors.of(entry) };
            let message = NewMessage::new(self.chat.chat_id(), id, sender, time, content(&body));
            Ok(NewMessage { deleted: body.deleted, ..message })
        })
    }
}

impl Transcript {
    fn body<'e>(&self, entry: &'e Entry) -> Body<'e> {
        match entry.author {
            Some(_) => Body::read(&entry.text, self.from_ios),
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

fn content(body: &Body<'_>) -> Content {
    let is_file = !matches!(body.kind, MessageKind::Text | MessageKind::Event);
    let name = body.filename.map(|name| shorten(name, Content::MAX_TEXT_CHARS));
    let mut content = Content {
        text: Some(body.text.to_owned()),
        file: is_file.then(|| Box::new(File { name, ..File::default() })),
        ..Content::of(body.kind)
    };
    content.fit_text();
    content
}

/// The id of a chat or a person of whom only the name is known.
fn made_up_id(name: &str, server: &str) -> ChatId {
    ChatId::stored(&format!("{}{server}", hex::encode(digest(&name.trim().to_lowercase()))))
}

fn digest(text: &str) -> [u8; 10] {
    Sha256::digest(text).first_chunk().copied().unwrap_or_default()
}
