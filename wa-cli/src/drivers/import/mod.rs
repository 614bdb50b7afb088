//! `store import`: hands over an export, or a phone's backup with its key and its files.

mod media;

use std::io::{self, IsTerminal};
use std::path::Path;

use wa_client::Daemon;
use wa_common::phone_backup::{Crypt15, Format, HEAD_BYTES, Key, parse_key};
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{ImportAnswer, ImportRequest};

use self::media::MediaFolder;
use super::Reply;
use crate::job::Job;
use crate::transfer::{InputFile, STREAM};

/// A zip with its media. The daemon has a lower limit for the text inside.
const MAX_EXPORT_BYTES: u64 = 4 << 30;
const MAX_DATABASE_BYTES: u64 = 64 << 30;
/// Far more than a key with any spacing.
const MAX_KEY_BYTES: u64 = 4096;

/// A file to import, with the `-wal` file in which a database has its newest rows.
struct Source {
    file: InputFile,
    format: Format,
    wal: Option<InputFile>,
}

struct Sources {
    main: Source,
    contacts: Option<Source>,
    media: Option<MediaFolder>,
}

pub async fn check(job: &Job) -> Result<()> {
    Sources::open(job, &job.request()?).await.map(drop)
}

pub async fn run(job: &Job) -> Result<Reply> {
    let mut request: ImportRequest = job.request()?;
    // Before stdin is read, which cannot be done twice.
    job.confirm_before_upload()?;
    let Sources { main, contacts, media } = Sources::open(job, &request).await?;
    let formats = [Some(&main.format), contacts.as_ref().map(|source| &source.format)];
    if let Some(header) = formats.into_iter().flatten().find_map(Format::encryption) {
        request.key = read_key(job, &request, header).await?.to_vec();
    }

    let daemon = job.client().reach().await?;
    (request.file, request.file_wal) = main.upload(job, &daemon).await?;
    if let Some(contacts) = contacts {
        let (token, wal) = contacts.upload(job, &daemon).await?;
        request.contacts = Some(token);
        request.contacts_wal = wal;
    }
    request.wants_files = media.is_some();
    let mut frames = daemon.stream(rpc::StoreImport, request).await?;
    let mut answer = ImportAnswer::default();
    let mut wanted = Vec::new();
    while let Some(frame) = frames.next().await? {
        answer = frame;
        wanted.append(&mut answer.wanted);
    }
    drop(frames);
    if let Some(media) = media
        && let Some(item) = &mut answer.item
    {
        let files = media.hand_over(job, &daemon, wanted).await;
        item.files = Some(files.map_err(|error| error.detail("imported", item.imported))?);
    }
    Reply::of(&answer)
}

impl Sources {
    async fn open(job: &Job, request: &ImportRequest) -> Result<Self> {
        let names = [Some(&request.file), request.contacts.as_ref(), request.key_file.as_ref()];
        if names.into_iter().flatten().filter(|name| *name == STREAM).count() > 1 {
            let message = "Only one file can come from stdin. Name the other.";
            return Err(Error::new(Reason::ConflictingOptions, message));
        }
        let main = Source::open(job, &request.file).await?;
        main.format.check_options(request)?;
        let contacts = match &request.contacts {
            Some(name) => Some(Source::open(job, name).await?),
            None => None,
        };
        let media = request.media.as_deref().map(MediaFolder::open).transpose()?;
        Ok(Self { main, contacts, media })
    }
}

impl Source {
    async fn open(job: &Job, name: &str) -> Result<Self> {
        let mut file = InputFile::open(job, name, MAX_DATABASE_BYTES).await?;
        let format = Format::of(&file.peek(HEAD_BYTES).await?)?;
        let mut wal = None;
        match format {
            Format::Other => file.lower_limit(MAX_EXPORT_BYTES)?,
            Format::Sqlite if name != STREAM => {
                // SQLite puts it beside the file that a link leads to.
                let mut path =
                    Path::new(name).canonicalize().unwrap_or(name.into()).into_os_string();
                path.push("-wal");
                if Path::new(&path).is_file() {
                    let path = job.files.permit(path)?;
                    wal = Some(
                        InputFile::open(job, &path.to_string_lossy(), MAX_DATABASE_BYTES).await?,
                    );
                }
            }
            Format::Sqlite | Format::Crypt15(_) => {}
        }
        Ok(Self { file, format, wal })
    }

    /// Returns the tokens of the file and of its `-wal` file.
    async fn upload(self, job: &Job, daemon: &Daemon) -> Result<(String, Option<String>)> {
        let token = self.file.upload(job, daemon).await?.token;
        match self.wal {
            Some(wal) => Ok((token, Some(wal.upload(job, daemon).await?.token))),
            None => Ok((token, None)),
        }
    }
}

async fn read_key(job: &Job, request: &ImportRequest, header: &Crypt15) -> Result<Key> {
    let stdin_is_free = request.file != STREAM && request.contacts.as_deref() != Some(STREAM);
    let is_piped = job.console.has_streams() && !io::stdin().is_terminal() && stdin_is_free;
    let given = match request.key_file.as_deref() {
        // Its name may be the key itself, given by mistake, so no error repeats it.
        Some(name) if name != STREAM => read_short(job, name).await.map_err(unreadable_key_file)?,
        None if header.has_password => return Err(header.no_key()),
        _ if is_piped => read_short(job, STREAM).await?,
        _ if job.console.is_interactive() => {
            let typed = job.console.secret(
                "Type or paste the backup's 64-digit key. It is not shown, and not stored.",
                64,
            );
            job.limit.paused(typed).await?.into_bytes()
        }
        _ => Vec::new(),
    };
    if given.is_empty() && request.key_file.is_none() {
        return Err(header.no_key());
    }
    parse_key(&given)
}

async fn read_short(job: &Job, name: &str) -> Result<Vec<u8>> {
    InputFile::open(job, name, MAX_KEY_BYTES).await?.peek(MAX_KEY_BYTES).await
}

fn unreadable_key_file(error: Error) -> Error {
    let reason = Reason::from_id(error.reason()).unwrap_or(Reason::InputInvalid);
    let message = "--key-file cannot be read. It takes the path of a small file that holds the key, \
                   and never the key itself.";
    Error::new(reason, message).detail("argument", "key_file")
}
