//! Linking from an empty state folder, and unlinking.

mod codes;
mod hosted;
pub mod passkey;

use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::json;
use wa_sim::waproto::buffa::Message as _;
use wa_sim::{ACCOUNT, BOB, Fault, Hold, OTHER_ACCOUNT, Person, Post, wa};
use wa_tests::{Bed, PROFILE, Running, Terminal, binaries};

/// Starts the daemon that can link to the simulator. After a restart, the shipped one runs.
pub fn linking_daemon(bed: &Bed) -> Running {
    start_daemon(bed, bed.program(binaries::unverified_wad()))
}

/// The same on the bed's machine, whose clock the test can move.
fn fallible_linking_daemon(bed: &Bed) -> Running {
    let mut wad = bed.program(binaries::unverified_wad());
    bed.machine().load_shim(&mut wad);
    start_daemon(bed, wad)
}

fn start_daemon(bed: &Bed, mut wad: Command) -> Running {
    let wad = Running::start(wad.arg("--log-file").arg(bed.paths.log_file()), "");
    bed.sim.wait_for("the daemon", |_| bed.daemon_pid());
    wad
}

/// The rest of the next line of stderr that starts with `label`.
pub fn labelled(linking: &Running, label: &str) -> String {
    loop {
        if let Some(rest) = linking.stderr_line().strip_prefix(label) {
            return rest.trim().to_owned();
        }
    }
}

pub fn scan(bed: &Bed, phone: Person, command: &[&str]) -> wa_tests::Ran {
    let linking = bed.spawn(command);
    bed.sim.scan_as(phone, &labelled(&linking, "QR text: ")).unwrap();
    linking.finish()
}

/// Starts a link by pairing code at a terminal, and returns the code.
fn ask_for_code(bed: &Bed) -> (Terminal, String) {
    let mut command = bed.command(&["session", "start", "phone", "--number", "15550100000"]);
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::start(command, 200);
    let code = terminal.line_after("and type:\n");
    (terminal, code.trim().to_owned())
}

fn assert_unlinked(bed: &Bed) {
    bed.until(&["account", "show"], |it| it["item"]["connection"] == "unlinked");
    assert_eq!(bed.sim.linked_devices(), 0);
}

fn assert_link_and_messages_survive_a_restart(bed: &Bed) {
    bed.ready();
    let before = Post::text(BOB, "before the restart");
    bed.receive([&before]);
    bed.restart_daemon();
    assert_eq!(bed.message("Bob Sample", &before.id)["text"], "before the restart");
    bed.wa(&["messages", "send", "Bob Sample", "after it"]).ok();
    assert_eq!(bed.sim.wait_received(1)[0].text.as_deref(), Some("after it"));
    assert_eq!(bed.sim.linked_devices(), 1);
}

#[test]
fn a_qr_code_links() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    let account = scan(&bed, ACCOUNT, &["session", "start", "--qr-file", "code.png"]).item();
    assert_eq!((&account["linked"], &account["id"]), (&true.into(), &ACCOUNT.id().into()));
    let image =
        std::io::BufReader::new(std::fs::File::open(bed.folder().join("code.png")).unwrap());
    assert!(png::Decoder::new(image).read_info().unwrap().info().width > 200);
    assert_link_and_messages_survive_a_restart(&bed);
    // A link that exists is only checked.
    assert_eq!(bed.wa(&["session", "start"]).item()["connection"], "connected");
}

#[test]
fn a_link_works_while_the_phones_state_cannot_be_read() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    bed.sim.hold(Hold::AppState);
    assert_eq!(scan(&bed, ACCOUNT, &["session", "start"]).item()["connection"], "connected");
    bed.wa(&["messages", "send", &BOB.id(), "hello"]).ok();
    assert_eq!(bed.sim.wait_received(1)[0].text.as_deref(), Some("hello"));
    assert!(bed.sim.held(Hold::AppState) > 0);
}

#[test]
fn a_locked_out_device_links_again_and_keeps_its_archive() {
    let bed = Bed::linked();
    let before = Post::text(BOB, "before the move");
    bed.receive([&before]);
    bed.wa(&["daemon", "stop"]).ok();
    bed.sim.wait_until("the link to close", |sim| !sim.status().connected);
    bed.sim.fault(Fault::LoginRefused { code: 403 });
    let _wad = linking_daemon(&bed);
    bed.until(&["account", "show"], |it| it["item"]["reason"] == "account.banned");
    // `session start` tries the old keys once more.
    bed.sim.fault(Fault::LoginRefused { code: 403 });
    assert_eq!(scan(&bed, ACCOUNT, &["session", "start"]).item()["connection"], "connected");
    assert_eq!(bed.message("Bob Sample", &before.id)["text"], "before the move");
    bed.wa(&["messages", "send", "Bob Sample", "after it"]).ok();
}

#[test]
fn a_pairing_code_links_at_a_terminal() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    let mut command = bed.command(&["session", "start", "phone"]);
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::start(command, 200);
    terminal.wait_for("country code:");
    terminal.type_in("+1 (555) 010-0000\n");
    let code = terminal.line_after("and type:\n");
    bed.sim.enter_code(code.trim()).unwrap();
    let (exit, shown) = terminal.finish();
    assert!(exit == 0 && shown.contains("+15550100000"), "{shown}");
    assert_link_and_messages_survive_a_restart(&bed);
}

#[test]
fn a_terminal_gets_the_qr_code_drawn_dark_on_light() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    let mut terminal = Terminal::start(bed.command(&["session", "start"]), 80);
    // The top edge of a finder square, behind the margin.
    terminal.wait_for("\x1b[38;5;16;48;5;231m  █▀▀▀▀▀█ ");
    assert!(terminal.line_after("█▀▀▀▀▀█ ").chars().count() < 75);
}

#[test]
fn setup_links_and_waits_for_the_full_history() {
    let bed = Bed::empty();
    bed.sim.generate_history(300);
    let _wad = linking_daemon(&bed);
    let answer = scan(&bed, ACCOUNT, &["setup", "--history", "full"]).ok();
    assert_eq!(bed.sim.full_history_wishes(), [true]);
    assert_eq!(answer["item"]["messages"], 312);
    assert_eq!(answer["next"][0]["step"], "chats.list");
}

#[test]
fn setup_sits_out_the_phones_pauses() {
    for (depth, pauses) in [("recent", 1), ("full", 2)] {
        let bed = Bed::empty();
        bed.sim.generate_history(30);
        bed.sim.hold(Hold::History);
        let _wad = linking_daemon(&bed);
        let mut setup = bed.spawn(&["setup", "--history", depth]);
        bed.sim.scan(&labelled(&setup, "QR text: ")).unwrap();
        bed.until(&["account", "show"], |it| it["item"]["connection"] == "connected");
        for _ in 0..pauses {
            bed.sim.resume_history_once();
            bed.sim.wait_until("the next part", |sim| sim.held(Hold::History) > 0);
            // Longer than `setup` waits once it takes the history for whole.
            thread::sleep(Duration::from_secs(3));
            assert!(!setup.has_ended(), "{depth}");
        }
        bed.sim.release(Hold::History);
        let answer = setup.finish().ok();
        assert_eq!((&answer["item"]["messages"], &answer["missing"]), (&json!(42), &json!([])));
    }
}

#[test]
fn setup_says_when_its_time_ends_before_the_history() {
    let bed = Bed::empty();
    bed.sim.hold(Hold::History);
    let _wad = linking_daemon(&bed);
    let setup = bed.spawn(&["setup", "--timeout", "10s"]);
    bed.sim.scan(&labelled(&setup, "QR text: ")).unwrap();
    bed.sim.wait_until("the first chunks", |sim| sim.held(Hold::History) > 0);
    bed.sim.resume_history_once();
    assert_eq!(setup.finish().ok()["missing"][0]["field"], "history");
}

#[test]
fn the_full_history_is_asked_for_as_the_desktop_app_does() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    labelled(&bed.spawn(&["session", "start", "--history", "full"]), "QR text: ");
    let registration = bed.sim.visits().payloads.remove(0).device_pairing_data;
    let device = wa::DeviceProps::decode_from_slice(registration.device_props.as_ref().unwrap());
    let device = device.unwrap();
    assert_eq!(device.platform_type, Some(wa::device_props::PlatformType::UWP));
    let history = device.history_sync_config;
    assert_eq!(history.full_sync_days_limit, Some(3650));
    assert_eq!([history.on_demand_ready, history.complete_on_demand_ready], [Some(true); 2]);
}

#[test]
fn a_link_survives_a_kill_before_its_first_login() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    let linking = bed.spawn(&["session", "start"]);
    let text = labelled(&linking, "QR text: ");
    bed.sim.hold(Hold::Connections);
    bed.sim.scan(&text).unwrap();
    bed.until(&["account", "show"], |it| it["item"]["linked"] == true);
    bed.sim.wait_until("the restart", |sim| sim.held(Hold::Connections) > 0);
    bed.kill_daemon();
    bed.sim.release(Hold::Connections);
    let _wad = linking_daemon(&bed);
    assert_eq!(bed.wa(&["session", "start", "--timeout", "20s"]).item()["linked"], true);
    assert_eq!(bed.sim.linked_devices(), 1);
}

#[test]
fn a_profile_keeps_to_its_account() {
    let bed = Bed::seeded();
    let _wad = linking_daemon(&bed);
    bed.ready();
    bed.wa(&["session", "end"]).fails(7, "confirmation.required");
    assert_eq!(bed.wa(&["session", "end", "--yes"]).item()["linked"], false);
    assert_eq!(bed.sim.linked_devices(), 0);
    assert!(!bed.profile_folder(PROFILE).join("keys.db").exists());
    bed.wa(&["messages", "send", "Bob", "hi"]).fails(4, "session.missing");
    let kept = bed.messages("Bob Sample");
    assert_eq!(kept.len(), 3);

    scan(&bed, OTHER_ACCOUNT, &["session", "start"]).fails(2, "session.other-account");
    bed.until(&["account", "show"], |it| it["item"]["connection"] == "unlinked");
    scan(&bed, ACCOUNT, &["session", "start"]).ok();
    bed.ready();
    assert_eq!(bed.messages("Bob Sample"), kept);
}

#[test]
fn a_local_end_deletes_the_keys_and_tells_nobody() {
    let bed = Bed::linked();
    assert_eq!(bed.wa(&["session", "end", "--local", "--yes"]).item()["linked"], false);
    assert!(!bed.profile_folder(PROFILE).join("keys.db").exists());
    assert_eq!((bed.sim.linked_devices(), bed.messages("Bob Sample").len()), (1, 3));
}

#[test]
fn a_logged_out_profile_links_again() {
    let bed = Bed::seeded();
    let _wad = linking_daemon(&bed);
    bed.ready();
    bed.sim.fault(Fault::LoggedOut);
    bed.until(&["account", "show"], |it| it["item"]["reason"] == "device.logged-out");
    scan(&bed, ACCOUNT, &["session", "start"]).ok();
    assert_eq!(bed.sim.full_history_wishes(), [false]);
    bed.wa(&["messages", "send", "Bob Sample", "back again"]).ok();
    assert_eq!(bed.sim.wait_received(1)[0].text.as_deref(), Some("back again"));
}

#[test]
fn the_shipped_daemon_does_not_trust_the_simulator() {
    let bed = Bed::empty();
    let refused = bed.wa(&["session", "start"]);
    refused.fails(10, "network.unreachable");
    assert!(
        refused.stderr.contains("could not prove") && !refused.stderr.contains("QR text"),
        "{refused:?}"
    );
    bed.sim.take_problems();
}
