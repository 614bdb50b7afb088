//! The point of no return of a write.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use futures::future::BoxFuture;
use wa_common::{OperationId, Result};
use wad_archive::facts::{Fact, Source};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::Draft;
use wad_archive::resolve::Target;
use wad_engine::Dispatcher;
use wad_outbox::PlaceInLine;
use wad_profile::{Context, Profile};

use super::guards;

/// Dispatches a write that has passed every guard and is in the journal.
pub struct Journalled {
    pub cx: Arc<Context>,
    pub profile: Arc<Profile>,
    pub targets: Vec<Target>,
    pub operation: OperationId,
    pub message_id: Option<MessageId>,
    pub dispatched: Arc<AtomicBool>,
    pub place: Option<Arc<PlaceInLine>>,
}

impl Dispatcher for Journalled {
    fn may_reach(&self, chats: &[ChatId]) -> Result<()> {
        let target = |id: &ChatId| Target { id: id.clone(), title: id.to_string(), party: None };
        let targets: Vec<_> = chats.iter().map(target).collect();
        guards::unnamed_recipients(&self.cx, &self.profile, &targets)
    }

    fn dispatch(&self, draft: Option<Draft>) -> BoxFuture<'_, Result<()>> {
        self.commit(draft).boxed()
    }

    fn is_dispatched(&self) -> bool {
        self.dispatched.load(Ordering::Relaxed)
    }

    fn written(&self) {
        if let Some(place) = &self.place {
            place.leave();
        }
    }

    fn out_of_patience(&self) -> BoxFuture<'_, ()> {
        self.cx.deadline.out_of_patience().boxed()
    }
}

impl Journalled {
    /// From its end on, the caller's leaving no longer stops the write.
    async fn commit(&self, draft: Option<Draft>) -> Result<()> {
        if self.is_dispatched() {
            return Ok(());
        }
        if draft.is_some()
            && let Some(id) = &self.message_id
        {
            let fact = Fact::Draft { id: id.clone(), draft };
            self.profile.archive.submit(Source::Live, vec![fact]).stored().await?;
        }
        // Each may have changed while the write waited for its turn or for the connection.
        guards::grant(&self.cx, &self.targets, false)?;
        guards::recipients(&self.cx, &self.profile, &self.targets)?;
        guards::holds(&self.cx, &self.profile, &self.targets)?;
        self.cx.deadline.check()?;
        self.profile.outbox.dispatch(&self.operation, self.cx.caller.fence.as_ref())?;
        self.dispatched.store(true, Ordering::Relaxed);
        Ok(())
    }
}
