//! The progress of long work.

use std::pin::pin;
use std::time::{Duration, Instant};

use wa_common::{Error, Reason, Result};
use wa_proto::v1::Progress;
use wad_archive::spool::check_free_space;
use wad_archive::store::TxResult;
use wad_profile::Context;

const REPORT_EVERY: Duration = Duration::from_millis(100);

/// One stage of long work. It tells the caller how far that is, and stops it when the request ends.
pub struct Stage<'a> {
    cx: &'a Context,
    pub progress: Progress,
    reported: Instant,
    /// The work fills the disk, and must leave room for incoming messages.
    writes: bool,
}

impl<'a> Stage<'a> {
    pub fn new(cx: &'a Context, label: &str, total: Option<u64>) -> Self {
        let progress = Progress { label: label.to_owned(), total, ..Progress::default() };
        cx.progress(progress.clone());
        Self { cx, progress, reported: Instant::now(), writes: false }
    }

    pub fn writing(self) -> Self {
        Self { writes: true, ..self }
    }

    pub fn in_bytes(mut self) -> Self {
        self.progress.bytes = true;
        self
    }

    pub fn advance(&mut self, count: u64) -> Result<()> {
        self.progress.done += count;
        if self.reported.elapsed() < REPORT_EVERY {
            return Ok(());
        }
        self.reported = Instant::now();
        self.progress.total = self.progress.total.map(|total| total.max(self.progress.done));
        self.cx.progress(self.progress.clone());
        if self.writes {
            let folder = self.cx.folder()?;
            check_free_space(&folder, self.cx.limits().min_free_megabytes)?;
        }
        match self.cx.deadline.check() {
            Err(end) if end.is(Reason::TimedOut) => Err(Error::new(
                Reason::TimedOut,
                "The time limit ran out, and the archive is whole. Repeat the command without --timeout.",
            )),
            outcome => outcome,
        }
    }

    /// As the archive takes it.
    pub fn report(&mut self) -> impl FnMut(u64) -> TxResult<()> {
        |count| Ok(self.advance(count)?)
    }

    /// For work within one of its steps, which counts for nothing.
    pub fn pulse(&mut self) -> impl FnMut(u64) -> Result<()> {
        |_| self.advance(0)
    }

    /// Keeps the caller waiting patiently for one of its steps.
    pub async fn beside<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Progress { done, total, .. } = self.progress;
        self.during(work, || total.map(|total| (done, total))).await
    }

    /// The same, for work that tells how far it is through `done`, or cannot tell.
    pub async fn during<T>(
        &mut self,
        work: impl Future<Output = Result<T>>,
        done: impl Fn() -> Option<(u64, u64)>,
    ) -> Result<T> {
        let mut work = pin!(work);
        loop {
            if let Ok(outcome) = tokio::time::timeout(REPORT_EVERY * 2, &mut work).await {
                return outcome;
            }
            (self.progress.done, self.progress.total) =
                done().map_or((0, None), |(done, all)| (done, Some(all)));
            self.advance(0)?;
        }
    }
}
