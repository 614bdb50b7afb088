//! Long text at a terminal goes through the pager.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, Stdio};

use terminal_size::terminal_size;
use wa_common::Result;

use super::Console;
use crate::views::Screen;

/// How a shell ends when it cannot run the program.
const NOT_RUN: [i32; 2] = [126, 127];

impl Console {
    /// As [`Console::draw`], for text that is complete.
    pub async fn page(&self, view: impl FnOnce(&mut Screen)) -> Result<()> {
        let mut screen = Screen::of(io::stdout());
        view(&mut screen);
        let text = screen.into_text();
        if self.is_terminal && self.is_interactive() && !self.options.no_pager && is_long(&text) {
            self.clear_progress();
            if show(&text).unwrap_or(false) {
                return Ok(());
            }
        }
        self.write(text.as_bytes()).await
    }
}

fn is_long(text: &str) -> bool {
    terminal_size().is_some_and(|(_, rows)| text.lines().count() >= rows.0.into())
}

fn pager() -> Option<OsString> {
    let named = env::var_os("WA_PAGER").or_else(|| env::var_os("PAGER"));
    Some(named.unwrap_or_else(|| "less 2>/dev/null".into())).filter(|pager| !pager.is_empty())
}

/// Returns whether a pager took it. It blocks, so that a Ctrl-C for the pager does not end wa under it.
fn show(text: &str) -> io::Result<bool> {
    let Some(pager) = pager() else { return Ok(false) };
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(pager).stdin(Stdio::piped());
    if env::var_os("LESS").is_none() {
        // Colours pass, and the text stays on the screen afterwards.
        shell.env("LESS", "FRX");
    }
    let mut running = shell.spawn()?;
    if let Some(mut input) = running.stdin.take() {
        // Whoever leaves the pager early wants no more.
        input.write_all(text.as_bytes()).ok();
    }
    Ok(running.wait()?.code().is_none_or(|code| !NOT_RUN.contains(&code)))
}
