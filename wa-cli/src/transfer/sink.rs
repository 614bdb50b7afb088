//! A file, or stdout, that takes bytes from the daemon. A file gets its name only once it is whole.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use wa_common::{Error, Reason, Result};

use super::{STREAM, file_error, named, refuse_state};
use crate::job::Job;

/// What to do about a file that has the name already.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Refuse,
    Replace,
}

pub enum Sink {
    Stdout,
    /// A pipe or a device, which cannot be replaced.
    Special(File, PathBuf),
    /// Only its owner can read the draft, and it is removed unless it is finished.
    Draft(NamedTempFile, PathBuf, Existing),
}

impl Sink {
    /// `-` is stdout.
    pub async fn create(job: &Job, path: &Path, existing: Existing) -> Result<Self> {
        if path.as_os_str() == STREAM {
            return job.console.write(&[]).await.and(Ok(Self::Stdout));
        }
        let unwritable = |cause| file_error(path, "written", &cause);
        if path.metadata().is_ok_and(|about| !about.is_file()) {
            let file =
                tokio::fs::File::options().write(true).open(path).await.map_err(unwritable)?;
            return Ok(Self::Special(file.into_std().await, path.to_owned()));
        }
        if existing == Existing::Refuse && path.symlink_metadata().is_ok() {
            return Err(taken(path));
        }
        let path = std::path::absolute(path).map_err(unwritable)?;
        let folder = path.parent().unwrap_or(&path).canonicalize().map_err(unwritable)?;
        refuse_state(job, &folder.join(path.file_name().unwrap_or_default()))?;
        let draft = tempfile::Builder::new().prefix(".wa-").suffix(".part").tempfile_in(folder);
        Ok(Self::Draft(draft.map_err(unwritable)?, path, existing))
    }

    /// A slow reader, such as a pager, does not use up the command's time.
    pub async fn write(&mut self, job: &Job, bytes: &[u8]) -> Result<()> {
        let (file, path) = match self {
            Self::Stdout => return job.limit.paused(job.console.write(bytes)).await,
            Self::Special(file, path) => (file, path),
            Self::Draft(draft, path, _) => (draft.as_file_mut(), path),
        };
        file.write_all(bytes).map_err(|cause| file_error(path, "written", &cause))
    }

    /// Makes the file durable and gives it its name. Returns its path, unless it is stdout.
    pub fn finish(self) -> Result<Option<PathBuf>> {
        let (draft, path, existing) = match self {
            Self::Stdout => return Ok(None),
            Self::Special(_, path) => return Ok(Some(path)),
            Self::Draft(draft, path, existing) => (draft, path, existing),
        };
        let name = || {
            draft.as_file().sync_all()?;
            match existing {
                Existing::Refuse => draft.persist_noclobber(&path)?,
                Existing::Replace => draft.persist(&path)?,
            };
            path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
        };
        match name() {
            Ok(()) => Ok(Some(path)),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Err(taken(&path)),
            Err(cause) => Err(file_error(&path, "written", &cause)),
        }
    }
}

fn taken(path: &Path) -> Error {
    let message =
        format!("{} exists already. Choose another name, or add --overwrite.", named(path));
    Error::new(Reason::FileExists, message).detail("path", path.to_string_lossy())
}
