//! The question in which the owner sees a draft.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wa_common::error::shorten;
use wad_archive::Reader;
use wad_archive::ids::ChatId;
use wad_archive::store::TxResult;
use wad_outbox::queue::Entry;

use super::content::Content;

/// The draft's text comes last and as it is, so that nothing in it can pass for wad's words.
pub fn question(reader: &Reader<'_>, entry: &Entry, content: &Content) -> TxResult<String> {
    let who = match &entry.grant {
        Some(grant) => format!("The grant {}", grant.name),
        None if entry.by_agent => "An agent".to_owned(),
        None => "A program on your computer".to_owned(),
    };
    let mut lines = vec![format!("{who} asks to send this to {}.", label(reader, &entry.chat)?)];
    if let Some(time) = entry.send_at_ms.and_then(|ms| Timestamp::from_millisecond(ms).ok()) {
        let local = time.to_zoned_datetime(TimeZone::system());
        lines.push(format!("When: {}", local.strftime("%a %-d %b %Y, %H:%M %Z")));
    }
    if let Some(id) = &content.reply_to {
        let chat = reader.party_or_unknown(&entry.chat_id())?;
        let quoted = reader.rows_with_id(chat.no, id)?.into_iter().next();
        let words = quoted.and_then(|(_, row)| row.content.text);
        lines.push(format!("In reply to: “{}”", one_line(words.as_deref().unwrap_or(id), 100)));
    }
    if let Some(file) = &content.file {
        lines.push(format!(
            "With the file that this quotes: {}, {} bytes",
            one_line(&file.name, 255),
            file.size
        ));
    }
    if let Some(place) = &content.location {
        lines.push(format!("With the place: {place}"));
    }
    for number in &content.contacts {
        lines.push(format!("With the card of {}", label(reader, number)?));
    }
    for person in &content.mentions {
        let digits = person.trim_start_matches('+').split('@').next().unwrap_or_default();
        lines.push(format!("@{digits} mentions {}", label(reader, person)?));
    }
    if content.mentions_all {
        lines.push("It notifies everyone in the group.".to_owned());
    }
    if content.preview {
        lines.push("It gets a preview of its first link.".to_owned());
    }
    lines.push("React with 👍 or reply yes to send it, 👎 or no to drop it.".to_owned());
    if let Some(text) = &content.text {
        let length = text.chars().count();
        lines.push(format!("\nIts text is all that follows, {length} characters:\n\n{text}"));
    }
    Ok(lines.join("\n"))
}

/// A name with what tells it from a namesake's.
pub fn label(reader: &Reader<'_>, named: &str) -> TxResult<String> {
    let id = ChatId::of_argument(named).unwrap_or_else(|| ChatId::stored(named));
    let party = reader.party_or_unknown(&id)?;
    let name = one_line(&party.name(), 60);
    Ok(match party.phone() {
        Some(digits) if name == format!("+{digits}") => name,
        Some(digits) => format!("{name} (+{digits})"),
        None => format!("{name} ({})", party.id),
    })
}

fn one_line(text: &str, limit: usize) -> String {
    let steers = |c: char| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    shorten(&text.replace(|c: char| c.is_control() || steers(c), " "), limit)
}
