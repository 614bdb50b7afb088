//! The daemon of wa: its process, its gRPC server, and the pipeline that every request takes.

pub mod launch;
mod logging;
mod pipeline;
mod server;
