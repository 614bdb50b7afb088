//! Turns the arguments of `messages send` into a message, or says what is wrong with them.

use tokio::task::block_in_place;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::SendRequest;

use super::message_writes::{live_message, unsupported};
use crate::archive::Reader;
use crate::archive::records::Party;
use crate::archive::resolve::Target;
use crate::archive::tables::ME;
use crate::engine::{Body, Card, Outgoing};
use crate::ids::{ChatId, Server};
use crate::media::{Enclosure, Form};
use crate::pipeline::{Context, Done};
use crate::store::TxResult;

pub fn outgoing(cx: &Context, request: &SendRequest, chat: &Target) -> Result<Outgoing> {
    let has_cards = !request.contact.is_empty();
    let kinds = [
        ("--file", request.file.is_some()),
        ("--location", request.location.is_some()),
        ("--contact", has_cards),
    ];
    at_most_one(&kinds)?;
    at_most_one(&[("TEXT", request.text.is_some()), ("--contact", has_cards)])?;
    let extras = kinds.iter().any(|(_, is_given)| *is_given) || request.reply_to.is_some();
    if chat.id.server() == Server::Channel && (extras || !request.mention.is_empty()) {
        return Err(unsupported("wa posts only plain text in a channel"));
    }
    let form = form(request)?;
    let reply_to = request.reply_to.as_deref().map(|id| live_message(cx, chat, id)).transpose()?;

    let mut text = request.text.clone();
    let archive = &cx.profile()?.archive;
    let mentions = archive.read(|reader| {
        let people = request.mention.iter();
        people.map(|typed| Ok(mention(&*person(reader, typed)?, typed, &mut text))).collect()
    })?;
    let body = if let Some(token) = &request.file {
        let file = enclosure(cx, token, request.filename.as_deref(), form)?;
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
            |reader: &Reader<'_>| request.contact.iter().map(|it| card(reader, it)).collect();
        Body::Cards(archive.read(cards)?)
    } else {
        Body::Text(text.ok_or_else(no_text)?)
    };
    Ok(Outgoing { body, reply_to, mentions })
}

pub fn no_text() -> Error {
    Error::new(Reason::MissingArgument, "Give the text as an argument, or on the stdin of `wa`.")
}

/// Takes the file out of the spool, so that a script that retries a refused send fills no disk.
pub fn enclosure(
    cx: &Context,
    token: &str,
    name: Option<&str>,
    form: Option<Form>,
) -> Result<Enclosure> {
    let file = cx.profile()?.spool.take(token)?;
    block_in_place(|| Enclosure::examine(file, name, form))
}

/// A replay sends nothing, so the file that came with it is not needed.
pub fn discard_after_replay(cx: &Context, token: Option<&str>, done: &Done) -> Result<()> {
    let profile = cx.profile()?;
    drop(token.filter(|_| done.replayed).map(|token| profile.spool.take(token)));
    Ok(())
}

pub fn at_most_one(arguments: &[(&str, bool)]) -> Result<()> {
    let mut given = arguments.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| name);
    given.next().zip(given.next()).map_or(Ok(()), |(one, other)| {
        Err(Error::new(Reason::ConflictingOptions, format!("Give {one} or {other}, not both.")))
    })
}

fn form(request: &SendRequest) -> Result<Option<Form>> {
    let flags = [
        ("--as-file", request.as_file),
        ("--voice", request.voice),
        ("--sticker", request.sticker),
    ];
    at_most_one(&flags)?;
    let mut about_a_file = flags.into_iter().chain([("--filename", request.filename.is_some())]);
    if let Some((flag, _)) = about_a_file.find(|(_, is_given)| *is_given && request.file.is_none())
    {
        let error = Error::new(Reason::MissingArgument, format!("{flag} needs --file."));
        return Err(error.detail("argument", "file"));
    }
    let mut forms = [Form::Document, Form::Voice, Form::Sticker].into_iter().zip(flags);
    Ok(forms.find(|(_, (_, is_given))| *is_given).map(|(form, _)| form))
}

/// Someone of the archive, or any phone number.
fn person(reader: &Reader<'_>, typed: &str) -> TxResult<std::rc::Rc<Party>> {
    let party = match ChatId::of_number(typed) {
        Some(id) => reader.party_of(&id)?.unwrap_or_else(|| Party::unknown(&id).into()),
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
        let (before, after) = (&text[..start], &text[start + spelled.len()..]);
        if !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric) {
            text.replace_range(start..start + spelled.len(), &tag(&person.id));
        }
    }
    person.chat_id()
}

fn card(reader: &Reader<'_>, typed: &str) -> TxResult<Card> {
    let person = person(reader, typed)?;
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
