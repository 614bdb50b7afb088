//! `daemon install` and `daemon uninstall`.

use std::fs;

use wa_client::launch;
use wa_client::systemd::{self, SERVICE, SOCKET, Systemd};
use wa_common::paths::create_private;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{Missing, Notes, Units, UnitsAnswer};

use super::{Reply, documents, lifecycle};
use crate::job::Job;

pub async fn install(job: &Job) -> Result<Reply> {
    let manager = manager(job)?;
    let folder = &manager.folder;
    if folder.join(SERVICE).exists() && !manager.serves(job.paths()) {
        let message = format!(
            "{} exists, and serves another state folder. Remove it first.",
            folder.join(SERVICE).display()
        );
        return Err(Error::new(Reason::ConfigInvalid, message));
    }
    create_private(&job.paths().state)?;
    let mut files = Vec::new();
    for (name, text) in systemd::units(job.paths(), launch::program(&job.installation)?)? {
        files.push(documents::save(&folder.join(name), &text)?);
    }
    let enabled = match manager.control(&["daemon-reload"]).await {
        Ok(()) => {
            // One that was started by hand holds the socket and the state folder.
            lifecycle::stop(job).await?;
            manager.control(&["enable", "--now", SOCKET, SERVICE]).await
        }
        unreachable => unreachable,
    };
    let mut notes = Notes::default();
    match &enabled {
        Ok(()) => notes.next.push(systemd::step(
            &["loginctl", "enable-linger"],
            "To keep it running after you log out",
        )),
        Err(said) => notes.missing.push(Missing {
            field: "enabled".to_owned(),
            why: format!("The units are written, and systemd did not start them: {said}"),
            step: Some(systemd::step(
                &["systemctl", "--user", "enable", "--now", SOCKET, SERVICE],
                "To start them from a login session",
            )),
        }),
    }
    Reply::of(&UnitsAnswer {
        item: Some(Units { files, enabled: enabled.is_ok() }),
        notes: Some(notes),
    })
}

pub async fn uninstall(job: &Job) -> Result<Reply> {
    let manager = manager(job)?;
    let folder = &manager.folder;
    let mut files = Vec::new();
    let mut notes = Notes::default();
    if manager.serves(job.paths()) {
        if let Err(said) = manager.control(&["disable", "--now", SOCKET, SERVICE]).await {
            let why =
                format!("systemd did not stop the units, so the daemon may still run: {said}");
            notes.missing.push(Missing { field: "enabled".to_owned(), why, step: None });
        }
        for file in
            [SERVICE, SOCKET].map(|name| folder.join(name)).iter().filter(|file| file.exists())
        {
            fs::remove_file(file).map_err(|cause| {
                Error::new(
                    Reason::FileDenied,
                    format!("{} cannot be removed: {cause}.", file.display()),
                )
            })?;
            files.push(file.display().to_string());
        }
        // The manager forgets the units at its next start anyway.
        manager.control(&["daemon-reload"]).await.ok();
    }
    Reply::of(&UnitsAnswer { item: Some(Units { files, enabled: false }), notes: Some(notes) })
}

fn manager(job: &Job) -> Result<&Systemd> {
    job.installation
        .systemd
        .as_ref()
        .ok_or_else(|| Error::new(Reason::ConfigInvalid, "There is no home folder. Set HOME."))
}
