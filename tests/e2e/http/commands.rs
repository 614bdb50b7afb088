//! Commands as routes: their arguments, envelopes and statuses.

use std::fs;

use serde_json::json;
use wa_sim::{BOB, Fault, Post};
use wa_tests::Bed;

use super::{EVERYTHING, Gateway, send, send_json};
use crate::grants::texts;

#[test]
fn a_read_answers_as_the_command_line_does() {
    let bed = Bed::linked();
    bed.receive([&Post::text(BOB, "one"), &Post::text(BOB, "two")]);
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let mut typed = bed.command(&["messages", "list", "Bob Sample", "--limit", "1"]);
    let typed = wa_tests::Running::start(typed.env("WA_TOKEN", &gateway.token), "").finish().ok();
    let by_get = gateway.get("messages/list?chat=Bob%20Sample&limit=1").json(200);
    let by_post = gateway.post("messages/list", &json!({"chat": "Bob", "limit": 1})).json(200);
    for envelope in [by_get, by_post] {
        assert_eq!((&envelope["items"], &envelope["page"]), (&typed["items"], &typed["page"]));
    }
    let narrow = gateway.get("messages/list?chat=Bob&limit=1&fields=text").json(200);
    assert_eq!(narrow["items"], json!([{"text": "two"}]));

    gateway.get("messages/list").fails(400, "usage.missing-argument");
    gateway.get("messages/list?chat=Bob&limit=many").fails(400, "usage.invalid-value");
    gateway.get("messages/list?chat=Bob&limt=1").fails(400, "usage.unknown-option");
    gateway.get("chats/list?timeout=0").fails(400, "usage.invalid-value");
    gateway.get("messages/lst").fails(404, "usage.unknown-command");
}

#[test]
fn a_key_sends_once_in_whatever_form_the_arguments_come() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let keyed = |path| gateway.request("POST", path).header("Idempotency-Key", "door-17");
    let arguments = json!({"chat": "Bob", "text": "Tür & 1+1"});
    assert_eq!(send_json(keyed("messages/send"), &arguments).item()["replayed"], false);
    let form = "chat=Bob&text=T%C3%BCr+%26+1%2B1";
    let in_query = format!("messages/send?{form}");
    let marked = format!("\u{feff}{arguments}\r\n");
    for (path, content_type, body) in [
        ("messages/send", "application/x-www-form-urlencoded", form),
        ("messages/send", "Application/JSON; charset=utf-8", marked.as_str()),
        (in_query.as_str(), "text/plain", ""),
    ] {
        let reply = send(keyed(path).header("Content-Type", content_type), body);
        assert_eq!(reply.item()["replayed"], true, "{content_type}");
    }
    send_json(keyed("messages/send"), &json!({"chat": "Bob", "text": "other"}))
        .fails(409, "operation.conflict");
    send_json(keyed("/mcp"), &json!({})).fails(400, "usage.unknown-option");
    assert_eq!(texts(&bed), ["Tür & 1+1"]);
}

#[test]
fn a_body_that_could_be_misread_sends_nothing() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let (json, form) = ("application/json", "application/x-www-form-urlencoded");
    for (content_type, body, status, reason) in [
        (json, &b"{\"text\": \"two\nlines\"}"[..], 400, "input.invalid"),
        (json, b"{\"text\": \"T\xfcr\"}", 400, "input.invalid"),
        (json, br#"{"chat": "Alice", "text": "hi"}"#, 400, "usage.conflicting-options"),
        ("application/ld+json", b"[]", 400, "input.invalid"),
        (form, b"text", 400, "usage.invalid-value"),
        (form, b"text=T%FCr", 400, "input.invalid"),
        (form, br#"{"text": "hi"}"#, 415, "http.media-type"),
        ("text/plain", b"hi", 415, "http.media-type"),
        ("multipart/form-data", b"hi", 400, "input.invalid"),
    ] {
        let request = gateway.request("POST", "messages/send?chat=Bob");
        send(request.header("Content-Type", content_type), body).fails(status, reason);
    }
    assert!(bed.sim.received().is_empty());
}

#[test]
fn an_unknown_outcome_invites_no_blind_retry() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    bed.sim.fault(Fault::AckLost);
    let reply = gateway.post("messages/send", &json!({"chat": "Bob", "text": "hi"}));
    let error = reply.json(424)["error"].take();
    assert_eq!((reply.header("retry-after"), &error["retry"]["safe"]), (None, &json!(false)));

    bed.ready();
    let again =
        json!({"chat": "Bob", "text": "hi", "operation_id": error["details"]["operation_id"]});
    gateway.post("messages/send", &again).item();
    assert_eq!(texts(&bed), ["hi"]);
}

#[test]
fn a_refusal_a_limit_and_a_wait_each_have_their_status() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &["--write-all", "--sends-per-hour", "1"]);
    let arguments = json!({"chat": "Bob", "text": "hi"});
    bed.sim.fault(Fault::Nack { code: 479 });
    gateway.post("messages/send", &arguments).fails(422, "message.rejected");
    gateway.post("messages/send", &arguments).item();
    let limited = gateway.post("messages/send", &arguments);
    limited.fails(429, "limit.hourly");
    let wait: u64 = limited.header("retry-after").unwrap().parse().unwrap();
    assert!((3000..=3600).contains(&wait), "{wait}");
    let queued = gateway.post("messages/send?queue", &arguments).json(202);
    assert_eq!(queued["item"]["outbox"]["state"], "queued");
    assert_eq!(texts(&bed), ["hi"]);
}

#[test]
fn a_workflow_waits_at_its_gate_under_the_key() {
    let bed = Bed::linked();
    let folder = bed.paths.config.join("workflows");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("announce.toml"), include_str!("../../clients/announce.toml")).unwrap();
    let gateway = Gateway::start(&bed, &["--write-all", "--permission=workflows=allow"]);
    for _ in 0..2 {
        let request = gateway.request("POST", "workflows/run").header("Idempotency-Key", "v2");
        assert_eq!(send_json(request, &json!({"file": "announce"})).json(202)["item"]["id"], "v2");
    }
    let answer = json!({"id": "v2", "input": {"version": "2.1"}});
    assert_eq!(gateway.post("workflows/resume", &answer).item()["state"], "completed");
    assert_eq!(texts(&bed), ["Released 2.1"]);
}

#[test]
fn it_outlives_the_daemon_and_names_a_port_that_is_taken() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    gateway.get("chats/list").json(200);
    bed.kill_daemon();
    gateway.post("messages/send", &json!({"chat": "Bob", "text": "hi"})).item();
    assert_eq!(texts(&bed), ["hi"]);
    let address = gateway.url.trim_start_matches("http://");
    bed.wa(&["http", "--listen", address]).fails(3, "http.cannot-listen");
    bed.wa(&["http", "--listen", "everywhere"]).fails(2, "usage.invalid-value");
}
