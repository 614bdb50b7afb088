//! A folder that takes files from the daemon. It gets its name only once it is whole.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;
use wa_common::{Error, Reason, Result};

use super::{file_error, named, refuse_state};
use crate::job::Job;

pub struct FolderSink {
    /// Only its owner can read it, and it is removed unless it is finished.
    draft: TempDir,
    path: PathBuf,
    file: Option<File>,
}

impl FolderSink {
    /// The folder must be new or empty.
    pub fn create(job: &Job, path: &Path) -> Result<Self> {
        let unwritable = |cause| file_error(path, "written", &cause);
        let is_empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        if path.symlink_metadata().is_ok() && !is_empty {
            let message = format!("{} exists already. Name a new or an empty folder.", named(path));
            return Err(
                Error::new(Reason::FileExists, message).detail("path", path.to_string_lossy())
            );
        }
        let path =
            path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(unwritable)?;
        let parent = path.parent().unwrap_or(&path).canonicalize().map_err(unwritable)?;
        let path = parent.join(path.file_name().unwrap_or_default());
        refuse_state(job, &path)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".wa-").suffix(".part").permissions(Permissions::from_mode(0o700));
        Ok(Self { draft: builder.tempdir_in(parent).map_err(unwritable)?, path, file: None })
    }

    /// Ends one file and starts the next.
    pub fn start(&mut self, part: &str) -> Result<()> {
        if !Path::new(part).components().all(|it| matches!(it, Component::Normal(_))) {
            return Err(Error::bug("a part of the export leaves its folder"));
        }
        let path = self.draft.path().join(part);
        let mut start = || {
            self.end_file()?;
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::options().write(true).create_new(true).mode(0o600).open(&path)
        };
        self.file = Some(start().map_err(|cause| self.unwritable(&cause))?);
        Ok(())
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.file.as_mut().map_or(Ok(()), |file| file.write_all(bytes));
        written.map_err(|cause| self.unwritable(&cause))
    }

    pub fn finish(mut self) -> Result<PathBuf> {
        let named = self.end_file().and_then(|()| self.take_name());
        named.map_err(|cause| self.unwritable(&cause))?;
        Ok(self.path)
    }

    fn take_name(&mut self) -> io::Result<()> {
        if !self.path.exists() {
            fs::rename(&self.draft, &self.path)?;
            self.draft.disable_cleanup(true);
            return Ok(());
        }
        // A shell may be in the empty folder, so that one stays.
        for entry in fs::read_dir(&self.draft)? {
            let entry = entry?;
            fs::rename(entry.path(), self.path.join(entry.file_name()))?;
        }
        Ok(())
    }

    fn end_file(&mut self) -> io::Result<()> {
        self.file.take().map_or(Ok(()), |file| file.sync_all())
    }

    fn unwritable(&self, cause: &io::Error) -> Error {
        file_error(&self.path, "written", cause)
    }
}
