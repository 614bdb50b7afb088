//! A program on a pseudo-terminal, as a person would run it.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Instant;

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;

use crate::process::PATIENCE;

/// The program is killed when this is dropped.
pub struct Terminal {
    child: Child,
    started_at: Instant,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    shown: Vec<u8>,
    emulator: vt100::Parser,
}

impl Terminal {
    pub fn start(command: Command, columns: u16) -> Self {
        Self::with_size(command, columns, 50)
    }

    pub fn with_size(mut command: Command, columns: u16, rows: u16) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let mut options = File::options();
        let slave = options.read(true).write(true).custom_flags(OFlag::O_NOCTTY.bits());
        let slave = slave.open(ptsname_r(&master).unwrap()).unwrap();
        let end = || slave.try_clone().unwrap();
        stty(&end(), &["rows", &rows.to_string(), "cols", &columns.to_string()]);
        let started_at = Instant::now();
        let child =
            command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();

        let keyboard = File::from(OwnedFd::from(master));
        let (mut screen, (sender, output)) = (keyboard.try_clone().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut bytes) {
                drop(sender.send(bytes[..length].to_vec()));
            }
        });
        let emulator = vt100::Parser::new(cells(rows), cells(columns), 0);
        Self { child, started_at, keyboard, output, shown: Vec::new(), emulator }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn started_at(&self) -> Instant {
        self.started_at
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        stty(&self.keyboard, &["rows", &rows.to_string(), "cols", &columns.to_string()]);
        self.emulator.set_size(cells(rows), cells(columns));
        // It is not the program's controlling terminal, so the kernel tells nobody.
        kill(self.pid(), Signal::SIGWINCH).unwrap();
    }

    /// Whether it is as a shell needs it: with lines and echo, a cursor, and the usual screen.
    pub fn is_restored(&self) -> bool {
        let screen = self.screen();
        tcgetattr(&self.keyboard)
            .unwrap()
            .local_flags
            .contains(LocalFlags::ICANON | LocalFlags::ECHO)
            && !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
    }

    /// As a terminal would have drawn all that was read so far.
    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    /// Waits until the screen's text satisfies `holds`.
    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&str) -> bool) {
        while !holds(&self.screen().contents()) {
            assert!(self.read(), "it ended with: {}", self.screen().contents());
        }
    }

    #[track_caller]
    pub fn sees(&mut self, expected: &str) {
        self.until(|screen| screen.contains(expected));
    }

    /// Esc alone, which with a key right behind it would be Alt and that key.
    #[track_caller]
    pub fn escape_until(&mut self, holds: impl Fn(&str) -> bool) {
        self.type_in("\x1b");
        self.until(holds);
    }

    /// All that has been shown, with plain line ends.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.shown).replace("\r\n", "\n")
    }

    /// Reads on, and tells whether there was more.
    #[track_caller]
    fn read(&mut self) -> bool {
        let bytes = self.output.recv_timeout(PATIENCE);
        assert!(
            bytes != Err(RecvTimeoutError::Timeout),
            "it hangs at:\n{}",
            self.screen().contents()
        );
        let Ok(bytes) = bytes else { return false };
        self.emulator.process(&bytes);
        self.shown.extend(bytes);
        true
    }

    #[track_caller]
    pub fn wait_for(&mut self, expected: &str) {
        while !self.text().contains(expected) {
            assert!(self.read(), "it ended without showing {expected:?}: {}", self.text());
        }
    }

    /// What follows `mark`, up to the next line end.
    #[track_caller]
    pub fn line_after(&mut self, mark: &str) -> String {
        loop {
            let text = self.text();
            if let Some((line, _)) =
                text.split_once(mark).and_then(|(_, rest)| rest.split_once('\n'))
            {
                return line.to_owned();
            }
            assert!(self.read(), "it ended without a line after {mark:?}: {text}");
        }
    }

    pub fn type_in(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the end, and returns the exit code and all that was shown.
    #[track_caller]
    pub fn finish(mut self) -> (i32, String) {
        (self.wait(), self.text())
    }

    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        while self.read() {}
        self.child.wait().unwrap().code().expect("it exits by itself")
    }
}

fn cells(count: u16) -> NonZeroU16 {
    count.try_into().unwrap()
}

fn stty(terminal: &File, words: &[&str]) {
    let status = Command::new("stty").args(words).stdin(terminal.try_clone().unwrap()).status();
    assert!(status.unwrap().success());
}

impl Drop for Terminal {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
