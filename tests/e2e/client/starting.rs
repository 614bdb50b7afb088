//! Starting, stopping and missing the daemon.

use std::collections::BTreeSet;
use std::fs;

use nix::sys::signal::Signal;
use tonic::service::Routes;
use wa_tests::{Bed, Running, binaries, column};

use super::sh;

#[test]
fn twenty_racing_commands_get_one_daemon_and_one_connection() {
    let bed = Bed::seeded();
    let racing: Vec<_> = (0..20)
        .map(|n| {
            bed.spawn(&["messages", "send", "+15550100002", &format!("number {n}"), "--timeout=2m"])
        })
        .collect();
    racing.into_iter().for_each(|command| drop(command.finish().ok()));
    let texts: BTreeSet<_> = bed.sim.received().into_iter().map(|copy| copy.text).collect();
    assert_eq!((texts.len(), bed.sim.status().connections), (20, 1));
    assert_eq!(bed.log().matches("wad started").count(), 1);
    assert!(!bed.log().contains("Another daemon"));
}

#[test]
fn without_autostart_a_missing_daemon_is_an_error_with_its_remedy() {
    let bed = Bed::seeded();
    let error = sh(&bed, "WA_AUTOSTART=0 wa messages send Bob hi").fails(12, "daemon.unavailable");
    assert_eq!(error["details"]["next"][0]["command"], "wa daemon start");
    assert_eq!(error["retry"]["safe"], true);
    let diagnosis = sh(&bed, "WA_AUTOSTART=0 wa doctor").item();
    assert_eq!(diagnosis["healthy"], false);
    assert_eq!(diagnosis["checks"][0]["step"]["command"], "wa daemon start");
    for action in ["status", "stop"] {
        assert_eq!(bed.wa(&["daemon", action]).item()["running"], false);
    }
    assert_eq!(bed.daemon_pid(), None);
    assert_eq!(sh(&bed, "WA_AUTOSTART=0 wa daemon start").item()["running"], true);
}

#[test]
#[cfg(target_os = "linux")]
fn the_daemon_keeps_nothing_of_its_first_caller() {
    let bed = Bed::seeded();
    sh(&bed, "API_TOKEN=secret WA_PROFILE_LOCK=sandbox wa daemon start 7> held").ok();
    let pid = bed.daemon_pid().unwrap();
    let environment = fs::read_to_string(format!("/proc/{pid}/environ")).unwrap();
    let names: Vec<_> =
        environment.split_terminator('\0').filter_map(|it| it.split('=').next()).collect();
    assert_eq!(names, ["HOME", "WA_CONFIG_DIR", "WA_LOG", "WA_STATE_DIR"]);
    let mut open = fs::read_dir(format!("/proc/{pid}/fd"))
        .unwrap()
        .filter_map(|fd| fd.ok()?.path().read_link().ok());
    assert!(!open.any(|file| file.ends_with("held")));
    assert_eq!(nix::unistd::getsid(Some(pid)), Ok(pid));
}

#[test]
fn restart_replaces_the_daemon_and_logs_show_it() {
    let bed = Bed::seeded();
    let first = bed.wa(&["daemon", "start"]).item()["pid"].take();
    assert_eq!(bed.wa(&["daemon", "start"]).item()["pid"], first);
    let followed = bed.spawn(&["daemon", "logs", "--follow"]);
    followed.line();
    assert_ne!(bed.wa(&["daemon", "restart"]).item()["pid"], first);
    while !followed.line()["text"].as_str().unwrap().contains("wad stopped") {}

    bed.wa(&["daemon", "stop"]).ok();
    let last = bed.wa(&["daemon", "logs", "--lines", "1"]).ok();
    assert_eq!(column(&last, "text"), [bed.log().lines().last().unwrap()]);
}

#[test]
fn a_long_state_path_does_not_break_the_socket() {
    let mut bed = Bed::empty();
    bed.paths.state = bed.folder().join("long".repeat(40));
    assert_eq!(bed.wa(&["daemon", "start"]).item()["running"], true);
    assert_eq!(bed.wa(&["daemon", "stop"]).item()["running"], false);
}

#[test]
fn serve_takes_its_own_daemon_along_and_leaves_any_other() {
    let bed = Bed::seeded();
    for (signal, code) in [(Signal::SIGINT, 0), (Signal::SIGTERM, 143), (Signal::SIGKILL, 137)] {
        let serve = bed.spawn(&["serve"]);
        while serve.line()["profiles"][0]["connection"] != "connected" {}
        serve.signal(signal);
        assert_eq!(serve.finish().code, code);
        fs::File::open(bed.paths.daemon_lock()).unwrap().lock().unwrap();
    }
    let pid = bed.wa(&["daemon", "start"]).item()["pid"].take();
    let follower = bed.spawn(&["serve"]);
    assert_eq!(follower.line()["pid"], pid);
    follower.signal(Signal::SIGINT);
    assert_eq!(follower.finish().code, 0);
    assert_eq!(bed.wa(&["daemon", "status"]).item()["pid"], pid);
}

#[test]
fn a_second_daemon_is_refused_and_leaves_the_first_alone() {
    let bed = Bed::linked();
    let second = Running::start(&mut bed.program("wad"), "").finish();
    assert!(second.code != 0 && second.stderr.contains("Another daemon"), "{second:?}");
    bed.wa(&["messages", "send", "Bob", "hi"]).ok();
    assert_eq!(bed.sim.status().connections, 1);
}

#[test]
fn a_daemon_that_is_absent_or_cannot_start_is_explained() {
    let bed = Bed::empty();
    let alone = bed.folder().join("wa");
    // Through cp: a file that this process writes can be open in another test's child, and so busy.
    sh(&bed, &format!("cp '{}' wa", binaries::folder().join("wa").display()));
    let start = || Running::start(bed.program(&alone).args(["daemon", "start"]), "").finish();
    assert!(
        start().fails(12, "daemon.unavailable")["message"]
            .as_str()
            .unwrap()
            .contains("Install wad")
    );
    sh(&bed, r"printf '#!/bin/sh\necho no room >&2; exit 3\n' > wad; chmod +x wad");
    assert!(
        start().fails(12, "daemon.unavailable")["message"].as_str().unwrap().contains("no room")
    );
}

#[test]
fn a_daemon_that_lacks_the_method_is_outdated_and_left_running() {
    let bed = Bed::seeded();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener =
        runtime.block_on(async { tokio::net::UnixListener::bind(bed.paths.socket()) }).unwrap();
    let incoming = tokio_stream::wrappers::UnixListenerStream::new(listener);
    runtime.spawn(
        tonic::transport::Server::builder()
            .add_routes(Routes::default())
            .serve_with_incoming(incoming),
    );
    let ran = bed.wa(&["messages", "send", "Bob", "hi"]);
    assert_eq!(
        ran.fails(12, "daemon.outdated")["details"]["next"][0]["command"],
        "wa daemon restart"
    );
}
