//! Opens the stores in an image as the daemon does, and reads what they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rusqlite::Connection;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use wa_common::ProfileName;
use wa_tests::{PROFILE, Store};
use wad_archive::Archive;
use wad_outbox::queue::Entry;
use wad_outbox::{Operation, Outbox};
use wad_runtime::{Clock, Workers};

use crate::disk::{Image, write_image};

/// The error says why a store does not open, or is not sound.
type Opened<T> = Result<Arc<T>, String>;

pub struct Stores {
    pub keys: Arc<Keys>,
    pub archive: Arc<Messages>,
    pub journal: Arc<Journal>,
    /// The SHA-256 of each file in the outbox's folder.
    pub contents: BTreeSet<Vec<u8>>,
}

/// Messages, by their ids.
pub struct Keys {
    /// Those that would be acknowledged unseen if they came again.
    pub finished: BTreeSet<String>,
    /// Those that can be given again to a phone that asks.
    pub sent: BTreeSet<String>,
}

#[derive(Default)]
pub struct Messages {
    /// By message id.
    pub texts: BTreeMap<String, String>,
    pub drafts: BTreeSet<String>,
    /// The message of each cursor.
    pub feed: BTreeMap<String, String>,
}

pub struct Journal {
    pub operations: BTreeMap<String, Operation>,
    pub entries: Vec<Entry>,
}

/// Most cuts leave two of the three stores as the cut before did, and those are not read again.
pub struct Opener {
    folder: TempDir,
    runtime: Runtime,
    keys: Option<(Image, Opened<Keys>)>,
    archive: Option<(Image, Opened<Messages>)>,
    journal: Option<(Image, Opened<Journal>)>,
}

impl Opener {
    pub fn new() -> Self {
        // In memory, where a sync costs nothing.
        let folder = tempfile::tempdir_in("/dev/shm").unwrap();
        Self { folder, runtime: Runtime::new().unwrap(), keys: None, archive: None, journal: None }
    }

    pub fn open(&mut self, image: &Image) -> Result<Stores, String> {
        let folder = self.folder.path();
        let in_outbox = image.iter().filter(|(path, _)| path.starts_with("outbox"));
        let contents = in_outbox.filter_map(|(_, content)| content.as_deref());
        Ok(Stores {
            keys: reopen(&mut self.keys, Store::Keys, image, folder, read_keys)?,
            archive: reopen(&mut self.archive, Store::Archive, image, folder, |path| {
                self.runtime.block_on(read_archive(path))
            })?,
            journal: reopen(&mut self.journal, Store::Journal, image, folder, read_journal)?,
            contents: contents.map(|content| Sha256::digest(content).to_vec()).collect(),
        })
    }
}

fn reopen<T, E: Display>(
    last: &mut Option<(Image, Opened<T>)>,
    store: Store,
    image: &Image,
    folder: &Path,
    read: impl FnOnce(&Path) -> Result<T, E>,
) -> Opened<T> {
    let mut files = image.clone();
    files.retain(|path, _| path.to_string_lossy().starts_with(store.file()));
    if let Some((known, opened)) = last
        && *known == files
    {
        return opened.clone();
    }
    write_image(&files, folder);
    let opened = read(&folder.join(store.file())).map(Arc::new);
    let opened = opened.map_err(|cause| format!("{}: {cause}", store.file()));
    *last = Some((files, opened.clone()));
    opened
}

fn read_keys(path: &Path) -> rusqlite::Result<Keys> {
    let database = Connection::open(path)?;
    database.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    // Fails for want of a row.
    let sound = "SELECT 1 FROM device, pragma_quick_check WHERE quick_check = 'ok'";
    database.query_row(sound, [], |_| Ok(()))?;
    let ids = |query| -> rusqlite::Result<BTreeSet<String>> {
        database.prepare(query)?.query_map([], |row| row.get(0))?.collect()
    };
    Ok(Keys {
        finished: ids("SELECT id FROM pending_inbound_messages WHERE message = x'00'")?,
        sent: ids("SELECT message_id FROM sent_messages")?,
    })
}

async fn read_archive(path: &Path) -> wa_common::Result<Messages> {
    let workers = Workers::new(ProfileName::parse(PROFILE)?, Clock::Machine);
    // The load has nothing that is sealed.
    let archive = Archive::open(path, |_| None, &workers)?;
    workers.stop().await;
    archive.read(|reader| {
        reader.check(&mut |_| Ok(()))?;
        let mut found = Messages::default();
        for row in reader.rows(..)? {
            let (_, row) = row?;
            found.texts.insert(row.id, row.content.text.unwrap_or_default());
        }
        found.drafts.extend(reader.drafts()?.iter().map(|(id, _)| id.to_string()));
        for (cursor, change) in reader.changes(reader.feed_start()?, usize::MAX)? {
            found.feed.insert(cursor.to_string(), change.message_id.unwrap_or_default());
        }
        Ok(found)
    })
}

fn read_journal(path: &Path) -> wa_common::Result<Journal> {
    let outbox = Outbox::open(path)?;
    let operations = outbox.operations(None, usize::MAX, |_| true)?;
    Ok(Journal {
        operations: operations.into_iter().map(|it| (it.id.clone(), it)).collect(),
        entries: outbox.entries()?.into_iter().map(|(entry, _)| entry).collect(),
    })
}
