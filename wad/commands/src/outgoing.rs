//! Turns the arguments of `messages send` into a message, or says what is wrong with them.

use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::SendRequest;
use wad_archive::Reader;
use wad_archive::ids::{ChatId, Server};
use wad_archive::records::{Content, Party};
use wad_archive::resolve::Target;
use wad_archive::store::TxResult;
use wad_archive::tables::ME;
use wad_engine::{Body, Card, Outgoing};
use wad_media::Form;
use wad_profile::Context;

use super::attachments::{self, Wanted};
use super::markdown;
use super::mentions::{self, Person};
use super::message_writes::{live_message, unsupported};

pub fn outgoing(cx: &Context, request: &SendRequest, chat: &Target) -> Result<Outgoing> {
    let uploads = attachments::take(cx, request.file.iter().chain(&request.more_files))?;
    let has_cards = !request.contact.is_empty();
    let refers = request.reply_to.is_some() || !request.mention.is_empty();
    if chat.id.server() == Server::Channel && (request.location.is_some() || has_cards || refers) {
        return Err(unsupported("wa posts only texts and files in a channel"));
    }
    if request.mention_all && chat.id.server() != Server::Group {
        return Err(unsupported("--mention-all needs a group"));
    }
    let reply_to = request.reply_to.as_deref().map(|id| live_message(cx, chat, id)).transpose()?;
    let (text, mentions) = text(cx, request)?;

    let name = request.filename.as_deref();
    let wanted = Wanted { name, form: form(request), converted: request.convert };
    let mut files = attachments::examine(cx, uploads, &wanted)?.into_iter();
    let body = if let Some(file) = files.next() {
        if text.is_some() && matches!(file.about.form, Form::Audio | Form::Voice | Form::Sticker) {
            let message = "Audio and stickers have no caption. Send the text by itself, or the \
                           file with --as-file.";
            return Err(Error::new(Reason::ConflictingOptions, message));
        }
        Body::File { file, caption: text }
    } else if let Some(place) = &request.location {
        let (latitude, longitude) = position(place)?;
        Body::Place { latitude, longitude, name: text }
    } else if has_cards {
        let cards =
            |reader: &Reader<'_>| request.contact.iter().map(|it| card(cx, reader, it)).collect();
        Body::Cards(cx.look(cards)?)
    } else {
        Body::Text(text.unwrap_or_default())
    };
    let more_files = files.collect();
    Ok(Outgoing { body, reply_to, mentions, mentions_all: request.mention_all, more_files })
}

/// The text as it is sent, and the ids that it mentions.
fn text(cx: &Context, request: &SendRequest) -> Result<(Option<String>, Vec<ChatId>)> {
    let mut people = Vec::<Person>::new();
    cx.look(|reader| {
        for typed in &request.mention {
            let party = person(cx, reader, typed)?;
            if !people.iter().any(|earlier| earlier.party.id == party.id) {
                // A text from the outbox has its digits, and a name may have changed since.
                let typed = (!cx.caller.origin.is_outbox()).then(|| typed.clone());
                people.push(Person { party, typed });
            }
        }
        Ok(())
    })?;
    let Some(mut text) = request.text.clone() else {
        return Ok((None, people.iter().map(|person| person.party.chat_id()).collect()));
    };
    if request.markdown {
        text = markdown::to_markup(&text);
    }
    let placed = mentions::place(&text, &people, request.mention_all)?;
    check_length(&placed.text)?;
    for (id, _) in placed.people.iter().filter(|(_, is_in_text)| !is_in_text) {
        let why = format!("{id} is notified, but the text has no `@` with one of their names.");
        cx.missing("message.text", why, None);
    }
    if request.mention_all && !placed.has_all {
        cx.missing("message.text", "Everyone is notified, but the text has no `@all`.", None);
    }
    Ok((Some(placed.text), placed.people.into_iter().map(|(id, _)| id).collect()))
}

/// Markup and mentions change it.
fn check_length(text: &str) -> Result<()> {
    const LIMIT: usize = Content::MAX_TEXT_CHARS;
    if text.trim().is_empty() {
        return Err(Error::new(Reason::InputEmpty, "The Markdown shows no text. Give it some."));
    }
    if text.chars().count() > LIMIT {
        let message = format!(
            "With its links and mentions spelled out, the text has over {LIMIT} characters. Split it."
        );
        return Err(Error::new(Reason::InputTooLarge, message).detail("limit", LIMIT));
    }
    Ok(())
}

fn form(request: &SendRequest) -> Option<Form> {
    if request.as_file {
        Some(Form::Document)
    } else if request.voice {
        Some(Form::Voice)
    } else if request.sticker {
        Some(Form::Sticker)
    } else {
        None
    }
}

/// Someone of the archive, or any phone number.
fn person(cx: &Context, reader: &Reader<'_>, typed: &str) -> TxResult<std::rc::Rc<Party>> {
    // The outbox gives ids, of which a restore may have removed all trace.
    let id = if cx.caller.origin.is_outbox() {
        ChatId::of_argument(typed)
    } else {
        ChatId::of_number(typed)
    };
    let party = match id {
        Some(id) => reader.party_or_unknown(&id)?,
        None => reader.resolve_person(typed)?,
    };
    if !party.chat_id().is_person() {
        let message = format!("{} is no person. Give a name, an id or a number.", quoted(typed));
        return Err(Error::new(Reason::InvalidValue, message).into());
    }
    Ok(party)
}

fn card(cx: &Context, reader: &Reader<'_>, typed: &str) -> TxResult<Card> {
    let person = person(cx, reader, typed)?;
    let phone = person.phone().ok_or_else(|| {
        let message = format!("A card needs a number, and that of {} is not known.", person.id);
        Error::new(Reason::InvalidValue, message)
    })?;
    // An alias is the owner's private note, and stays on this machine.
    let name = person.book_name.text().filter(|_| person.no != ME).or(person.claimed_name());
    Ok(Card { name: name.map_or_else(|| format!("+{phone}"), Into::into), phone: phone.to_owned() })
}

fn position(typed: &str) -> Result<(f64, f64)> {
    let degrees = |text: &str, most: f64| {
        let degrees = text.trim().replace('\u{2212}', "-").parse::<f64>().ok();
        degrees.filter(|degrees| degrees.abs() <= most)
    };
    let parsed = typed
        .split_once(',')
        .and_then(|(north, east)| degrees(north, 90.0).zip(degrees(east, 180.0)));
    parsed.ok_or_else(|| {
        let message = "--location takes a latitude from -90 to 90 and a longitude from -180 to \
                       180, with decimal points, as in 52.5186,13.4083.";
        Error::new(Reason::InvalidValue, message).detail("argument", "location")
    })
}
