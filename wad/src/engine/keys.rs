//! The engine's own store: the device's keys and its sessions with other devices.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use diesel::connection::SimpleConnection;
use wa_common::{Error, Reason, Result};
use whatsapp_rust::store::persistence_manager::PersistenceManager;
use whatsapp_rust::store::{SqliteStore, SqliteStoreConfig, Synchronous};

use super::decode::chat_id;
use crate::ids::ChatId;
use crate::spool::disk_error;

pub fn path(folder: &Path) -> PathBuf {
    folder.join("keys.db")
}

pub async fn open(folder: &Path) -> Result<Arc<PersistenceManager>> {
    let path = path(folder);
    let damaged = |cause: &dyn std::fmt::Display| {
        let message = format!(
            "{} cannot be opened. Check the disk, or run `session end --local` and link again; the \
             archive stays.",
            path.display()
        );
        Error::new(Reason::StoreDamaged, message).caused_by(cause)
    };
    // A ratchet step lost to a power cut would make a peer's next messages unreadable.
    let config = SqliteStoreConfig { synchronous: Synchronous::Full, ..Default::default() };
    // Each incoming message rests here until the archive has it. Its text must not stay behind.
    let config =
        config.with_connection_init(|db| Ok(db.batch_execute("PRAGMA secure_delete = ON")?));
    let name = path.to_str().ok_or_else(|| damaged(&"its path is not UTF-8"))?;
    let store = SqliteStore::with_config(name, config).await.map_err(|cause| damaged(&cause))?;
    Ok(Arc::new(PersistenceManager::new(Arc::new(store)).await.map_err(|cause| damaged(&cause))?))
}

/// The account's ids; none until the device is linked.
pub fn own_ids(keys: &PersistenceManager) -> Vec<ChatId> {
    let device = keys.get_device_snapshot();
    device.pn.iter().chain(&device.lid).filter_map(chat_id).collect()
}

pub fn delete(folder: &Path) -> Result<()> {
    for name in ["keys.db", "keys.db-wal", "keys.db-shm"] {
        match fs::remove_file(folder.join(name)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(disk_error(folder, &cause));
            }
            _ => {}
        }
    }
    Ok(())
}
