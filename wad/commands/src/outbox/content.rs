//! The text and the file of a waiting message. They lie in a folder of their own, since the journal
//! holds no text and a restore replaces the archive.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wa_common::paths::create_private;
use wa_common::{Error, Reason, Result};
use wad_archive::store::disk::{create_durably, disk_error};
use wad_outbox::queue::Entry;

pub const FOLDER: &str = "outbox";
const CONTENT: &str = "json";
const FILE: &str = "file";
/// A younger file without an entry may belong to a message that is being accepted.
const ORPHAN_AFTER: Duration = Duration::from_secs(3600);

/// The stored form, with every name resolved. A field is never renamed, and a new one needs a default.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Content {
    /// So that the journal's hash of this tells nothing of the text.
    pub salt: String,
    pub text: Option<String>,
    pub reply_to: Option<String>,
    /// Ids and numbers.
    pub mentions: Vec<String>,
    pub contacts: Vec<String>,
    pub location: Option<String>,
    pub file: Option<StoredFile>,
    #[serde(default)]
    pub more_files: Vec<StoredFile>,
    #[serde(default)]
    pub mentions_all: bool,
    #[serde(default)]
    pub preview: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredFile {
    pub name: String,
    pub size: u64,
    pub sha256: String,
    pub form: FileForm,
    /// A video's, in base64.
    pub poster: Option<String>,
    #[serde(default)]
    pub gif: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileForm {
    /// Its content decides.
    Any,
    Document,
    Voice,
    Sticker,
}

/// The folder of one profile's outbox.
pub struct Contents(PathBuf);

impl Contents {
    pub fn of(profile_folder: &Path) -> Self {
        Self(profile_folder.join(FOLDER))
    }

    /// A caller chooses the operation id, so it is no part of a path.
    fn path(&self, operation: &str, extension: &str) -> PathBuf {
        self.0.join(stem(operation)).with_extension(extension)
    }

    /// Of a message's files, the first has the index 0.
    fn file_path(&self, operation: &str, index: usize) -> PathBuf {
        match index {
            0 => self.path(operation, FILE),
            _ => self.path(operation, &format!("{FILE}{index}")),
        }
    }

    /// Durably. Returns the file's SHA-256.
    pub fn keep_file(&self, operation: &str, index: usize, source: &mut File) -> Result<String> {
        let mut sha256 = String::new();
        self.write(&self.file_path(operation, index), |copy| {
            sha256 = hash_of(source)?;
            io::copy(source, copy).map(drop)
        })?;
        Ok(sha256)
    }

    /// Durably. Returns the hash for the entry.
    pub fn keep(&self, operation: &str, content: &Content) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(content).map_err(Error::bug)?;
        self.write(&self.path(operation, CONTENT), |file| file.write_all(&json))?;
        Ok(Sha256::digest(json).to_vec())
    }

    fn write(&self, path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        create_private(&self.0)?;
        create_durably(path, fill)
    }

    pub fn content(&self, entry: &Entry) -> Result<Content> {
        let path = self.path(&entry.operation, CONTENT);
        let json = fs::read(&path).map_err(|cause| unreadable(&path, &cause))?;
        if Sha256::digest(&json).as_slice() != entry.content_hash {
            return Err(damaged(&path));
        }
        serde_json::from_slice(&json).map_err(|_| damaged(&path))
    }

    /// The file, if it is still the one that was accepted.
    pub fn file(&self, entry: &Entry, index: usize, stored: &StoredFile) -> Result<File> {
        let path = self.file_path(&entry.operation, index);
        let mut file = File::open(&path).map_err(|cause| unreadable(&path, &cause))?;
        let sha256 = hash_of(&mut file).map_err(|cause| unreadable(&path, &cause))?;
        if sha256 == stored.sha256 { Ok(file) } else { Err(damaged(&path)) }
    }

    /// What cannot be removed now goes with the next sweep.
    pub fn remove_files(&self, operation: &str) {
        let mut index = 0;
        while fs::remove_file(self.file_path(operation, index)).is_ok() {
            index += 1;
        }
    }

    pub fn remove(&self, operation: &str) {
        self.remove_files(operation);
        fs::remove_file(self.path(operation, CONTENT)).ok();
    }

    /// Removes what a kill left without an entry.
    pub fn sweep<'a>(&self, entries: impl Iterator<Item = &'a Entry>) {
        let wanted: HashSet<_> = entries.map(|entry| stem(&entry.operation)).collect();
        for file in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let path = file.path();
            let is_wanted =
                path.file_stem().is_some_and(|it| wanted.contains(&*it.to_string_lossy()));
            let age = file.metadata().and_then(|it| it.modified()).map(|time| time.elapsed());
            if !is_wanted && matches!(age, Ok(Ok(age)) if age > ORPHAN_AFTER) {
                // The next start tries again.
                fs::remove_file(path).ok();
            }
        }
    }
}

fn stem(operation: &str) -> String {
    hex::encode(Sha256::digest(operation))
}

/// Leaves the file at its start.
fn hash_of(file: &mut File) -> io::Result<String> {
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 256 << 10];
    file.rewind()?;
    loop {
        match file.read(&mut buffer)? {
            0 => break,
            count => hash.update(&buffer[..count]),
        }
    }
    file.rewind()?;
    Ok(hex::encode(hash.finalize()))
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    if cause.kind() == ErrorKind::NotFound { damaged(path) } else { disk_error(path, cause) }
}

fn damaged(path: &Path) -> Error {
    let message = format!(
        "{} is gone, or is not what was queued. Send the message anew, under another operation id.",
        path.display()
    );
    Error::new(Reason::StoreDamaged, message)
}
