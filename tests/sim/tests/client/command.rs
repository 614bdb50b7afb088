//! The `wa-sim` command, steering a running simulator.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use wa_sim::*;

use crate::device::Device;

fn run(sim: &Sim, arguments: &[&str], stdin: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wa-sim"));
    command.args(arguments).env("WA_SIM", sim.url());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
fn lines(sim: &Sim, arguments: &[&str], stdin: &str) -> Vec<String> {
    let output = run(sim, arguments, stdin);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

fn records(sim: &Sim, command: &str) -> Vec<Value> {
    lines(sim, &[command], "").iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn say_writes_a_message_for_each_line() {
    let device = Device::ready();
    let arguments = ["say", "--from", "Bob Sample", "--chat", "Book club", "--as", "pn"];
    let ids = lines(&device.sim, &arguments, "\u{feff}one\r\ntwo\r\n\r\n");
    assert_eq!(ids.iter().map(|id| device.text_of(id)).collect::<Vec<_>>(), ["one", "two"]);
    let source = &device.message(&ids[0]).info.source;
    assert_eq!((&source.chat, &source.sender), (&BOOK_CLUB.jid(), &BOB.pn()));
}

#[test]
fn people_quote_and_react_to_what_the_device_sent() {
    let device = Device::ready();
    let asked = device.send(BOB.pn(), "Lunch?");
    device.sim.wait_received(1);
    lines(&device.sim, &["react", "--from", "Bob Sample", &asked, "👍"], "");
    let ids = lines(&device.sim, &["say", "--from", "Bob Sample", "--reply-to", &asked, "yes"], "");
    let reply = device.message(&ids[0]);
    assert_eq!(reply.message.extended_text_message.context_info.stanza_id, Some(asked));
    assert!(device.sim.wire().iter().any(|it| it.attr("type") == Some("reaction")));
    assert!(!run(&device.sim, &["react", "--from", "me", "unknown", "👍"], "").status.success());
}

#[test]
fn received_wire_and_status_print_json() {
    let device = Device::ready();
    lines(&device.sim, &["fault", "nack", "479"], "");
    assert_eq!(device.ack(&device.send(BOB.pn(), "no")).as_deref(), Some("479"));
    let id = device.send(BOB.pn(), "yes");
    device.ack(&id);
    let copy = json!({ "id": id, "to": BOB.id(), "chat_id": BOB.id(), "text": "yes" });
    assert_eq!(records(&device.sim, "received"), [copy]);
    let wire = records(&device.sim, "wire");
    let sent = wire.iter().find(|stanza| stanza["attrs"]["id"] == id).unwrap();
    assert_eq!([&sent["from"], &sent["tag"]], ["client", "message"]);
    let status = json!({ "connected": true, "connections": 1, "queued": 0 });
    assert_eq!(records(&device.sim, "status"), [status]);
}

#[test]
fn a_mistake_is_named() {
    let sim = Sim::start();
    for (arguments, cause) in [
        (&["say", "--from", "Alice", "hi"][..], "nobody is called \"Alice\""),
        (&["say", "--from", "Alice Other", "--chat", "Book club", "hi"], "is not in"),
        (&["read", "3A00"], "nobody received"),
        (&["scan", "hello"], "not the text of a linking QR code"),
        (&["passkey", "hello"], "has no challenge"),
        (&["enter-code", "ABCD-1234"], "no connected device"),
    ] {
        let output = run(&sim, arguments, "");
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && complaint.contains(cause), "{output:?}");
    }
}

#[test]
fn an_unknown_query_is_an_error_and_a_problem() {
    let device = Device::ready();
    assert!(device.run(device.client.set_default_disappearing_mode(86_400)).is_err());
    let problems = lines(&device.sim, &["problems"], "");
    assert!(matches!(&problems[..], [only] if only.contains("disappearing_mode")), "{problems:?}");
    assert_eq!(device.sim.take_problems(), problems);
}

#[test]
fn an_hd_copy_follows_its_photo_or_video() {
    use wa::message_association::AssociationType::{HD_IMAGE_DUAL_UPLOAD, HD_VIDEO_DUAL_UPLOAD};
    let device = Device::ready();
    let photo = (&b"\xff\xd8\xff pixels"[..], HD_IMAGE_DUAL_UPLOAD);
    for (content, kind) in [photo, (b"\0\0\0\x14ftypisom frames", HD_VIDEO_DUAL_UPLOAD)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let path = file.path().to_str().unwrap();
        let ids = lines(&device.sim, &["say", "--from", "Bob Sample", "--file", path, "--hd"], "");
        let [id] = &ids[..] else { panic!("{ids:?}") };
        assert_eq!(device.sim.download(&device.message(id).message), content);

        device.sim.wait_delivered();
        let last = device.sim.wire().into_iter().rfind(|it| it.tag == "message").unwrap();
        let child = device.message(last.attr("id").unwrap()).message;
        let association = &child.message_context_info.message_association;
        assert_eq!(association.association_type, Some(kind));
        assert_eq!(association.parent_message_key.id.as_ref(), Some(id));
        assert_eq!(device.sim.download(&child.associated_child_message.message), content);
    }
}

#[test]
fn passkey_prints_what_that_persons_browser_answers() {
    let (sim, options) = (Sim::start(), r#"{"challenge":"AAAA"}"#);
    let id = |answer: &str| serde_json::from_str::<Value>(answer).unwrap()["id"].take();
    let own = id(&lines(&sim, &["passkey", options], "")[0]);
    let bobs = id(&lines(&sim, &["passkey", options, "--account", "Bob Sample"], "")[0]);
    assert_eq!(own, id(&passkey::assertion(ACCOUNT, options).unwrap()));
    assert_ne!(own, bobs);
}
