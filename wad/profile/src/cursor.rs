//! A worker's place in the feed.

use std::sync::{Arc, Mutex};

use wa_common::{Reason, Result, locked};
use wad_archive::feed::Position;
use wad_archive::records::Change;
use wad_archive::store::TxResult;
use wad_archive::{Archive, Reader};
use wad_outbox::{Outbox, cursors};
use wad_runtime::Lag;
use wad_runtime::clock::now_ms;

use crate::Profile;

const LINES_PER_READ: usize = 128;
/// Storing a cursor costs an fsync. After a kill, a worker reads up to this many lines again.
const LINES_PER_CHECKPOINT: usize = 2048;

/// It reads nothing until [`cursors::begin`] has stored a cursor of its name.
pub struct FeedCursor {
    name: String,
    profile: Arc<Profile>,
    position: Arc<Mutex<Option<Position>>>,
    unsaved: usize,
}

pub(crate) fn keep_feed(outbox: &Outbox, archive: &Archive) -> Result<()> {
    archive.keep_changes_after(outbox.cursors()?.iter().map(|cursor| cursor.position).collect());
    Ok(())
}

impl FeedCursor {
    pub fn new(profile: Arc<Profile>, name: &str) -> Self {
        Self { name: name.to_owned(), profile, position: Arc::default(), unsaved: 0 }
    }

    /// The next lines, as `view` sees them in one snapshot. They come again until they are passed.
    pub fn read<T>(
        &mut self,
        view: impl Fn(&Reader<'_>, &Change) -> TxResult<T>,
    ) -> Result<Vec<(Position, T)>> {
        while let Some(after) = self.position()? {
            let lines = self.profile.archive.read(|reader| {
                let mut lines = Vec::new();
                for (position, change) in reader.changes(after, LINES_PER_READ)? {
                    lines.push((position, view(reader, &change)?));
                }
                Ok(lines)
            });
            match lines {
                Err(error) if error.is(Reason::CursorExpired) => self.start_over(after)?,
                lines => return lines,
            }
        }
        Ok(Vec::new())
    }

    /// Moves behind a line that has been dealt with.
    pub fn pass(&mut self, position: Position) -> Result<()> {
        *locked(&self.position) = Some(position);
        self.unsaved += 1;
        if self.unsaved < LINES_PER_CHECKPOINT {
            return Ok(());
        }
        self.profile.outbox.store().write(|tx| cursors::save(tx, &self.name, position))?;
        self.unsaved = 0;
        self.profile.keep_feed_for_cursors()
    }

    /// Counts the lines that it has not passed.
    pub fn lag(&self) -> Lag {
        let archive = Arc::clone(&self.profile.archive);
        let position = Arc::clone(&self.position);
        Box::new(move || {
            let position = (*locked(&position))?;
            let header = archive.read(|reader| reader.header()).ok()?;
            position.lines_until(Position::end_of(&header))
        })
    }

    fn position(&self) -> Result<Option<Position>> {
        let known = *locked(&self.position);
        if known.is_some() {
            return Ok(known);
        }
        let cursors = self.profile.outbox.cursors()?;
        let stored = cursors.iter().find(|cursor| cursor.name == self.name).map(|it| it.position);
        *locked(&self.position) = stored;
        Ok(stored)
    }

    /// Goes to the oldest line that is kept: after a restore, or having fallen behind the cap.
    fn start_over(&mut self, expired: Position) -> Result<()> {
        let start = self.profile.archive.read(|reader| reader.feed_start())?;
        let missed = expired.lines_until(start).unwrap_or(0);
        self.profile.outbox.store().write(|tx| {
            if missed > 0 {
                cursors::save_overrun(tx, &self.name, start, now_ms())
            } else {
                cursors::save(tx, &self.name, start)
            }
        })?;
        if missed > 0 {
            tracing::warn!(worker = self.name, missed, "the feed dropped lines that were not read");
        }
        *locked(&self.position) = Some(start);
        self.profile.keep_feed_for_cursors()
    }
}
