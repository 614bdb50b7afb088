//! Writes to stdout without ever blocking the one thread that also sees signals.

use std::io;
use std::os::fd::AsFd;

use nix::libc::PIPE_BUF;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::io::AsyncWriteExt;

/// Up to this size, writing in pieces costs less than starting a thread.
const SMALL: usize = 64 << 10;

pub async fn write(mut bytes: &[u8]) -> io::Result<()> {
    // A pipe that is ready takes `PIPE_BUF` bytes at once.
    while (1..=SMALL).contains(&bytes.len()) && awaited(PollFlags::POLLOUT, PollTimeout::ZERO) {
        // The write below meets the same error again, unless it was a passing one.
        let piece = &bytes[..bytes.len().min(PIPE_BUF)];
        let Ok(written @ 1..) = nix::unistd::write(io::stdout(), piece) else { break };
        bytes = &bytes[written..];
    }
    if bytes.is_empty() {
        return Ok(());
    }
    let mut stdout = tokio::io::stdout();
    stdout.write_all(bytes).await?;
    stdout.flush().await
}

/// Waits until the reader closes the pipe.
pub async fn closed() {
    // With no event asked for, only an error or a hang-up ends the wait.
    let wait = || awaited(PollFlags::empty(), PollTimeout::NONE);
    while tokio::task::spawn_blocking(wait).await.is_ok_and(|has_come| !has_come) {}
}

fn awaited(event: PollFlags, patience: PollTimeout) -> bool {
    poll(&mut [PollFd::new(io::stdout().as_fd(), event)], patience) == Ok(1)
}
