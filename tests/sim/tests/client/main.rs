//! The simulator, driven by a bare whatsapp-rust client.

mod connection;
mod device;
mod phone;
mod receiving;
mod sending;
