//! The real `wa`, `wad` and engine against the simulator. One binary, so that it links once.

mod sandbox;
mod spine;
