//! The workers that look after a profile's stores.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use wa_common::{Error, Result};
use wad_archive::Archive;
use wad_archive::store::disk::RETRY_AFTER;
use wad_outbox::Outbox;
use wad_runtime::{Supervision, Worker, memory};

use crate::{Profile, cursor, drafts};

const HOUSEKEEPING_EVERY: Duration = Duration::from_secs(30);

/// Stores the run records, drops the uploads that no command took, and frees memory at rest.
pub struct Housekeeping(pub Arc<Profile>);

impl Worker for Housekeeping {
    fn name(&self) -> &str {
        "housekeeping"
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        let mut commits = self.0.archive.commits();
        loop {
            commits.mark_unchanged();
            supervision.clock.sleep(HOUSEKEEPING_EVERY).await;
            self.0.spool.sweep();
            let mut outcome = self.0.store_runs();
            if matches!(commits.has_changed(), Ok(false)) {
                outcome = outcome.and(self.0.archive.store().shed_cache());
            }
            memory::release();
            supervision.set_failure(outcome.err());
        }
    }
}

/// Finishes what a kill or a failed write left undone, in each store that works again.
pub struct Recovery {
    outbox: Arc<Outbox>,
    archive: Arc<Archive>,
    archive_trouble: watch::Receiver<Option<Error>>,
    journal_trouble: watch::Receiver<Option<Error>>,
    is_due: bool,
}

impl Recovery {
    /// The first try is made at once, so that it comes before any request or message.
    pub fn after_first_try(outbox: Arc<Outbox>, archive: Arc<Archive>) -> Self {
        let mut recovery = Self {
            archive_trouble: archive.store().watch_trouble(),
            journal_trouble: outbox.store().watch_trouble(),
            is_due: false,
            outbox,
            archive,
        };
        if recovery.recover_archive().is_err() || recovery.outbox.store().trouble().is_some() {
            recovery.archive_trouble.mark_changed();
        }
        recovery
    }

    fn recover_archive(&self) -> Result<()> {
        self.archive.retry_set_aside()?;
        drafts::recover(&self.outbox, &self.archive)?;
        cursor::keep_feed(&self.outbox, &self.archive)
    }
}

impl Worker for Recovery {
    fn name(&self) -> &str {
        "recovery"
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        loop {
            if !self.is_due {
                tokio::select! {
                    _ = self.archive_trouble.changed() => {}
                    _ = self.journal_trouble.changed() => {}
                }
                supervision.clock.sleep(RETRY_AFTER).await;
                self.is_due = true;
            }
            self.archive_trouble.mark_unchanged();
            self.journal_trouble.mark_unchanged();
            let journal = self.outbox.recover();
            let archive = self.archive.probe().await.and_then(|()| self.recover_archive());
            for outcome in [journal, archive] {
                // Trying again does not help a damaged file, and `doctor` reports that by itself.
                if outcome.as_ref().is_err_and(Error::is_disk_fault) {
                    return outcome;
                }
            }
            self.is_due = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use wa_common::settings::SettingsFile;
    use wa_common::{Paths, ProfileName, RunId};
    use wad_archive::spool::Spool;
    use wad_outbox::Run;
    use wad_runtime::Clock;

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn runs_are_stored_when_the_clock_has_moved() {
        let folder = tempfile::tempdir().unwrap();
        let paths = Paths { state: folder.path().to_owned(), config: folder.path().to_owned() };
        let settings = Arc::new(SettingsFile::new(paths.settings_file()));
        let spool = Arc::new(Spool::new(folder.path().to_owned()));
        let time = watch::Sender::new(Duration::ZERO);
        let clock = Clock::Manual(time.clone());
        // It is not linked, so it dials nothing.
        let name = ProfileName::parse("personal").unwrap();
        let profile = Profile::open(&paths, name, settings, spool, clock).unwrap();

        profile.outbox.record(Run { id: RunId::prefix(Timestamp::now()), ..Run::default() });
        assert_eq!(profile.outbox.runs(None, 10, |_| true), Ok(Vec::new()));
        let stored = async {
            while profile.outbox.runs(None, 10, |_| true).unwrap().is_empty() {
                time.send_modify(|now| *now += Duration::from_secs(1));
                tokio::task::yield_now().await;
            }
        };
        // The machine's clock would take twice as long.
        tokio::time::timeout(HOUSEKEEPING_EVERY / 2, stored).await.unwrap();
        assert!(*time.borrow() >= HOUSEKEEPING_EVERY);
        profile.close().await;
    }
}
