//! All that the engine knows of whoever wants a write or a file from it.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::time::Instant;
use wa_common::{Error, Result};
use wa_proto::v1::Progress;
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::Draft;
use wad_archive::resolve::Target;

use crate::{Engine, Session};

/// One try at a write that has passed every guard. Every write method requires one.
///
/// The engine sets it no time limit: until dispatch, its caller may drop the write at any point.
pub struct Attempt {
    pub engine: Engine,
    /// In the order of their arguments, with every number looked up.
    pub targets: Vec<Target>,
    /// The id that its message has in every attempt.
    pub message_id: Option<MessageId>,
    pub transfer: Transfer,
    pub dispatcher: Arc<dyn Dispatcher>,
}

/// Has the last word before a write leaves.
pub trait Dispatcher: Send + Sync {
    /// Checks chats that no argument names, such as the group behind a link.
    fn may_reach(&self, chats: &[ChatId]) -> Result<()>;

    /// The point of no return, just before the write reaches the socket. A message comes with its
    /// draft. Of a write in several requests, only the first call counts.
    fn dispatch(&self, draft: Option<Draft>) -> BoxFuture<'_, Result<()>>;

    fn is_dispatched(&self) -> bool;

    /// The message is on the socket, so nothing that follows can overtake it.
    fn written(&self);

    /// Completes when an ack is no longer worth waiting for. A later one still settles the write.
    fn out_of_patience(&self) -> BoxFuture<'_, ()>;
}

/// The terms of an upload or a download. Dropping its future cancels it.
pub struct Transfer {
    /// When its caller will drop it. Without one, the engine gives up on a transfer that stalls.
    pub deadline: Option<Instant>,
    pub progress: Box<dyn Fn(Progress) + Send + Sync>,
}

/// The server's word that it has a message.
#[must_use]
pub struct Ack {
    /// The server's time for it, in seconds.
    pub time: Option<i64>,
}

impl Attempt {
    /// Waits for the connection.
    pub async fn session(&self) -> Result<Session> {
        self.engine.session().await
    }

    /// The first target: for most writes, the chat.
    pub fn chat(&self) -> Result<&Target> {
        self.targets.first().ok_or_else(|| Error::bug("the write declares no target"))
    }

    /// Whether an earlier attempt has composed its message, which then goes as it is.
    pub fn has_draft(&self) -> Result<bool> {
        let id = self.message_id()?;
        Ok(self.engine.shared.wiring.archive.read(|reader| reader.draft(id))?.is_some())
    }

    pub fn message_id(&self) -> Result<&MessageId> {
        self.message_id.as_ref().ok_or_else(|| Error::bug("the write is not a message"))
    }
}

impl Transfer {
    /// One that nobody waits for.
    pub fn unwatched() -> Self {
        Self { deadline: None, progress: Box::new(|_| {}) }
    }

    /// How long a wait of at most `usual` may last.
    pub(crate) fn patience(&self, usual: Duration) -> Duration {
        match self.deadline {
            Some(deadline) => usual.min(deadline.saturating_duration_since(Instant::now())),
            None => usual,
        }
    }
}
