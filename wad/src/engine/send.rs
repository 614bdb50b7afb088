//! Sends a message under its journalled id, and takes the outcome from the server's ack.

use std::time::Duration;

use tokio::sync::oneshot;
use wa_common::{Error, Reason, Result};
use whatsapp_rust::proto_helpers::MessageExt;
use whatsapp_rust::waproto::{codec, whatsapp as wa};
use whatsapp_rust::{SendError, SendOptions};

use super::directory::jid;
use super::{Session, errors};
use crate::archive::records::Draft;
use crate::ids::{ChatId, MessageId, Server};
use crate::outbox::settle::publish_draft;
use crate::pipeline::Attempt;
use crate::{locked, now_ms};

/// An id of the form that WhatsApp Web makes.
pub fn new_message_id() -> MessageId {
    MessageId::new(&format!("3EB0{}", hex::encode_upper(rand::random::<[u8; 9]>())))
}

/// A message to send.
pub struct Outgoing(pub(super) Box<wa::Message>);

impl Outgoing {
    pub fn text(text: String) -> Self {
        Self(Box::new(wa::Message { conversation: Some(text), ..Default::default() }))
    }

    /// Sends it to `chat`. On success it is on its way into the archive.
    pub async fn send(mut self, attempt: &Attempt, chat: &ChatId) -> Result<()> {
        let session = loop {
            let session = attempt.cx.session().await?;
            match session.warm_up(chat).await {
                Ok(()) if !session.lost.is_cancelled() => break session,
                Err(error) if !error.is(Reason::Unreachable) => return Err(error),
                // Nothing has left, so the next connection will do.
                _ => drop(
                    tokio::time::timeout(Duration::from_secs(1), session.lost.cancelled()).await,
                ),
            }
        };
        let archive = &attempt.profile.archive;
        let timer =
            archive.read(|reader| Ok(reader.party_of(chat)?.and_then(|party| party.timer())))?;
        if let Some(seconds) = timer {
            self.0.set_ephemeral_expiration(seconds);
        }
        let raw = codec::message_to_vec(&self.0);
        attempt.dispatch(Some(Draft { chat: chat.to_string(), raw, at: now_ms() / 1000 })).await?;
        let time = session.transmit(attempt, chat, *self.0).await?;
        if let Err(error) = publish_draft(archive, attempt.message_id()?, time) {
            tracing::error!(reason = error.reason(), "a sent message is not in the archive yet");
        }
        Ok(())
    }
}

impl Session {
    /// Does ahead of dispatch the lookups that a send would do after it. If one of them hangs,
    /// the caller then knows that nothing left.
    async fn warm_up(&self, chat: &ChatId) -> Result<()> {
        let mut people = match chat.server() {
            Server::Phone | Server::Lid => vec![jid(chat)?],
            Server::Group => {
                return self.ask(self.client.groups().query_info(&jid(chat)?)).await.map(drop);
            }
            _ => return Ok(()),
        };
        let own = if chat.server() == Server::Lid { self.client.lid() } else { self.client.pn() };
        people.extend(own.iter().map(|own| own.to_non_ad()));
        people.dedup();
        let signal = self.client.signal();
        let mut devices = self.ask(signal.get_user_devices(&people)).await?;
        devices.retain(|device| Some(device) != own.as_ref());
        // One device without keys must not stop the others; the send itself judges that.
        match self.ask(signal.assert_sessions(&devices)).await {
            Err(error) if error.failure().retry.is_some_and(|retry| retry.safe) => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns the server's time for the message.
    async fn transmit(
        &self,
        attempt: &Attempt,
        chat: &ChatId,
        message: wa::Message,
    ) -> Result<Option<i64>> {
        let id = attempt.message_id()?;
        // The ack can come before the engine's call returns.
        let (waiter, mut ack) = oneshot::channel();
        locked(&self.shared.awaited_acks).insert(id.clone(), waiter);
        let outcome = async {
            let options = SendOptions::default().with_message_id(id.as_str());
            let sending = self.client.send_message_with_options(jid(chat)?, message, options);
            // Left alone, a send would wait for the next connection and go out then.
            match self.lost.run_until_cancelled(Box::pin(sending)).await {
                Some(Ok(_)) | None => {}
                Some(Err(SendError::InvalidRequest(cause))) => {
                    let message = "WhatsApp does not take such a message in this chat.";
                    return Err(Error::new(Reason::MessageRejected, message).caused_by(cause));
                }
                Some(Err(cause)) => return Err(errors::of_write(&cause)),
            }
            tokio::select! {
                biased;
                Ok(verdict) = &mut ack => verdict,
                () = self.lost.cancelled() => Err(errors::unknown("The connection broke after the message left")),
                () = attempt.out_of_patience() => Err(errors::unknown("WhatsApp did not acknowledge the message")),
            }
        };
        let outcome = outcome.await;
        locked(&self.shared.awaited_acks).remove(id);
        match ack.try_recv().unwrap_or(outcome) {
            Err(error) if error.is(Reason::ReachoutRestricted) => {
                Err(self.with_its_end(error).await)
            }
            outcome => outcome,
        }
    }

    /// Adds when the restriction ends, if WhatsApp says so promptly.
    async fn with_its_end(&self, restriction: Error) -> Error {
        let mex = self.client.mex();
        let timelock =
            tokio::time::timeout(Duration::from_secs(2), mex.fetch_reachout_timelock()).await;
        let end = timelock
            .ok()
            .and_then(|timelock| timelock.ok()?.time_enforcement_ends?.parse::<u64>().ok());
        let left = end.and_then(|end| end.checked_sub(now_ms().unsigned_abs() / 1000));
        left.map(Duration::from_secs).into_iter().fold(restriction, Error::retry_after)
    }
}
