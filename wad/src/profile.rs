//! One profile: its stores, its connection, and the tasks that keep them in step.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::mpsc;
use wa_common::paths::create_private;
use wa_common::settings::ProfileSettings;
use wa_common::{Error, Paths, ProfileName, Reason, Result};
use wa_proto::v1;

use crate::archive::Archive;
use crate::engine::{self, Engine, Status};
use crate::outbox::{Outbox, settle};
use crate::search::Search;
use crate::settings::SettingsFile;
use crate::spool::Spool;

pub const ARCHIVE_FILE: &str = "archive.redb";
const HOUSEKEEPING_EVERY: Duration = Duration::from_secs(30);

pub struct Profile {
    pub name: ProfileName,
    pub folder: PathBuf,
    pub archive: Arc<Archive>,
    pub outbox: Arc<Outbox>,
    pub engine: Engine,
    pub search: Search,
    pub spool: Arc<Spool>,
    settings: Arc<SettingsFile>,
}

impl Profile {
    /// Opens the stores, and connects if the profile is linked.
    pub fn open(
        paths: &Paths,
        name: ProfileName,
        settings: Arc<SettingsFile>,
        spool: Arc<Spool>,
    ) -> Result<Arc<Self>> {
        let folder = paths.profile(&name);
        create_private(&folder)?;
        let outbox = Arc::new(Outbox::open(&not_emptied(folder.join("journal.redb"))?)?);
        let archive = Archive::open(&not_emptied(folder.join(ARCHIVE_FILE))?, engine::unseal)?;
        settle::recover(&outbox, &archive)?;
        let (notices, heard) = mpsc::unbounded_channel();
        tokio::spawn(settle::follow(heard, Arc::clone(&outbox), Arc::clone(&archive)));
        let engine = Engine::start(engine::Wiring {
            profile: name.clone(),
            folder: folder.clone(),
            archive: Arc::clone(&archive),
            settings: Arc::clone(&settings),
            notices,
        });
        let search = Search::start(Arc::clone(&archive), folder.join("index"));
        let profile =
            Arc::new(Self { name, folder, archive, outbox, engine, search, spool, settings });
        tokio::spawn(keep_house(Arc::downgrade(&profile)));
        Ok(profile)
    }

    pub fn settings(&self) -> Result<ProfileSettings> {
        self.settings.of(&self.name)
    }

    pub fn store_runs(&self) -> Result<()> {
        let days = self.settings().map_or(u32::MAX, |settings| settings.keep_runs_for_days);
        self.outbox.store_runs(days)
    }

    pub fn account(&self) -> Result<v1::Account> {
        let status = self.engine.status();
        let problem = status.problem(&self.name);
        self.archive.read(|reader| {
            let (me, header) = (reader.account()?, reader.header()?);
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
                    progress: history.progress,
                }),
                contacts: header.contacts,
                messages: reader.row_count()?,
            })
        })
    }

    /// Disconnects, and stores all that is still in memory.
    pub async fn close(&self) {
        self.engine.stop().await;
        if let Err(error) = self.archive.flush().await.and(self.store_runs()) {
            tracing::error!(profile = %self.name, "not everything was stored: {error}");
        }
        self.search.close().await;
        self.archive.store().close();
        self.outbox.store().close();
    }
}

/// redb would take a file that was cut to nothing for a new one.
fn not_emptied(store: PathBuf) -> Result<PathBuf> {
    if !store.metadata().is_ok_and(|about| about.len() == 0) {
        return Ok(store);
    }
    let message =
        format!("{} is empty. Put back a backup, or remove it to start anew.", store.display());
    Err(Error::new(Reason::StoreDamaged, message).detail("path", store.to_string_lossy()))
}

async fn keep_house(profile: Weak<Profile>) {
    loop {
        tokio::time::sleep(HOUSEKEEPING_EVERY).await;
        let Some(profile) = profile.upgrade() else { return };
        profile.spool.sweep();
        if let Err(error) = profile.store_runs() {
            tracing::error!(profile = %profile.name, "run records were not stored: {error}");
        }
    }
}
