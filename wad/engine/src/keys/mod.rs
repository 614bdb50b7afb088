//! The engine's own store: the device's keys and its sessions with other devices.

mod backend;
mod file;
mod pending;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use diesel::connection::SimpleConnection;
pub use file::{delete, keep_damaged, path};
pub use pending::MessageKey;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use wa_common::{Error, ProfileName, Result};
use wad_archive::ids::ChatId;
use whatsapp_rust::store::SqliteStore;
use whatsapp_rust::store::error::{Result as StoreResult, StoreError};
use whatsapp_rust::store::persistence_manager::PersistenceManager;

use super::decode::chat_id;
use super::redelivery::Redeliveries;

/// `keys.db` from its opening to its first failure.
#[derive(Clone)]
pub struct Keys {
    pub device: Arc<PersistenceManager>,
    pub store: Arc<KeyStore>,
}

/// What the engine reads and writes through. After one failure it refuses everything.
///
/// The engine carries on after a failed write, and saves its ratchets with the next one. A message
/// that it had decrypted but not stored would then count as a duplicate when it came again.
pub struct KeyStore {
    /// Locked for the length of each call, so that none begins after one has failed.
    sqlite: Mutex<Option<SqliteStore>>,
    path: PathBuf,
    profile: ProfileName,
    failure: OnceLock<Error>,
    /// Cancelled at the failure.
    pub failed: CancellationToken,
    pub redeliveries: Redeliveries,
    unsaved: pending::Unsaved,
    has_finished_a_message: AtomicBool,
    /// SQLite may be set not to sync its commits.
    is_lazy: AtomicBool,
    /// A lazy write has had no sync behind it.
    is_unsynced: AtomicBool,
}

impl Keys {
    pub async fn open(folder: &Path, profile: &ProfileName) -> Result<Self> {
        let path = path(folder);
        let store = Arc::new(KeyStore {
            sqlite: Mutex::new(Some(file::open(&path, profile).await?)),
            path,
            profile: profile.clone(),
            failure: OnceLock::new(),
            failed: CancellationToken::new(),
            redeliveries: Redeliveries::default(),
            unsaved: pending::Unsaved::default(),
            has_finished_a_message: AtomicBool::new(false),
            is_lazy: AtomicBool::new(false),
            is_unsynced: AtomicBool::new(false),
        });
        let device = PersistenceManager::new(store.clone()).await;
        let device = device.map_err(|cause| match store.failure() {
            Some(failure) => failure,
            None => file::damaged(&store.path, profile, "its keys cannot be read").caused_by(cause),
        })?;
        Ok(Self { device: Arc::new(device), store })
    }

    /// The account's ids; none until the device is linked.
    pub fn own_ids(&self) -> Vec<ChatId> {
        let device = self.device.get_device_snapshot();
        device.pn.iter().chain(&device.lid).filter_map(chat_id).collect()
    }
}

impl KeyStore {
    pub fn failure(&self) -> Option<Error> {
        self.failure.get().cloned()
    }

    pub async fn until_failure(&self) -> Error {
        self.failed.cancelled().await;
        self.failure().unwrap_or_else(|| Error::bug("the keys failed without a cause"))
    }

    /// Whether a message has made all its way through since the last call.
    pub fn take_progress(&self) -> bool {
        self.has_finished_a_message.swap(false, Ordering::Relaxed)
    }

    /// Proves that it can be written.
    pub async fn probe(&self) -> Result<()> {
        // SQLite writes the first page even if the value stays the same.
        let write = |sqlite| async move { pragma(&sqlite, "PRAGMA user_version = 0").await };
        let written = self.save_keys(write).await;
        written.map_err(|cause| self.failure().unwrap_or_else(|| Error::bug(cause)))
    }

    /// Makes the lazy writes durable.
    pub async fn sync(&self) -> Result<()> {
        if self.is_unsynced.load(Ordering::Relaxed) { self.probe().await } else { Ok(()) }
    }

    /// Lets go of the file, whoever still holds the store.
    pub async fn close(&self) {
        // Without them, a message that comes again is asked for.
        self.call_lazily(|sqlite| async move { self.unsaved.save(&sqlite).await }).await.ok();
        let sqlite = self.sqlite.lock().await.take();
        tokio::task::block_in_place(|| drop(sqlite));
    }

    /// What `work` writes is durable.
    async fn call<T, F>(&self, work: impl FnOnce(SqliteStore) -> F) -> StoreResult<T>
    where
        F: Future<Output = StoreResult<T>>,
    {
        self.in_turn(|sqlite| async move {
            self.turn_syncs_on(&sqlite).await?;
            work(sqlite).await
        })
        .await
    }

    /// What `work` writes outlasts a kill, and with the next durable write also a power cut.
    async fn call_lazily<T, F>(&self, work: impl FnOnce(SqliteStore) -> F) -> StoreResult<T>
    where
        F: Future<Output = StoreResult<T>>,
    {
        self.in_turn(|sqlite| async move {
            self.turn_syncs_off(&sqlite).await?;
            work(sqlite).await
        })
        .await
    }

    /// A durable write that may hold a ratchet step. The messages of those steps go ahead of it.
    async fn save_keys<F>(&self, work: impl FnOnce(SqliteStore) -> F) -> StoreResult<()>
    where
        F: Future<Output = StoreResult<()>>,
    {
        self.in_turn(|sqlite| async move {
            if !self.unsaved.is_empty() {
                self.turn_syncs_off(&sqlite).await?;
                self.unsaved.save(&sqlite).await?;
            }
            self.turn_syncs_on(&sqlite).await?;
            work(sqlite).await?;
            self.is_unsynced.store(false, Ordering::Relaxed);
            Ok(())
        })
        .await
    }

    /// Here and below, the flag errs towards lazy if the call is dropped half way.
    async fn turn_syncs_off(&self, sqlite: &SqliteStore) -> StoreResult<()> {
        self.is_unsynced.store(true, Ordering::Relaxed);
        if !self.is_lazy.swap(true, Ordering::Relaxed) {
            pragma(sqlite, "PRAGMA synchronous = NORMAL").await?;
        }
        Ok(())
    }

    async fn turn_syncs_on(&self, sqlite: &SqliteStore) -> StoreResult<()> {
        if self.is_lazy.load(Ordering::Relaxed) {
            pragma(sqlite, "PRAGMA synchronous = FULL").await?;
            self.is_lazy.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn in_turn<T, F>(&self, work: impl FnOnce(SqliteStore) -> F) -> StoreResult<T>
    where
        F: Future<Output = StoreResult<T>>,
    {
        let mut slot = self.sqlite.lock().await;
        let Some(sqlite) = slot.clone() else {
            return Err(std::io::Error::other("the store is closed").into());
        };
        let outcome = work(sqlite).await;
        if let Err(cause) = &outcome
            && !file::is_callers_fault(cause)
        {
            self.failure.get_or_init(|| file::explain(&self.path, &self.profile, cause));
            self.failed.cancel();
            tokio::task::block_in_place(|| *slot = None);
        }
        outcome
    }
}

async fn pragma(sqlite: &SqliteStore, statement: &'static str) -> StoreResult<()> {
    let run = move |db: &mut diesel::SqliteConnection| {
        db.batch_execute(statement).map_err(|cause| StoreError::Database(cause.into()))
    };
    sqlite.shared().run(run).await
}
