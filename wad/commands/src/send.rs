//! Sending a message, and the answer that every sent message gets.

use wa_common::{Error, Result};
use wa_proto::v1::{self, Awaited, Delivery, Outcome};
use wa_proto::{Named, rpc};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::resolve::Target;
use wad_engine::{Attempt, Body, Outgoing, earlier_ids};
use wad_profile::Context;

use super::attachments::discard_after_replay;
use super::link_preview::{self, Miss};
use super::{outbox, outgoing};
use crate::journal::with_receipts;
use crate::{Done, Performed, Repeat, Write};

pub struct Plan {
    message: Outgoing,
    preview: Option<link_preview::Order>,
}

impl Write for rpc::MessagesSend {
    type Plan = Plan;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &v1::SendRequest, targets: &[Target]) -> Result<Plan> {
        let message = outgoing::outgoing(cx, request, first(targets)?)?;
        // The send itself must still have time.
        let patience = cx.deadline.patience(2 * link_preview::TIME_LIMIT) / 2;
        let order = || link_preview::Order { endpoint: cx.limits().endpoint.clone(), patience };
        Ok(Plan { message, preview: request.preview.then(order) })
    }

    fn cost(request: &v1::SendRequest) -> u32 {
        (1 + request.more_files.len()).try_into().unwrap_or(u32::MAX)
    }

    async fn perform(attempt: &Attempt, Plan { mut message, preview }: Plan) -> Result<Performed> {
        // A repeat is the message that left before, with or without its preview.
        if let (Some(order), Body::Text(text)) = (preview, &message.body)
            && !attempt.has_draft()?
        {
            match order.fetch(text).await {
                Ok(preview) => message.body = Body::Link(text.clone(), preview),
                Err(miss) => {
                    return Ok(Performed::SentWithMemo(message.send(attempt).await?, miss.memo()));
                }
            }
        }
        send(attempt, message).await
    }

    async fn answer(
        cx: &Context,
        request: v1::SendRequest,
        mut done: Done,
    ) -> Result<v1::SendAnswer> {
        discard_after_replay(cx, request.file.iter().chain(&request.more_files), &done)?;
        if !done.operation.is_sent() {
            return waiting(cx, done);
        }
        match request.wait() {
            Awaited::Unspecified => {}
            Awaited::Delivered => await_receipt(cx, &mut done, Delivery::Delivered).await?,
            Awaited::Read => await_receipt(cx, &mut done, Delivery::Read).await?,
        }
        if let Some(miss) = Miss::of_memo(&done.operation.memo) {
            cx.missing("preview", format!("The text went alone, since {}.", miss.why()), None);
        }
        let earlier = earlier_messages(cx, &done, request.more_files.len());
        let mut answer = sent(cx, done)?;
        answer.item.get_or_insert_default().earlier_messages = earlier;
        Ok(answer)
    }
}

/// Those of them that the archive holds.
fn earlier_messages(cx: &Context, done: &Done, count: usize) -> Vec<v1::Message> {
    let ids = earlier_ids(&MessageId::new(done.operation.message_id()), count);
    ids.iter().filter_map(|id| stored(cx, &done.operation.chat_id(), id.as_str())).collect()
}

/// The send happened, whatever has become of its row.
fn stored(cx: &Context, chat: &ChatId, id: &str) -> Option<v1::Message> {
    let found = cx.look(|reader| {
        reader.sent_row(chat, id)?.map(|(place, row)| reader.message(place, row)).transpose()
    });
    found.ok().flatten().map(without_quote)
}

/// Whoever may write need not be allowed to read.
pub fn without_quote(message: v1::Message) -> v1::Message {
    v1::Message { quoted: None, ..message }
}

/// The answer for a message that the outbox holds.
fn waiting(cx: &Context, done: Done) -> Result<v1::SendAnswer> {
    let Done { operation, replayed, .. } = done;
    let entry = cx.journal()?.entry(&operation.id)?;
    let mut message = outbox::shown(cx, &operation, entry.as_ref())?;
    // However quickly the owner has answered, this call made a draft.
    if operation.outcome() == Outcome::Draft {
        message.set_state(Outcome::Draft);
    }
    outbox::note_link(cx)?;
    cx.suggest(cx.step(rpc::OutboxShow, &[&operation.id], "To see what becomes of it"));
    let item = v1::Sent {
        operation_id: operation.id,
        replayed,
        outbox: Some(message),
        ..Default::default()
    };
    Ok(v1::SendAnswer { item: Some(item), notes: None })
}

/// The chat of a write whose first target is required.
pub fn first(targets: &[Target]) -> Result<&Target> {
    targets.first().ok_or_else(|| Error::bug("the write has no target"))
}

/// Performs a write that is one message to its first target.
pub async fn send(attempt: &Attempt, message: Outgoing) -> Result<Performed> {
    Ok(Performed::Sent(message.send(attempt).await?))
}

/// The answer to a write that made a message in its first target.
pub fn sent(cx: &Context, done: Done) -> Result<v1::SendAnswer> {
    let Target { id, title, .. } = first(&done.targets)?.clone();
    sent_in(cx, done, &id, title)
}

pub fn sent_in(
    cx: &Context,
    done: Done,
    chat: &ChatId,
    chat_title: String,
) -> Result<v1::SendAnswer> {
    let Done { operation, replayed, .. } = done;
    let id = operation.message_id();
    let message = stored(cx, chat, id).unwrap_or_else(|| {
        cx.missing("message.text", "The archive does not hold the message.", None);
        let chat_id = chat.to_string();
        v1::Message {
            id: id.to_owned(),
            chat_id,
            chat_title,
            outgoing: true,
            ..v1::Message::default()
        }
    });
    let delivery = operation.delivery.max(message.delivery);
    let message = Some(v1::Message { delivery, ..message });
    let item =
        v1::Sent { operation_id: operation.id, delivery, replayed, message, ..Default::default() };
    Ok(v1::SendAnswer { item: Some(item), notes: None })
}

async fn await_receipt(cx: &Context, done: &mut Done, wanted: Delivery) -> Result<()> {
    let journal = cx.journal()?;
    let mut progress = journal.progress();
    let receipt = async {
        while done.operation.delivery() < wanted {
            match journal.operation(&done.operation.id)?.map(|it| with_receipts(cx, it)) {
                Some(newer) if newer != done.operation => done.operation = newer,
                _ => progress.changed().await.map_err(Error::bug)?,
            }
        }
        Ok(())
    };
    let patience = cx.deadline.time_left().unwrap_or_default();
    if !tokio::time::timeout(patience, cx.deadline.bounded(receipt))
        .await
        .is_ok_and(|came| came.is_ok())
    {
        let why = format!("The message was sent, and is not {} yet.", wanted.name());
        cx.missing(
            "delivery",
            why,
            Some(cx.step(rpc::SendsShow, &[&done.operation.id], "To look again")),
        );
    }
    Ok(())
}
