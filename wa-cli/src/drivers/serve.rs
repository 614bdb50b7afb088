//! `serve`: the daemon in the foreground.

use std::time::Duration;

use serde_json::json;
use wa_client::launch::{self, Tie};
use wa_common::{Reason, Result};
use wa_proto::v1::DaemonStatus;

use super::{Reply, lifecycle};
use crate::console::Counted;
use crate::job::Job;

const POLL: Duration = Duration::from_millis(500);

pub async fn run(job: &Job) -> Result<Reply> {
    let (_, mut own) = launch::launch(&job.client(), Tie::Foreground).await?;
    if own.is_none() {
        job.console.warn(
            "The daemon runs already. It is only followed, and stays when this command ends.",
        );
    }
    let mut shown = None;
    loop {
        let state = observe(job).await?;
        let gist = Some(gist(&state));
        if gist != shown {
            job.console.lines(job.command, &[json!(state)], Counted::EachAlone).await?;
            shown = gist;
        }
        match own.as_mut().and_then(|own| own.child.try_wait().ok().flatten()) {
            Some(status) if status.success() => return Ok(Reply::PRINTED),
            Some(status) => return Err(launch::died(job.paths(), status)),
            None => tokio::time::sleep(POLL).await,
        }
    }
}

async fn observe(job: &Job) -> Result<DaemonStatus> {
    let Some(daemon) = job.client().running().await? else { return Ok(lifecycle::stopped(job)) };
    match lifecycle::state(&daemon).await {
        Err(error) if error.is(Reason::DaemonUnavailable) => Ok(lifecycle::stopped(job)),
        answer => Ok(answer?.item.unwrap_or_default()),
    }
}

/// What is worth a new line when it changes; the count of messages is not.
fn gist(state: &DaemonStatus) -> (Option<u32>, Vec<(String, i32)>) {
    (state.pid, state.profiles.iter().map(|it| (it.profile.clone(), it.connection)).collect())
}
