//! The daemon's log. It holds no message text, keys or tokens.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tracing_subscriber::filter::{EnvFilter, filter_fn};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

const MAX_FILE_BYTES: u64 = 8 << 20;

/// Logs to `file`, or to stderr. `WA_LOG` sets the level.
pub fn start(file: Option<&Path>) -> io::Result<()> {
    let writer = match file {
        Some(path) => BoxMakeWriter::new(Mutex::new(LogFile::open(path.to_owned())?)),
        None => BoxMakeWriter::new(io::stderr),
    };
    let level = EnvFilter::try_from_env("WA_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    // Libraries log stanzas, URLs with tokens and texts, so at no level are their words taken.
    let ours = filter_fn(|event| event.target().starts_with("wad"));
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_target(false);
    let subscriber = tracing_subscriber::registry()
        .with(level)
        .with(lines.with_writer(writer).with_filter(ours));
    tracing::subscriber::set_global_default(subscriber).map_err(io::Error::other)?;
    log::set_logger(&Whereabouts).map_err(|cause| io::Error::other(cause.to_string()))?;
    log::set_max_level(log::LevelFilter::Warn);
    // A panic's message can quote the text that caused it.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "panic");
    }));
    Ok(())
}

/// Logs where in a library a warning arose, and not what it says.
struct Whereabouts;

impl log::Log for Whereabouts {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let (module, line) = (record.module_path(), record.line());
        match record.level() {
            log::Level::Error => tracing::warn!(module, line, "a library reported an error"),
            _ => tracing::debug!(module, line, "a library warned"),
        }
    }

    fn flush(&self) {}
}

/// A file that moves to `NAME.1` when it is full.
struct LogFile {
    path: PathBuf,
    file: File,
}

impl LogFile {
    fn open(path: PathBuf) -> io::Result<Self> {
        Ok(Self { file: File::options().append(true).create(true).open(&path)?, path })
    }
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.file.metadata()?.len() > MAX_FILE_BYTES {
            fs::rename(&self.path, self.path.with_added_extension("1"))?;
            *self = Self::open(self.path.clone())?;
        }
        self.file.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
