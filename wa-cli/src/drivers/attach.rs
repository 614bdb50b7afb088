//! `messages send` and `statuses post`, which hand their `--file` to the daemon first.

use std::path::Path;

use serde::Deserialize;
use wa_common::media::MAX_FILE_BYTES;
use wa_common::{Exit, Result};
use wa_proto::table::Arguments;
use wa_proto::v1::{Lifetime, Outcome, Sent};

use super::{Reply, remote};
use crate::job::Job;
use crate::transfer::InputFile;

pub fn lifetime(typed: &Arguments) -> Option<Lifetime> {
    typed.contains_key("file").then_some(Lifetime::Long)
}

pub fn wants_stdin(typed: &Arguments) -> bool {
    !["file", "location", "contact"].iter().any(|name| typed.contains_key(*name))
}

pub async fn check(job: &Job) -> Result<()> {
    if let Some(file) = job.arguments.get("file").and_then(|file| file.as_str()) {
        InputFile::open(job, file, MAX_FILE_BYTES).await?;
    }
    Ok(())
}

pub async fn run(job: &Job) -> Result<Reply> {
    send(job).await.map(with_exit)
}

/// For a job whose `file` is the token of an upload already.
pub async fn run_uploaded(job: &Job) -> Result<Reply> {
    let mut job = job.clone();
    job.call.progress = true;
    remote::run(&job).await.map(with_exit)
}

fn with_exit(mut reply: Reply) -> Reply {
    let item = reply.envelope.as_ref().and_then(|it| Sent::deserialize(&it["item"]).ok());
    if item.and_then(|sent| sent.outbox).is_some_and(|it| it.state() == Outcome::Draft) {
        reply.exit = Exit::WorkflowBlocked;
    }
    reply
}

async fn send(job: &Job) -> Result<Reply> {
    let Some(file) = job.arguments.get("file").and_then(|file| file.as_str()) else {
        return remote::run(job).await;
    };
    let source = InputFile::open(job, file, MAX_FILE_BYTES).await?;
    let mut job = job.clone();
    job.call.progress = true;
    let path = Path::new(file);
    if !path.is_file() {
        // A pipe cannot be read again after a question from the daemon.
        job.confirm_before_upload()?;
    } else if let Some((name, _)) = path.file_name().zip(job.command.arg("filename")) {
        job.arguments.entry("filename").or_insert(name.to_string_lossy().into());
    }
    let daemon = job.client().reach().await?;
    let token = source.upload(&job, &daemon).await?.token;
    job.arguments.insert("file".to_owned(), token.into());
    Ok(job.send_to(&daemon).await?.into())
}
