//! What the owner said when they added a webhook. It never changes, and has a file of its own.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wa_common::paths::create_private;
use wa_common::{Error, Reason, Result};
use wad_archive::store::disk::{self, disk_error};
use wad_outbox::webhooks::Webhook;
use wad_profile::Profile;

use super::endpoint::Endpoint;
use crate::feed::Criteria;

#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub endpoint: Endpoint,
    pub criteria: Criteria,
}

fn folder(profile: &Profile) -> PathBuf {
    profile.folder.join("webhooks")
}

fn path(profile: &Profile, webhook: &Webhook) -> PathBuf {
    folder(profile).join(format!("{:016x}.json", webhook.id))
}

impl Definition {
    pub fn store(&self, profile: &Profile, webhook: &Webhook) -> Result<()> {
        create_private(&folder(profile))?;
        let json = serde_json::to_vec(self).map_err(Error::bug)?;
        disk::create_durably(&path(profile, webhook), |file| file.write_all(&json))
    }

    pub fn load(profile: &Profile, webhook: &Webhook) -> Result<Self> {
        let path = path(profile, webhook);
        let damaged = || {
            let message = format!(
                "{} is gone or damaged. Remove the webhook, and add it again with its cursor as \
                 --after.",
                path.display()
            );
            Error::new(Reason::StoreDamaged, message)
        };
        match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json).map_err(|_| damaged()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(damaged()),
            Err(cause) => Err(disk_error(&path, &cause)),
        }
    }
}

/// What cannot be removed now goes with the next sweep.
pub fn remove(profile: &Profile, webhook: &Webhook) {
    fs::remove_file(path(profile, webhook)).ok();
}

/// Removes the files that a kill or a new journal left without a webhook.
pub fn sweep(profile: &Profile, webhooks: &[Webhook]) {
    for file in fs::read_dir(folder(profile)).into_iter().flatten().flatten() {
        if webhooks.iter().all(|webhook| path(profile, webhook) != file.path()) {
            // The next start tries again.
            fs::remove_file(file.path()).ok();
        }
    }
}
