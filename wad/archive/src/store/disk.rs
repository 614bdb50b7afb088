//! The errors of a disk that fails or is full. Unlike damage, both may pass.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use wa_common::{Error, Reason, Result, details};

/// How soon a disk that has failed is tried again.
pub const RETRY_AFTER: Duration = Duration::from_secs(2);

pub fn is_full(cause: &io::Error) -> bool {
    use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}

/// Whether the file's contents are at fault, and not the disk.
pub(super) fn is_bad_data(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof)
}

pub fn disk_error(path: &Path, cause: &io::Error) -> Error {
    if is_full(cause) { disk_full(path) } else { disk_failing(path, cause) }
}

pub fn disk_full(path: &Path) -> Error {
    let message = format!("The disk of {} is full. Free some space.", path.display());
    transient(Reason::StoreFull, message, path)
}

pub fn disk_failing(path: &Path, cause: &dyn Display) -> Error {
    let message = format!(
        "{} cannot be used: {cause}. Check the disk and the file's permissions.",
        path.display()
    );
    transient(Reason::StoreDamaged, message, path)
}

fn transient(reason: Reason, message: String, path: &Path) -> Error {
    Error::new(reason, message)
        .with(details::STORE_PATH, path.to_string_lossy())
        .retry_after(RETRY_AFTER)
}

/// Whether only a new file helps.
pub fn is_damage(error: &Error) -> bool {
    error.is(Reason::StoreDamaged) && !error.is_disk_fault()
}

/// The name under which a damaged file is kept.
pub fn damaged_name(path: &Path) -> PathBuf {
    path.with_added_extension(format!("damaged-{}", wad_runtime::clock::now_ms()))
}

/// Writes a file that outlasts a power cut, also if its folder is new.
pub fn create_durably(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let written = File::create(path).and_then(|mut file| {
        fill(&mut file)?;
        file.sync_all()?;
        path.ancestors().skip(1).take(2).try_for_each(|folder| File::open(folder)?.sync_all())
    });
    written.map_err(|cause| disk_error(path, &cause))
}

/// Renames a file, durably.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).and_then(|()| sync_name(to)).map_err(|cause| disk_error(from, &cause))
}

/// A file's own sync does not keep its name.
pub fn sync_name(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// The name of a file that belongs to `path`.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Has the kernel drop those of a file's pages that are on the disk.
pub fn forget_cached(path: &Path) {
    #[cfg(target_os = "linux")]
    if let Ok(file) = File::open(path) {
        use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
        posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).ok();
    }
    #[cfg(not(target_os = "linux"))]
    let _ = path;
}
