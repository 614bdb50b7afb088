//! A message of the archive, and the ways in which WhatsApp refers to it.

use wa_common::Result;
use wa_proto::v1::MessageKind;
use wad_archive::Reader;
use wad_archive::ids::ChatId;
use wad_archive::records::{Party, Row};
use wad_archive::store::TxResult;
use wad_archive::tables::{ME, Place};
use whatsapp_rust::waproto::{codec, whatsapp as wa};

use super::decode::{self, Button};

#[derive(Clone)]
pub struct StoredMessage {
    pub chat: ChatId,
    pub time: i64,
    pub row: Row,
    author: Party,
}

/// Which of a person's two ids a chat uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Naming {
    Lid,
    Phone,
}

impl Naming {
    pub fn id_of(self, person: &Party) -> String {
        person.phone_id.as_ref().filter(|_| self == Self::Phone).unwrap_or(&person.id).clone()
    }
}

impl StoredMessage {
    pub fn load(reader: &Reader<'_>, place: Place, row: Row) -> TxResult<Self> {
        let author = Party::clone(&*reader.party(row.sender)?);
        Ok(Self { chat: reader.party(place.chat)?.chat_id(), time: place.time.into(), row, author })
    }

    pub fn is_own(&self) -> bool {
        self.author.no == ME
    }

    /// Whether phones know it by this id. Imports, notices and calls have ids of our making.
    pub fn is_on_whatsapp(&self) -> bool {
        let is_notice = matches!(self.row.content.kind(), MessageKind::Event | MessageKind::Call);
        !self.row.imported && !is_notice
    }

    pub fn buttons(&self) -> Result<Vec<Button>> {
        Ok(decode::buttons(&self.original()?))
    }

    /// The id of the message that brought its file.
    pub(super) fn file_id(&self) -> &str {
        let carrier = self.row.content.file.as_ref().and_then(|file| file.carrier.as_deref());
        carrier.unwrap_or(&self.row.id)
    }

    pub(super) fn author(&self, naming: Naming) -> String {
        naming.id_of(&self.author)
    }

    /// Its author, where the chat and `from_me` leave that open.
    pub(super) fn participant(&self, naming: Naming) -> Option<String> {
        let is_open = !self.chat.is_person() && !self.is_own();
        (is_open && self.author.chat_id().is_person()).then(|| self.author(naming))
    }

    pub(super) fn key(&self, naming: Naming) -> wa::MessageKey {
        wa::MessageKey {
            remote_jid: Some(self.chat.to_string()),
            from_me: Some(self.is_own()),
            id: Some(self.row.id.clone()),
            participant: self.participant(naming),
        }
    }

    /// What it shows now, without its secret and without what tied it to its chat.
    pub(super) fn bare(&self) -> Result<wa::Message> {
        use whatsapp_rust::proto_helpers::MessageExt;
        let mut message = self.original()?;
        // The bytes are from before any edit.
        set_words(&mut message, self.row.content.text.clone());
        if message.conversation.is_none() {
            message.set_context_info(wa::ContextInfo::default());
        }
        message.message_context_info.take();
        Ok(message)
    }

    /// As it arrived. Of a plain text the archive keeps only the words.
    pub(super) fn original(&self) -> Result<wa::Message> {
        let content = &self.row.content;
        match &content.raw {
            Some(raw) => codec::message_decode(raw).map_err(wa_common::Error::bug),
            None => {
                let conversation = Some(content.text.clone().unwrap_or_default());
                Ok(wa::Message { conversation, ..Default::default() })
            }
        }
    }
}

/// Replaces a message's text or caption.
pub(super) fn set_words(message: &mut wa::Message, words: Option<String>) {
    if let Some(image) = message.image_message.as_option_mut() {
        image.caption = words;
    } else if let Some(video) = message.video_message.as_option_mut() {
        video.caption = words;
    } else if let Some(document) = message.document_message.as_option_mut() {
        document.caption = words;
    } else if let Some(text) = &mut message.conversation {
        *text = words.unwrap_or_default();
    }
}
