//! The worker that decides when the index catches up, and does what is asked of it in between.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::block_in_place;
use wa_common::Result;
use wad_runtime::{Lag, Supervision, Worker, memory};

use super::follower::{Follower, Task, View};
use super::unusable;
use crate::Archive;
use crate::store::disk::RETRY_AFTER;

/// A commit of the index makes a dozen files, so changes gather this long unless someone asks.
const GATHER: Duration = Duration::from_secs(2);
/// Opening the index reads all of it, which would slow the command that started the daemon.
const BEFORE_OPENING: Duration = Duration::from_millis(100);
/// A few changes gather this long.
const LONGEST_GATHER: Duration = Duration::from_secs(300);
/// Each try after a failure builds the index anew, so the pause between them grows to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// The answer says whether the index had to be built anew.
pub type Request = (Task, oneshot::Sender<Result<bool>>);

pub struct Indexer {
    pub archive: Arc<Archive>,
    pub folder: PathBuf,
    pub orders: mpsc::UnboundedReceiver<Request>,
    pub view: watch::Sender<View>,
}

impl Indexer {
    /// An order with its caller, or else a catch-up once that is `due`. `None` at a stop.
    async fn next_task(
        &mut self,
        supervision: &Supervision,
        due: impl Future<Output = ()>,
    ) -> Option<(Task, Option<oneshot::Sender<Result<bool>>>)> {
        tokio::select! {
            biased;
            () = supervision.stopping.cancelled() => None,
            order = self.orders.recv() => order.map(|(task, caller)| (task, Some(caller))),
            () = due => Some((Task::CatchUp, None)),
        }
    }
}

impl Worker for Indexer {
    fn name(&self) -> &str {
        "index"
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        let mut follower = Follower::new(
            Arc::clone(&self.archive),
            self.folder.clone(),
            self.view.clone(),
            supervision.stopping.clone(),
        );
        let mut commits = self.archive.commits();
        let mut pause = RETRY_AFTER;
        let mut next = if self.folder.exists() {
            self.next_task(supervision, supervision.clock.sleep(BEFORE_OPENING)).await
        } else {
            Some((Task::CatchUp, None))
        };
        while let Some((task, caller)) = next {
            commits.mark_unchanged();
            let outcome = block_in_place(|| follower.run(task)).map_err(|cause| {
                cause.downcast().unwrap_or_else(|cause| unusable(&self.folder, &cause))
            });
            let has_failed = outcome.is_err();
            supervision.set_failure(outcome.as_ref().err().cloned());
            match caller {
                Some(caller) => {
                    // It may have stopped waiting.
                    caller.send(outcome).ok();
                }
                // A commit of even one message has taken some megabytes.
                None => memory::release(),
            }

            let is_current = follower.is_current();
            let due = async {
                if has_failed {
                    supervision.clock.sleep(pause).await;
                    pause = (pause * 2).min(LONGEST_PAUSE);
                } else if is_current || !follower.is_far_behind() {
                    pause = RETRY_AFTER;
                    if is_current {
                        // Its sender is the archive's, which this worker holds.
                        commits.changed().await.ok();
                    }
                    let began = supervision.clock.now();
                    supervision.clock.sleep(GATHER).await;
                    while !follower.is_far_behind()
                        && supervision.clock.now() - began < LONGEST_GATHER
                    {
                        supervision.clock.sleep(GATHER).await;
                    }
                }
            };
            next = self.next_task(supervision, due).await;
        }
        Ok(())
    }

    /// The archive's commits that the index lacks, or the messages that a rebuild has yet to read.
    fn lag(&self) -> Lag {
        let archive = Arc::clone(&self.archive);
        let view = self.view.subscribe();
        Box::new(move || {
            let View { revision, rebuilding, .. } = *view.borrow();
            if let Some((done, total)) = rebuilding {
                return Some(total.saturating_sub(done));
            }
            revision?.commits_until(archive.read(|reader| reader.revision()).ok()?)
        })
    }
}
