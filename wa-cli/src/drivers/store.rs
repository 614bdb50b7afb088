//! `store export`, `backup` and `restore`, which write or read a file.

use std::io::{self, IsTerminal};

use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{BackupRequest, ExportAnswer, ExportRequest, RestoreRequest};

use super::Reply;
use crate::job::Job;
use crate::transfer::{Existing, FolderSink, InputFile, STREAM, Sink};

const MAX_BACKUP_BYTES: u64 = 1 << 40;

pub async fn export(job: &Job) -> Result<Reply> {
    let request: ExportRequest = job.request()?;
    let file = request.output.clone().unwrap_or(STREAM.to_owned());
    let extension = file.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    if request.with_files {
        return match extension.as_deref() {
            _ if file == STREAM && io::stdout().is_terminal() => {
                let message = "--with-files needs --output: a folder, or a name that ends in .zip.";
                Err(Error::new(Reason::MissingArgument, message).detail("argument", "output"))
            }
            _ if file == STREAM => save(job, &file, false).await,
            Some("html" | "htm" | "md" | "jsonl") => {
                let message = "--with-files writes several files. Name a folder, or a .zip.";
                Err(Error::new(Reason::InvalidValue, message).detail("argument", "output"))
            }
            Some("zip") => save(job, &file, request.overwrite).await,
            _ => save_folder(job, request, &file).await,
        };
    }
    let mut job = job.clone();
    let format = match extension.as_deref() {
        Some("html" | "htm") => "html",
        Some("md") => "markdown",
        _ => "jsonl",
    };
    job.arguments.entry("format").or_insert(format.into());
    save(&job, &file, request.overwrite).await
}

async fn save_folder(job: &Job, request: ExportRequest, folder: &str) -> Result<Reply> {
    let mut sink = FolderSink::create(job, folder.as_ref())?;
    let daemon = job.client().reach().await?;
    let request = ExportRequest { in_parts: true, ..request };
    let mut frames = daemon.stream(rpc::StoreExport, request).await?;
    let mut answer = ExportAnswer::default();
    while let Some(frame) = frames.next().await? {
        answer = frame;
        if !answer.part.is_empty() {
            sink.start(&answer.part)?;
        }
        sink.write(&answer.chunk)?;
    }
    let saved = answer.item.as_mut().ok_or_else(no_answer)?;
    saved.path = Some(sink.finish()?.display().to_string());
    Reply::of(&answer)
}

fn no_answer() -> Error {
    Error::bug("the file ended without an answer")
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
    let saved = answer.item.as_mut().ok_or_else(no_answer)?;
    saved.path = sink.finish()?.map(|path| path.display().to_string());
    if saved.path.is_some() {
        return Reply::of(&answer);
    }
    for missing in answer.notes.unwrap_or_default().missing {
        job.console.warn(&missing.why);
    }
    Ok(Reply::PRINTED)
}

pub async fn check_restore(job: &Job) -> Result<()> {
    InputFile::open(job, &job.request::<RestoreRequest>()?.file, MAX_BACKUP_BYTES).await?;
    Ok(())
}

pub async fn restore(job: &Job) -> Result<Reply> {
    let source =
        InputFile::open(job, &job.request::<RestoreRequest>()?.file, MAX_BACKUP_BYTES).await?;
    job.confirm_before_upload()?;
    let daemon = job.client().reach().await?;
    let mut arguments = job.arguments.clone();
    arguments.insert("file".to_owned(), source.upload(job, &daemon).await?.token.into());
    Ok(daemon.envelope(job.command, arguments).await?.into())
}
