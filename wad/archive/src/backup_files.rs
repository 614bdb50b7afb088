//! The kept files at the end of a backup. Each is a mark, its SHA-256, its size and its content,
//! and another mark follows the last.

use std::io::{Read, Take};

use wa_common::{Error, Reason, Result};

use super::Archive;
use super::kept::{Pulse, read_through};
use super::records::KeptFile;

const FILE: u8 = 1;
pub const END: u8 = 0;

/// What stands before a file's content.
pub fn heading(sha256: &[u8], size: u64) -> Vec<u8> {
    [&[FILE], sha256, &size.to_le_bytes()].concat()
}

/// Reads every file against its hash.
pub(super) fn check(from: impl Read, pulse: Pulse<'_>) -> Result<()> {
    each(from, |content| read_through(content, |bytes| pulse(bytes.len() as u64)))
}

impl Archive {
    /// Stores the files that the archive's rows name. `from` has passed [`check`].
    pub(super) fn restore_files(&self, from: impl Read, pulse: Pulse<'_>) -> Result<()> {
        let mut has_added = false;
        each(from, |content| {
            has_added = true;
            Ok(self.add_file(content, pulse)?.file.clone())
        })?;
        if has_added { self.sync_files() } else { Ok(()) }
    }
}

fn each<R: Read>(
    mut from: R,
    mut take: impl FnMut(Take<&mut R>) -> Result<KeptFile>,
) -> Result<()> {
    loop {
        match array(&mut from)? {
            [END] => return Ok(()),
            [FILE] => {}
            _ => return Err(damaged()),
        }
        let sha256 = array::<32>(&mut from)?.to_vec();
        let size = u64::from_le_bytes(array(&mut from)?);
        if take(from.by_ref().take(size))? != (KeptFile { sha256, size }) {
            return Err(damaged());
        }
    }
}

fn array<const N: usize>(from: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map_err(|cause| damaged().caused_by(cause))?;
    Ok(bytes)
}

pub(super) fn damaged() -> Error {
    let message =
        "The backup is damaged or cut short, so nothing was restored. Use another copy of it.";
    Error::new(Reason::InputInvalid, message)
}
