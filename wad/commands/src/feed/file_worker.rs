//! A worker that follows the feed while a setting is on, and does something with messages' files.

use std::sync::Arc;
use std::time::Duration;

use wa_common::settings::ProfileSettings;
use wa_common::{Error, Reason, Result};
use wad_archive::Reader;
use wad_archive::feed::Position;
use wad_archive::records::{Change, Row};
use wad_archive::tables::Place;
use wad_engine::Session;
use wad_outbox::cursors;
use wad_profile::{FeedCursor, Profile};
use wad_runtime::{Lag, Supervision, Worker};

/// After so many, a file is left out, so that it holds up no other.
const MAX_TRIES: u32 = 3;
const MAY_PASS: &[Reason] = &[Reason::MediaHostFailed, Reason::Unreachable, Reason::TimedOut];

pub trait FileTask: Send + Sync + 'static {
    /// Of the worker, and of the cursor that it has while the setting is on.
    const NAME: &str;

    fn is_on(&self, settings: &ProfileSettings) -> bool;

    /// Whether this line of the feed, about this row, is work for it.
    fn wants(&self, settings: &ProfileSettings, change: &Change, row: &Row) -> bool;

    fn run(
        &self,
        profile: &Profile,
        place: Place,
        supervision: &Supervision,
    ) -> impl Future<Output = Result<()>> + Send;
}

pub struct FileWorker<T> {
    task: T,
    profile: Arc<Profile>,
    cursor: FeedCursor,
    /// Where the feed ended when the setting was last seen to be off, or at the start.
    idle_at: Option<Position>,
    /// At the file in hand.
    tries: u32,
}

impl<T: FileTask> Worker for FileWorker<T> {
    fn name(&self) -> &str {
        T::NAME
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        let mut commits = self.profile.archive.commits();
        let mut was_on = None;
        loop {
            commits.mark_unchanged();
            let end = feed_end(&self.profile)?;
            let settings = self.profile.settings()?;
            let is_on = self.task.is_on(&settings);
            if was_on.replace(is_on) != Some(is_on) {
                self.switch(is_on, self.idle_at.unwrap_or(end))?;
            }
            self.idle_at = Some(end);
            if is_on && self.take_next(&settings, supervision).await? {
                tokio::task::yield_now().await;
            } else {
                commits.changed().await.map_err(Error::bug)?;
            }
        }
    }

    async fn clean_up(&mut self) {
        // Otherwise it reads some lines again, and tries their files once more.
        self.cursor.save().ok();
    }

    fn lag(&self) -> Lag {
        self.cursor.lag()
    }
}

impl<T: FileTask> FileWorker<T> {
    pub fn new(task: T, profile: Arc<Profile>) -> Self {
        // If the archive cannot be read, the worker says so.
        let idle_at = feed_end(&profile).ok();
        let cursor = FeedCursor::new(Arc::clone(&profile), T::NAME);
        Self { task, cursor, profile, idle_at, tries: 0 }
    }

    /// Without a cursor, it holds no lines in the feed.
    fn switch(&mut self, is_on: bool, start: Position) -> Result<()> {
        let journal = self.profile.outbox.store();
        match (is_on, self.cursor.position()?) {
            (true, None) => journal.write(|tx| cursors::begin(tx, T::NAME, start))?,
            (false, Some(_)) => self.cursor.remove()?,
            _ => return Ok(()),
        }
        self.profile.keep_feed_for_cursors()
    }

    /// Tells whether there were any lines.
    async fn take_next(
        &mut self,
        settings: &ProfileSettings,
        supervision: &Supervision,
    ) -> Result<bool> {
        let wanted = |reader: &Reader<'_>, _, change: &Change| {
            let subject = reader.subject(change)?;
            Ok(subject
                .filter(|(_, row)| self.task.wants(settings, change, row))
                .map(|(place, _)| place))
        };
        let Some((position, place)) = self.cursor.find(None, wanted)? else { return Ok(false) };
        if let Some(place) = place
            && let Err(error) = self.task.run(&self.profile, place, supervision).await
        {
            // The disk, the settings or a missing program would fail the next file too.
            let is_of_machine =
                error.is_any(Reason::FIXABLE_HERE) || error.is(Reason::SpeechUnavailable);
            if is_of_machine || error.is_any(Reason::FROM_GUARDS) {
                return Err(error);
            }
            self.tries += 1;
            if error.is_any(MAY_PASS) && self.tries < MAX_TRIES {
                return Err(error);
            }
            tracing::warn!(worker = T::NAME, reason = error.reason(), "a file was left out");
        }
        self.tries = 0;
        self.cursor.pass(position)?;
        Ok(true)
    }
}

/// The connection, once it is up and the pace has room for a download.
pub async fn turn_to_download(profile: &Profile, supervision: &Supervision) -> Result<Session> {
    let wait = profile.outbox.take_turn(profile.settings()?.requests_per_minute, Duration::MAX)?;
    supervision.clock.sleep(wait).await;
    profile.engine.idle_until_connected().await
}

fn feed_end(profile: &Profile) -> Result<Position> {
    profile.archive.read(|reader| Ok(Position::end_of(&reader.header()?)))
}
