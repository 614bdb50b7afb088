//! `watch`: follows the feed, and goes on from its last position when the daemon comes back.

use std::time::Duration;

use serde_json::json;
use wa_common::{Reason, Result};
use wa_proto::table::Arguments;
use wa_proto::v1::{ChangeAnswer, Lifetime};

use super::Reply;
use crate::console::Counted;
use crate::daemon::{self, Daemon};
use crate::job::Job;

const POLL: Duration = Duration::from_millis(100);

pub fn lifetime(typed: &Arguments) -> Option<Lifetime> {
    typed.contains_key("count").then_some(Lifetime::OneShot)
}

pub async fn run(job: &Job) -> Result<Reply> {
    let mut daemon = Daemon::reach(job).await?;
    let mut job = job.clone();
    let mut has_warned = false;
    loop {
        match follow(&daemon, &mut job, &mut has_warned).await {
            Err(error) if error.is(Reason::DaemonUnavailable) => {}
            Err(error) => {
                return Err(match job.arguments.get("after") {
                    Some(position) => error.detail("cursor", position),
                    None => error,
                });
            }
            Ok(()) => return Ok(Reply::PRINTED),
        }
        if !std::mem::replace(&mut has_warned, true) {
            job.console
                .warn("The daemon stopped. Waiting for it to come back; no line will be lost.");
        }
        // Whoever stopped it meant to, so it is not started from here.
        daemon = loop {
            tokio::time::sleep(POLL).await;
            if let Some(daemon) = Daemon::running(&job).await? {
                break daemon;
            }
        };
    }
}

/// Keeps `after` and `count` up to date, so that the job can be sent again at any moment.
async fn follow(daemon: &Daemon, job: &mut Job, has_warned: &mut bool) -> Result<()> {
    let counted =
        if job.lifetime == Lifetime::Persistent { Counted::EachAlone } else { Counted::Together };
    let mut frames = daemon.open(job).await?;
    while let Some(frame) = frames.next().await? {
        let ChangeAnswer { item, position, .. } = daemon::typed(frame)?;
        *has_warned = false;
        if let Some(change) = &item {
            job.console.lines(job.command, &[json!(change)], counted).await?;
            match job.arguments.get("count").and_then(|count| count.as_u64()) {
                Some(..=1) => return Ok(()),
                Some(left) => job.arguments["count"] = (left - 1).into(),
                None => {}
            }
        }
        let reached =
            Some(position).filter(|it| !it.is_empty()).or(item.map(|change| change.cursor));
        job.arguments.extend(reached.map(|cursor| ("after".to_owned(), cursor.into())));
    }
    Ok(())
}
