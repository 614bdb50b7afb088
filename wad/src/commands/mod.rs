//! The handlers, one file per resource. The pipeline has checked every request that they get.

mod account;
mod chats;
mod contacts;
mod daemon;
mod doctor;
mod feed;
mod flood;
mod history;
mod journal;
pub mod messages;
mod recipients;
mod search;
pub mod send;
mod session;
mod stats;
mod store;
