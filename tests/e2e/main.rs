//! The real `wa`, `wad` and engine against the simulator. One binary, so that it links once.

mod addons;
mod connection;
mod content;
mod faults;
mod feed;
mod guards;
mod history;
mod identities;
mod linking;
mod phone_state;
mod repeats;
mod sandbox;
mod sending;
mod client;
mod mcp;
mod spine;
mod systemd;
mod table;
