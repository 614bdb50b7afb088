//! Turns an uploaded file into a database that has no name on the disk.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::bufread::ZlibDecoder;
use wa_common::phone_backup::{Format, Key, SQLITE_MAGIC};
use wa_common::{Error, Reason, Result};
use wad_archive::kept::Pulse;
use wad_archive::store::disk::disk_error;

use crate::{Database, crypt15, wal};

pub const BUFFER_BYTES: usize = 256 << 10;
pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// A real database packs to a third or a quarter, and one that was emptied to far less.
const MAX_GROWTH: u64 = 100;
const GROWTH_ALLOWED_ANYWAY: u64 = 1 << 30;

/// Where a database's header has the versions that say whether it has a `-wal` file.
const JOURNAL_VERSIONS_AT: u64 = 18;

pub struct Input {
    pub file: File,
    pub format: Format,
    /// The `-wal` file that lay beside it.
    pub wal: Option<File>,
}

impl Input {
    pub fn new(mut file: File, wal: Option<File>) -> Result<Self> {
        let mut head = Vec::new();
        let limit = wa_common::phone_backup::HEAD_BYTES;
        (&file)
            .take(limit)
            .read_to_end(&mut head)
            .and_then(|_| file.rewind())
            .map_err(Error::bug)?;
        Ok(Self { file, format: Format::of(&head)?, wal })
    }
}

/// `folder` is on the disk that takes the copy. `pulse` is told of every byte read and written.
pub fn unpack(
    input: Input,
    key: Option<&Key>,
    folder: &Path,
    pulse: Pulse<'_>,
) -> Result<Database> {
    let size = input.file.metadata().map_err(damaged)?.len();
    let content: Box<dyn Read> = match &input.format {
        Format::Sqlite => Box::new(input.file),
        Format::Crypt15(header) => {
            let key = key.ok_or_else(|| header.no_key())?;
            let plaintext = crypt15::open(input.file, header, key, pulse)?;
            let mut packed = BufReader::with_capacity(BUFFER_BYTES, plaintext);
            check_start(packed.fill_buf().map_err(damaged)?, &[0x78])?;
            Box::new(ZlibDecoder::new(packed))
        }
        Format::Other => return Err(no_database()),
    };
    let mut content = BufReader::with_capacity(BUFFER_BYTES, content);
    check_start(content.fill_buf().map_err(damaged)?, SQLITE_MAGIC)?;

    let failed = |cause| disk_error(folder, &cause);
    Database::fill(folder, |copy| {
        let mut room = size.saturating_mul(MAX_GROWTH).saturating_add(GROWTH_ALLOWED_ANYWAY);
        loop {
            let piece = content.fill_buf().map_err(damaged)?;
            let count = piece.len();
            if count == 0 {
                break;
            }
            room = room.checked_sub(count as u64).ok_or_else(too_large)?;
            copy.write_all(piece).map_err(failed)?;
            content.consume(count);
            pulse(count as u64)?;
        }
        if let Some(log) = input.wal {
            wal::apply(log, copy, folder, pulse)?;
        }
        // SQLite would look for the `-wal` file by a name, and the copy has none.
        copy.write_all_at(&[1, 1], JOURNAL_VERSIONS_AT).map_err(failed)
    })
}

fn check_start(content: &[u8], expected: &[u8]) -> Result<()> {
    if content.starts_with(ZIP_MAGIC) {
        let message = "This is an increment, or another part of a backup that holds no database. \
                       Import msgstore.db.crypt15 from the same folder. Backing up by hand on the \
                       phone writes that anew.";
        return Err(Error::new(Reason::BackupIncrement, message));
    }
    if content.starts_with(expected) { Ok(()) } else { Err(no_database()) }
}

fn no_database() -> Error {
    let message = "The file holds no database. Give the one that the phone made, such as \
                   msgstore.db.crypt15, with wa.db.crypt15 as --contacts.";
    Error::new(Reason::InputInvalid, message)
}

fn too_large() -> Error {
    let message = format!(
        "The backup unpacks to more than {MAX_GROWTH} times its size, which no phone's does. Copy it \
         from the phone again."
    );
    Error::new(Reason::InputTooLarge, message).detail("limit", MAX_GROWTH)
}

pub fn damaged(cause: impl Display) -> Error {
    let message = "The backup is damaged or cut short. Copy it from the phone again.";
    Error::new(Reason::InputInvalid, message).caused_by(cause)
}
