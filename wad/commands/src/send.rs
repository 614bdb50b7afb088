//! Sending a message, and the answer that every sent message gets.

use wa_common::{Error, Result};
use wa_proto::v1::{self, Awaited, Delivery, Outcome};
use wa_proto::{Named, rpc};
use wad_archive::ids::ChatId;
use wad_archive::resolve::Target;
use wad_engine::{Attempt, Outgoing};
use wad_profile::Context;

use super::{outbox, outgoing};
use crate::{Done, Performed, Repeat, Write};

impl Write for rpc::MessagesSend {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &v1::SendRequest, targets: &[Target]) -> Result<Outgoing> {
        outgoing::outgoing(cx, request, first(targets)?)
    }

    async fn perform(attempt: &Attempt, message: Outgoing) -> Result<Performed> {
        send(attempt, message).await
    }

    async fn answer(
        cx: &Context,
        request: v1::SendRequest,
        mut done: Done,
    ) -> Result<v1::SendAnswer> {
        outgoing::discard_after_replay(cx, request.file.as_deref(), &done)?;
        if !done.operation.is_sent() {
            return waiting(cx, done);
        }
        match request.wait() {
            Awaited::Unspecified => {}
            Awaited::Delivered => await_receipt(cx, &mut done, Delivery::Delivered).await?,
            Awaited::Read => await_receipt(cx, &mut done, Delivery::Read).await?,
        }
        sent(cx, done)
    }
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
    let stored = cx.look(|reader| {
        reader.sent_row(chat, id)?.map(|(place, row)| reader.message(place, row)).transpose()
    });
    // The send happened, whatever has become of its row.
    let message = stored.ok().flatten().unwrap_or_else(|| {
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
    let item = v1::Sent { operation_id: operation.id, delivery, replayed, message, outbox: None };
    Ok(v1::SendAnswer { item: Some(item), notes: None })
}

async fn await_receipt(cx: &Context, done: &mut Done, wanted: Delivery) -> Result<()> {
    let journal = cx.journal()?;
    let mut progress = journal.progress();
    let receipt = async {
        while done.operation.delivery() < wanted {
            match journal.operation(&done.operation.id)? {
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
