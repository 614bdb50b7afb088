//! The feed as server-sent events, read as the HTML standard says that a client does.

use std::io::{BufRead, BufReader, Lines};

use serde_json::Value;
use ureq::BodyReader;
use wa_sim::{BOB, BOOK_CLUB, Post};
use wa_tests::Bed;

use super::{EVERYTHING, Gateway, open, send};
use crate::grants::CLUB;

struct EventSource {
    lines: Lines<BufReader<BodyReader<'static>>>,
    last_id: String,
}

impl EventSource {
    /// Returns once it has a place to resume from.
    fn open(gateway: &Gateway, path: &str, last_id: &str) -> Self {
        let response = open(gateway.request("GET", path).header("Last-Event-ID", last_id), b"");
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let lines = BufReader::new(response.into_body().into_reader()).lines();
        let mut source = Self { lines, last_id: String::new() };
        assert_eq!(source.block(), None);
        source
    }

    /// The data up to the next empty line.
    fn block(&mut self) -> Option<Value> {
        let mut data = None;
        loop {
            let line = self.lines.next().expect("the stream goes on").unwrap();
            match line.split_once(": ") {
                Some(("id", id)) => id.clone_into(&mut self.last_id),
                Some(("data", json)) => data = Some(serde_json::from_str(json).unwrap()),
                _ if line.is_empty() => return data,
                _ => {}
            }
        }
    }

    fn event(&mut self) -> Value {
        loop {
            if let Some(data) = self.block() {
                return data;
            }
        }
    }
}

#[test]
fn a_client_that_comes_back_misses_nothing_and_gets_nothing_twice() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    // It leaves before the first event.
    let place = EventSource::open(&gateway, "watch", "").last_id;
    bed.receive([&Post::text(BOB, "one\n\ndata: forged"), &Post::text(BOB, "two")]);
    let mut source = EventSource::open(&gateway, "watch", &place);
    let first = source.event();
    assert_eq!(first, bed.wa(&["watch", "--after", &place, "--count", "1"]).lines()[0]);
    assert_eq!(first["message"]["text"], "one\n\ndata: forged");

    let mut source = EventSource::open(&gateway, "watch?after=start", &source.last_id);
    assert_eq!(source.event()["message"]["text"], "two");
    bed.kill_daemon();
    bed.sim.say(BOB, "three");
    bed.ready();
    assert_eq!(source.event()["message"]["text"], "three");

    send(gateway.request("GET", "watch").header("Last-Event-ID", "17"), "")
        .fails(400, "usage.invalid-value");
}

#[test]
fn a_stream_shows_its_grants_chats_and_ends_with_the_grant() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &["--read", CLUB]);
    let mut source = EventSource::open(&gateway, "watch?query=book", "");
    bed.receive([&Post::text(BOB, "a private book")]);
    bed.receive(&["lunch", "a book"].map(|text| Post::text(BOB, text).in_chat(BOOK_CLUB)));
    assert_eq!(source.event()["message"]["text"], "a book");
    bed.wa(&["grants", "revoke", "remote"]).ok();
    assert_eq!(source.event()["error"]["reason"], "grant.invalid");
    assert!(source.lines.next().is_none());
}
