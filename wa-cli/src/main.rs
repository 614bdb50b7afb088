//! `wa`: reads a command line, runs it against the daemon, and prints the answer.
//!
//! The command table in `wa-proto` drives all of it, so most commands have no code here. One that
//! needs work on this side is bound in [`drivers`], and a result type's view in [`views`].

mod app;
mod chat;
mod console;
mod convert;
mod drivers;
mod environment;
mod http;
mod job;
mod line;
mod mcp;
mod reference;
mod transfer;
mod views;

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("the system provides an event queue");
    // Exiting here does not wait for a thread that is still blocked on stdin or stdout.
    std::process::exit(runtime.block_on(app::run()).into());
}
