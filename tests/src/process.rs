//! A program under test, while it runs and after it has ended.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// A process that is killed when dropped.
pub struct Running {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

#[derive(Debug)]
pub struct Ran {
    /// 128 and the signal's number, if one killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            drop(sender.send(String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned()));
        }
    });
    lines
}

impl Running {
    /// Starts `command` with `input` on its stdin.
    pub fn start(command: &mut Command, input: impl Into<Vec<u8>>) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().expect("the program starts");
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.into());
        thread::spawn(move || drop(stdin.write_all(&input)));
        Self {
            stdout: lines(child.stdout.take().unwrap()),
            stderr: lines(child.stderr.take().unwrap()),
            child,
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).expect("the process exists");
    }

    /// The next line of stdout, as JSON.
    #[track_caller]
    pub fn line(&self) -> Value {
        self.line_within(PATIENCE)
    }

    #[track_caller]
    pub fn line_within(&self, patience: Duration) -> Value {
        match self.stdout.recv_timeout(patience) {
            Ok(line) => json(&line),
            Err(cause) => {
                panic!("no line ({cause}); stderr: {}", self.stderr.try_iter().collect::<String>())
            }
        }
    }

    #[track_caller]
    pub fn stderr_line(&self) -> String {
        self.stderr.recv_timeout(PATIENCE).expect("a line on stderr")
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("the process can be waited for").is_some()
    }

    /// Waits for the end, and returns the output that has not been read.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let deadline = Instant::now() + PATIENCE;
        let rest = |lines: &Receiver<String>| {
            let mut text = String::new();
            loop {
                match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                    Ok(line) => text += &line,
                    Err(RecvTimeoutError::Disconnected) => return text,
                    Err(RecvTimeoutError::Timeout) => panic!("the program did not end: {text}"),
                }
            }
        };
        let (stdout, stderr) = (rest(&self.stdout), rest(&self.stderr));
        let status = self.child.wait().expect("the process can be waited for");
        Ran { code: status.code().unwrap_or(128 + status.signal().unwrap_or(0)), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

#[track_caller]
fn json(text: &str) -> Value {
    match serde_json::from_str(text) {
        Ok(value) => value,
        Err(cause) => panic!("not JSON ({cause}): {text}"),
    }
}

impl Ran {
    /// The envelope of a command that must have succeeded.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.code, 0, "{self:#?}");
        json(&self.stdout)
    }

    #[track_caller]
    pub fn item(&self) -> Value {
        self.ok()["item"].take()
    }

    /// The JSON lines of a command that must have succeeded.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout.lines().map(json).collect()
    }

    /// The error object of a command that must have failed in this way.
    #[track_caller]
    pub fn fails(&self, code: i32, reason: &str) -> Value {
        assert_eq!(self.code, code, "{self:#?}");
        let error = json(self.stderr.lines().last().unwrap_or_default())["error"].take();
        assert_eq!(error["reason"], reason, "{error:#}");
        error
    }
}
