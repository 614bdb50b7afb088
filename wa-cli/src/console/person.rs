//! What only a person at a terminal gets: questions and progress bars.

use std::io::{self, IsTerminal};
use std::sync::PoisonError;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use nix::sys::termios::{FlushArg, tcflush};
use wa_proto::v1::Progress;

use super::Console;
use crate::views::one_line;

impl Console {
    /// The one rule for whether a question may be asked.
    pub fn is_interactive(&self) -> bool {
        !self.is_machine()
            && !self.options.no_input
            && io::stdin().is_terminal()
            && io::stderr().is_terminal()
    }

    /// The line that the person types; empty if they type none.
    pub async fn prompt(&self, question: &str) -> String {
        // What was typed before the question appeared is no answer to it.
        tcflush(io::stdin(), FlushArg::TCIFLUSH).ok();
        self.write_stderr(&format!("{} ", one_line(question)));
        let typed = tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok()).await;
        typed.ok().flatten().unwrap_or_default().trim().to_owned()
    }

    pub async fn confirm(&self, question: &str) -> bool {
        let answer = self.prompt(&format!("{question} [y/N]")).await;
        ["y", "yes"].contains(&answer.to_lowercase().as_str())
    }

    pub fn progress(&self, progress: &Progress) {
        if self.is_machine() || self.options.quiet {
            return;
        }
        let template = match (progress.total, progress.bytes) {
            (Some(_), true) => "{msg} {wide_bar} {bytes}/{total_bytes}",
            (Some(100), false) => "{msg} {wide_bar} {percent}%",
            (Some(_), false) => "{msg} {wide_bar} {human_pos}/{human_len}",
            (None, true) => "{spinner} {msg} {bytes}",
            (None, false) if progress.done == 0 => "{spinner} {msg}",
            (None, false) => "{spinner} {msg} {human_pos}",
        };
        let mut bar = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = bar.is_none();
        let bar = bar.get_or_insert_with(ProgressBar::no_length);
        bar.set_style(
            ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()),
        );
        bar.update(|state| {
            state.set_len(progress.total.unwrap_or_default());
            state.set_pos(progress.done);
        });
        bar.set_message(one_line(&progress.label));
        if is_new {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
    }

    pub(super) fn clear_progress(&self) {
        if let Some(bar) = self.bar.lock().unwrap_or_else(PoisonError::into_inner).take() {
            bar.finish_and_clear();
        }
    }
}
