//! Runs the program of a step or a tool: an argument list, with no shell.

use std::future::pending;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;
use wa_common::error::quoted;
use wa_common::time::describe;
use wa_common::{Error, Reason, Result};
use wa_proto::Span;
use wa_proto::v1::{Order, ReportRequest};

use crate::job::Job;

/// How much of the end of stderr goes into an error.
const STDERR_BYTES: usize = 500;

/// Tells how the program ended. If this is dropped, the program and its children are killed.
pub async fn run(job: &Job, order: &Order) -> ReportRequest {
    let mut report = ReportRequest { step: order.step.clone(), ..Default::default() };
    let name = quoted(order.argv.first().map_or("", String::as_str));
    job.trail.enter(format!("running the program {name}"));
    let mut stderr = Vec::new();
    let ended = match start(job, order) {
        Ok(child) => finish(Group(child), order, &name, &mut stderr).await,
        Err(cause) => {
            report.never_started = true;
            Err(failed(format!(
                "The program {name} cannot be started in {}: {cause}.",
                order.folder
            )))
        }
    };
    match ended {
        Ok((exit_code, stdout)) => (report.exit_code, report.stdout) = (Some(exit_code), stdout),
        Err(error) => report.failure = Some(error.failure().clone()),
    }
    report.stderr = String::from_utf8_lossy(&stderr).trim().to_owned();
    report
}

fn start(job: &Job, order: &Order) -> io::Result<Child> {
    let (program, arguments) = order.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).env("WA_PROFILE", &job.call.profile).process_group(0);
    if let Some(token) = &job.token {
        // Behind the gateway it is in no environment yet, and the program's `wa` would be the owner.
        command.env("WA_TOKEN", token);
    }
    if !order.folder.is_empty() {
        command.current_dir(&order.folder);
    }
    // A program that reads wa's stderr expects only JSON there.
    let stderr = if job.console.is_machine() { Stdio::piped() } else { Stdio::inherit() };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn()
}

async fn finish(
    mut group: Group,
    order: &Order,
    name: &str,
    stderr: &mut Vec<u8>,
) -> Result<(u32, String)> {
    let child = &mut group.0;
    let stdin = child.stdin.take();
    let stdout = child.stdout.take();
    let errors = child.stderr.take();
    let unreadable = |cause| failed(format!("The end of {name} could not be awaited: {cause}."));
    let feed = async {
        // A program need not read its input.
        stdin?.write_all(order.stdin.as_bytes()).await.ok()
    };
    let output = async {
        let mut bytes = Vec::new();
        let limit = u64::from(order.max_stdout_bytes);
        let stdout = stdout.ok_or_else(|| Error::bug("stdout is no pipe"))?;
        stdout.take(limit + 1).read_to_end(&mut bytes).await.map_err(unreadable)?;
        if bytes.len() as u64 > limit {
            let message = format!(
                "{name} printed more than {} KiB, and was stopped. Let it write to a file.",
                limit >> 10
            );
            return Err(Error::new(Reason::OutputTooLarge, message).detail("limit", limit));
        }
        Ok((child.wait().await.map_err(unreadable)?, bytes))
    };
    // What the program leaves running may keep these two open, so their end is not awaited.
    let side_streams = async {
        tokio::join!(feed, keep_end(errors, stderr));
        pending().await
    };
    let limit = order.timeout.map_or(Duration::MAX, Span::duration);
    let ended = timeout(limit, async {
        tokio::select! {
            biased;
            never = side_streams => never,
            ended = output => ended,
        }
    });
    let (status, bytes): (ExitStatus, _) = ended.await.map_err(|_| {
        let message = format!("{name} was stopped after its `timeout` of {}.", describe(limit));
        Error::new(Reason::TimedOut, message).unsafe_to_retry()
    })??;
    let code = status.code().ok_or_else(|| failed(format!("{name} was ended by {status}.")))?;
    Ok((code.unsigned_abs(), String::from_utf8_lossy(&bytes).into_owned()))
}

async fn keep_end(stream: Option<ChildStderr>, end: &mut Vec<u8>) -> Option<()> {
    let mut stream = stream?;
    while stream.read_buf(end).await.ok()? > 0 {
        end.drain(..end.len().saturating_sub(STDERR_BYTES));
    }
    Some(())
}

fn failed(message: String) -> Error {
    Error::new(Reason::ProgramFailed, message)
}

/// A program that leads its own process group.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // There is no id once the program has been waited for.
        if let Some(leader) = self.0.id() {
            killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL).ok();
        }
    }
}
