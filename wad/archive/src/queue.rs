//! The ordered queue in front of the archive. Facts that wait together share one commit.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::{mpsc, oneshot};
use wa_common::{Error, Result};
use wad_runtime::{Lag, Supervision, Worker};

use super::Archive;
use super::facts::{Fact, Source};
use crate::store::disk::RETRY_AFTER;

/// Past this, a commit keeps those behind it waiting longer than another commit would cost.
const MAX_FACTS_PER_COMMIT: usize = 8192;

pub struct Batch {
    source: Source,
    facts: Vec<Fact>,
    /// `None` once its ticket has had an error.
    done: Option<oneshot::Sender<Result<u64>>>,
}

/// Tells when submitted facts are durable.
pub struct Ticket(oneshot::Receiver<Result<u64>>);

impl Ticket {
    /// How many rows were new.
    pub async fn stored(self) -> Result<u64> {
        self.0.await.map_err(|_| Error::daemon_stopping())?
    }
}

impl Batch {
    pub fn new(source: Source, facts: Vec<Fact>) -> (Self, Ticket) {
        let (done, ticket) = oneshot::channel();
        (Self { source, facts, done: Some(done) }, Ticket(ticket))
    }

    fn answer(&mut self, outcome: Result<u64>) {
        if let Some(done) = self.done.take() {
            // Most tickets are not awaited.
            done.send(outcome).ok();
        }
    }
}

/// The worker that empties the queue.
pub struct Ingest {
    archive: Arc<Archive>,
    queue: mpsc::UnboundedReceiver<Batch>,
    /// Taken from the queue, and not stored yet.
    taken: Vec<Batch>,
}

impl Worker for Ingest {
    fn name(&self) -> &str {
        "ingest"
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        loop {
            // Behind batches that have failed, one more is still taken, so that it too hears why.
            tokio::select! {
                batch = self.queue.recv() => self.taken.extend(batch),
                () = supervision.clock.sleep(RETRY_AFTER), if !self.taken.is_empty() => {}
            }
            supervision.set_failure(self.commit().err());
        }
    }

    async fn clean_up(&mut self) {
        while !self.taken.is_empty() || !self.queue.is_empty() {
            if let Err(error) = self.commit() {
                tracing::error!("not everything was stored: {error}");
                return;
            }
        }
    }

    fn lag(&self) -> Lag {
        let archive = Arc::clone(&self.archive);
        Box::new(move || Some(archive.queued.load(Ordering::Relaxed)))
    }
}

impl Ingest {
    pub fn new(archive: Arc<Archive>, queue: mpsc::UnboundedReceiver<Batch>) -> Self {
        Self { archive, queue, taken: Vec::new() }
    }

    /// Stores what was taken, with as much of the queue as fits one commit.
    fn commit(&mut self) -> Result<()> {
        let unanswered = self.taken.iter().filter(|batch| batch.done.is_some());
        let mut count: usize = unanswered.map(|batch| batch.facts.len()).sum();
        while count < MAX_FACTS_PER_COMMIT
            && let Ok(batch) = self.queue.try_recv()
        {
            count += batch.facts.len();
            self.taken.push(batch);
        }
        match self.archive.store_batches(&self.taken) {
            Ok(added) => {
                for (mut batch, added) in self.taken.drain(..).zip(added) {
                    self.archive.queued.fetch_sub(batch.facts.len() as u64, Ordering::Relaxed);
                    batch.answer(Ok(added));
                }
                Ok(())
            }
            Err(error) => {
                // The facts stay, since the server sends some of them only once.
                for batch in &mut self.taken {
                    batch.answer(Err(error.clone()));
                }
                self.taken.retain(|batch| !batch.facts.is_empty());
                Err(error)
            }
        }
    }
}

impl Archive {
    /// Returns how many rows each batch added.
    fn store_batches(&self, batches: &[Batch]) -> Result<Vec<u64>> {
        if batches.iter().all(|batch| batch.facts.is_empty()) {
            return Ok(vec![0; batches.len()]);
        }
        let together = self
            .write_facts(batches.iter().map(|batch| (batch.source, &batch.facts[..])).collect());
        match together {
            Err(error) if !self.is_to_blame(&error) => {
                // If a write without facts fails too, none of them is the cause.
                self.write(|_| Ok(()))?;
                batches
                    .iter()
                    .map(|batch| self.store_what_fits(batch.source, &batch.facts))
                    .collect()
            }
            outcome => outcome,
        }
    }

    /// Halves the facts until it has those that fail, and sets them aside.
    fn store_what_fits(&self, source: Source, facts: &[Fact]) -> Result<u64> {
        if facts.is_empty() {
            return Ok(0);
        }
        let error = match self.write(|writer| writer.ingest(source, facts)) {
            Err(error) if !self.is_to_blame(&error) => error,
            outcome => return outcome,
        };
        if let [fact] = facts {
            self.write(|writer| writer.set_aside(source, fact))?;
            tracing::error!(reason = error.reason(), "a change was set aside: {error}");
            return Ok(0);
        }
        let (first, second) = facts.split_at(facts.len() / 2);
        Ok(self.store_what_fits(source, first)? + self.store_what_fits(source, second)?)
    }

    /// Whether the file or its disk made a write fail, and not what was to be written.
    pub(super) fn is_to_blame(&self, error: &Error) -> bool {
        error.is_disk_fault() || self.store.is_damaged()
    }
}
