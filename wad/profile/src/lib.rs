//! What a command works with: the daemon's open profiles, and the context of its own request.

mod context;
mod cursor;
mod daemon;
mod deadline;
pub mod drafts;
mod profile;
mod receipts;
mod upkeep;

pub use context::{Caller, Context};
pub use cursor::FeedCursor;
pub use daemon::{Daemon, Hooks};
pub use deadline::Deadline;
pub use profile::{ARCHIVE_FILE, Profile};
