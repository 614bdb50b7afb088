//! Fetches and checks a message's file.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use wa_common::media::MAX_FILE_BYTES;
use wa_common::{Error, Reason, Result, details};
use wad_archive::records::Content;
use wad_archive::spool::check_room;
use wad_archive::store::disk::{disk_error, is_full};
use whatsapp_rust::ErrorChainExt;
use whatsapp_rust::download::{DownloadParams, DownloadWriter};
use whatsapp_rust::waproto::codec;

use super::decode::Attached;
use super::meter::Meter;
use super::stored::StoredMessage;
use super::upload::{BUFFER_BYTES, transfer_failure};
use super::{Session, errors};
use crate::Transfer;

/// How much more than its message announced is written between two looks at the free space.
const STRIDE_BYTES: u64 = 4 << 20;

/// Where a message's file lies, and the key to it.
pub struct MediaPointer {
    params: DownloadParams,
    max_bytes: u64,
}

impl MediaPointer {
    pub fn of(content: &Content) -> Option<Self> {
        content.file.as_ref()?;
        let original = codec::message_decode(content.raw.as_ref()?).ok()?;
        let part = Attached::anywhere_in(&original)?.download();
        let params = DownloadParams {
            // The path is put behind the host's name, so without the slash it could change that.
            direct_path: part
                .direct_path()
                .filter(|it| it.starts_with('/'))
                .unwrap_or_default()
                .to_owned(),
            // A file without the hash of a ciphertext is not encrypted, even if it names a key.
            media_key: part.file_enc_sha256().and(part.media_key()).map(<[u8]>::to_vec),
            file_sha256: part.file_sha256().filter(|hash| hash.len() == 32)?.to_vec(),
            file_enc_sha256: part.file_enc_sha256().map(<[u8]>::to_vec),
            file_length: part.file_length().unwrap_or(0),
            media_type: part.app_info(),
        };
        Some(Self { params, max_bytes: MAX_FILE_BYTES })
    }

    /// A longer file counts as damaged, whatever length its message names.
    pub fn at_most(self, bytes: u64) -> Self {
        Self { max_bytes: bytes.min(self.max_bytes), ..self }
    }

    pub fn sha256(&self) -> &[u8] {
        &self.params.file_sha256
    }
}

impl Session {
    /// The checked content, in a file without a name and with its position at the start.
    pub async fn download(
        &self,
        transfer: &Transfer,
        message: &StoredMessage,
        mut file: MediaPointer,
    ) -> Result<File> {
        if !file.params.direct_path.is_empty() {
            let is_expired =
                |error: &Error| matches!(error.get(details::HTTP_STATUS), Some(403 | 404 | 410));
            match self.fetch_file(transfer, &file).await {
                Err(error) if is_expired(&error) => {}
                outcome => return outcome,
            }
        }
        file.params.direct_path =
            self.ask_phone(transfer, message, file.params.media_key.as_deref()).await?;
        self.fetch_file(transfer, &file).await.map_err(|error| {
            if error.is(Reason::StoreFull) {
                return error;
            }
            let message = format!("The phone uploaded the file again, in vain: {error}");
            Error::new(Reason::ReuploadFailed, message).detail("cause", error.reason())
        })
    }

    async fn fetch_file(
        &self,
        transfer: &Transfer,
        MediaPointer { params: file, max_bytes }: &MediaPointer,
    ) -> Result<File> {
        let wiring = &self.shared.wiring;
        let meter = Meter::default();
        let size = Some(file.file_length).filter(|size| (1..=MAX_FILE_BYTES).contains(size));
        let folder = wiring.folder.clone();
        let min_free_megabytes = self.shared.min_free_megabytes()?;
        let room = size.unwrap_or(0);
        check_room(&folder, min_free_megabytes, room)?;
        let scratch = wiring.spool.scratch()?;
        let hash = Sha256::new();
        let checked = HashingWriter {
            file: scratch,
            hash,
            meter: meter.clone(),
            max_bytes: *max_bytes,
            room,
            folder,
            min_free_megabytes,
        };
        let writer = BufWriter::with_capacity(BUFFER_BYTES, checked);
        let fetching = Box::pin(self.client.download_to_writer(file, writer));
        let fetched = meter.watch(transfer, "Downloading", size, fetching).await?;
        // The engine has rewound the writer, which also flushed it.
        let (checked, _) = fetched.map_err(|cause| failure(&wiring.folder, &cause))?.into_parts();
        if checked.hash.finalize()[..] == file.file_sha256 {
            Ok(checked.file)
        } else {
            Err(damaged())
        }
    }
}

fn failure(folder: &std::path::Path, cause: &anyhow::Error) -> Error {
    let cause = errors::plain(cause);
    match ErrorChainExt::sources(cause).find_map(|it| it.downcast_ref::<io::Error>()) {
        Some(disk) if is_full(disk) => disk_error(folder, disk),
        Some(long) if long.kind() == io::ErrorKind::InvalidData => damaged(),
        _ => match transfer_failure(cause) {
            error if error.is(Reason::InvalidResponse) => damaged().caused_by(cause),
            error => error,
        },
    }
}

fn damaged() -> Error {
    let message = "The file is not the one that its message describes, so it was not saved. Try \
                   again, or ask its sender for it.";
    Error::new(Reason::MediaDamaged, message)
}

/// The engine checks the cipher's tag, but not the content's hash, and sets no limit. The length
/// that a message names proves nothing: phones get it wrong.
struct HashingWriter {
    file: File,
    hash: Sha256,
    meter: Meter,
    max_bytes: u64,
    /// The length up to which the disk is known to have room.
    room: u64,
    folder: PathBuf,
    min_free_megabytes: u32,
}

impl Write for HashingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.meter.add(bytes.len())?;
        if length > self.max_bytes {
            return Err(io::ErrorKind::InvalidData.into());
        }
        if length > self.room {
            check_room(&self.folder, self.min_free_megabytes, STRIDE_BYTES)
                .map_err(|_| io::Error::from(nix::errno::Errno::ENOSPC))?;
            self.room = length + STRIDE_BYTES;
        }
        self.hash.update(bytes);
        self.file.write_all(bytes).and(Ok(bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for HashingWriter {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl DownloadWriter for HashingWriter {
    /// The engine empties it before each host that it tries.
    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.hash = Sha256::new();
        self.meter.restart_at(length);
        self.file.set_len(length)
    }
}
