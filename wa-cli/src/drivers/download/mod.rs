//! `messages download`: asks which files there are, and fetches those that the folder lacks.

mod folder;
mod name;

use std::path::Path;

use wa_client::Daemon;
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{Download, DownloadRequest, Missing, Progress};

use self::folder::{Folder, Spot};
pub use self::name::Template;
use super::Reply;
use crate::job::Job;
use crate::transfer::{Existing, STREAM, Sink};

const FILES_PER_CALL: usize = 500;

enum Destination<'a> {
    Folder(Folder),
    File(&'a Path),
}

pub async fn check(job: &Job) -> Result<()> {
    let request: DownloadRequest = job.request()?;
    if request.output.is_some() && request.id.len() > 1 {
        let message = "--output takes one file. Use --output-dir for several.";
        return Err(Error::new(Reason::ConflictingOptions, message));
    }
    Template::parse(request.name.as_deref())?;
    Ok(())
}

pub async fn run(job: &Job) -> Result<Reply> {
    check(job).await?;
    let request: DownloadRequest = job.request()?;
    let daemon = job.client().reach().await?;
    let listing = DownloadRequest { list: true, ..request.clone() };
    let mut answer = daemon.call(rpc::MessagesDownload, listing).await?;
    if request.list || answer.items.is_empty() {
        return Reply::of(&answer);
    }

    let destination = match &request.output {
        Some(file) => Destination::File(file.as_ref()),
        None => {
            let template = Template::parse(request.name.as_deref())?;
            let named = request.output_dir.as_deref().unwrap_or(".");
            Destination::Folder(Folder::open(job, named, template)?)
        }
    };
    let mut wanted = Vec::new();
    for item in answer.items.iter_mut().filter(|item| item.error.is_none()) {
        match destination.spot(job, item)? {
            Spot::Held(path) => {
                (item.path, item.existed) = (Some(path.display().to_string()), true)
            }
            Spot::Free(_) => wanted.push(item),
        }
    }
    for batch in wanted.chunks_mut(FILES_PER_CALL) {
        fetch(job, &daemon, &destination, batch).await?;
    }

    let failures: Vec<_> = answer.items.iter().filter_map(|item| item.error.as_ref()).collect();
    match failures[..] {
        [] if request.output.as_deref() == Some(STREAM) => return Ok(Reply::PRINTED),
        [] => {}
        [first, ..] if !request.id.is_empty() => return Err(first.clone().into()),
        _ => {
            let failed = failures.len();
            let all = answer.items.len();
            let why = format!("{failed} of {all} files could not be fetched; each has an `error`.");
            let missing = Missing { field: "items.path".to_owned(), why, step: None };
            answer.notes.get_or_insert_default().missing.push(missing);
        }
    }
    Reply::of(&answer)
}

async fn fetch(
    job: &Job,
    daemon: &Daemon,
    destination: &Destination<'_>,
    items: &mut [&mut Download],
) -> Result<()> {
    let request = DownloadRequest {
        chat: items[0].chat_id.clone(),
        id: items.iter().map(|item| item.message_id.clone()).collect(),
        ..DownloadRequest::default()
    };
    let mut frames = daemon.stream(rpc::MessagesDownload, request).await?;
    let cut = || Error::bug("the daemon ended its answer before the last file");
    for item in items {
        // Only now, since an earlier file of this run may have taken the name.
        let (mut sink, path) = match destination.spot(job, item)? {
            Spot::Free(path) => (Some(Sink::create(job, &path, Existing::Refuse).await?), None),
            Spot::Held(path) => (None, Some(path)),
        };
        let total = item.attachment.as_ref().and_then(|file| file.size);
        let mut progress = Progress { label: "Saving".to_owned(), done: 0, total, bytes: true };
        let ended = loop {
            let frame = frames.next().await?.ok_or_else(cut)?;
            match (frame.ended, &mut sink) {
                (Some(ended), _) => break ended,
                (None, Some(sink)) => sink.write(job, &frame.chunk).await?,
                (None, None) => {}
            }
            progress.done += frame.chunk.len() as u64;
            job.console.progress(&progress);
        };
        item.existed = path.is_some();
        item.error = ended.error.filter(|_| !item.existed);
        let saved = sink.filter(|_| item.error.is_none()).map(Sink::finish).transpose()?.flatten();
        item.path = saved.or(path).map(|path| path.display().to_string());
    }
    frames.last().await.map(drop)
}

impl Destination<'_> {
    fn spot(&self, job: &Job, item: &Download) -> Result<Spot> {
        match self {
            Self::Folder(folder) => folder.spot(job, item),
            Self::File(path) if folder::holds(job, path, item) => Ok(Spot::Held(path.into())),
            Self::File(path) if path.is_file() => {
                let message = "--output names another file that exists. Choose a new name.";
                Err(Error::new(Reason::FileExists, message).detail("path", path.to_string_lossy()))
            }
            Self::File(path) => Ok(Spot::Free(path.into())),
        }
    }
}
