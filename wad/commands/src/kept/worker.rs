//! The worker that follows the feed, and downloads the files that `keep_files` asks for.

use std::sync::Arc;
use std::time::Duration;

use wa_common::settings::KeepFiles;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::ChangeKind;
use wa_proto::{Rpc, rpc};
use wad_archive::Reader;
use wad_archive::feed::Position;
use wad_archive::records::Change;
use wad_archive::store::TxResult;
use wad_archive::tables::Place;
use wad_engine::Transfer;
use wad_outbox::cursors;
use wad_profile::{FeedCursor, Profile};
use wad_runtime::{Lag, Supervision, Worker};

use super::Plan;

/// Of the worker, and of the cursor that it has while the setting is on.
const NAME: &str = "files";
/// After so many, a file is left to `store fetch-files`, so that it holds up no other.
const MAX_TRIES: u32 = 3;
const MAY_PASS: &[Reason] = &[Reason::MediaHostFailed, Reason::Unreachable, Reason::TimedOut];

pub struct Keeper {
    profile: Arc<Profile>,
    cursor: FeedCursor,
    /// Where the feed ended when the setting was last seen to be off, or at the start.
    idle_at: Option<Position>,
    /// At the file in hand.
    tries: u32,
}

impl Worker for Keeper {
    fn name(&self) -> &str {
        NAME
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        let mut commits = self.profile.archive.commits();
        let mut was_on = None;
        loop {
            commits.mark_unchanged();
            let end = feed_end(&self.profile)?;
            let rules = self.profile.settings()?.keep_files;
            let is_on = !rules.kinds.is_empty();
            if was_on.replace(is_on) != Some(is_on) {
                self.switch(is_on, self.idle_at.unwrap_or(end))?;
            }
            self.idle_at = Some(end);
            if is_on && self.keep_next(&rules, supervision).await? {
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

impl Keeper {
    pub fn new(profile: Arc<Profile>) -> Self {
        // If the archive cannot be read, the worker says so.
        let idle_at = feed_end(&profile).ok();
        Self { cursor: FeedCursor::new(Arc::clone(&profile), NAME), profile, idle_at, tries: 0 }
    }

    /// Without a cursor, it holds no lines in the feed.
    fn switch(&mut self, is_on: bool, start: Position) -> Result<()> {
        let journal = self.profile.outbox.store();
        match (is_on, self.cursor.position()?) {
            (true, None) => journal.write(|tx| cursors::begin(tx, NAME, start))?,
            (false, Some(_)) => self.cursor.remove()?,
            _ => return Ok(()),
        }
        self.profile.keep_feed_for_cursors()
    }

    /// Tells whether there were any lines.
    async fn keep_next(&mut self, rules: &KeepFiles, supervision: &Supervision) -> Result<bool> {
        let next = self.cursor.find(None, |reader, _, change| with_file(reader, change, rules))?;
        let Some((position, place)) = next else { return Ok(false) };
        if let Some(place) = place
            && let Err(error) = self.keep(place, rules, supervision).await
        {
            // The disk or the settings would fail the next file too.
            if error.is_any(Reason::FIXABLE_HERE) || error.is_any(Reason::FROM_GUARDS) {
                return Err(error);
            }
            self.tries += 1;
            if error.is_any(MAY_PASS) && self.tries < MAX_TRIES {
                return Err(error);
            }
            tracing::warn!(reason = error.reason(), "a file was not kept");
        }
        self.tries = 0;
        self.cursor.pass(position)?;
        Ok(true)
    }

    async fn keep(&self, place: Place, rules: &KeepFiles, supervision: &Supervision) -> Result<()> {
        let profile = &self.profile;
        let Plan::Fetch(fetch) = Plan::of(profile, place, rules)? else { return Ok(()) };
        profile.permit(rpc::MessagesDownload::command())?;
        let wait =
            profile.outbox.take_turn(profile.settings()?.requests_per_minute, Duration::MAX)?;
        supervision.clock.sleep(wait).await;
        let session = profile.engine.idle_until_connected().await?;
        let transfer = Transfer { deadline: None, progress: Box::new(|_| {}) };
        fetch.run(profile, &session, &transfer).await?;
        Ok(())
    }
}

fn feed_end(profile: &Profile) -> Result<Position> {
    profile.archive.read(|reader| Ok(Position::end_of(&reader.header()?)))
}

fn with_file(reader: &Reader<'_>, change: &Change, rules: &KeepFiles) -> TxResult<Option<Place>> {
    // An update may bring a sharper copy.
    if !matches!(change.kind(), ChangeKind::Message | ChangeKind::Update) {
        return Ok(None);
    }
    let subject = reader.subject(change)?.filter(|(_, row)| row.content.has_file_of(&rules.kinds));
    Ok(subject.map(|(place, _)| place))
}
