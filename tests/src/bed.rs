//! One test's world: a simulator, private folders, and the daemon that `wa` starts in them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use wa_common::{Paths, ProfileName};
use wa_sim::{ADDRESS_BOOK, Chat, Post, Sim};

use crate::binaries;
use crate::machine::Machine;
use crate::process::{Ran, Running};

/// The profile that commands act on, through `WA_PROFILE`.
pub const PROFILE: &str = "sandbox";

/// When dropped, it kills the daemon, and fails the test if the simulator saw the client misbehave
/// or the daemon panicked.
pub struct Bed {
    pub sim: Sim,
    pub paths: Paths,
    root: TempDir,
    machine: Option<Machine>,
}

impl Bed {
    /// No profile and no daemon. The endpoint is the simulator; the pace and the limit are off.
    pub fn empty() -> Self {
        // Now, so that no wait has to sit out the build.
        binaries::folder();
        // The daemon reports real paths.
        let temporary = std::env::temp_dir().canonicalize().unwrap();
        let root = tempfile::Builder::new().prefix("wa-test").tempdir_in(temporary).unwrap();
        let paths = Paths { state: root.path().join("state"), config: root.path().join("config") };
        fs::create_dir(&paths.config).unwrap();
        let bed = Self { sim: Sim::start(), paths, root, machine: None };
        bed.settings("");
        bed
    }

    /// A linked profile, and no daemon yet.
    pub fn seeded() -> Self {
        let bed = Self::empty();
        bed.seed(PROFILE);
        bed
    }

    /// A linked, connected profile with the standard chats and the address book.
    pub fn linked() -> Self {
        let bed = Self::seeded();
        bed.ready();
        bed
    }

    /// Puts the daemons that `wa` starts from now on onto a [`Machine`].
    pub fn fallible(mut self) -> Self {
        self.machine = Some(Machine::new());
        self
    }

    pub fn machine(&self) -> &Machine {
        self.machine.as_ref().expect("the bed is fallible")
    }

    /// Links another profile to the account.
    pub fn seed(&self, profile: &str) {
        let folder = self.profile_folder(profile);
        wa_common::paths::create_private(&folder).unwrap();
        self.sim.seed_linked_store(&folder.join("keys.db")).unwrap();
    }

    pub fn profile_folder(&self, profile: &str) -> PathBuf {
        self.paths.profile(&ProfileName::parse(profile).unwrap())
    }

    /// Replaces the settings: the bed's own under `[defaults]`, then `lines` for [`PROFILE`].
    pub fn settings(&self, lines: &str) {
        let text = format!(
            "[defaults]\nendpoint = \"{}\"\nsends_per_hour = 0\nrequests_per_minute = 0\n\n\
             [profiles.{PROFILE}]\n{lines}\n",
            self.sim.endpoint()
        );
        // In one step: the daemon must never read a file without the loopback endpoint.
        let fresh = self.paths.config.join("fresh.toml");
        fs::write(&fresh, text).unwrap();
        fs::rename(fresh, self.paths.settings_file()).unwrap();
    }

    /// The commands' working folder and home, for a test's own files.
    pub fn folder(&self) -> &Path {
        self.root.path()
    }

    /// A program with nothing in its environment but this bed.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.folder()).env("HOME", self.folder()).env("TZ", "UTC");
        command.env("PATH", format!("{}:/usr/bin:/bin", binaries::folder().display()));
        command.env("WA_STATE_DIR", &self.paths.state).env("WA_CONFIG_DIR", &self.paths.config);
        command.env("WA_PROFILE", PROFILE).env("WA_SIM", self.sim.url()).env("WA_LOG", "trace");
        // The same on every machine. The tests of these programs change that.
        command.env("WA_FFMPEG", "0").env("WA_PAGER", "").env("WA_OPENER", "true");
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let programs = self.machine.as_ref().map_or(binaries::folder(), Machine::programs);
        let mut command = self.program(programs.join("wa"));
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args), "")
    }

    #[track_caller]
    pub fn wa(&self, args: &[&str]) -> Ran {
        self.spawn(args).finish()
    }

    #[track_caller]
    pub fn wa_with_stdin(&self, args: &[&str], input: impl Into<Vec<u8>>) -> Ran {
        Running::start(&mut self.command(args), input).finish()
    }

    /// Repeats a command until its envelope satisfies `holds`, and returns that envelope.
    #[track_caller]
    pub fn until(&self, args: &[&str], mut holds: impl FnMut(&Value) -> bool) -> Value {
        let mut last = LastSeen(None);
        self.sim.wait_for(&format!("`wa {}`", args.join(" ")), |_| {
            let ran = last.0.insert(self.wa(args));
            (ran.code == 0).then(|| ran.ok()).filter(&mut holds)
        })
    }

    /// Starts the daemon if need be, and waits for the connection, history and the address book.
    #[track_caller]
    pub fn ready(&self) {
        self.until(&["account", "show"], |shown| {
            let (account, history) = (&shown["item"], &shown["item"]["history"]);
            account["connection"] == "connected"
                && history["pending"] == 0
                && history["chunks"].as_u64() >= Some(self.sim.history_chunks() as u64)
                && account["contacts"].as_u64() >= Some(ADDRESS_BOOK.len() as u64)
        });
    }

    /// Delivers posts, and waits until they are stored. They keep their order
    /// within a chat and form of address.
    #[track_caller]
    pub fn receive<'a>(&self, posts: impl IntoIterator<Item = &'a Post>) {
        let posts: Vec<_> = posts.into_iter().collect();
        for post in &posts {
            self.sim.deliver(post);
        }
        self.sim.wait_delivered();
        // The engine acknowledges a status before it is stored.
        for post in posts.into_iter().filter(|post| post.chat == Chat::Status) {
            self.until(&["statuses", "list"], |list| crate::column(list, "id").contains(&post.id));
        }
    }

    /// A chat's messages, oldest first.
    #[track_caller]
    pub fn messages(&self, chat: &str) -> Vec<Value> {
        let list =
            self.wa(&["messages", "list", chat, "--limit", "10000", "--max-output-bytes", "0"]);
        serde_json::from_value(list.ok()["items"].take()).unwrap()
    }

    #[track_caller]
    pub fn message(&self, chat: &str, id: &str) -> Value {
        self.wa(&["messages", "show", chat, id]).item()
    }

    /// The checks of `doctor` that have this status.
    #[track_caller]
    pub fn checks(&self, status: &str) -> Vec<Value> {
        let checks = self.wa(&["doctor"]).item()["checks"].take();
        let mut checks: Vec<Value> = serde_json::from_value(checks).unwrap();
        checks.retain(|check| check["status"] == status);
        checks
    }

    pub fn daemon_pid(&self) -> Option<Pid> {
        let socket = std::os::unix::net::UnixStream::connect(self.paths.socket()).ok()?;
        let pid = Pid::from_raw(getsockopt(&socket, sockopt::PeerCredentials).ok()?.pid());
        // A test may listen there itself.
        Some(pid).filter(|&pid| pid != Pid::this())
    }

    /// Kills the daemon with SIGKILL, and waits until it is gone.
    pub fn kill_daemon(&self) {
        let Some(pid) = self.daemon_pid() else { return };
        kill(pid, Signal::SIGKILL).ok();
        // A client may start the next daemon, which then holds the lock.
        self.sim.wait_until("the daemon to die", |_| {
            File::open(self.paths.daemon_lock()).unwrap().try_lock().is_ok()
                || self.daemon_pid().is_some_and(|next| next != pid)
        });
    }

    /// Stops the daemon cleanly, and waits for the next one's connection.
    #[track_caller]
    pub fn restart_daemon(&self) {
        self.wa(&["daemon", "restart"]).ok();
        self.ready();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.paths.log_file()).unwrap_or_default()
    }
}

impl Drop for Bed {
    fn drop(&mut self) {
        let problems = self.sim.problems();
        self.kill_daemon();
        let log = self.log();
        if std::thread::panicking() {
            let mut lines: Vec<_> =
                log.lines().filter(|line| !line.contains("run=")).rev().take(40).collect();
            lines.reverse();
            eprintln!(
                "the daemon's log ends:\n{}\nthe simulator's problems: {problems:#?}",
                lines.join("\n")
            );
        } else {
            assert_eq!(problems, Vec::<String>::new(), "the simulator saw the client misbehave");
            assert!(!log.contains("ERROR panic"), "the daemon panicked:\n{log}");
        }
    }
}

/// Shows the last answer when a wait gives up.
struct LastSeen(Option<Ran>);

impl Drop for LastSeen {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the last answer: {:#?}", self.0);
        }
    }
}
