//! Reads JSON that a person pastes. A terminal's own line editing would cut it at 4096 bytes.

use std::io;
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{
    LocalFlags, SetArg, SpecialCharacterIndices, Termios, tcgetattr, tcsetattr,
};
use wa_common::{Error, Reason, Result};

use super::Console;

const MAX_BYTES: usize = 64 << 10;
const CTRL_D: u8 = 4;

impl Console {
    /// What is pasted up to Enter, or `None` after Ctrl-D. The wait can be dropped at any moment.
    pub async fn paste(&self, question: &str) -> Result<Option<String>> {
        let unreadable = |cause: io::Error| {
            Error::new(Reason::InputInvalid, format!("The terminal cannot be read: {cause}."))
        };
        let _mode = Unbuffered::enter().map_err(unreadable)?;
        self.write_stderr(&format!("{question}\n"));
        read_paste().await.map_err(unreadable)
    }
}

async fn read_paste() -> io::Result<Option<String>> {
    let mut pasted = Vec::new();
    let mut piece = [0; 4096];
    loop {
        // The thread only waits, so one that is left behind takes nobody's input.
        if !tokio::task::spawn_blocking(await_input).await? {
            continue;
        }
        let length = nix::unistd::read(io::stdin(), &mut piece)?;
        if length == 0 || piece[..length].contains(&CTRL_D) {
            return Ok(None);
        }
        pasted.extend_from_slice(&piece[..length]);
        if is_complete(&pasted) {
            // The result comes last, if a whole console was copied.
            let kept = &pasted[pasted.len().saturating_sub(MAX_BYTES)..];
            return Ok(Some(String::from_utf8_lossy(kept).into_owned()));
        }
    }
}

/// False if a signal came first.
fn await_input() -> bool {
    poll(&mut [PollFd::new(io::stdin().as_fd(), PollFlags::POLLIN)], PollTimeout::NONE) == Ok(1)
}

/// A line end within braces belongs to the paste, unless an empty line follows it.
fn is_complete(pasted: &[u8]) -> bool {
    let count = |brace: u8| pasted.iter().filter(|&&byte| byte == brace).count();
    pasted.ends_with(b"\n\n") || (pasted.ends_with(b"\n") && count(b'{') <= count(b'}'))
}

/// While it lives, the terminal hands over bytes as they come.
struct Unbuffered(Termios);

impl Unbuffered {
    fn enter() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut mode = before.clone();
        mode.local_flags.remove(LocalFlags::ICANON);
        mode.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
        mode.control_chars[SpecialCharacterIndices::VTIME as usize] = 0;
        // This also discards what was typed before the question.
        tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &mode)?;
        Ok(Self(before))
    }
}

impl Drop for Unbuffered {
    fn drop(&mut self) {
        // The rest of a paste must not reach the shell. This fails only if the terminal is gone.
        tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &self.0).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::is_complete;

    #[test]
    fn a_paste_ends_with_enter_outside_braces_or_with_an_empty_line() {
        for whole in ["\n", "undefined\n", "{\n\"a\": {}\n}\n", "{\"cut\n\n"] {
            assert!(is_complete(whole.as_bytes()), "{whole:?}");
        }
        for part in ["", "{}", "{\n", "{\"a\": {}\n"] {
            assert!(!is_complete(part.as_bytes()), "{part:?}");
        }
    }
}
