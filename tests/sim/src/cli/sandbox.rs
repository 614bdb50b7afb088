//! A private daemon with a linked profile in throw-away folders, for the length of one command.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::signal::unix::{self, SignalKind};
use tokio::time::{sleep, timeout};
use wa_sim::{ADDRESS_BOOK, Sim};

const PROFILE: &str = "sandbox";
/// How long the profile may show no progress before the sandbox gives up on it.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long the command has to end after a signal, before it is killed.
const GRACE: Duration = Duration::from_secs(5);

#[tokio::main(flavor = "current_thread")]
pub async fn run(sim: &Sim, has_demo: bool, command: Vec<OsString>) -> Result<ExitCode> {
    let mut signals = Signals::listen()?;
    let sandbox = Sandbox::create(sim)?;
    let outcome = async {
        // Never abandoned halfway: a daemon that came up after the stop would be left behind.
        sandbox.wa(&["daemon", "start"]).await?;
        tokio::select! {
            biased;
            signal = signals.next() => return Ok(killed_by(signal as i32)),
            ready = sandbox.await_ready(sim) => ready?,
        }
        if has_demo {
            super::demo::play(sim)?;
        }
        sandbox.run_command(command, &mut signals).await
    }
    .await;
    // The command may have left permissions that refuse the stop.
    sandbox.reset_settings(sim)?;
    if let Err(error) = sandbox.wa(&["daemon", "stop"]).await {
        eprintln!("wa-sim: {error:#}");
    }
    outcome
}

/// Waits for a signal that ends the program, so that the simulator can still remove its files.
#[tokio::main(flavor = "current_thread")]
pub async fn await_signal() -> Result<ExitCode> {
    Ok(killed_by(Signals::listen()?.next().await as i32))
}

struct Sandbox {
    /// Removed on drop.
    folder: TempDir,
    /// The `PATH`, led by the folder of this program, where `wa` and `wad` usually are.
    path: OsString,
    url: String,
}

impl Sandbox {
    fn create(sim: &Sim) -> Result<Self> {
        let programs = std::env::current_exe()?.with_file_name("");
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = [programs].into_iter().chain(std::env::split_paths(&inherited));
        let path = std::env::join_paths(path)?;
        let folder = tempfile::Builder::new().prefix("wa-sandbox-").tempdir()?;
        let profile = folder.path().join("state/profiles").join(PROFILE);
        let config = folder.path().join("config");
        for folder in [&profile, &config] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        sim.seed_linked_store(&profile.join("keys.db"))?;
        let sandbox = Self { folder, path, url: sim.url() };
        sandbox.reset_settings(sim)?;
        Ok(sandbox)
    }

    /// In one step: the daemon must never read a file without the loopback endpoint.
    fn reset_settings(&self, sim: &Sim) -> Result<()> {
        let settings = format!(
            "[defaults]\nendpoint = \"{}\"\nsends_per_hour = 0\nrequests_per_minute = 0\n",
            sim.endpoint()
        );
        let config = self.folder.path().join("config");
        fs::write(config.join("fresh.toml"), settings)?;
        Ok(fs::rename(config.join("fresh.toml"), config.join("config.toml"))?)
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env("WA_PROFILE", PROFILE)
            .env("WA_STATE_DIR", self.folder.path().join("state"))
            .env("WA_CONFIG_DIR", self.folder.path().join("config"))
            .env(super::LOCATION, &self.url)
            .env("PATH", &self.path)
            .kill_on_drop(true);
        command
    }

    /// Runs `wa` out of reach of the terminal's Ctrl-C, and returns its stdout.
    async fn wa(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut wa = self.command("wa");
        let output = wa.args(arguments).stdin(Stdio::null()).process_group(0).output().await;
        let output =
            output.context("cannot run `wa`; install it beside `wa-sim` or on the PATH")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "`wa {}` failed: {}",
            arguments.join(" "),
            complaint.trim()
        );
        Ok(output.stdout)
    }

    /// Waits until the profile is connected, and has stored its history and contacts.
    async fn await_ready(&self, sim: &Sim) -> Result<()> {
        let (mut last, mut since, start) = (Value::Null, Instant::now(), Instant::now());
        loop {
            let shown: Value =
                serde_json::from_slice(&self.wa(&["account", "show", "--json"]).await?)?;
            let account = &shown["item"];
            let reaches = |count: &Value, goal: usize| count.as_u64() >= Some(goal as u64);
            if account["connection"] == "connected"
                && account["history"]["pending"] == 0
                && reaches(&account["history"]["chunks"], sim.history_chunks())
                && reaches(&account["contacts"], ADDRESS_BOOK.len())
            {
                return Ok(());
            }
            if account["history"] != last {
                (last, since) = (account["history"].clone(), Instant::now());
            }
            ensure!(since.elapsed() < PATIENCE, "the profile did not become ready: {account}");
            // Quick for a small history, without competing with a large one for the processor.
            sleep((start.elapsed() / 20).min(Duration::from_millis(250))).await;
        }
    }

    async fn run_command(
        &self,
        mut words: Vec<OsString>,
        signals: &mut Signals,
    ) -> Result<ExitCode> {
        if words.is_empty() {
            eprintln!(
                "This shell's `wa` uses a simulated account. Try `wa chats list`; leave with `exit`."
            );
            words.push(std::env::var_os("SHELL").unwrap_or_else(|| "sh".into()));
        }
        let mut child = match self.command(&words[0]).args(&words[1..]).spawn() {
            Ok(child) => child,
            Err(error) => {
                eprintln!("wa-sim: cannot run {:?}: {error}", words[0]);
                // As a shell reports it.
                let missing = error.kind() == std::io::ErrorKind::NotFound;
                return Ok(ExitCode::from(if missing { 127 } else { 126 }));
            }
        };
        let pid = Pid::from_raw(child.id().context("the command has no process id")?.try_into()?);
        let status = tokio::select! {
            status = child.wait() => status?,
            signal = signals.next() => {
                kill(pid, signal)?;
                if timeout(GRACE, child.wait()).await.is_err() {
                    child.kill().await?;
                }
                child.wait().await?
            }
        };
        Ok(match status.code() {
            Some(code) => ExitCode::from(code as u8),
            None => killed_by(status.signal().unwrap_or_default()),
        })
    }
}

fn killed_by(signal: i32) -> ExitCode {
    ExitCode::from(128 + signal as u8)
}

/// The signals that end a sandbox, caught so that it can clean up first.
struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    hangup: unix::Signal,
}

impl Signals {
    fn listen() -> Result<Self> {
        Ok(Self {
            interrupt: unix::signal(SignalKind::interrupt())?,
            terminate: unix::signal(SignalKind::terminate())?,
            hangup: unix::signal(SignalKind::hangup())?,
        })
    }

    async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::SIGINT,
            _ = self.terminate.recv() => Signal::SIGTERM,
            _ = self.hangup.recv() => Signal::SIGHUP,
        }
    }
}
