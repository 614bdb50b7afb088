//! Opens and removes `keys.db`, and tells its damage from a failure of its disk.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::sql_types::Bool;
use diesel::{Connection, RunQueryDsl, SqliteConnection};
use tokio::task::block_in_place;
use wa_common::step::step;
use wa_common::{Error, ProfileName, Reason, Result, details};
use wa_proto::rpc;
use wad_archive::store::disk::{self, disk_error, with_suffix};
use whatsapp_rust::store::error::StoreError;
use whatsapp_rust::store::{SqliteStore, SqliteStoreConfig, Synchronous};

/// The file, and SQLite's own beside it.
const SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];
/// SQLite's smallest page. It takes a shorter file for a new one.
const LEAST_BYTES: u64 = 512;

/// Exclusive locking keeps the log's index in memory. As a mapped file, a full disk would answer a
/// write to it with SIGBUS. An incoming message may rest here until the archive has it, and
/// `secure_delete` leaves none of its text behind.
const PRAGMAS: &str =
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA busy_timeout = 2000; PRAGMA secure_delete = ON";

pub fn path(folder: &Path) -> PathBuf {
    folder.join("keys.db")
}

pub(super) async fn open(path: &Path, profile: &ProfileName) -> Result<SqliteStore> {
    let name = path.to_str().ok_or_else(|| disk::disk_failing(path, &"its path is not UTF-8"))?;
    block_in_place(|| check(path, name, profile))?;
    // A ratchet step lost to a power cut would make a peer's next messages unreadable.
    let config = SqliteStoreConfig { synchronous: Synchronous::Full, ..Default::default() };
    let config = config.with_connection_init(|db| Ok(db.batch_execute(PRAGMAS)?));
    SqliteStore::with_config(name, config).await.map_err(|cause| explain(path, profile, &cause))
}

/// The engine would try a damaged file for 30 seconds, and fill an empty one with new keys.
fn check(path: &Path, name: &str, profile: &ProfileName) -> Result<()> {
    match fs::metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        Err(cause) => return Err(disk_error(path, &cause)),
        Ok(file) if file.len() < LEAST_BYTES => return Err(damaged(path, profile, "it is empty")),
        Ok(_) => {}
    }
    let mut db =
        SqliteConnection::establish(name).map_err(|cause| explain(path, profile, &cause))?;
    db.batch_execute(PRAGMAS).map_err(|cause| explain(path, profile, &cause))?;
    let is_sound = "(SELECT quick_check FROM pragma_quick_check LIMIT 1) = 'ok'";
    match diesel::select(sql::<Bool>(is_sound)).get_result(&mut db) {
        Ok(true) => Ok(()),
        Ok(false) => Err(damaged(path, profile, "its pages do not fit together")),
        Err(cause) => Err(explain(path, profile, &cause)),
    }
}

/// The innermost cause, in SQLite's words. Diesel passes on no error code.
fn words_of(mut cause: &dyn std::error::Error) -> String {
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    cause.to_string()
}

pub(super) fn explain(path: &Path, profile: &ProfileName, cause: &dyn std::error::Error) -> Error {
    let words = words_of(cause);
    if words.contains("malformed") || words.contains("not a database") {
        damaged(path, profile, &words)
    } else if words.contains("disk is full") {
        disk::disk_full(path)
    } else {
        disk::disk_failing(path, &words)
    }
}

/// Whether one call was at fault, and not the file. A sender must not be able to stop the
/// connection by causing such a call.
pub(super) fn is_callers_fault(cause: &StoreError) -> bool {
    let words = words_of(cause);
    let of_statement = ["constraint failed", "too many SQL variables", "too big", "too large"];
    matches!(cause, StoreError::Serialization(_) | StoreError::Validation(_))
        || of_statement.iter().any(|phrase| words.contains(phrase))
}

pub(super) fn damaged(path: &Path, profile: &ProfileName, cause: &str) -> Error {
    let why = "The archive is kept, and so is that file. To link again";
    Error::new(Reason::StoreDamaged, format!("{} is damaged: {cause}.", path.display()))
        .with(details::STORE_PATH, path.to_string_lossy())
        .next(step(Some(profile), rpc::SessionStart, &[], why))
}

/// Moves damaged keys out of the way. They may be the only copy of a working link.
pub fn keep_damaged(folder: &Path) -> Result<()> {
    let kept = disk::damaged_name(&path(folder));
    for suffix in SUFFIXES {
        let file = with_suffix(&path(folder), suffix);
        if file.exists() {
            disk::rename(&file, &with_suffix(&kept, suffix))?;
        }
    }
    Ok(())
}

pub fn delete(folder: &Path) -> Result<()> {
    for suffix in SUFFIXES {
        if let Err(cause) = fs::remove_file(with_suffix(&path(folder), suffix))
            && cause.kind() != ErrorKind::NotFound
        {
            return Err(disk_error(folder, &cause));
        }
    }
    Ok(())
}
