//! `daemon status`, `start`, `stop` and `restart`.

use wa_client::{Daemon, launch};
use wa_common::Result;
use wa_common::step::step;
use wa_proto::rpc;
use wa_proto::v1::{DaemonAnswer, DaemonStatus, Notes, PlainRequest};

use super::Reply;
use crate::job::Job;

pub async fn status(job: &Job) -> Result<Reply> {
    match job.client().running().await? {
        Some(daemon) => Reply::of(&state(&daemon).await?),
        None => not_running(job),
    }
}

pub async fn start(job: &Job) -> Result<Reply> {
    let daemon = launch::start(&job.client()).await?;
    Reply::of(&state(&daemon).await?)
}

pub async fn stop(job: &Job) -> Result<Reply> {
    if let Some(daemon) = job.client().running().await? {
        let before = state(&daemon).await.ok().and_then(|answer| answer.item?.pid);
        daemon.call(rpc::DaemonStop, PlainRequest::default()).await?;
        drop(daemon);
        // Another command may start the next daemon at once, and that one keeps the lock.
        tokio::select! {
            ended = launch::ended(job.paths()) => ended?,
            () = replaced(job, before) => {}
        }
    }
    not_running(job)
}

pub async fn restart(job: &Job) -> Result<Reply> {
    stop(job).await?;
    start(job).await
}

pub async fn state(daemon: &Daemon) -> Result<DaemonAnswer> {
    daemon.call(rpc::DaemonStatus, PlainRequest::default()).await
}

/// Waits until a daemon answers that is not the process `old`.
async fn replaced(job: &Job, old: Option<u32>) {
    loop {
        tokio::time::sleep(50 * launch::POLL).await;
        if let Ok(Some(daemon)) = job.client().running().await
            && state(&daemon).await.is_ok_and(|answer| answer.item.is_some_and(|it| it.pid != old))
        {
            return;
        }
    }
}

pub fn stopped(job: &Job) -> DaemonStatus {
    DaemonStatus { socket: job.paths().socket().display().to_string(), ..DaemonStatus::default() }
}

fn not_running(job: &Job) -> Result<Reply> {
    let next = vec![step(None, rpc::DaemonStart, &[], "To receive messages as they come")];
    Reply::of(&DaemonAnswer {
        item: Some(stopped(job)),
        notes: Some(Notes { next, ..Notes::default() }),
    })
}
