//! Files that a caller streamed in, kept until its command takes them.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use wa_common::{Error, Reason, Result, locked};
use wa_proto::v1::UploadHints;

use crate::store::disk::disk_error;

/// How long a file waits for its command.
const KEEP_FOR: Duration = Duration::from_secs(600);

pub struct Spool {
    folder: PathBuf,
    files: Mutex<Vec<Spooled>>,
}

/// A file without a name, so that not even a crash leaves it behind.
pub struct Spooled {
    /// A hash of its content or its original, so that the same file is the same argument in every repeat.
    pub token: String,
    pub file: File,
    pub size: u64,
    pub hints: UploadHints,
    arrived: Instant,
}

impl Spool {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, files: Mutex::default() }
    }

    /// An empty file on the profile's disk, which vanishes when it is closed.
    pub fn scratch(&self) -> Result<File> {
        tempfile::tempfile_in(&self.folder).map_err(|cause| disk_error(&self.folder, &cause))
    }

    /// For an error of such a file.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn keep(&self, token: String, file: File, size: u64, hints: UploadHints) {
        locked(&self.files).push(Spooled { token, file, size, hints, arrived: Instant::now() });
    }

    /// Takes the file out, with its position at the start.
    pub fn take(&self, token: &str) -> Result<Spooled> {
        let found = locked(&self.files).extract_if(.., |spooled| spooled.token == token).next();
        let mut spooled = found.ok_or_else(|| {
            let message = "The daemon holds no file with that token. Upload it with Files/Upload, \
                           and use it within 10 minutes.";
            Error::new(Reason::FileNotFound, message)
        })?;
        io::Seek::rewind(&mut spooled.file).map_err(Error::bug)?;
        Ok(spooled)
    }

    /// Frees the room of a file that its command does not need.
    pub fn discard(&self, token: &str) {
        let mut files = locked(&self.files);
        if let Some(index) = files.iter().position(|spooled| spooled.token == token) {
            files.remove(index);
        }
    }

    pub fn sweep(&self) {
        locked(&self.files).retain(|spooled| spooled.arrived.elapsed() < KEEP_FOR);
    }
}

pub fn free_bytes(folder: &Path) -> Result<u64> {
    let disk =
        nix::sys::statvfs::statvfs(folder).map_err(|cause| disk_error(folder, &cause.into()))?;
    let free = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    Ok(free.try_into().unwrap_or(u64::MAX))
}

/// Refuses to go on when the disk of `folder` has less than `megabytes` free.
pub fn check_free_space(folder: &Path, megabytes: u32) -> Result<()> {
    let free = free_bytes(folder)? >> 20;
    if free >= megabytes.into() {
        return Ok(());
    }
    let message = format!(
        "The disk of {} has {free} MB free, and min_free_megabytes is {megabytes}. Messages wait at \
         WhatsApp until there is room. Free some space.",
        folder.display()
    );
    Err(Error::new(Reason::StoreFull, message))
}

/// Refuses a file of `bytes` that would bring the disk below `megabytes`, and so cut the connection.
pub fn check_room(folder: &Path, megabytes: u32, bytes: u64) -> Result<()> {
    let needed = u32::try_from(bytes >> 20).unwrap_or(u32::MAX);
    check_free_space(folder, megabytes.saturating_add(needed)).map_err(|_| {
        let message = format!(
            "The disk of {} has no room for a copy of the file ({needed} MB) beside \
             min_free_megabytes. Free some space.",
            folder.display()
        );
        Error::new(Reason::StoreFull, message)
    })
}
