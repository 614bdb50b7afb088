//! The daemon under a service manager, played by the test.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Command;
use std::time::Duration;

use wa_tests::{Bed, Running, binaries};

/// `wa` with a `systemctl` that only notes its arguments, and fails once the file `broken` exists.
/// No test may reach the manager of whoever runs it.
pub fn with_stub_systemctl(bed: &Bed, words: &[&str]) -> Command {
    let stub = r#"mkdir -p stub && cd stub
        printf '#!/bin/sh\necho "$*" >> "$HOME/calls"\n[ ! -e "$HOME/broken" ]\n' > systemctl
        chmod +x systemctl"#;
    if !bed.folder().join("stub").exists() {
        assert!(bed.program("sh").args(["-ec", stub]).status().unwrap().success());
    }
    let mut command = bed.command(words);
    command.env(
        "PATH",
        format!("{}/stub:{}:/usr/bin:/bin", bed.folder().display(), binaries::folder().display()),
    );
    command
}

#[test]
fn an_activated_daemon_reports_ready_feeds_the_watchdog_and_leaves_the_socket() {
    let bed = Bed::seeded();
    let listener = OwnedFd::from(UnixListener::bind(bed.paths.socket()).unwrap());
    let manager = UnixDatagram::bind(bed.folder().join("notify")).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let heard = || {
        let mut message = [0; 64];
        let length = manager.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).trim().to_owned()
    };
    // As with systemd, the client is there first and waits in the socket's queue.
    let early = bed.spawn(&["account", "show"]);
    let mut start = bed.program("sh");
    start.args(["-c", "LISTEN_PID=$$ WATCHDOG_PID=$$ exec wad 3<&0 < /dev/null 2> journal"]);
    start
        .env("LISTEN_FDS", "1")
        .env("WATCHDOG_USEC", "3000000")
        .env("NOTIFY_SOCKET", bed.folder().join("notify"));
    let mut daemon = start.stdin(listener).spawn().unwrap();
    let _cleanup = KillOnFailure(daemon.id());

    assert_eq!([heard(), heard(), heard()], ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]);
    assert_eq!(early.finish().item()["linked"], true);
    assert_eq!(bed.wa(&["daemon", "status"]).item()["pid"], daemon.id());
    bed.wa(&["daemon", "stop"]).ok();
    while heard() != "STOPPING=1" {}
    assert!(daemon.wait().unwrap().success() && bed.paths.socket().exists());
    assert!(fs::read_to_string(bed.folder().join("journal")).unwrap().contains("wad stopped"));
    // The socket still takes connections, and one would start the daemon.
    assert_eq!(bed.wa(&["daemon", "status"]).item()["running"], false);
}

/// The bed finds a daemon by who made the socket, and so misses this one.
struct KillOnFailure(u32);

impl Drop for KillOnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            nix::sys::signal::kill(
                nix::unistd::Pid::from_raw(self.0.cast_signed()),
                nix::sys::signal::SIGKILL,
            )
            .ok();
        }
    }
}

#[test]
fn installed_units_name_this_installation_and_start_the_daemon() {
    let bed = Bed::linked();
    let wa = |words: &[&str]| Running::start(&mut with_stub_systemctl(&bed, words), "").finish();
    let calls = || fs::read_to_string(bed.folder().join("calls")).unwrap();
    let units = bed.folder().join(".config/systemd/user");
    let unit = |name| fs::read_to_string(units.join(name)).unwrap();

    assert_eq!(wa(&["daemon", "install"]).item()["enabled"], true);
    assert_eq!(calls(), "--user daemon-reload\n--user enable --now wad.socket wad.service\n");
    assert_eq!(bed.daemon_pid(), None);
    let wad = binaries::folder().join("wad").canonicalize().unwrap();
    assert!(unit("wad.service").contains(&format!("ExecStart=\"{}\"\n", wad.display())));
    assert!(
        unit("wad.socket").contains(&format!("ListenStream={}\n", bed.paths.socket().display()))
    );

    wa(&["chats", "list"]).ok();
    assert!(calls().ends_with("--user start wad.socket wad.service\n"));
    assert_eq!(wa(&["daemon", "logs"]).ok()["missing"][0]["step"]["argv"][0], "journalctl");

    assert_eq!(wa(&["daemon", "uninstall"]).item()["files"].as_array().unwrap().len(), 2);
    assert!(calls().contains("--user disable --now wad.socket wad.service\n"));
    assert_eq!(fs::read_dir(&units).unwrap().count(), 0);
}

#[test]
fn without_a_manager_the_daemon_keeps_running_and_the_answer_says_so() {
    let bed = Bed::linked();
    let pid = bed.daemon_pid();
    fs::write(bed.folder().join("broken"), "").unwrap();
    let installed =
        Running::start(&mut with_stub_systemctl(&bed, &["daemon", "install"]), "").finish().ok();
    assert_eq!((&installed["item"]["enabled"], bed.daemon_pid()), (&false.into(), pid));
    assert_eq!(installed["missing"][0]["step"]["argv"][0], "systemctl");
}

#[test]
fn the_daemon_answers_health_checks() {
    let bed = Bed::empty();
    bed.wa(&["daemon", "start"]).ok();
    // Field 1, `status`, is 1, SERVING.
    assert_eq!(bed.grpc_bytes("/grpc.health.v1.Health/Check", Vec::new()).unwrap(), [0x08, 0x01]);
}
