//! Keeps the index in step with the archive, and builds it anew when it is lost or damaged.

use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::index::{Index, Snapshot};
use crate::Archive;
use crate::edits::{Edit, Revision};
use crate::tables::Place;

/// How many rows are read from one snapshot.
const PAGE: usize = 4096;
/// During long work, searches see more this often.
const COMMIT_EVERY: Duration = Duration::from_secs(5);
/// The archive's log is trimmed after this many edits, since that costs a commit there.
const TRIM_AFTER: usize = 1024;
/// A search may have to wait for this many messages, or commits of the archive.
const FAR_BEHIND: u64 = 256;

/// The index as searches see it.
#[derive(Clone, Default)]
pub struct View {
    pub snapshot: Option<Snapshot>,
    /// What it holds; `None` until it is complete.
    pub revision: Option<Revision>,
    /// How many rows of how many a rebuild has read.
    pub rebuilding: Option<(u64, u64)>,
}

impl View {
    pub fn messages(&self) -> u64 {
        self.snapshot.as_ref().map_or(0, Snapshot::messages)
    }

    pub fn holds(&self, wanted: Revision) -> bool {
        self.revision.is_some_and(|held| held.includes(wanted))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    CatchUp,
    /// Checks the files, and that it holds as many messages as the archive.
    Verify,
    /// Erases the words of removed messages from the disk.
    Purge,
    Rebuild,
}

pub struct Follower {
    archive: Arc<Archive>,
    stop: CancellationToken,
    folder: PathBuf,
    view: watch::Sender<View>,
    index: Option<(Index, Revision)>,
    untrimmed: usize,
}

impl Follower {
    pub fn new(
        archive: Arc<Archive>,
        folder: PathBuf,
        view: watch::Sender<View>,
        stop: CancellationToken,
    ) -> Self {
        Self { archive, stop, folder, view, index: None, untrimmed: 0 }
    }

    /// Whether it has applied all that the archive has logged.
    pub fn is_current(&self) -> bool {
        let now = self.archive().ok().and_then(|archive| archive.read(|it| it.revision()).ok());
        now.is_none_or(|now| self.view.borrow().holds(now))
    }

    /// Whether it lacks enough for a commit to be worth its files.
    pub fn is_far_behind(&self) -> bool {
        let now = self.archive.read(|it| Ok((it.revision()?, it.message_count()?)));
        let Ok((revision, messages)) = now else { return false };
        let view = self.view.borrow();
        let commits = view.revision.and_then(|held| held.commits_until(revision));
        commits.is_none_or(|commits| commits.max(messages.abs_diff(view.messages())) >= FAR_BEHIND)
    }

    /// Whatever goes wrong, the cure is a new index. Returns whether it came to that.
    pub fn run(&mut self, task: Task) -> Result<bool> {
        // A new profile has no index yet, which is nothing to report.
        if task != Task::Rebuild && self.folder.exists() {
            match self.guarded(|follower| follower.attempt(task)) {
                Ok(()) => return Ok(false),
                Err(cause) if self.stop.is_cancelled() => return Err(cause),
                // The archive could not be read, which says nothing against the index.
                Err(cause) if cause.downcast_ref().is_some_and(wa_common::Error::is_disk_fault) => {
                    return Err(cause);
                }
                Err(cause) => tracing::info!("building the search index, because: {cause:#}"),
            }
        }
        self.guarded(Self::rebuild).map(|()| true).inspect_err(|cause| {
            tracing::warn!("the search index was not built: {cause:#}");
            self.view.send_replace(View::default());
        })
    }

    /// tantivy can panic on a damaged file.
    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        catch_unwind(AssertUnwindSafe(|| work(self)))
            .unwrap_or_else(|_| Err(anyhow!("it panicked")))
    }

    /// Long work asks again for each step, and so ends soon after the profile has closed.
    fn archive(&self) -> Result<&Archive> {
        ensure!(!self.stop.is_cancelled(), "the profile has closed");
        Ok(&self.archive)
    }

    fn attempt(&mut self, task: Task) -> Result<()> {
        let (mut index, held) = self.index.take().map_or_else(|| Index::open(&self.folder), Ok)?;
        let (mut held, mut messages) = self.replay(&mut index, held, None)?;
        while messages.is_none() && task != Task::CatchUp {
            (held, messages) = self.replay(&mut index, held, None)?;
        }
        if task == Task::Verify {
            index.verify()?;
            let indexed = index.snapshot().messages();
            ensure!(messages == Some(indexed), "it lacks messages");
        } else if task == Task::Purge {
            index = index.purge()?;
            held = self.replay(&mut index, held, None)?.0;
        }
        self.index = Some((index, held));
        Ok(())
    }

    fn rebuild(&mut self) -> Result<()> {
        self.index = None;
        let (start, total) = self.archive()?.read(|it| Ok((it.revision()?, it.row_count()?)))?;
        self.view.send_replace(View { rebuilding: Some((0, total)), ..View::default() });
        let mut index = Index::create(&self.folder)?;
        let mut after = Bound::Unbounded;
        let mut done = 0;
        let mut committed = Instant::now();
        let end = loop {
            let (rows, revision) = self.archive()?.read(|reader| {
                let rows = reader.rows((after, Bound::Unbounded))?.take(PAGE);
                Ok((rows.collect::<Result<Vec<_>, _>>()?, reader.revision()?))
            })?;
            let Some((last, _)) = rows.last() else { break revision };
            after = Bound::Excluded(last.key());
            done += rows.len() as u64;
            rows.iter().try_for_each(|(place, row)| index.add(*place, row))?;
            if committed.elapsed() > COMMIT_EVERY {
                index.commit(None)?;
                committed = Instant::now();
            }
            let snapshot = Some(index.snapshot());
            let rebuilding = Some((done, total.max(done)));
            self.view.send_replace(View { snapshot, rebuilding, revision: None });
        };
        self.untrimmed = if total > 0 { TRIM_AFTER } else { 0 };
        let (held, _) = self.replay(&mut index, start, Some(end))?;
        self.index = Some((index, held));
        Ok(())
    }

    /// Applies the edits behind `held` and commits. After a scan of the rows, which may have met
    /// those that were added up to `scanned`, each is removed first.
    ///
    /// Returns what the index holds now and, if that is all, how many messages it should have.
    fn replay(
        &mut self,
        index: &mut Index,
        mut held: Revision,
        scanned: Option<Revision>,
    ) -> Result<(Revision, Option<u64>)> {
        let start = held;
        let began = Instant::now();
        let messages = loop {
            let archive = self.archive()?;
            let (next, messages) =
                archive.read(|it| Ok((it.edits_after(held)?, it.message_count()?)))?;
            let Some((revision, edits)) = next else { break Some(messages) };
            let edits: Vec<_> = edits.iter().collect();
            let may_be_known = scanned.is_some_and(|scanned| scanned.includes(revision));
            for page in edits.chunks(PAGE) {
                apply(archive, index, page, may_be_known)?;
            }
            held = revision;
            self.untrimmed += edits.len();
            if began.elapsed() > COMMIT_EVERY && scanned.is_none_or(|it| held.includes(it)) {
                break None;
            }
        };
        if held != start || scanned.is_some() {
            index.commit(Some(held))?;
        }
        let snapshot = Some(index.snapshot());
        self.view.send_replace(View { snapshot, revision: Some(held), rebuilding: None });
        // If this fails, as on a full disk, the index is no worse for it.
        if self.untrimmed >= TRIM_AFTER
            && !self.archive.store().is_busy()
            && self.archive()?.forget_edits(held).is_ok()
        {
            self.untrimmed = 0;
        }
        Ok((held, messages))
    }
}

/// Rows are read as they are now. One that has changed since has a later edit, which fixes it.
fn apply(
    archive: &Archive,
    index: &Index,
    edits: &[(Edit, Place)],
    may_be_known: bool,
) -> Result<()> {
    let rows: Vec<_> = archive.read(|reader| {
        let row = |&(edit, place)| if edit == Edit::Removed { Ok(None) } else { reader.row(place) };
        edits.iter().map(row).collect()
    })?;
    for (&(edit, place), row) in edits.iter().zip(rows) {
        if edit != Edit::Added || may_be_known {
            index.remove(place);
        }
        row.map_or(Ok(()), |row| index.add(place, &row))?;
    }
    Ok(())
}
