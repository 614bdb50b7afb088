//! One profile: its stores, its connection, and the tasks that keep them in step.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use wa_common::paths::create_private;
use wa_common::settings::ProfileSettings;
use wa_common::{Error, Paths, ProfileName, Result};
use wa_proto::v1;

use crate::archive::Archive;
use crate::engine::{self, Engine, Status};
use crate::outbox::{Outbox, settle};
use crate::search::Search;
use crate::settings::SettingsFile;
use crate::spool::Spool;
use crate::store::disk::{self, RETRY_AFTER};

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
        let outbox = Arc::new(Outbox::open(&folder.join("journal.redb"))?);
        let archive = Archive::open(&folder.join(ARCHIVE_FILE), engine::unseal)?;
        let mut troubles = [archive.store(), outbox.store()].map(|store| store.watch_trouble());
        let recovered = recover_archive(&outbox, &archive);
        if recovered.is_err() || outbox.store().trouble().is_some() {
            troubles[0].mark_changed();
        }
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
        tokio::spawn(recover_after_failures(Arc::downgrade(&profile), troubles));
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
                    progress: history.percent(),
                }),
                contacts: header.contacts,
                messages: reader.row_count()?,
            })
        })
    }

    /// Finishes what failed writes left undone, in each store that works again.
    async fn recover(&self) -> [Result<()>; 2] {
        let journal = self.outbox.recover();
        let archive = self.archive.probe().await;
        [journal, archive.and_then(|()| recover_archive(&self.outbox, &self.archive))]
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

fn recover_archive(outbox: &Outbox, archive: &Archive) -> Result<()> {
    archive.retry_set_aside()?;
    settle::recover(outbox, archive)
}

async fn recover_after_failures(
    profile: Weak<Profile>,
    [mut archive, mut journal]: [watch::Receiver<Option<Error>>; 2],
) {
    loop {
        tokio::select! {
            _ = archive.changed() => {}
            _ = journal.changed() => {}
        }
        loop {
            tokio::time::sleep(RETRY_AFTER).await;
            let Some(profile) = profile.upgrade() else { return };
            archive.mark_unchanged();
            journal.mark_unchanged();
            let outcomes = profile.recover().await;
            if !outcomes.iter().any(|outcome| outcome.as_ref().is_err_and(disk::is_transient)) {
                break;
            }
        }
    }
}

async fn keep_house(profile: Weak<Profile>) {
    loop {
        tokio::time::sleep(HOUSEKEEPING_EVERY).await;
        let Some(profile) = profile.upgrade() else { return };
        profile.spool.sweep();
        if let Err(error) = profile.store_runs() {
            tracing::warn!(profile = %profile.name, reason = error.reason(), "runs are not stored yet");
        }
    }
}
