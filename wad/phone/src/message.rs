//! A message of a backup with all that was added to it, and the parts that every schema shares.

use wa_proto::v1::{CallOutcome, ChatEventKind, Delivery, MessageKind};
use wad_archive::facts::{Fact, Hosted, NewAddon, NewMessage, Who};
use wad_archive::ids::{ChatId, MessageId, Server};
use wad_archive::records::{Action, Call, Content, Event, File, Labelled, Location, label};

use crate::Found;

pub struct Message {
    pub row: NewMessage,
    pub addons: Vec<Fact>,
    pub hosted: Option<Hosted>,
    /// Of its file.
    pub sha256: Option<Vec<u8>>,
    /// Where the phone had its file.
    pub path: Option<String>,
    /// The type of what could not be read of it.
    pub unreadable: Option<String>,
}

impl Message {
    pub(crate) fn new(chat: ChatId, id: &str, sender: Who, time: i64, kind: MessageKind) -> Self {
        Self {
            row: NewMessage::new(chat, MessageId::new(id), sender, time, Content::of(kind)),
            addons: Vec::new(),
            hosted: None,
            sha256: None,
            path: None,
            unreadable: None,
        }
    }

    pub(crate) fn content(&mut self) -> &mut Content {
        &mut self.row.content
    }

    pub(crate) fn set_text(&mut self, text: Option<&str>) {
        self.row.content.text = text.map(str::to_owned);
        self.row.content.fit_text();
    }

    /// Only what the account wrote has come any way.
    pub(crate) fn set_delivery(&mut self, delivery: Delivery) {
        if self.row.sender == Who::Me {
            self.row.delivery = delivery;
        }
    }

    pub(crate) fn set_file(&mut self, file: File) {
        self.row.content.file = Some(Box::new(file));
    }

    /// Without all of its keys, a file cannot be fetched. `address` is a URL, or only its path.
    pub(crate) fn set_host(
        &mut self,
        address: Option<&str>,
        media_key: &[u8],
        encrypted_sha256: Option<Vec<u8>>,
    ) {
        let Some((sha256, encrypted_sha256)) = self.sha256.clone().zip(encrypted_sha256) else {
            return;
        };
        if media_key.len() == 32 && encrypted_sha256.len() == 32 {
            let direct_path = address.and_then(path_of).map(label);
            let media_key = media_key.to_vec();
            self.hosted = Some(Hosted { direct_path, media_key, sha256, encrypted_sha256 });
        }
    }

    pub(crate) fn set_location(&mut self, location: Location) {
        self.row.content.location = Some(Box::new(location));
    }

    pub(crate) fn add_card(&mut self, vcard: &str) {
        let cards = &mut self.row.content.cards;
        let bytes: usize =
            cards.iter().filter_map(|card| card.value.as_ref()).map(String::len).sum();
        if cards.len() < Content::MAX_PARTS {
            let name = vcard.lines().find_map(|line| line.strip_prefix("FN:")).unwrap_or_default();
            let value = (bytes + vcard.len() <= Content::MAX_CARDS_BYTES).then(|| vcard.to_owned());
            cards.push(Labelled { label: label(name), value });
        }
    }

    pub(crate) fn set_notice(
        &mut self,
        kind: ChatEventKind,
        people: &[ChatId],
        value: Option<&str>,
    ) {
        let people = people.iter().take(Content::MAX_PARTS).map(ChatId::to_string).collect();
        let event = Event { kind: kind.into(), people, value: value.map(label) };
        self.row.content =
            Content { event: Some(Box::new(event)), ..Content::of(MessageKind::Event) };
    }

    pub(crate) fn set_call(&mut self, video: bool, outcome: CallOutcome, seconds: Option<u32>) {
        let call = Some(Call { video, outcome: outcome.into(), seconds });
        self.row.content = Content { call, ..Content::of(MessageKind::Call) };
    }

    pub(crate) fn delete(&mut self) {
        self.row.content = Content::of(MessageKind::Text);
        self.row.deleted = true;
    }

    pub(crate) fn star(&mut self) {
        self.row.spared = true;
        // Undated, so that any change that the archive has heard of wins.
        self.add(Who::Me, 0, Action::Star(true));
    }

    /// A phone keeps only the last text, which the message has by now.
    pub(crate) fn note_edit(&mut self, at_ms: i64) {
        let Content { text, mentions, truncated, .. } = self.row.content.clone();
        let edit = Content { text, mentions, truncated, ..Content::default() };
        self.add(self.row.sender.clone(), at_ms, Action::Edit(Box::new(edit)));
    }

    pub(crate) fn add(&mut self, actor: Who, at_ms: i64, action: Action) {
        self.addons.push(Fact::Addon(NewAddon {
            chat: self.row.chat.clone(),
            target: self.row.id.clone(),
            actor,
            author: self.row.sender.clone(),
            at_ms,
            action,
            via: None,
        }));
    }
}

impl From<Message> for Found {
    fn from(message: Message) -> Self {
        Self::Message(Box::new(message))
    }
}

/// Who wrote or added something in a chat. Only in a group does the row name them.
pub(crate) fn author(chat: &ChatId, is_own: bool, named: Option<ChatId>) -> Who {
    match chat.server() {
        _ if is_own => Who::Me,
        Server::Phone | Server::Lid | Server::Channel => Who::Other(chat.clone()),
        _ if chat.as_str().ends_with("@bot") => Who::Other(chat.clone()),
        _ => named.map_or(Who::Unknown, Who::Other),
    }
}

pub(crate) fn is_file(kind: MessageKind) -> bool {
    use MessageKind::{Audio, Document, Image, Sticker, Video, Voice};
    matches!(kind, Image | Video | Audio | Voice | Document | Sticker)
}

fn path_of(address: &str) -> Option<&str> {
    let rest = address.strip_prefix("https://").unwrap_or(address);
    Some(&rest[rest.find('/')?..])
}
