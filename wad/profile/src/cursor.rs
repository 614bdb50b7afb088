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

use crate::{ActiveGrant, Profile};

const LINES_PER_READ: usize = 128;
/// Storing a cursor costs an fsync. After a kill, a worker reads up to this many lines again.
const LINES_PER_CHECKPOINT: u64 = 2048;

/// It reads nothing until [`cursors::begin`] has stored a cursor of its name.
pub struct FeedCursor {
    name: String,
    profile: Arc<Profile>,
    position: Arc<Mutex<Option<Position>>>,
    unsaved: u64,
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
        self.look(None, |reader, changes| {
            changes.into_iter().map(|(at, change)| Ok((at, view(reader, &change)?))).collect()
        })
    }

    /// The next line of which `view` makes something, or else the last of a batch that has none.
    /// `None` at the end of the feed.
    pub fn find<T>(
        &mut self,
        grant: Option<&ActiveGrant>,
        view: impl Fn(&Reader<'_>, Position, &Change) -> TxResult<Option<T>>,
    ) -> Result<Option<(Position, Option<T>)>> {
        self.look(grant, |reader, changes| {
            for (at, change) in &changes {
                if let Some(found) = view(reader, *at, change)? {
                    return Ok(Some((*at, Some(found))));
                }
            }
            Ok(changes.last().map(|(at, _)| (*at, None)))
        })
    }

    fn look<T: Default>(
        &mut self,
        grant: Option<&ActiveGrant>,
        work: impl Fn(&Reader<'_>, Vec<(Position, Change)>) -> TxResult<T>,
    ) -> Result<T> {
        while let Some(after) = self.position()? {
            let outcome = self
                .profile
                .read_for(grant, |reader| work(reader, reader.changes(after, LINES_PER_READ)?));
            match outcome {
                Err(error) if error.is(Reason::CursorExpired) => self.start_over(after)?,
                outcome => return outcome,
            }
        }
        Ok(T::default())
    }

    /// Moves behind a line that has been dealt with.
    pub fn pass(&mut self, position: Position) -> Result<()> {
        let before = locked(&self.position).replace(position);
        self.unsaved += before.and_then(|before| before.lines_until(position)).unwrap_or(1);
        if self.unsaved < LINES_PER_CHECKPOINT {
            return Ok(());
        }
        self.save()
    }

    /// Stores its place, unless that is stored.
    pub fn save(&mut self) -> Result<()> {
        let position = *locked(&self.position);
        let Some(position) = position else { return Ok(()) };
        if self.unsaved == 0 {
            return Ok(());
        }
        self.profile.outbox.store().write(|tx| cursors::save(tx, &self.name, position))?;
        self.unsaved = 0;
        self.profile.keep_feed_for_cursors()
    }

    /// It reads nothing more, until it is begun again.
    pub fn remove(&mut self) -> Result<()> {
        self.profile.outbox.store().write(|tx| cursors::remove(tx, &self.name))?;
        *locked(&self.position) = None;
        Ok(())
    }

    /// Counts the lines that it has not passed.
    pub fn lag(&self) -> Lag {
        let archive = Arc::clone(&self.profile.archive);
        let outbox = Arc::clone(&self.profile.outbox);
        let (name, position) = (self.name.clone(), Arc::clone(&self.position));
        Box::new(move || {
            let known = *locked(&position);
            // Its worker may not have run yet.
            let position = known.or_else(|| stored_position(&outbox, &name).ok()?)?;
            let header = archive.read(|reader| reader.header()).ok()?;
            position.lines_until(Position::end_of(&header))
        })
    }

    /// `None` before it has begun.
    pub fn position(&self) -> Result<Option<Position>> {
        let known = *locked(&self.position);
        if known.is_some() {
            return Ok(known);
        }
        let stored = stored_position(&self.profile.outbox, &self.name)?;
        *locked(&self.position) = stored;
        Ok(stored)
    }

    /// Goes to the oldest line that is kept: after a restore, or having fallen behind the cap.
    fn start_over(&mut self, expired: Position) -> Result<()> {
        let (start, header) =
            self.profile.archive.read(|reader| Ok((reader.feed_start()?, reader.header()?)))?;
        let old_end = header.replaced_feed_end.as_deref().map(Position::parse).transpose()?;
        let missed =
            expired.lines_until(start).or(old_end.and_then(|end| expired.lines_until(end)));
        // Of a feed that was damaged, or two restores ago, nobody knows what it still held.
        let may_have_missed = missed != Some(0);
        self.profile.outbox.store().write(|tx| {
            if may_have_missed {
                cursors::save_overrun(tx, &self.name, start, now_ms())
            } else {
                cursors::save(tx, &self.name, start)
            }
        })?;
        if may_have_missed {
            tracing::warn!(worker = self.name, missed, "the feed dropped lines that were not read");
        }
        *locked(&self.position) = Some(start);
        self.profile.keep_feed_for_cursors()
    }
}

fn stored_position(outbox: &Outbox, name: &str) -> Result<Option<Position>> {
    Ok(outbox.cursors()?.iter().find(|cursor| cursor.name == name).map(|it| it.position))
}
