//! `daemon status`, `start`, `stop` and `restart`.

use wa_common::Result;
use wa_common::step::step;
use wa_proto::table::Arguments;
use wa_proto::v1::{DaemonAnswer, DaemonStatus, Notes};
use wa_proto::{Rpc, rpc};

use super::Reply;
use crate::daemon::{Daemon, launch};
use crate::job::Job;

pub async fn status(job: &Job) -> Result<Reply> {
    match Daemon::running(job).await? {
        Some(daemon) => Reply::of(&state(job, &daemon).await?),
        None => not_running(job),
    }
}

pub async fn start(job: &Job) -> Result<Reply> {
    let daemon = launch::start(job).await?;
    Reply::of(&state(job, &daemon).await?)
}

pub async fn stop(job: &Job) -> Result<Reply> {
    if let Some(daemon) = Daemon::running(job).await? {
        let before = state(job, &daemon).await.ok().and_then(|answer| answer.item?.pid);
        daemon.answer(&job.with(rpc::DaemonStop::command(), Arguments::new())).await?;
        drop(daemon);
        // Another command may start the next daemon at once, and that one keeps the lock.
        tokio::select! {
            ended = launch::ended(&job.paths) => ended?,
            () = replaced(job, before) => {}
        }
    }
    not_running(job)
}

pub async fn restart(job: &Job) -> Result<Reply> {
    stop(job).await?;
    start(job).await
}

pub async fn state(job: &Job, daemon: &Daemon) -> Result<DaemonAnswer> {
    daemon.ask(&job.with(rpc::DaemonStatus::command(), Arguments::new())).await
}

/// Waits until a daemon answers that is not the process `old`.
async fn replaced(job: &Job, old: Option<u32>) {
    loop {
        tokio::time::sleep(50 * launch::POLL).await;
        if let Ok(Some(daemon)) = Daemon::running(job).await
            && state(job, &daemon)
                .await
                .is_ok_and(|answer| answer.item.is_some_and(|it| it.pid != old))
        {
            return;
        }
    }
}

pub fn stopped(job: &Job) -> DaemonStatus {
    DaemonStatus { socket: job.paths.socket().display().to_string(), ..DaemonStatus::default() }
}

fn not_running(job: &Job) -> Result<Reply> {
    let next = vec![step(None, "daemon start", &[], "To receive messages as they come")];
    Reply::of(&DaemonAnswer {
        item: Some(stopped(job)),
        notes: Some(Notes { next, ..Notes::default() }),
    })
}
