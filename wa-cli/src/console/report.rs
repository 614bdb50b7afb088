//! Errors and notes, on stderr.

use std::io::{self, Write};
use std::sync::atomic::Ordering;

use serde::Deserialize;
use serde_json::{Value, json};
use wa_common::{Error, Exit};
use wa_proto::v1::Notes;

use super::{Console, json};
use crate::views::{self, Screen, Style};

impl Console {
    /// Prints the error that ends the command, and gives the exit code.
    pub fn fail(&self, error: &Error, stack: &[String]) -> u8 {
        if self.is_abandoned.load(Ordering::Relaxed) {
            return Exit::Ok.code();
        }
        let failure = error.failure();
        if self.is_machine() {
            let mut object = json!({ "error": failure });
            if self.options.debug {
                object["error"]["cause"] = json!(failure.causes);
                object["error"]["stack"] = json!(stack);
            }
            self.write_stderr(&json::line(&object, false));
        } else {
            let stack = self.options.debug.then_some(stack);
            self.tell(|screen| views::error(screen, error, stack));
        }
        // A newer daemon may know exit codes that this build does not.
        u8::try_from(failure.exit_code)
            .ok()
            .filter(|&code| code != 0)
            .unwrap_or(Exit::Internal.code())
    }

    /// Tells of something that happened on the way, unless `--quiet`.
    pub fn warn(&self, message: &str) {
        match (self.options.quiet, self.is_machine()) {
            (true, _) => {}
            (false, true) => {
                self.write_stderr(&json::line(&json!({ "warning": { "message": message } }), false))
            }
            (false, false) => self.tell(|screen| screen.paragraph(&[], Style::Dim.on(message))),
        }
    }

    /// Prints the notes of an envelope whose items were printed without it.
    pub(super) fn notes(&self, envelope: &Value) {
        let Some(notes) = Notes::deserialize(envelope).ok().filter(|_| !self.options.quiet) else {
            return;
        };
        if !self.is_machine() {
            self.tell(|screen| views::notes(screen, &notes));
        } else if !notes.missing.is_empty() {
            self.write_stderr(&json::line(&json!({ "missing": notes.missing }), false));
        }
    }

    /// Prints text for a person to stderr, whatever the output options.
    pub fn tell(&self, view: impl FnOnce(&mut Screen)) {
        let mut screen = Screen::of(io::stderr());
        if self.is_machine() {
            screen = screen.without_colour();
        }
        view(&mut screen);
        self.write_stderr(&screen.into_text());
    }

    pub fn say(&self, text: &str) {
        self.tell(|screen| screen.paragraph(&[], text));
    }

    pub(super) fn write_stderr(&self, text: &str) {
        self.clear_progress();
        // There is nowhere left to report that stderr is closed.
        io::stderr().write_all(text.as_bytes()).ok();
    }
}
