//! Linking an account for which WhatsApp asks for the passkey.

use std::thread;
use std::time::Duration;

use base64::prelude::*;
use prost::Message;
use serde_json::Value;
use wa_proto::v1::{Call, LinkAnswer, LinkRequest};
use wa_proto::{Rpc, rpc};
use wa_sim::{ACCOUNT, BOB, Fault, Hold, passkey};
use wa_tests::{Bed, PROFILE, Ran, Running, Terminal};

use super::{
    ask_for_code, assert_link_and_messages_survive_a_restart, assert_unlinked,
    fallible_linking_daemon, labelled, linking_daemon,
};

const PROMPT: &str = "press Enter:";

/// Runs a link without a terminal up to the request, and returns the script for the browser.
fn until_asked(bed: &Bed, command: &[&str], demand: Fault) -> (Running, String) {
    bed.sim.fault(demand);
    let linking = bed.spawn(command);
    bed.sim.scan(&labelled(&linking, "QR text: ")).unwrap();
    let script = labelled(&linking, "Passkey script: ");
    (linking, script)
}

/// Starts a link that waits for its passkey, and returns what the owner's browser answers.
pub fn waiting_link(bed: &Bed) -> (Running, String) {
    let (linking, script) = until_asked(bed, &["session", "start"], Fault::Passkey);
    (linking, passkey::assertion(ACCOUNT, &script).unwrap())
}

/// The same at a terminal, by pairing code.
fn waiting_terminal(bed: &Bed) -> (Terminal, String) {
    bed.sim.fault(Fault::Passkey);
    let (mut terminal, code) = ask_for_code(bed);
    bed.sim.enter_code(&code).unwrap();
    terminal.wait_for(PROMPT);
    assert!(terminal.text().contains("https://web.whatsapp.com"));
    let result = passkey::assertion(ACCOUNT, &terminal.text()).unwrap();
    (terminal, result)
}

fn hand_in(bed: &Bed, result: &str) -> Ran {
    bed.wa_with_stdin(&["session", "passkey"], result)
}

/// The result with one of its binary parts changed.
fn altered(result: &str, part: &str, change: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut result: Value = serde_json::from_str(result).unwrap();
    let slot = &mut result["response"][part];
    let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(slot.as_str().unwrap()).unwrap();
    change(&mut bytes);
    *slot = BASE64_URL_SAFE_NO_PAD.encode(bytes).into();
    result.to_string()
}

fn with_client_data(result: &str, field: &str, value: &str) -> String {
    altered(result, "clientDataJSON", |bytes| {
        let mut client: Value = serde_json::from_slice(bytes).unwrap();
        client[field] = value.into();
        *bytes = client.to_string().into();
    })
}

/// For each assertion that the server got, whether a handoff proof came with it.
fn prologues(bed: &Bed) -> Vec<bool> {
    let has_proof = |stanza: wa_sim::Stanza| {
        let prologue = stanza.node.get_optional_child("passkey_prologue")?;
        Some(prologue.get_optional_child("pairing_handoff_proof").is_some())
    };
    bed.sim.wire().into_iter().filter_map(has_proof).collect()
}

#[test]
fn setup_links_with_a_passkey_and_no_terminal() {
    for demand in [Fault::Passkey, Fault::PasskeyBare] {
        let bed = Bed::empty();
        let _wad = linking_daemon(&bed);
        bed.sim.hold(Hold::PasskeyCode);
        let (linking, script) = until_asked(&bed, &["setup"], demand);
        let result = passkey::assertion(ACCOUNT, &script).unwrap();
        let code = hand_in(&bed, &result).item()["code"].take();
        assert_eq!(code, bed.sim.passkey_code().unwrap());
        assert_eq!(code, labelled(&linking, "Passkey code: "));
        hand_in(&bed, &result).fails(2, "passkey.not-requested");
        bed.sim.release(Hold::PasskeyCode);
        let linked = linking.finish();
        assert_eq!(linked.item()["messages"], 12);
        assert!(!linked.stderr.contains("QR text"), "{linked:?}");
        assert_eq!(prologues(&bed), [true]);
        assert_link_and_messages_survive_a_restart(&bed);
    }
}

#[test]
fn a_terminal_takes_a_long_paste_after_a_wrong_one() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    bed.sim.hold(Hold::PasskeyCode);
    let (mut terminal, result) = waiting_terminal(&bed);
    terminal.type_in("undefined\n");
    terminal.line_after("is not the passkey's result");
    terminal.wait_for(&format!("again, and {PROMPT}"));
    // Longer than a terminal's line, and quoted as a console shows a string.
    let mut long: Value = serde_json::from_str(&result).unwrap();
    long["clientExtensionResults"] = "x".repeat(5000).into();
    terminal.type_in(&format!("{}\n", Value::from(long.to_string())));
    let code = bed.sim.wait_for("the phone's code", |sim| sim.passkey_code());
    terminal.wait_for(&code);
    bed.sim.release(Hold::PasskeyCode);
    let (exit, shown) = terminal.finish();
    assert!(exit == 0 && shown.contains("+15550100000"), "{shown}");
    assert_eq!(prologues(&bed), [true]);
    assert_link_and_messages_survive_a_restart(&bed);
}

#[test]
fn a_terminal_goes_on_when_another_hands_in_the_result() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    let (first, result) = waiting_terminal(&bed);
    let mut second = Terminal::start(bed.command(&["session", "passkey"]), 80);
    second.wait_for(PROMPT);
    second.type_in(&format!("{:#}\n", serde_json::from_str::<Value>(&result).unwrap()));
    assert_eq!((second.finish().0, first.finish().0), (0, 0));
}

#[test]
fn ctrl_d_gives_up() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    let (mut terminal, _) = waiting_terminal(&bed);
    terminal.type_in("\x04");
    assert_eq!(terminal.finish().0, 4);
    assert_unlinked(&bed);
}

#[test]
fn a_result_that_cannot_be_right_is_not_sent_and_can_be_given_again() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    let (linking, result) = waiting_link(&bed);
    for (wrong, cause) in [
        ("undefined".to_owned(), "not the passkey's result"),
        (result[..result.len() / 2].to_owned(), "not the passkey's result"),
        (with_client_data(&result, "challenge", "b2xk"), "an earlier request"),
        (with_client_data(&result, "origin", "https://example.org"), "another site"),
        (with_client_data(&result, "type", "webauthn.create"), "not the passkey's result"),
        (altered(&result, "authenticatorData", |bytes| bytes[0] ^= 1), "another site"),
    ] {
        let error = hand_in(&bed, &wrong).fails(2, "passkey.invalid");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    assert!(prologues(&bed).is_empty());
    hand_in(&bed, &result).ok();
    assert_eq!(linking.finish().item()["connection"], "connected");
}

#[test]
fn the_server_rejects_a_wrong_signature_and_another_persons_passkey() {
    for is_other_person in [false, true] {
        let bed = Bed::empty();
        let _wad = linking_daemon(&bed);
        let (linking, script) = until_asked(&bed, &["session", "start"], Fault::Passkey);
        let wrong = if is_other_person {
            passkey::assertion(BOB, &script).unwrap()
        } else {
            let result = passkey::assertion(ACCOUNT, &script).unwrap();
            altered(&result, "signature", |bytes| bytes[0] ^= 1)
        };
        let error = hand_in(&bed, &wrong).fails(4, "session.passkey-rejected");
        assert_eq!(error["details"]["code"], 403);
        linking.finish().fails(4, "session.passkey-rejected");
        assert_unlinked(&bed);
    }
}

#[test]
fn a_result_needs_a_link_that_asks_for_it() {
    let result = passkey::assertion(ACCOUNT, r#"{"challenge":"b2xk"}"#).unwrap();
    let bed = Bed::seeded();
    let _wad = linking_daemon(&bed);
    bed.ready();
    hand_in(&bed, &result).fails(2, "passkey.not-requested");
    bed.wa(&["session", "end", "--yes"]).ok();
    hand_in(&bed, &result).fails(2, "passkey.not-requested");
    let linking = bed.spawn(&["session", "start"]);
    labelled(&linking, "QR text: ");
    hand_in(&bed, &result).fails(2, "passkey.not-requested");
}

#[test]
fn a_lost_connection_ends_the_exchange_and_brings_no_new_qr_code() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    let (linking, _) = waiting_link(&bed);
    bed.sim.fault(Fault::Disconnect);
    let ended = linking.finish();
    ended.fails(10, "network.unreachable");
    assert!(ended.stderr.contains("passkey") && !ended.stderr.contains("QR text"), "{ended:?}");
    assert_unlinked(&bed);
}

#[test]
fn each_wait_of_the_exchange_has_a_limit() {
    let bed = Bed::empty().fallible();
    let _wad = fallible_linking_daemon(&bed);
    let (linking, _) = waiting_link(&bed);
    bed.machine().suspend(601);
    linking.finish().fails(4, "session.passkey-required");

    for (hold, limit) in [(Hold::PasskeyPhone, 60), (Hold::PasskeyCode, 180)] {
        bed.sim.hold(hold);
        let (linking, result) = waiting_link(&bed);
        // A person may take this long.
        bed.machine().suspend(540);
        let _handing_in = Running::start(&mut bed.command(&["session", "passkey"]), result);
        bed.sim.wait_until("the phone's turn", |sim| sim.held(hold) > 0);
        bed.machine().suspend(limit + 1);
        linking.finish().fails(9, "session.phone-timeout");
        bed.sim.release(hold);
        assert_unlinked(&bed);
    }
}

#[test]
fn a_passkey_extends_a_default_time_limit_and_no_other() {
    const LIMIT: Duration = Duration::from_secs(5);
    for timeout_is_default in [true, false] {
        let bed = Bed::empty();
        let _wad = linking_daemon(&bed);
        bed.sim.fault(Fault::Passkey);
        let call = Call {
            profile: PROFILE.to_owned(),
            timeout: Some(LIMIT.into()),
            timeout_is_default,
            ..Call::default()
        };
        let request = LinkRequest { call: Some(call), ..LinkRequest::default() }.encode_to_vec();
        let outcome = bed.grpc_frames(rpc::SessionStart::command().method, request, |frame| {
            let frame = LinkAnswer::decode(frame).unwrap();
            if let Some(text) = frame.qr {
                bed.sim.scan(&text).unwrap();
            }
            if let Some(request) = frame.passkey {
                // The slow person is what is tested.
                thread::sleep(LIMIT);
                hand_in(&bed, &passkey::assertion(ACCOUNT, &request.options).unwrap());
            }
        });
        assert_eq!(outcome.is_ok(), timeout_is_default, "{outcome:?}");
        assert_eq!(bed.sim.linked_devices(), usize::from(timeout_is_default));
    }
}

/// The engine hangs up when its last QR code has run out: after 160 seconds, or 60 with one code.
/// It also replaces the link's secret 60 seconds after a pairing code was typed.
#[test]
fn the_engines_timers_cut_no_person_off() {
    let beds = [Bed::empty(), Bed::empty(), Bed::empty()];
    let _wads = beds.each_ref().map(linking_daemon);
    let [slow_browser, slow_typing, slow_comparing] = &beds;

    slow_comparing.sim.hold(Hold::PasskeyCode);
    let (comparing, result) = waiting_terminal(slow_comparing);
    hand_in(slow_comparing, &result).ok();
    slow_browser.sim.fault(Fault::OneQrCode);
    let (browsing, result) = waiting_link(slow_browser);
    slow_typing.sim.fault(Fault::OneQrCode);
    let (typing, code) = ask_for_code(slow_typing);

    // No clock that a test can move drives those timers.
    thread::sleep(Duration::from_secs(63));
    hand_in(slow_browser, &result);
    let has_typed = slow_typing.sim.enter_code(&code).is_ok();
    slow_comparing.sim.release(Hold::PasskeyCode);
    let exits = [browsing.finish().code, typing.finish().0, comparing.finish().0];
    assert_eq!((exits, has_typed), ([0; 3], true));
}
