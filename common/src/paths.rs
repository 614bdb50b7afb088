//! Where the settings, the state and the socket are.

use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use directories::ProjectDirs;
use nix::unistd::geteuid;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::ids::ProfileName;
use crate::reason::Reason;

pub const STATE_DIR_VAR: &str = "WA_STATE_DIR";
pub const CONFIG_DIR_VAR: &str = "WA_CONFIG_DIR";

/// `sun_path` holds 104 bytes on macOS and 108 on Linux.
const MAX_SOCKET_PATH: usize = 100;

#[derive(Clone, Debug)]
pub struct Paths {
    pub state: PathBuf,
    pub config: PathBuf,
}

impl Paths {
    pub fn from_env() -> Result<Self> {
        let folder = |variable: &str, standard: fn(&ProjectDirs) -> &Path| {
            let chosen = match env::var_os(variable).filter(|value| !value.is_empty()) {
                Some(value) => path::absolute(value).ok(),
                None => ProjectDirs::from("", "", "wa").map(|dirs| standard(&dirs).to_owned()),
            };
            chosen.ok_or_else(|| {
                let message = format!("There is no home folder. Set {variable} to a full path.");
                Error::new(Reason::ConfigInvalid, message)
            })
        };
        Ok(Self {
            state: folder(STATE_DIR_VAR, |dirs| dirs.state_dir().unwrap_or(dirs.data_dir()))?,
            config: folder(CONFIG_DIR_VAR, ProjectDirs::config_dir)?,
        })
    }

    pub fn settings_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn log_file(&self) -> PathBuf {
        self.state.join("wad.log")
    }

    /// The daemon holds an exclusive lock on this file for as long as it runs.
    pub fn daemon_lock(&self) -> PathBuf {
        self.state.join("wad.lock")
    }

    /// Depends on the state folder alone, so that a cron job finds the daemon of a login shell.
    pub fn socket(&self) -> PathBuf {
        let beside_state = self.state.join("wad.sock");
        if beside_state.as_os_str().len() <= MAX_SOCKET_PATH {
            return beside_state;
        }
        // Not TMPDIR, which differs between sessions.
        let digest = Sha256::digest(beside_state.as_os_str().as_bytes());
        format!("/tmp/wa-{}/{}.sock", geteuid(), hex::encode(&digest[..12])).into()
    }

    pub fn profile(&self, name: &ProfileName) -> PathBuf {
        self.state.join("profiles").join(name.as_str())
    }

    /// The profiles that exist, by name.
    pub fn profiles(&self) -> Vec<ProfileName> {
        let entries = fs::read_dir(self.state.join("profiles")).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| ProfileName::parse(entry.file_name().to_str()?).ok())
            .collect();
        names.sort();
        names
    }
}

/// Makes sure that `folder` exists and belongs to this user. A new one is closed to everyone else.
pub fn create_private(folder: &Path) -> Result<()> {
    let create = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // In a shared place such as /tmp, someone else may have planted a folder or a link.
        let owners = [fs::symlink_metadata(folder)?.uid(), fs::metadata(folder)?.uid()];
        if owners.iter().any(|&owner| owner != geteuid().as_raw()) {
            return Err(io::Error::other("it belongs to another user"));
        }
        Ok(())
    };
    create().map_err(|cause: io::Error| {
        let message = format!(
            "The folder {} cannot be used: {cause}. Fix it, or choose another with \
             {STATE_DIR_VAR} or {CONFIG_DIR_VAR}.",
            folder.display()
        );
        Error::new(Reason::ConfigInvalid, message).detail("path", folder.to_string_lossy())
    })
}
