//! Lets redb open a file that is in use, or on a full disk. What redb then writes stays in memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use redb::{BackendError, StorageBackend};
use wa_common::locked;

#[derive(Debug)]
pub struct Overlay {
    file: File,
    file_bytes: u64,
    bytes: AtomicU64,
    /// With their offsets, oldest first. They are few: the header, the allocator's state, and those
    /// pages of a replayed log that redb's cache cannot hold.
    writes: Mutex<Vec<(u64, Vec<u8>)>>,
}

impl Overlay {
    pub fn over(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let file_bytes = file.metadata()?.len();
        Ok(Self { file, file_bytes, bytes: file_bytes.into(), writes: Mutex::default() })
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.bytes.load(Ordering::Relaxed))
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let end = offset + out.len() as u64;
        if end > self.len()? {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let (stored, grown) =
            out.split_at_mut((self.file_bytes.clamp(offset, end) - offset) as usize);
        self.file.read_exact_at(stored, offset)?;
        grown.fill(0);
        for (start, written) in locked(&self.writes).iter() {
            let from = offset.max(*start);
            let to = end.min(start + written.len() as u64);
            if from < to {
                let part = &written[(from - start) as usize..(to - start) as usize];
                out[(from - offset) as usize..(to - offset) as usize].copy_from_slice(part);
            }
        }
        Ok(())
    }

    fn set_len(&self, bytes: u64) -> Result<(), BackendError> {
        self.bytes.store(bytes, Ordering::Relaxed);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        locked(&self.writes).push((offset, data.to_vec()));
        Ok(())
    }
}
