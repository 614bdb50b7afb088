//! Counts the bytes that a blocking thread moves, reports them, and stops it when nobody waits.

use std::io::{self, Read};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::Progress;

use crate::Transfer;

const REPORT_EVERY: Duration = Duration::from_millis(200);
/// Short of the 30 seconds after which `wa` gives up, so that it hears the cause.
const STALL_LIMIT: Duration = Duration::from_secs(28);

#[derive(Clone, Default)]
pub struct Meter {
    done: Arc<AtomicU64>,
    abandoned: CancellationToken,
}

impl Meter {
    pub fn restart_at(&self, done: u64) {
        self.done.store(done, Ordering::Relaxed);
    }

    /// Returns the bytes so far.
    pub fn add(&self, bytes: usize) -> io::Result<u64> {
        if self.abandoned.is_cancelled() {
            return Err(io::Error::other("the transfer was abandoned"));
        }
        Ok(self.done.fetch_add(bytes as u64, Ordering::Relaxed) + bytes as u64)
    }

    /// Runs `work`, which moves the meter, and tells the caller how far it is.
    pub async fn watch<T>(
        &self,
        transfer: &Transfer,
        label: &str,
        total: Option<u64>,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let _stop = self.abandoned.drop_guard_ref();
        let mut work = pin!(work);
        let mut reported = 0;
        let mut moved_at = Instant::now();
        loop {
            if let Ok(outcome) = tokio::time::timeout(REPORT_EVERY, &mut work).await {
                return Ok(outcome);
            }
            let done = self.done.load(Ordering::Relaxed);
            if done != reported {
                reported = done;
                moved_at = Instant::now();
                (transfer.progress)(Progress { label: label.to_owned(), done, total, bytes: true });
            } else if transfer.deadline.is_none() && moved_at.elapsed() > STALL_LIMIT {
                let message = "The transfer of the file has stalled. Try again.";
                return Err(Error::new(Reason::TimedOut, message));
            }
        }
    }
}

pub struct Metered<R>(pub R, pub Meter);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.add(count).and(Ok(count))
    }
}
