//! The real `wa`, `wad` and engine against the simulator. One binary, so that it links once.

mod addons;
mod client;
mod connection;
mod content;
mod faults;
mod feed;
mod guards;
mod history;
mod identities;
mod import;
mod linking;
mod mcp;
mod phone_state;
mod real_account;
mod repeats;
mod sandbox;
mod search;
mod sending;
mod spine;
mod stats;
mod store;
mod systemd;
mod table;
mod workflows;
mod writes;
