//! The daemon's log. It holds no message text, keys or tokens.

use std::ffi::{CString, c_int};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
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
    // It would tell stderr that the log's disk is full, and panic since stderr is on that disk too.
    let lines = lines.log_internal_errors(false);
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
    log_bus_errors(file)
}

/// SIGBUS is how the kernel says that a mapped file, here the index or the program, cannot be read.
#[allow(unsafe_code)]
fn log_bus_errors(file: Option<&Path>) -> io::Result<()> {
    static LOG_FILE: OnceLock<CString> = OnceLock::new();

    extern "C" fn last_words(signal: c_int) {
        let line = "ERROR wad died of SIGBUS: a file could not be read. Check the disk.\n";
        // SAFETY: a signal handler may make these calls, and their pointers are to statics.
        unsafe {
            let log = match LOG_FILE.get() {
                Some(path) => libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_APPEND),
                None => libc::STDERR_FILENO,
            };
            libc::write(log, line.as_ptr().cast(), line.len());
            libc::raise(signal);
        }
    }

    if let Some(path) = file {
        let path = CString::new(path.as_os_str().as_bytes())?;
        LOG_FILE.get_or_init(|| path);
    }
    let once =
        SigAction::new(SigHandler::Handler(last_words), SaFlags::SA_RESETHAND, SigSet::empty());
    // SAFETY: the handler takes no lock and allocates nothing.
    unsafe { sigaction(Signal::SIGBUS, &once) }?;
    Ok(())
}

/// Logs where in a library a warning arose, and not what it says.
struct Whereabouts;

impl log::Log for Whereabouts {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let module = record.module_path();
        let line = record.line();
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
