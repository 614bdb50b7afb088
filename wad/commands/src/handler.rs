//! What a command implements.

use std::sync::Arc;

use wa_common::Result;
use wa_proto::Rpc;
use wad_archive::resolve::Target;
use wad_engine::{Ack, Attempt};
use wad_outbox::Operation;
use wad_profile::Context;

/// A command that changes nothing in WhatsApp.
pub trait Handler: Rpc {
    /// The request has its defaults. The future is dropped at the caller's deadline.
    fn handle(
        cx: &Arc<Context>,
        request: Self::Request,
    ) -> impl Future<Output = Result<Self::Response>> + Send;
}

/// What makes it safe, or not, to repeat a write whose outcome is unknown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// It is a message, and goes out under the same id.
    SameMessageId,
    /// Doing it twice is the same as doing it once.
    Harmless,
    /// It stays unknown until the caller takes a new operation id.
    Never,
}

/// A command that changes something in WhatsApp.
pub trait Write: Rpc {
    type Plan: Send + 'static;
    const REPEAT: Repeat;

    /// Checks the request against the archive and WhatsApp's limits. It changes nothing, and a
    /// target may still be a number that has not been looked up.
    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Self::Plan>;

    /// [`Write::REPEAT`], for a command that is a message only with some arguments.
    fn repeat(_request: &Self::Request) -> Repeat {
        Self::REPEAT
    }

    /// How many slots of the hourly limit it takes, if it is counted.
    fn cost(_request: &Self::Request) -> u32 {
        1
    }

    /// Does the write through the engine.
    fn perform(
        attempt: &Attempt,
        plan: Self::Plan,
    ) -> impl Future<Output = Result<Performed>> + Send;

    /// The answer, the first time and in a replay.
    fn answer(
        cx: &Context,
        request: Self::Request,
        done: Done,
    ) -> impl Future<Output = Result<Self::Response>> + Send;
}

/// A write that WhatsApp confirmed.
pub struct Done {
    pub operation: Operation,
    pub targets: Vec<Target>,
    /// It had succeeded before, and nothing was sent now.
    pub replayed: bool,
}

/// What the server confirmed.
pub enum Performed {
    /// A message, whose draft can now be published.
    Sent(Ack),
    Changed,
    /// A change, with what its answer needs. That is journalled, so it holds ids and codes, never
    /// text.
    WithMemo(Vec<u8>),
    /// A message, with the same.
    SentWithMemo(Ack, Vec<u8>),
}
