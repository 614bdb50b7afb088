//! The ordered queue in front of the archive. Facts that wait together share one commit.

use std::sync::Weak;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use wa_common::{Error, Result};

use super::Archive;
use super::facts::{Fact, Source};

/// Past this, a commit keeps those behind it waiting longer than another commit would cost.
const MAX_FACTS_PER_COMMIT: usize = 8192;
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct Job {
    source: Source,
    facts: Vec<Fact>,
    done: oneshot::Sender<Result<u64>>,
}

/// Tells when submitted facts are durable.
pub struct Ticket(oneshot::Receiver<Result<u64>>);

impl Ticket {
    /// How many rows were new.
    pub async fn stored(self) -> Result<u64> {
        self.0.await.map_err(Error::bug)?
    }
}

impl Job {
    pub fn new(source: Source, facts: Vec<Fact>) -> (Self, Ticket) {
        let (done, ticket) = oneshot::channel();
        (Self { source, facts, done }, Ticket(ticket))
    }
}

pub async fn drain(archive: Weak<Archive>, mut queue: mpsc::UnboundedReceiver<Job>) {
    let mut jobs: Vec<Job> = Vec::new();
    loop {
        if jobs.is_empty() {
            jobs.extend(queue.recv().await);
        } else if let Ok(job) = tokio::time::timeout(RETRY_AFTER, queue.recv()).await {
            jobs.extend(job);
        }
        let mut count: usize = jobs.iter().map(|job| job.facts.len()).sum();
        while let Some(job) =
            (count < MAX_FACTS_PER_COMMIT).then(|| queue.try_recv().ok()).flatten()
        {
            count += job.facts.len();
            jobs.push(job);
        }
        let Some(archive) = archive.upgrade() else { return };
        match if count == 0 { Ok(vec![0; jobs.len()]) } else { commit(&archive, &jobs) } {
            Ok(added) => jobs.drain(..).zip(added).for_each(|(job, n)| drop(job.done.send(Ok(n)))),
            Err(error) => {
                tracing::error!(reason = error.reason(), "the archive cannot be written: {error}");
                // Whoever waits can have it sent again. Nobody else will repeat the rest.
                for job in jobs.extract_if(.., |job| !job.done.is_closed()) {
                    drop(job.done.send(Err(error.clone())));
                }
            }
        }
    }
}

fn commit(archive: &Archive, jobs: &[Job]) -> Result<Vec<u64>> {
    archive.write(|writer| jobs.iter().map(|job| writer.ingest(job.source, &job.facts)).collect())
}
