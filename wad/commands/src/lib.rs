//! The handlers, one file per resource. The pipeline has checked every request that they get.

mod account;
mod channels;
mod chat_state;
mod chats;
mod contacts;
mod daemon;
mod doctor;
mod download;
mod feed;
mod flood;
mod groups;
mod handler;
mod history;
mod journal;
mod members;
mod message_writes;
mod messages;
mod outgoing;
mod paging;
mod polls;
mod privacy;
mod reactions;
mod recipients;
mod report;
mod search;
mod send;
mod session;
mod stats;
mod statuses;
mod store;
mod table;
mod workflows;

pub use handler::{Done, Performed, Repeat};
use handler::{Handler, Write};
pub use table::{AnyWrite, Entry, Perform, entry};
pub use workflows::start_workers;
