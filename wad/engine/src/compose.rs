//! Builds WhatsApp's form of a new message.

use wa_common::Result;
use wad_archive::ids::ChatId;
use wad_media::Attachment;
use wad_runtime::clock::now_ms;
use whatsapp_rust::proto_helpers::MessageExt;
use whatsapp_rust::waproto::buffa::MessageField;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::message::{self, protocol_message};

use super::addon::Addon;
use super::decode::{self, Button};
use super::send::Route;
use super::stored::{StoredMessage, set_words};
use crate::Attempt;

/// A message to send.
pub struct Outgoing {
    pub body: Body,
    pub reply_to: Option<StoredMessage>,
    pub mentions: Vec<ChatId>,
    pub mentions_all: bool,
    /// Each follows the body's file as a message of its own.
    pub more_files: Vec<Attachment>,
}

/// A message in WhatsApp's form.
pub(super) struct Composed {
    pub message: Box<wa::Message>,
    /// The media host's name for the file of a channel's post.
    pub media_id: Option<String>,
}

impl From<wa::Message> for Composed {
    fn from(message: wa::Message) -> Self {
        Self { message: Box::new(message), media_id: None }
    }
}

pub struct LinkPreview {
    /// As the text spells it.
    pub link: String,
    pub title: String,
    pub description: Option<String>,
    pub thumbnail: Option<Vec<u8>>,
}

pub enum Body {
    Text(String),
    Link(String, LinkPreview),
    /// What an album's files name as their parent.
    Album {
        photos: u32,
        videos: u32,
    },
    /// It answers the message that has the button.
    Pressed(Button),
    File {
        file: Attachment,
        caption: Option<String>,
    },
    Place {
        latitude: f64,
        longitude: f64,
        name: Option<String>,
    },
    Cards(Vec<Card>),
    Poll {
        question: String,
        options: Vec<String>,
        multiple: bool,
    },
    Forward(StoredMessage),
    /// Sets a private chat's disappearing timer, in seconds.
    Timer(u32),
    Addon(StoredMessage, Addon),
}

pub struct Card {
    pub name: String,
    /// Digits only.
    pub phone: String,
}

impl From<Body> for Outgoing {
    fn from(body: Body) -> Self {
        Self {
            body,
            reply_to: None,
            mentions: Vec::new(),
            mentions_all: false,
            more_files: Vec::new(),
        }
    }
}

impl Outgoing {
    /// Uploads its file, if it has one.
    pub(super) async fn compose(self, attempt: &Attempt, route: &Route) -> Result<Composed> {
        let mut message = Box::<wa::Message>::default();
        let mut media_id = None;
        let mut context = wa::ContextInfo::default();
        match self.body {
            // These take no context. With a timer, they would undo themselves when it ends.
            Body::Addon(target, addon) => return addon.compose(&target, route).map(Composed::from),
            Body::Timer(seconds) => return Ok(timer(seconds).into()),
            Body::Text(text) => message.conversation = Some(text),
            Body::Link(text, preview) => add_link(&mut message, text, preview),
            Body::Album { photos, videos } => {
                let album = message.album_message.get_or_insert_default();
                album.expected_image_count = Some(photos);
                album.expected_video_count = Some(videos);
            }
            Body::Pressed(button) => *message = button.answer(),
            Body::File { file, caption } => {
                media_id =
                    route.session.attach(attempt, file, route.is_channel, &mut message).await?;
                set_words(&mut message, caption);
            }
            Body::Place { latitude, longitude, name } => {
                let place = message.location_message.get_or_insert_default();
                place.degrees_latitude = Some(latitude);
                place.degrees_longitude = Some(longitude);
                place.name = name;
            }
            Body::Cards(cards) => add_cards(&mut message, &cards),
            Body::Poll { question, options, multiple } => {
                add_poll(&mut message, question, options, multiple);
            }
            Body::Forward(source) => {
                *message = source.bare()?;
                context.is_forwarded = Some(true);
                context.forwarding_score = Some(times_forwarded(&source)?.saturating_add(1));
            }
        }
        if let Some(quoted) = &self.reply_to {
            context.stanza_id = Some(quoted.row.id.clone());
            context.participant = Some(quoted.author(route.naming));
            context.quoted_message = MessageField::some(quoted.bare()?);
        }
        context.mentioned_jid = self.mentions.iter().map(ChatId::to_string).collect();
        context.non_jid_mentions = self.mentions_all.then_some(1);
        context.expiration = route.timer;
        // Without it, a phone takes the message for one that was sent before the timer was set.
        context.ephemeral_setting_timestamp = route.timer_set_at;
        if context != wa::ContextInfo::default() {
            // The engine's setter does not know an album.
            if let Some(album) = message.album_message.as_option_mut() {
                album.context_info = MessageField::some(context);
            } else {
                message.set_context_info(context);
            }
        }
        // The engine would add a secret that the archive never sees.
        if route.seals_reactions {
            add_secret(&mut message);
        }
        Ok(Composed { message, media_id })
    }
}

fn add_link(message: &mut wa::Message, text: String, preview: LinkPreview) {
    let card = message.extended_text_message.get_or_insert_default();
    card.text = Some(text);
    card.matched_text = Some(preview.link);
    card.title = Some(preview.title);
    card.description = preview.description;
    card.jpeg_thumbnail = preview.thumbnail;
    card.preview_type = Some(message::extended_text_message::PreviewType::NONE);
}

fn times_forwarded(source: &StoredMessage) -> Result<u32> {
    let score = decode::context(&source.original()?).and_then(|context| context.forwarding_score);
    Ok(score.unwrap_or(source.row.content.forwarded.into()))
}

fn timer(seconds: u32) -> wa::Message {
    let setting = message::ProtocolMessage {
        r#type: Some(protocol_message::Type::EPHEMERAL_SETTING),
        ephemeral_expiration: Some(seconds),
        ephemeral_setting_timestamp: Some(now_ms() / 1000),
        ..Default::default()
    };
    wa::Message { protocol_message: MessageField::some(setting), ..Default::default() }
}

fn add_cards(message: &mut wa::Message, cards: &[Card]) {
    let contact = |card: &Card| message::ContactMessage {
        display_name: Some(card.name.clone()),
        vcard: Some(vcard(card)),
        ..Default::default()
    };
    if let [card] = cards {
        message.contact_message = MessageField::some(contact(card));
    } else {
        let array = message.contacts_array_message.get_or_insert_default();
        array.display_name = Some(format!("{} contacts", cards.len()));
        array.contacts = cards.iter().map(contact).collect();
    }
}

/// `waid` gives the card its "Message" button.
fn vcard(Card { name, phone }: &Card) -> String {
    let name = name.replace('\\', "\\\\").replace(';', "\\;").replace(',', "\\,");
    let name = name.replace(char::is_control, " ");
    format!(
        "BEGIN:VCARD\nVERSION:3.0\nN:;{name};;;\nFN:{name}\n\
         TEL;type=CELL;waid={phone}:+{phone}\nEND:VCARD"
    )
}

fn add_poll(message: &mut wa::Message, question: String, options: Vec<String>, multiple: bool) {
    let option = |name| message::poll_creation_message::Option {
        option_name: Some(name),
        ..Default::default()
    };
    let poll = if multiple {
        message.poll_creation_message.get_or_insert_default()
    } else {
        message.poll_creation_message_v3.get_or_insert_default()
    };
    poll.name = Some(question);
    poll.options = options.into_iter().map(option).collect();
    poll.selectable_options_count = Some(if multiple { 0 } else { 1 });
    add_secret(message);
}

/// Votes, and a community's reactions and comments, are encrypted with it.
fn add_secret(message: &mut wa::Message) {
    let secret = rand::random::<[u8; 32]>().to_vec();
    message.message_context_info.get_or_insert_default().message_secret = Some(secret);
}
