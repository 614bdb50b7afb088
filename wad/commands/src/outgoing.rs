//! Turns the arguments of `messages send` into a message, or says what is wrong with them.

use tokio::task::block_in_place;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::SendRequest;
use wad_archive::Reader;
use wad_archive::ids::{ChatId, Server};
use wad_archive::records::Party;
use wad_archive::resolve::Target;
use wad_archive::store::TxResult;
use wad_archive::tables::ME;
use wad_engine::{Body, Card, Outgoing};
use wad_media::{Attachment, Form};
use wad_profile::Context;

use super::message_writes::{live_message, unsupported};
use crate::Done;

pub fn outgoing(cx: &Context, request: &SendRequest, chat: &Target) -> Result<Outgoing> {
    let has_cards = !request.contact.is_empty();
    let extras = request.file.is_some()
        || request.location.is_some()
        || has_cards
        || request.reply_to.is_some();
    if chat.id.server() == Server::Channel && (extras || !request.mention.is_empty()) {
        return Err(unsupported("wa posts only plain text in a channel"));
    }
    let reply_to = request.reply_to.as_deref().map(|id| live_message(cx, chat, id)).transpose()?;

    let mut text = request.text.clone();
    let mentions = cx.look(|reader| {
        let people = request.mention.iter();
        people.map(|typed| Ok(mention(&*person(cx, reader, typed)?, typed, &mut text))).collect()
    })?;
    let body = if let Some(token) = &request.file {
        let file = attachment(cx, token, request.filename.as_deref(), form(request))?;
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
    Ok(Outgoing { body, reply_to, mentions })
}

/// Takes the file out of the spool, so that a script that retries a refused send fills no disk.
pub fn attachment(
    cx: &Context,
    token: &str,
    name: Option<&str>,
    form: Option<Form>,
) -> Result<Attachment> {
    let file = cx.spool()?.take(token)?;
    block_in_place(|| Attachment::examine(file, name, form))
}

/// A replay sends nothing, so the file that came with it is not needed.
pub fn discard_after_replay(cx: &Context, token: Option<&str>, done: &Done) -> Result<()> {
    if done.replayed
        && let Some(token) = token
    {
        cx.spool()?.discard(token);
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

/// Phones show a name in place of `@` and the digits of a mentioned id. Returns that id.
fn mention(person: &Party, typed: &str, text: &mut Option<String>) -> ChatId {
    let tag = |id: &str| format!("@{}", id.split('@').next().unwrap_or_default());
    let Some(text) = text else { return person.chat_id() };
    if let Some(phone) = person.phone_id.as_deref().filter(|id| text.contains(&tag(id))) {
        return ChatId::stored(phone);
    }
    let spelled = format!("@{typed}");
    let starts: Vec<_> = text.rmatch_indices(&spelled).map(|(start, _)| start).collect();
    for start in starts {
        // Neither `@Bobby` nor `info@Bob.example` means Bob.
        let before = &text[..start];
        let after = &text[start + spelled.len()..];
        if !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric) {
            text.replace_range(start..start + spelled.len(), &tag(&person.id));
        }
    }
    person.chat_id()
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
