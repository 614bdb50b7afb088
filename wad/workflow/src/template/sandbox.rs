//! The process that runs templates: `wad` once more, with little time and memory.
//!
//! minijinja's fuel does not cover `[1] * 90000000 | join`, nor the recursion of `-----1`. Inside
//! the daemon, one such template would take every profile down.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use nix::poll::{PollFd, PollFlags, poll};
use serde::Serialize;
use serde_json::Value;
use wad_runtime::helper;

use super::engine::Names;
use super::{Evaluation, Outcome};

const CPU_SECONDS: u64 = 2;
const PATIENCE_MS: u16 = 20_000;
const MEMORY_BYTES: u64 = 128 << 20;

/// Reads JSON lines: the names first, and then jobs. It answers each job with a line.
pub struct Sandbox {
    process: Child,
    jobs: ChildStdin,
    outcomes: BufReader<ChildStdout>,
}

impl Sandbox {
    pub fn start(names: &Value) -> io::Result<Self> {
        let mut command = helper::command("--templates")?;
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (jobs, outcomes) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let mut sandbox = Self { process, jobs, outcomes: BufReader::new(outcomes) };
        write_line(&mut sandbox.jobs, names)?;
        Ok(sandbox)
    }

    /// `None` if the sandbox died of the job, or has stalled.
    pub fn perform(&mut self, job: &Evaluation) -> Option<Outcome> {
        write_line(&mut self.jobs, job).ok()?;
        let answered = PollFd::new(self.outcomes.get_ref().as_fd(), PollFlags::POLLIN);
        if poll(&mut [answered], PATIENCE_MS) == Ok(0) {
            return None;
        }
        serde_json::from_str(&(&mut self.outcomes).lines().next()?.ok()?).ok()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Both fail only for a process that is gone.
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// The sandbox's own side.
pub fn serve() -> io::Result<()> {
    helper::confine(CPU_SECONDS, MEMORY_BYTES);
    let mut lines = io::stdin().lines();
    let names = Names::new(&serde_json::from_str(&lines.next().transpose()?.unwrap_or_default())?);
    lines.try_for_each(|job| {
        write_line(&mut io::stdout(), &names.perform(&serde_json::from_str(&job?)?))
    })
}

fn write_line(pipe: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    pipe.write_all((serde_json::to_string(value)? + "\n").as_bytes())
}
