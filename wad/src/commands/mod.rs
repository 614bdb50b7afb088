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
mod history;
mod journal;
mod letter;
mod members;
mod message_writes;
pub mod messages;
mod polls;
mod privacy;
mod recipients;
mod search;
pub mod send;
mod session;
mod stats;
mod statuses;
mod store;
