//! `messages send`, `statuses post` and `pictures set`, which hand their files to the daemon first.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use wa_common::media::MAX_FILE_BYTES;
use wa_common::{Error, Exit, Reason, Result};
use wa_proto::rpc;
use wa_proto::table::Arguments;
use wa_proto::v1::{Lifetime, Outcome, Sent};

use super::{Reply, remote};
use crate::convert::{self, Goal};
use crate::job::Job;
use crate::transfer::{InputFile, STREAM};

pub fn lifetime(typed: &Arguments) -> Option<Lifetime> {
    typed.contains_key("file").then_some(Lifetime::Long)
}

pub fn wants_stdin(typed: &Arguments) -> bool {
    !["file", "location", "contact"].iter().any(|name| typed.contains_key(*name))
}

pub async fn check(job: &Job) -> Result<()> {
    for file in files(job)? {
        InputFile::open(job, file, MAX_FILE_BYTES).await?;
    }
    Ok(())
}

fn files(job: &Job) -> Result<Vec<&str>> {
    let more = job.arguments.get("more_files").and_then(Value::as_array).into_iter().flatten();
    let all = job.arguments.get("file").into_iter().chain(more);
    let files: Vec<_> = all.filter_map(Value::as_str).collect();
    if files.iter().filter(|file| **file == STREAM).count() > 1 {
        return Err(Error::new(Reason::ConflictingOptions, "stdin holds one file. Give `-` once."));
    }
    Ok(files)
}

fn goal(job: &Job) -> Goal {
    let has = |flag| job.arguments.get(flag).is_some_and(|value| value == true);
    if job.command.is(rpc::PicturesSet) {
        Goal::Portrait
    } else if has("as_file") {
        Goal::Document
    } else if has("voice") {
        Goal::Voice
    } else if has("sticker") {
        Goal::Sticker
    } else if has("convert") {
        Goal::Shown
    } else {
        Goal::Itself
    }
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
    let files = files(job)?;
    if files.is_empty() {
        return remote::run(job).await;
    }
    let mut sources = Vec::new();
    for file in &files {
        sources.push(InputFile::open(job, file, MAX_FILE_BYTES).await?);
    }
    let mut names: Vec<_> = files.iter().map(|file| own_name(Path::new(file))).collect();
    if names.contains(&None) {
        // A pipe cannot be read again after a question from the daemon.
        job.confirm_before_upload()?;
    }
    let mut job = job.clone();
    job.call.progress = true;
    if let Some(name) = names[0].take()
        && job.command.arg("filename").is_some()
    {
        job.arguments.entry("filename").or_insert(name.into());
    }
    // All are converted before any is uploaded, since the daemon keeps an upload only briefly.
    let mut prepared = Vec::new();
    for (source, name) in sources.into_iter().zip(names) {
        prepared.push(convert::prepare(&job, source, goal(&job)).await?.with_name(name));
    }
    let daemon = job.client().reach().await?;
    let mut tokens = Vec::new();
    for source in prepared {
        tokens.push(source.upload(&job, &daemon).await?.token);
    }
    put_tokens(&mut job.arguments, tokens);
    Ok(job.send_to(&daemon).await?.into())
}

/// A pipe has none.
fn own_name(path: &Path) -> Option<String> {
    if path == STREAM || !path.is_file() {
        return None;
    }
    Some(path.file_name()?.to_string_lossy().into_owned())
}

/// Puts the tokens of uploads in the place of the files.
pub fn put_tokens(arguments: &mut Arguments, mut tokens: Vec<String>) {
    if !tokens.is_empty() {
        arguments.insert("file".to_owned(), tokens.remove(0).into());
    }
    if !tokens.is_empty() {
        arguments.insert("more_files".to_owned(), tokens.into());
    }
}
