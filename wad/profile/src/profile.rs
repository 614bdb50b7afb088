//! One profile: its stores, its connection, and the workers that keep them in step.

use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use tokio::sync::{Semaphore, mpsc};
use wa_common::paths::create_private;
use wa_common::settings::{ProfileSettings, SettingsFile};
use wa_common::{Paths, ProfileName, Result, permissions};
use wa_proto::{Command, v1};
use wad_archive::Archive;
use wad_archive::search::Search;
use wad_archive::spool::Spool;
use wad_archive::viewer::Viewer;
use wad_engine::{Engine, Status, Wiring};
use wad_outbox::Outbox;
use wad_runtime::{Clock, Workers};

use crate::cursor;
use crate::receipts::Receipts;
use crate::upkeep::{Housekeeping, Recovery};

pub const ARCHIVE_FILE: &str = "archive.redb";

pub struct Profile {
    pub name: ProfileName,
    pub folder: PathBuf,
    pub archive: Arc<Archive>,
    pub outbox: Arc<Outbox>,
    pub engine: Engine,
    pub search: Search,
    pub spool: Arc<Spool>,
    pub workers: Workers,
    pub(crate) readers_in_turn: Semaphore,
    settings: Arc<SettingsFile>,
}

impl Profile {
    /// Opens the stores, and connects if the profile is linked.
    pub fn open(
        paths: &Paths,
        name: ProfileName,
        settings: Arc<SettingsFile>,
        spool: Arc<Spool>,
        clock: Clock,
    ) -> Result<Arc<Self>> {
        let folder = paths.profile(&name);
        create_private(&folder)?;
        // Side by side, since after a kill each waits for the disk several times.
        let (outbox, store) = thread::scope(|threads| {
            let journal = threads.spawn(|| Outbox::open(&folder.join("journal.redb")));
            let store = Archive::open_store(&folder.join(ARCHIVE_FILE), wad_engine::unseal);
            (journal.join().unwrap_or_else(|panic| resume_unwind(panic)), store)
        });
        let outbox = Arc::new(outbox?);
        let workers = Workers::new(name.clone(), clock);
        let archive = Archive::start(store?, wad_engine::unseal, &workers);
        let search = Search::start(Arc::clone(&archive), folder.join("index"), &workers);
        workers.start(Recovery::after_first_try(Arc::clone(&outbox), Arc::clone(&archive)));
        let (notices, heard) = mpsc::unbounded_channel();
        workers.start(Receipts::new(heard, Arc::clone(&outbox), Arc::clone(&archive)));
        let wiring = Wiring {
            profile: name.clone(),
            folder: folder.clone(),
            archive: Arc::clone(&archive),
            spool: Arc::clone(&spool),
            settings: Arc::clone(&settings),
            notices,
        };
        let engine = Engine::start(wiring, &workers);
        let profile = Arc::new(Self {
            name,
            folder,
            archive,
            outbox,
            engine,
            search,
            spool,
            workers,
            readers_in_turn: Semaphore::new(2),
            settings,
        });
        profile.workers.start(Housekeeping(Arc::clone(&profile)));
        Ok(profile)
    }

    pub fn settings(&self) -> Result<ProfileSettings> {
        self.settings.of(&self.name)
    }

    /// Refuses work that runs by itself, once the settings no longer allow this command.
    pub fn permit(&self, command: &Command) -> Result<()> {
        let settings = self.settings.current()?;
        permissions::permit(command, Some(&self.name), &v1::Call::default(), &settings).map(drop)
    }

    pub fn store_runs(&self) -> Result<()> {
        let days = self.settings().map_or(u32::MAX, |settings| settings.keep_runs_for_days);
        self.outbox.store_runs(days)
    }

    pub fn account(&self) -> Result<v1::Account> {
        self.account_as(Viewer::Owner)
    }

    pub(crate) fn account_as(&self, viewer: Viewer<'_>) -> Result<v1::Account> {
        let status = self.engine.status();
        let problem = status.problem(&self.name);
        self.archive.read_as(viewer, |reader| {
            let me = reader.account()?;
            let mut header = reader.header()?;
            if let Viewer::Grant(_) = viewer {
                header.contacts = reader.contacts("")?.len() as u64;
                header.history.messages = 0;
            }
            let history = header.history;
            Ok(v1::Account {
                profile: self.name.to_string(),
                linked: self.engine.is_linked(),
                id: me.as_ref().map(|me| me.id.clone()),
                phone: me.as_ref().and_then(|me| me.phone().map(str::to_owned)),
                name: me.as_ref().and_then(|me| me.push_name.text().map(str::to_owned)),
                connection: match status {
                    Status::Unlinked => v1::Connection::Unlinked,
                    Status::Linking => v1::Connection::Linking,
                    Status::Connecting => v1::Connection::Connecting,
                    Status::Connected(_) => v1::Connection::Connected,
                    Status::Offline(_) => v1::Connection::Offline,
                    Status::Stopped(_) => v1::Connection::Stopped,
                }
                .into(),
                reason: problem.as_ref().map(|error| error.reason().to_owned()),
                problem: problem.as_ref().map(|error| error.message().to_owned()),
                history: Some(v1::History {
                    chunks: history.stored,
                    pending: history.pending,
                    lost: history.lost,
                    messages: history.messages,
                    progress: history.percent(),
                }),
                contacts: header.contacts,
                messages: reader.row_count()?,
            })
        })
    }

    /// Has the feed kept for the stored cursors. To be called after one has begun or moved.
    pub fn keep_feed_for_cursors(&self) -> Result<()> {
        cursor::keep_feed(&self.outbox, &self.archive)
    }

    /// Disconnects, and stores all that is still in memory.
    pub async fn close(&self) {
        self.workers.stop().await;
        if let Err(error) = self.store_runs() {
            tracing::error!(profile = %self.name, "not everything was stored: {error}");
        }
        self.archive.store().close();
        self.outbox.store().close();
    }
}
