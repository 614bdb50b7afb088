//! The simulator, driven by a bare whatsapp-rust client.

mod account;
mod channels;
mod command;
mod connection;
mod device;
mod groups;
mod media;
mod phone;
mod receiving;
mod relay;
mod sending;
