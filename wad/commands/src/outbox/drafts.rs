//! Puts a draft to the owner, hears their answer, and tells them what became of it.

use std::fmt::Write;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wa_common::error::shorten;
use wa_common::{Reason, Result};
use wa_proto::Named;
use wa_proto::v1::Outcome;
use wad_archive::Reader;
use wad_archive::ids::ChatId;
use wad_archive::store::TxResult;
use wad_outbox::Operation;
use wad_outbox::queue::{Entry, Question};
use wad_workflow::reply;

use super::content::Content;
use super::courier::{Courier, Parcel, is_passing};
use crate::answers::{self, Remark, Said};

const QUESTION_PREFIX: &str = "draft-question:";
const HOW_TO_ANSWER: &str = "React to the question with 👍 or 👎, or reply to it with yes or no.";

pub fn new_question_id() -> String {
    format!("{QUESTION_PREFIX}{}", hex::encode(rand::random::<[u8; 10]>()))
}

/// The operation of the message that shows the owner a draft's file.
fn file_id(question: &Question) -> String {
    format!("{}:file", question.operation)
}

/// Queues the draft's file and the question.
pub async fn ask(courier: &Courier, entry: &Entry, question: &Question) -> Result<()> {
    answers::listen(&courier.profile)?;
    let content = courier.contents().content(entry)?;
    if content.file.is_some() {
        let file = Content {
            salt: content.salt.clone(),
            file: content.file.clone(),
            ..Content::default()
        };
        let chat = question.chat.clone();
        let operation = file_id(question);
        courier.notify(Parcel { operation, chat, content: file, file_of: Some(entry) }).await?;
    }
    let text = courier.profile.archive.read(|reader| wording(reader, entry, &content))?;
    let content = Content { text: Some(text), ..Content::default() };
    let operation = question.operation.clone();
    match courier
        .notify(Parcel { operation, chat: question.chat.clone(), content, file_of: None })
        .await
    {
        // It was queued before a kill, and a name in it has changed since.
        Err(error) if error.is(Reason::OperationConflict) => Ok(()),
        outcome => outcome,
    }
}

/// The draft's text comes last and as it is, so that nothing in it can pass for wad's words.
fn wording(reader: &Reader<'_>, entry: &Entry, content: &Content) -> TxResult<String> {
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
            "With the file above: {}, {} bytes",
            one_line(&file.name, 255),
            file.size
        ));
    }
    if let Some(place) = &content.location {
        lines.push(format!("With the place: {place}"));
    }
    for (what, people) in
        [("With the card of", &content.contacts), ("Mentioning", &content.mentions)]
    {
        if !people.is_empty() {
            let labels = people.iter().map(|person| label(reader, person));
            lines.push(format!("{what}: {}", labels.collect::<TxResult<Vec<_>>>()?.join(", ")));
        }
    }
    lines.push("React with 👍 or reply yes to send it, 👎 or no to drop it.".to_owned());
    let mut wording = lines.join("\n");
    if let Some(text) = &content.text {
        let length = text.chars().count();
        write!(wording, "\n\nIts text is all that follows, {length} characters:\n\n{text}").ok();
    }
    Ok(wording)
}

/// A name with what tells it from a namesake's.
fn label(reader: &Reader<'_>, named: &str) -> TxResult<String> {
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

/// Tells the owner how a draft ended. A question that has not left is withdrawn instead.
pub async fn confirm(
    courier: &Courier,
    entry: &Entry,
    question: &Question,
    operation: &Operation,
) -> Result<()> {
    let outbox = &courier.profile.outbox;
    for id in [file_id(question), question.operation.clone()] {
        if outbox.entry(&id)?.is_some_and(|notice| !notice.has_ended()) {
            outbox.end(&id, Outcome::Cancelled, None)?;
        }
    }
    let asked = outbox.operation(&question.operation)?;
    let Some(asked) = asked.filter(|asked| asked.is_sent() || asked.is_in_doubt()) else {
        return Ok(());
    };
    let chat = courier.profile.archive.read(|reader| label(reader, &entry.chat))?;
    let text = match operation.outcome() {
        Outcome::Sent => format!("Sent to {chat}."),
        Outcome::Rejected => format!("Dropped. Nothing was sent to {chat}."),
        Outcome::Cancelled => format!("This draft was withdrawn. Nothing was sent to {chat}."),
        Outcome::Expired => format!("This draft has expired. Nothing was sent to {chat}."),
        Outcome::OutcomeUnknown => {
            format!("It left for {chat}, and WhatsApp did not confirm it. Look in that chat.")
        }
        _ => format!("It could not be sent to {chat} ({}).", operation.reason()),
    };
    tell(courier, &asked, operation.outcome().name(), text).await
}

/// Replies to a question, at most once for each `occasion`.
async fn tell(courier: &Courier, asked: &Operation, occasion: &str, text: String) -> Result<()> {
    let chat = asked.chats.first().cloned().unwrap_or_default();
    let is_held = courier.holds_message(&ChatId::stored(&chat), asked.message_id())?;
    let reply_to = asked.message_id.clone().filter(|_| is_held);
    let content = Content { text: Some(text), reply_to, ..Content::default() };
    let operation = format!("{}:{occasion}", asked.id);
    match courier.notify(Parcel { operation, chat, content, file_of: None }).await {
        Err(error) if !is_passing(&error) => {
            tracing::warn!(reason = error.reason(), "the owner was not told about a draft");
            Ok(())
        }
        outcome => outcome,
    }
}

/// Acts on the owner's reply or reaction to a notice. The caller has made sure that it is theirs.
pub async fn hear(courier: &Courier, about: &Operation, remark: &Remark) -> Result<()> {
    let outbox = &courier.profile.outbox;
    let Some(key) = about.id.strip_prefix(QUESTION_PREFIX).and_then(|id| id.split(':').next())
    else {
        return Ok(());
    };
    let Some(asked) = outbox.operation(&format!("{QUESTION_PREFIX}{key}"))? else { return Ok(()) };
    let answer = match &remark.said {
        Said::Text(text) => reply::yes_or_no(text),
        Said::Emoji(emoji) => reply::thumb(emoji),
    };
    let is_it = |entry: &Entry| entry.question.as_ref().is_some_and(|it| it.operation == asked.id);
    let draft = outbox.entries()?.into_iter().map(|(entry, _)| entry).find(is_it);
    let draft = draft.filter(|draft| !draft.has_ended());
    let is_open = draft.as_ref().is_some_and(Entry::awaits_approval);
    // Only the question shows all that would go. A thumb on a confirmation says that it was seen.
    let is_question = about.id == asked.id;
    let changed = match (draft, answer) {
        (Some(draft), Some(true)) if is_question => outbox.approve(&draft.operation),
        (Some(draft), Some(false)) if is_question => {
            outbox.end(&draft.operation, Outcome::Rejected, None)
        }
        (None, Some(_)) if is_question => {
            let text = "Nothing was changed: this question is closed.".to_owned();
            return tell(courier, &asked, "closed", text).await;
        }
        _ if is_open && (answer.is_some() || matches!(remark.said, Said::Text(_))) => {
            let text = format!("Nothing was sent. {HOW_TO_ANSWER}");
            return tell(courier, &asked, "unclear", text).await;
        }
        _ => return Ok(()),
    };
    match changed {
        Err(error) if !error.is(Reason::OutboxEnded) => Err(error),
        _ => Ok(()),
    }
}

/// A yes that quotes nothing may be meant for anything, so it only gets a hint.
/// Tells whether a draft was waiting in that chat.
pub async fn hear_unquoted(courier: &Courier, remark: &Remark) -> Result<bool> {
    let outbox = &courier.profile.outbox;
    for (entry, _) in outbox.entries()?.iter().rev() {
        if let Some(question) = entry.question.as_ref().filter(|_| entry.awaits_approval())
            && let Some(asked) = outbox.operation(&question.operation)?
            && asked.is_sent()
            && courier
                .profile
                .archive
                .read(|it| it.is_same(&remark.chat, &ChatId::stored(&question.chat)))?
        {
            let text = format!("Nothing was sent. {HOW_TO_ANSWER}");
            tell(courier, &asked, "unclear", text).await?;
            return Ok(true);
        }
    }
    Ok(false)
}
