//! The `store` commands that read or write a file.

use std::io::{self, IsTerminal};

use wa_common::{Error, Reason, Result, permissions};
use wa_proto::v1::{BackupRequest, ExportAnswer, ExportRequest, ImportRequest, RestoreRequest};

use super::Reply;
use crate::job::Job;
use crate::transfer::{Existing, InputFile, STREAM, Sink};

/// A zip with its media. The daemon has a lower limit for the text inside.
const MAX_IMPORT_BYTES: u64 = 4 << 30;
const MAX_BACKUP_BYTES: u64 = 64 << 30;

pub async fn export(job: &Job) -> Result<Reply> {
    let request: ExportRequest = job.request()?;
    let file = request.output.as_deref().unwrap_or(STREAM);
    let mut job = job.clone();
    let format = match file.rsplit_once('.').map(|(_, extension)| extension) {
        Some("html" | "htm") => "html",
        Some("md") => "markdown",
        _ => "jsonl",
    };
    job.arguments.entry("format").or_insert(format.into());
    save(&job, file, request.overwrite).await
}

pub async fn backup(job: &Job) -> Result<Reply> {
    let request: BackupRequest = job.request()?;
    let file = request.file.filter(|file| file != STREAM || !io::stdout().is_terminal());
    let file = file.ok_or_else(|| {
        let message = "`store backup` needs FILE, or `-` where stdout is no terminal.";
        Error::new(Reason::MissingArgument, message).detail("argument", "file")
    })?;
    save(job, &file, request.overwrite).await
}

async fn save(job: &Job, file: &str, overwrite: bool) -> Result<Reply> {
    let existing = if overwrite { Existing::Replace } else { Existing::Refuse };
    let mut sink = Sink::create(job, file.as_ref(), existing).await?;
    let daemon = job.client().reach().await?;
    let mut frames = daemon.open(job.command, job.arguments.clone()).await?.typed();
    let mut answer = ExportAnswer::default();
    while let Some(frame) = frames.next().await? {
        answer = frame;
        sink.write(job, &answer.chunk).await?;
    }
    let saved =
        answer.item.as_mut().ok_or_else(|| Error::bug("the file ended without an answer"))?;
    saved.path = sink.finish()?.map(|path| path.display().to_string());
    if saved.path.is_some() {
        return Reply::of(&answer);
    }
    for missing in answer.notes.unwrap_or_default().missing {
        job.console.warn(&missing.why);
    }
    Ok(Reply::PRINTED)
}

pub async fn import(job: &Job) -> Result<Reply> {
    run_with(job, &job.request::<ImportRequest>()?.file, MAX_IMPORT_BYTES).await
}

pub async fn restore(job: &Job) -> Result<Reply> {
    run_with(job, &job.request::<RestoreRequest>()?.file, MAX_BACKUP_BYTES).await
}

pub async fn check_import(job: &Job) -> Result<()> {
    InputFile::open(job, &job.request::<ImportRequest>()?.file, MAX_IMPORT_BYTES).await?;
    Ok(())
}

pub async fn check_restore(job: &Job) -> Result<()> {
    InputFile::open(job, &job.request::<RestoreRequest>()?.file, MAX_BACKUP_BYTES).await?;
    Ok(())
}

async fn run_with(job: &Job, file: &str, max_bytes: u64) -> Result<Reply> {
    let source = InputFile::open(job, file, max_bytes).await?;
    // The daemon would ask too, but only after the whole file has travelled.
    let decision =
        permissions::permit(job.command, job.profile.as_ref(), &job.call, &job.settings()?)?;
    decision.confirm(job.command, &job.call, "")?;
    let daemon = job.client().reach().await?;
    let mut arguments = job.arguments.clone();
    arguments.insert("file".to_owned(), source.upload(job, &daemon).await?.token.into());
    Ok(daemon.envelope(job.command, arguments).await?.into())
}
