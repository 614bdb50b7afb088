//! Reads the daemon's log file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use wa_common::{Error, Paths, Reason, Result};

/// Few lines are longer, and a log of any size is then read in one small piece.
const BYTES_PER_LINE: u64 = 2048;

pub struct Tail {
    pub lines: Vec<String>,
    /// Earlier lines exist.
    pub has_more: bool,
    /// Where the next line will start.
    pub end: u64,
}

/// The last `count` lines.
pub fn tail(paths: &Paths, count: usize) -> Result<Tail> {
    let (start, mut tail) =
        read(paths, |length| length.saturating_sub((count as u64 + 1) * BYTES_PER_LINE))?;
    // A piece from the middle of the file starts in the middle of a line.
    let surplus = tail.lines.len().saturating_sub(count).max(usize::from(start > 0));
    tail.lines.drain(..surplus.min(tail.lines.len()));
    Ok(Tail { has_more: surplus > 0, ..tail })
}

/// The lines from `offset` on; all of them if the log has been started anew.
pub fn since(paths: &Paths, offset: u64) -> Result<Tail> {
    Ok(read(paths, |length| if length < offset { 0 } else { offset })?.1)
}

fn read(paths: &Paths, start_in: impl FnOnce(u64) -> u64) -> Result<(u64, Tail)> {
    let path = paths.log_file();
    let mut bytes = Vec::new();
    let read = File::open(&path).and_then(|mut file| {
        let start = file.seek(SeekFrom::Start(start_in(file.metadata()?.len())))?;
        file.read_to_end(&mut bytes).and(Ok(start))
    });
    let start = match read {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => 0,
        read => read.map_err(|cause| {
            Error::new(Reason::FileDenied, format!("{} cannot be read: {cause}.", path.display()))
        })?,
    };
    bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1));
    let lines = String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect();
    Ok((start, Tail { lines, has_more: start > 0, end: start + bytes.len() as u64 }))
}
