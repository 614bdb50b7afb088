//! Reads what a person pastes: JSON, which a terminal's own line editing would cut at 4096 bytes,
//! or a key, which it would show.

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
        let _mode = Mode::without(LocalFlags::ICANON).map_err(unreadable)?;
        self.write_stderr(&format!("{question}\n"));
        read_paste(is_complete).await.map_err(unreadable)
    }

    /// Hex digits that are not shown, on as many lines as it takes to have `digits` of them.
    pub async fn secret(&self, question: &str, digits: usize) -> Result<String> {
        let _mode = Mode::without(LocalFlags::ECHO).map_err(unreadable)?;
        self.write_stderr(&format!("{question}\n"));
        let typed = read_paste(|typed| has_all_digits(typed, digits)).await.map_err(unreadable)?;
        Ok(typed.unwrap_or_default())
    }
}

fn unreadable(cause: io::Error) -> Error {
    Error::new(Reason::InputInvalid, format!("The terminal cannot be read: {cause}."))
}

async fn read_paste(is_complete: impl Fn(&[u8]) -> bool) -> io::Result<Option<String>> {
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

/// A phone shows a key in four rows. Anything but whole rows is a slip, which more lines do not mend.
fn has_all_digits(typed: &[u8], digits: usize) -> bool {
    let count = typed.iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
    let is_hex = typed.iter().all(|byte| byte.is_ascii_hexdigit() || !byte.is_ascii_alphabetic());
    let awaits_more = is_hex && (1..digits).contains(&count) && count.is_multiple_of(digits / 4);
    typed.ends_with(b"\n\n") || (typed.ends_with(b"\n") && !awaits_more)
}

/// While it lives, the terminal does without its line editing or its echo.
struct Mode(Termios);

impl Mode {
    fn without(flag: LocalFlags) -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut mode = before.clone();
        mode.local_flags.remove(flag);
        if flag == LocalFlags::ICANON {
            mode.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
            mode.control_chars[SpecialCharacterIndices::VTIME as usize] = 0;
        }
        // This also discards what was typed before the question.
        tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &mode)?;
        Ok(Self(before))
    }
}

impl Drop for Mode {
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
