//! A file, or stdin, that is streamed to the daemon.

use std::fs::{self, Metadata};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use wa_client::Daemon;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{Progress, UploadAnswer, UploadHints};

use super::{STREAM, file_error, named, own_file, refuse_state};
use crate::job::Job;

const CHUNK_BYTES: u64 = 256 << 10;
/// What errors call a request's body.
const BODY: &str = "file";

pub struct InputFile {
    reader: Box<dyn AsyncRead + Send + Unpin>,
    path: PathBuf,
    /// Not known of a pipe.
    size: Option<u64>,
    max_bytes: u64,
    has_bar: bool,
    hints: UploadHints,
}

impl InputFile {
    /// Opens `name`, or stdin for `-`. A file that is too large is refused before any of it is sent.
    pub async fn open(job: &Job, name: &str, max_bytes: u64) -> Result<Self> {
        let path = PathBuf::from(name);
        if name == STREAM {
            if !job.console.has_streams() || io::stdin().is_terminal() {
                return Err(Error::new(Reason::MissingArgument, "Name a file, or pipe one in."));
            }
            return Ok(Self { path, ..Self::of_body(Box::new(tokio::io::stdin()), max_bytes) });
        }
        // A shell's `<(…)` has no real path.
        path.canonicalize().map_or(Ok(()), |real| refuse_state(job, &real))?;
        let unreadable = |cause| file_error(&path, "read", &cause);
        let file = tokio::fs::File::open(&path).await.map_err(unreadable)?;
        let about = file.metadata().await.map_err(unreadable)?;
        if about.is_dir() {
            let message = format!("{} is a folder. Name a file.", named(&path));
            return Err(Error::new(Reason::InputInvalid, message));
        }
        if about.nlink() > 1 && is_profile_file(job, &about) {
            return Err(own_file(&path));
        }
        let size = about.is_file().then_some(about.len());
        check_size(&path, size.unwrap_or(0), max_bytes)?;
        Ok(Self { path, size, ..Self::of_body(Box::new(file), max_bytes) })
    }

    /// The body of a request to the gateway. An [`Error`] inside a failed read is passed on.
    pub fn of_body(reader: Box<dyn AsyncRead + Send + Unpin>, max_bytes: u64) -> Self {
        Self {
            reader,
            path: BODY.into(),
            size: None,
            max_bytes,
            has_bar: true,
            hints: UploadHints::default(),
        }
    }

    /// Refuses a body by the size that its request states.
    pub fn check_body(size: u64, max_bytes: u64) -> Result<()> {
        check_size(BODY.as_ref(), size, max_bytes)
    }

    /// For one of many files, which have one bar between them.
    pub fn without_bar(self) -> Self {
        Self { has_bar: false, ..self }
    }

    pub fn with_hints(self, hints: UploadHints) -> Self {
        Self { hints, ..self }
    }

    /// For a file whose name no argument holds.
    pub fn with_name(mut self, name: Option<String>) -> Self {
        self.hints.name = name;
        self
    }

    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// As an error names it.
    pub fn name(&self) -> String {
        named(&self.path)
    }

    /// Makes it a file at `place`, for a program that seeks: a link, or the copy of a pipe.
    pub async fn put_at(mut self, job: &Job, place: &Path) -> Result<()> {
        let unwritable = |cause| file_error(place, "written", &cause);
        if self.size.is_some() {
            let real = self.path.canonicalize();
            let real = real.map_err(|cause| file_error(&self.path, "read", &cause))?;
            return std::os::unix::fs::symlink(real, place).map_err(unwritable);
        }
        let mut copy = fs::File::create(place).map_err(unwritable)?;
        let mut done = 0;
        loop {
            let chunk = self.next_chunk(&mut done).await?;
            if chunk.is_empty() {
                return Ok(());
            }
            copy.write_all(&chunk).map_err(unwritable)?;
            job.limit.progressed();
        }
    }

    /// Adds its length to `done`. A short one is the last.
    async fn next_chunk(&mut self, done: &mut u64) -> Result<Vec<u8>> {
        let mut chunk = Vec::new();
        let read = (&mut self.reader).take(CHUNK_BYTES).read_to_end(&mut chunk).await;
        *done += read.map_err(|cause| match cause.downcast::<Error>() {
            Ok(error) => error,
            Err(cause) => file_error(&self.path, "read", &cause),
        })? as u64;
        check_size(&self.path, *done, self.max_bytes)?;
        Ok(chunk)
    }

    /// Its first bytes, which are still uploaded.
    pub async fn peek(&mut self, count: u64) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        let read = (&mut self.reader).take(count).read_to_end(&mut head).await;
        read.map_err(|cause| file_error(&self.path, "read", &cause))?;
        let rest = std::mem::replace(&mut self.reader, Box::new(tokio::io::empty()));
        self.reader = Box::new(io::Cursor::new(head.clone()).chain(rest));
        Ok(head)
    }

    pub fn lower_limit(&mut self, max_bytes: u64) -> Result<()> {
        self.max_bytes = max_bytes;
        check_size(&self.path, self.size.unwrap_or(0), max_bytes)
    }

    /// Hands the bytes to the daemon, for the job's command. The answer's token stands for them.
    pub async fn upload(mut self, job: &Job, daemon: &Daemon) -> Result<UploadAnswer> {
        let (chunks, queued) = mpsc::channel(2);
        let hints = std::mem::take(&mut self.hints);
        let send = async move {
            let mut done = 0;
            loop {
                let chunk = self.next_chunk(&mut done).await?;
                let count = chunk.len() as u64;
                // If the daemon has stopped listening, its answer says why.
                if chunks.send(chunk).await.is_err() || count < CHUNK_BYTES {
                    return Ok(());
                }
                job.limit.progressed();
                if self.has_bar {
                    let label = "Reading".to_owned();
                    job.console.progress(&Progress { label, done, total: self.size, bytes: true });
                }
            }
        };
        let answer = daemon.upload(job.command, hints, ReceiverStream::new(queued));
        Ok(tokio::try_join!(biased; send, answer)?.1)
    }
}

fn check_size(path: &Path, size: u64, max_bytes: u64) -> Result<()> {
    if size <= max_bytes {
        return Ok(());
    }
    let name = named(path);
    let limit = HumanBytes(max_bytes);
    let message = format!("{name} is larger than the limit of {limit}. Use a smaller file.");
    Err(Error::new(Reason::InputTooLarge, message).detail("limit", max_bytes))
}

/// Whether a hard link leads into a profile's folder.
fn is_profile_file(job: &Job, file: &Metadata) -> bool {
    let folders =
        job.paths().profiles().into_iter().flat_map(|it| fs::read_dir(job.paths().profile(&it)));
    let mut own = folders.flatten().flatten().flat_map(|entry| entry.metadata());
    own.any(|own| (own.dev(), own.ino()) == (file.dev(), file.ino()))
}
