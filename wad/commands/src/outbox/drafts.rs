//! Puts a draft to the owner, hears their answer, and tells them what became of it.

use wa_common::{Reason, Result};
use wa_proto::Named;
use wa_proto::v1::Outcome;
use wad_archive::ids::ChatId;
use wad_archive::tables::id_hash;
use wad_outbox::queue::{Entry, Question};
use wad_outbox::{Operation, Outbox};
use wad_runtime::clock::now_ms;
use wad_workflow::reply;

use super::content::Content;
use super::courier::{Courier, Parcel, is_passing};
use super::wording::{self, label};
use crate::answers::{self, Remark, Said};

const CLOSED: &str = "Nothing was changed: this question is closed.";
const HOW_TO_ANSWER: &str = "React to the question with 👍 or 👎, or reply to it with yes or no.";

/// The other notices about the draft have this id, a colon and their occasion.
pub fn new_question_id() -> String {
    format!("ask-{}", hex::encode(rand::random::<[u8; 8]>()))
}

/// The operation of the message that shows the owner a draft's file.
fn file_id(question: &Question) -> String {
    format!("{}:file", question.operation)
}

/// Queues the draft's file, and once that is sent the question, which quotes it. So nobody is asked
/// about a file that they were not shown.
pub async fn ask(courier: &Courier, entry: &Entry, question: &Question) -> Result<()> {
    let outbox = &courier.profile.outbox;
    let shown_file = outbox.operation(&file_id(question))?.filter(|it| it.queued_as.is_some());
    if shown_file.as_ref().is_some_and(|file| !file.is_sent()) {
        return Ok(());
    }
    let content = courier.contents().content(entry)?;
    let chat = question.chat.clone();
    if content.file.is_some() && shown_file.is_none() {
        let content = Content { salt: content.salt, file: content.file, ..Content::default() };
        let parcel = Parcel { operation: file_id(question), chat, content, file_of: Some(entry) };
        return courier.notify(parcel).await;
    }
    // After a kill it may be queued already, and a name in it may have changed since.
    if outbox.operation(&question.operation)?.is_none_or(|it| it.queued_as.is_none()) {
        answers::listen(&courier.profile)?;
        let text = courier.profile.archive.read(|it| wording::question(it, entry, &content))?;
        let reply_to = shown_file.and_then(|file| file.message_id);
        let content = Content { text: Some(text), reply_to, ..Content::default() };
        let operation = question.operation.clone();
        courier.notify(Parcel { operation, chat, content, file_of: None }).await?;
    }
    note_in_question(outbox, &entry.operation, |question| question.is_put = true)
}

/// The draft stays, and can be approved at a terminal.
pub fn note_unasked(outbox: &Outbox, draft: &str, reason: &str) -> Result<()> {
    note_in_question(outbox, draft, |question| {
        question.is_put = true;
        question.failure = Some(reason.to_owned());
    })
}

fn note_in_question(outbox: &Outbox, draft: &str, note: impl FnOnce(&mut Question)) -> Result<()> {
    outbox.note_in_entry(draft, |entry| {
        if let Some(question) = &mut entry.question {
            note(question);
        }
    })
}

/// For a notice that ended unsent. Only the file and the question matter to their draft.
pub fn notice_failed(outbox: &Outbox, notice: &Operation) -> Result<()> {
    let asks =
        |question: &Question| [&question.operation, &file_id(question)].contains(&&notice.id);
    match draft_of(outbox, asks)? {
        Some(draft) => note_unasked(outbox, &draft.operation, notice.reason()),
        None => Ok(()),
    }
}

/// The draft with such a question, unless it has ended.
fn draft_of(outbox: &Outbox, is_it: impl Fn(&Question) -> bool) -> Result<Option<Entry>> {
    let mut entries = outbox.entries()?.into_iter().map(|(entry, _)| entry);
    Ok(entries.find(|entry| !entry.has_ended() && entry.question.as_ref().is_some_and(&is_it)))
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
    let mut content = Content { text: Some(text), ..Content::default() };
    if courier.holds_message(&asked.chat_id(), asked.message_id())? {
        content.reply_to.clone_from(&asked.message_id);
    }
    let chat = asked.chat_id().to_string();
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
    let question_id = about.id.split(':').next().unwrap_or_default();
    let Some(asked) = outbox.operation(question_id)? else { return Ok(()) };
    // Only the question shows all that would go.
    let is_question = about.id == asked.id;
    let answer = match &remark.said {
        Said::Text(text) => reply::yes_or_no(text),
        Said::Emoji(emoji) if is_question && emoji.is_empty() => None,
        Said::Emoji(emoji) => match reply::thumb(emoji) {
            // On a confirmation, a thumb says that it was seen.
            Some(thumb) if is_question => Some(thumb),
            _ => return Ok(()),
        },
    };
    let reply = match draft_of(outbox, |question| question.operation == asked.id)? {
        Some(draft) => match apply(outbox, &draft, answer, is_question) {
            Err(error) if error.is(Reason::OutboxEnded) => Some(CLOSED.to_owned()),
            outcome => outcome?,
        },
        None => (is_question && answer.is_some()).then(|| CLOSED.to_owned()),
    };
    match reply {
        Some(text) => {
            tell(courier, &asked, &format!("{:x}", id_hash(remark.id.as_str())), text).await
        }
        None => Ok(()),
    }
}

/// Gives what to tell the owner now. The draft's end is told when it comes.
fn apply(
    outbox: &Outbox,
    draft: &Entry,
    answer: Option<bool>,
    is_question: bool,
) -> Result<Option<String>> {
    match answer {
        Some(false) => {
            let operation = outbox.end(&draft.operation, Outcome::Rejected, None)?;
            Ok(operation.is_sent().then(|| CLOSED.to_owned()))
        }
        Some(true) if !draft.awaits_approval() => Ok(None),
        Some(true) if is_question => {
            outbox.approve(&draft.operation)?;
            let is_for_later = draft.send_at_ms.is_some_and(|at_ms| at_ms > now_ms());
            Ok(is_for_later.then(|| "Approved. It leaves at its time.".to_owned()))
        }
        _ if draft.awaits_approval() => Ok(Some(format!("Nothing was sent. {HOW_TO_ANSWER}"))),
        // A thumb that is taken back, or words such as "wait", leave no clear yes.
        _ => {
            outbox.revoke_approval(&draft.operation)?;
            Ok(Some(format!("Your yes is taken back, and nothing was sent. {HOW_TO_ANSWER}")))
        }
    }
}

/// A yes that quotes nothing may be meant for anything, so it only gets a hint.
/// Tells whether a draft was waiting in that chat.
pub async fn hear_unquoted(courier: &Courier, remark: &Remark) -> Result<bool> {
    let outbox = &courier.profile.outbox;
    for (entry, _) in outbox.entries()?.iter().rev() {
        if entry.awaits_approval()
            && let Some(question) = &entry.question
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
