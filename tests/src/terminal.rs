//! A program on a pseudo-terminal, as a person would run it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

use crate::process::PATIENCE;

/// The program is killed when this is dropped.
pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    shown: Vec<u8>,
}

impl Terminal {
    pub fn start(mut command: Command, columns: u16) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let mut options = File::options();
        let slave = options.read(true).write(true).custom_flags(OFlag::O_NOCTTY.bits());
        let slave = slave.open(ptsname_r(&master).unwrap()).unwrap();
        let end = || slave.try_clone().unwrap();
        let mut resize = Command::new("stty");
        assert!(
            resize
                .args(["rows", "50", "cols", &columns.to_string()])
                .stdin(end())
                .status()
                .unwrap()
                .success()
        );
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
        Self { child, keyboard, output, shown: Vec::new() }
    }

    /// All that has been shown, with plain line ends.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.shown).replace("\r\n", "\n")
    }

    /// Reads on, and tells whether there was more.
    #[track_caller]
    fn read(&mut self) -> bool {
        let bytes = self.output.recv_timeout(PATIENCE);
        assert!(bytes != Err(RecvTimeoutError::Timeout), "it hangs after: {}", self.text());
        bytes.map(|bytes| self.shown.extend(bytes)).is_ok()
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
        while self.read() {}
        (self.child.wait().unwrap().code().expect("it exits by itself"), self.text())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
