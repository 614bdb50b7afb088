//! The worker that tells the journal what the server says after a write has ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::mpsc;
use wa_common::Result;
use wad_archive::Archive;
use wad_engine::Notice;
use wad_outbox::Outbox;
use wad_runtime::{Lag, Supervision, Worker};

use crate::drafts;

pub struct Receipts {
    notices: mpsc::UnboundedReceiver<Notice>,
    /// One that the disk did not take. The server does not say it again.
    unrecorded: Option<Notice>,
    waiting: Arc<AtomicU64>,
    outbox: Arc<Outbox>,
    archive: Arc<Archive>,
}

impl Worker for Receipts {
    fn name(&self) -> &str {
        "receipts"
    }

    async fn run(&mut self, _: &Supervision) -> Result<()> {
        self.retry()?;
        while let Some(notice) = self.notices.recv().await {
            self.record(notice)?;
        }
        Ok(())
    }

    /// At a stop, this takes what came with the connection's end.
    async fn clean_up(&mut self) {
        while self.unrecorded.is_none()
            && let Ok(notice) = self.notices.try_recv()
        {
            // A failure leaves it unrecorded, which ends the loop.
            self.record(notice).ok();
        }
    }

    fn lag(&self) -> Lag {
        let waiting = Arc::clone(&self.waiting);
        Box::new(move || Some(waiting.load(Ordering::Relaxed)))
    }
}

impl Receipts {
    pub fn new(
        notices: mpsc::UnboundedReceiver<Notice>,
        outbox: Arc<Outbox>,
        archive: Arc<Archive>,
    ) -> Self {
        Self { notices, unrecorded: None, waiting: Arc::default(), outbox, archive }
    }

    fn retry(&mut self) -> Result<()> {
        match self.unrecorded.take() {
            Some(notice) => self.record(notice),
            None => Ok(()),
        }
    }

    fn record(&mut self, notice: Notice) -> Result<()> {
        self.waiting.store(self.notices.len() as u64 + 1, Ordering::Relaxed);
        match self.apply(&notice) {
            Ok(()) => {}
            Err(error) if error.is_disk_fault() => {
                self.unrecorded = Some(notice);
                return Err(error);
            }
            Err(error) => tracing::error!(reason = error.reason(), "the journal missed a notice"),
        }
        self.waiting.store(self.notices.len() as u64, Ordering::Relaxed);
        Ok(())
    }

    fn apply(&self, notice: &Notice) -> Result<()> {
        match notice {
            Notice::Objection(error) => {
                self.outbox.heed(error)?;
            }
            Notice::Fate { message, news } => {
                if let Err(error) = news {
                    self.outbox.heed(error)?;
                } else {
                    // A failing archive must not keep the news from the journal.
                    drafts::keep_in_order(&self.outbox, &self.archive, message).ok();
                }
                if let Some(operation) = self.outbox.settle(message, news)? {
                    drafts::resolve(&self.archive, message, Some(&operation))?;
                } else if news.is_ok() {
                    drafts::confirm_part(&self.archive, message)?;
                }
            }
        }
        Ok(())
    }
}
