//! The client of `wad`: it connects, starts the daemon, makes typed calls and follows the feed.
//!
//! It reads no environment and prints nothing. What it needs to know comes in an [`Installation`].

mod client;
mod daemon;
mod feed;
mod frames;
pub mod launch;
mod limit;
pub mod log;
pub mod systemd;
mod trail;

pub use client::{Client, Installation};
pub use daemon::Daemon;
pub use feed::{Feed, FeedEvent};
pub use frames::{Answers, Frames};
pub use limit::TimeLimit;
pub use trail::{ScopeStage, Trail};
