//! Makes a zip that can be sent while it grows.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use wa_common::{Error, Result, locked};
use zip::write::{SimpleFileOptions, StreamWriter};
use zip::{CompressionMethod, ZipWriter};

pub struct Packer {
    zip: ZipWriter<StreamWriter<Pending>>,
    pending: Pending,
}

/// The bytes that the zip has written, and that nobody has taken yet.
#[derive(Clone, Default)]
struct Pending(Arc<Mutex<Vec<u8>>>);

impl Default for Packer {
    fn default() -> Self {
        let pending = Pending::default();
        Self { zip: ZipWriter::new_stream(pending.clone()), pending }
    }
}

impl Packer {
    /// Ends one entry and starts the next.
    pub fn start(&mut self, path: &str) -> Result<()> {
        // Not every program reads a stored entry whose size comes after it, so files are deflated
        // too, with the least effort.
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .compression_level(Some(1))
            .unix_permissions(0o600);
        self.zip.start_file(path, options).map_err(Error::bug)
    }

    /// Returns the zip's next bytes.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        self.zip.write_all(bytes).map_err(Error::bug)?;
        Ok(self.pending.take())
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.zip.finish().map_err(Error::bug)?;
        Ok(self.pending.take())
    }
}

impl Pending {
    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut locked(&self.0))
    }
}

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        locked(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
