//! What a command works with: the daemon's open profiles, and the context of its own request.

mod access;
mod caller;
mod context;
mod cursor;
mod daemon;
mod deadline;
pub mod drafts;
mod grant;
mod profile;
mod receipts;
mod upkeep;

pub use caller::{Caller, Origin};
pub use context::Context;
pub use cursor::FeedCursor;
pub use daemon::{Daemon, Hooks};
pub use deadline::Deadline;
pub use grant::{ActiveGrant, new_token};
pub use profile::{ARCHIVE_FILE, Profile};
