//! A write that is a request with an answer, and no message.

use wa_common::Result;
use wad_archive::facts::{Fact, PartyChange, Source};
use wad_archive::ids::ChatId;

use super::{Session, errors};
use crate::Attempt;

impl Session {
    /// Dispatches `request`, and awaits the server's answer.
    pub(super) async fn change<T, E>(
        &self,
        attempt: &Attempt,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T>
    where
        E: std::error::Error + 'static,
    {
        if self.lost.is_cancelled() && !attempt.dispatcher.is_dispatched() {
            return Err(errors::lost());
        }
        attempt.dispatcher.dispatch(None).await?;
        tokio::select! {
            biased;
            answer = Box::pin(request) => answer.map_err(|cause| errors::of_write(&cause)),
            () = self.lost.cancelled() => Err(errors::unknown("The connection broke after the request left")),
            () = attempt.dispatcher.out_of_patience() => Err(errors::unknown("WhatsApp did not answer")),
        }
    }

    /// Queues a confirmed change for the archive. A flush then waits for it.
    pub(super) fn record(&self, fact: Fact) {
        self.shared.wiring.archive.submit(Source::Live, vec![fact]);
    }

    pub(super) fn record_change(&self, id: &ChatId, at_ms: i64, change: PartyChange) {
        self.record(Fact::Party { id: id.clone(), at_ms, change });
    }
}
