//! `wa-sim sandbox`: what its command finds, and that nothing is left behind.

use std::fs;
use std::process::Command;
use std::time::Instant;

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;
use wa_sim::history::RARE_WORD;
use wa_tests::{Running, binaries};

/// Starts a sandbox whose throw-away folders are in `temporary`.
fn sandbox(temporary: &TempDir, arguments: &[&str]) -> Running {
    let mut command = Command::new(binaries::folder().join("wa-sim"));
    command.env_clear().env("PATH", "/usr/bin:/bin").env("TMPDIR", temporary.path());
    Running::start(command.env("HOME", temporary.path()).arg("sandbox").args(arguments), "")
}

#[track_caller]
fn assert_cleaned_up(temporary: &TempDir, daemon_status: &Value) {
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
    // A process that has ended, but that nobody has waited for yet, has an empty command line.
    let pid = daemon_status["item"]["pid"].as_u64().unwrap();
    let began = Instant::now();
    while !fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty() {
        assert!(began.elapsed().as_secs() < 30, "the daemon outlives the sandbox");
        std::thread::yield_now();
    }
}

#[test]
fn the_command_finds_the_history_and_its_exit_code_is_kept() {
    let temporary = TempDir::new().unwrap();
    let script = "wa daemon restart >/dev/null && wa daemon status \
        && wa messages list 'Alice Example' --all --json=text && exit 7";
    let running = sandbox(&temporary, &["--messages", "40", "--", "sh", "-c", script]);
    let (status, list) = (running.line(), running.line());
    assert!(list.to_string().contains(RARE_WORD), "{list}");
    let ran = running.finish();
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (7, "", ""));
    assert_cleaned_up(&temporary, &status);
}

#[test]
fn a_signal_ends_the_command_and_the_daemon() {
    let temporary = TempDir::new().unwrap();
    let running = sandbox(&temporary, &["--", "sh", "-c", "wa daemon status && exec sleep 600"]);
    let status = running.line();
    running.signal(Signal::SIGTERM);
    assert_eq!(running.finish().code, 143);
    assert_cleaned_up(&temporary, &status);
}

#[test]
fn a_missing_program_is_reported_as_by_a_shell() {
    let temporary = TempDir::new().unwrap();
    let ran = sandbox(&temporary, &["--", "no-such-program"]).finish();
    assert!(ran.code == 127 && ran.stderr.contains("no-such-program"), "{ran:?}");
}
