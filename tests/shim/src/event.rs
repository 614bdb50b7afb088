//! What the shim writes to its trace, and a test reads: one change to a profile's folder.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Paths start in the profile's folder. In the trace an event is a line of JSON, and the bytes of a
/// write follow that line.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// A file is made, unless it is there.
    Create(PathBuf),
    CreateFolder(PathBuf),
    Write {
        path: PathBuf,
        offset: usize,
        length: usize,
    },
    Resize {
        path: PathBuf,
        length: usize,
    },
    /// Of a file's content, or of a folder's names.
    Sync(PathBuf),
    Rename {
        from: PathBuf,
        to: PathBuf,
    },
    Remove(PathBuf),
}
