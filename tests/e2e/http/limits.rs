//! Clients that send too much, too slowly, or are too many.

use std::io::Write;

use serde_json::json;
use wa_tests::Bed;

use super::{EVERYTHING, Gateway, rest_of, send};

#[test]
fn too_much_is_refused() {
    let bed = Bed::linked();
    let mut gateway = Gateway::start(&bed, &EVERYTHING);
    let long = "x".repeat(3 << 19);
    gateway
        .post("messages/send", &json!({"chat": "Bob", "text": long}))
        .fails(413, "input.too-large");
    gateway.post("/mcp", &json!({"padding": long})).fails(413, "input.too-large");
    let part =
        format!("--cut\r\nContent-Disposition: form-data; name=\"text\"\r\n\r\n{long}{long}");
    let request = gateway.request("POST", "messages/send?chat=Bob");
    send(request.header("Content-Type", "multipart/form-data; boundary=cut"), part)
        .fails(413, "input.too-large");
    // Before a byte of it has come.
    let announced = gateway.begin_post("messages/send?chat=Bob", "video/mp4", 3 << 30);
    assert!(rest_of(announced).starts_with("HTTP/1.1 413"));
    assert!(bed.sim.received().is_empty() && !gateway.process.has_ended());
}

#[test]
fn idle_connections_are_limited_and_closed() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let mut idle: Vec<_> = (0..256).map(|_| gateway.connect()).collect();
    idle[0].write_all(b"GET /openapi.json HTTP/1.1\r\nHost: local").unwrap();
    let turned_away = gateway.get("chats/list");
    turned_away.fails(503, "http.busy");
    assert!(turned_away.header("retry-after").is_some());
    for socket in idle {
        assert!(!rest_of(socket).starts_with("HTTP/1.1 200"));
    }
    bed.sim.wait_until("room", |_| gateway.get("chats/list").status == 200);
}

#[test]
fn a_body_that_stalls_is_given_up() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let stalled = ["application/json", "image/png"].map(|content_type| {
        let mut socket = gateway.begin_post("messages/send?chat=Bob", content_type, 100);
        socket.write_all(b"{").unwrap();
        socket
    });
    gateway.get("chats/list").json(200);
    for socket in stalled {
        let answer = rest_of(socket);
        assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("http.slow"), "{answer}");
    }
    assert!(bed.sim.received().is_empty());
}
