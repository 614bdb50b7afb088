//! Files on their way to and from the daemon, which opens no path that a caller names.

mod folder_sink;
mod sink;
mod source;

use std::io;
use std::path::{Path, PathBuf};

use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};

pub use self::folder_sink::FolderSink;
pub use self::sink::{Existing, Sink};
pub use self::source::InputFile;
use crate::job::Job;

/// The name that stands for stdin or stdout.
pub const STREAM: &str = "-";

/// Makes a folder for downloads, if need be, and returns its real path.
pub fn make_folder(job: &Job, path: &Path) -> Result<PathBuf> {
    let unusable = |cause| file_error(path, "used as a folder", &cause);
    let whole = std::path::absolute(path).map_err(unusable)?;
    let nearest = whole.ancestors().find_map(|folder| folder.canonicalize().ok());
    nearest.map_or(Ok(()), |real| refuse_state(job, &real))?;
    std::fs::create_dir_all(&whole).and_then(|()| whole.canonicalize()).map_err(unusable)
}

/// Nothing is read from or written to the device's keys, or to what sets a caller's limits.
fn refuse_state(job: &Job, real: &Path) -> Result<()> {
    let config = job.paths().config.canonicalize().unwrap_or_else(|_| job.paths().config.clone());
    let own = [job.paths().state.clone(), config.join("config.toml"), config.join("workflows")];
    let is_in = |own: &Path| real.starts_with(own);
    if own.iter().any(|own| is_in(own) || own.canonicalize().is_ok_and(|own| is_in(&own))) {
        return Err(own_file(real));
    }
    Ok(())
}

fn own_file(path: &Path) -> Error {
    let message = format!("{} is part of wa's own state. Choose another file.", named(path));
    Error::new(Reason::FileDenied, message)
}

fn file_error(path: &Path, verb: &str, cause: &io::Error) -> Error {
    let reason = match cause.kind() {
        io::ErrorKind::NotFound => Reason::FileNotFound,
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Reason::StoreFull,
        _ => Reason::FileDenied,
    };
    let message = format!("{} cannot be {verb}: {cause}. Check the path.", named(path));
    Error::new(reason, message).detail("path", path.to_string_lossy())
}

fn named(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}
