//! Getting about: the list, the switcher, search, and what waits.

use std::fs;

use wa_sim::{ALICE, ALICE_OTHER, BOB, BOOK_CLUB, Post, STRANGER, history};
use wa_tests::{Bed, now};

use super::{DOWN, PAGE_UP, UP, arrived, chat, control, is_selected, start};

#[test]
fn each_way_leads_to_its_chat_and_text_stays_with_its_own() {
    let bed = Bed::linked();
    let mut terminal = start(bed.command(&["chat"]));
    terminal.type_in(&format!("{DOWN}\rfor Bob"));
    terminal.type_in(&format!("{}bkcl\r", control('k')));
    terminal.sees("3 members");
    terminal.sees("✎ for Bob");

    bed.receive([&Post::text(ALICE_OTHER, "A parcel again")]);
    // All at once, as over a slow line.
    terminal.type_in(&format!("{}Thanks\r{}bob\r", control('n'), control('k')));
    terminal.sees("> for Bob");
    arrived(&bed, 1);
    terminal.type_in("\r");
    let copies = bed.sim.wait_received(2).into_iter().map(|copy| (copy.to, copy.text.unwrap()));
    assert!(copies.eq([(ALICE_OTHER.id(), "Thanks".into()), (BOB.id(), "for Bob".into())]));
}

#[test]
fn a_number_without_a_chat_can_be_written_to() {
    let bed = Bed::linked();
    let mut terminal = chat(&bed, &format!("+{}", STRANGER.number));
    terminal.type_in("Hello\rand more");
    terminal.sees("✓✓");
    terminal.sees("> and more");
    assert_eq!(bed.sim.wait_received(1)[0].to, STRANGER.id());
    drop(terminal);
    bed.receive([&Post::text(STRANGER, "Who is this?")]);
    chat(&bed, &STRANGER.id()).sees("> and more");
}

#[test]
fn search_jumps_to_its_hit_and_a_long_chat_scrolls_to_both_ends() {
    let bed = Bed::linked();
    let post =
        |number: i64| Post::text(ALICE, format!("note n{number}x")).at(now() - 1000 + number);
    bed.sim.push_history(&history::chunk((0..300).map(post)));
    bed.until(&["search", "messages", "n299x"], |found| found["items"].get(0).is_some());
    let mut terminal = chat(&bed, "Bob");
    terminal.type_in(&format!("{}n120x\r", control('f')));
    terminal.until(|screen| is_selected(screen, "n120x"));
    for number in 121..300 {
        terminal.type_in(DOWN);
        terminal.until(|screen| is_selected(screen, &format!("n{number}x")));
    }
    bed.sim.say(ALICE, "newest");
    terminal.escape_until(|screen| screen.contains("       newest"));
    terminal.type_in(UP);
    for number in (4..=292).rev().step_by(8) {
        terminal.type_in(PAGE_UP);
        terminal.until(|screen| is_selected(screen, &format!("n{number}x")));
    }
}

#[test]
fn drafts_and_gates_are_answered_there() {
    let bed = Bed::linked();
    let mut terminal = chat(&bed, &BOOK_CLUB.to_string());
    assert_eq!(bed.wa(&["messages", "send", "Bob", "Thursday works.", "--draft"]).code, 15);
    terminal.sees("1 waiting for you");
    terminal.type_in(&format!("{}\r", control('t')));
    terminal.sees("To Bob Sample");
    terminal.type_in("y");
    assert_eq!(arrived(&bed, 1), ["Thursday works."]);
    terminal.until(|screen| !screen.contains("waiting for you"));

    let flow = r#"
        version = 1
        name = "release"
        start = "ask"
        [nodes.ask]
        gate = "Ship it?"
        next = "end"
        schema = { type = "object", required = ["ok", "tag"], properties = { ok = { type = "boolean" }, tag = { type = "string" } } }
        [epilogue]
        result = { expr = "nodes.ask" }
    "#;
    fs::write(bed.folder().join("flow.toml"), flow).unwrap();
    assert_eq!(bed.wa(&["workflows", "run", "flow.toml", "--wf-run-id", "r1"]).code, 15);
    terminal.sees("1 waiting for you");
    terminal.type_in(&format!("{}\r", control('t')));
    terminal.sees("Ship it?");
    terminal.type_in("n17\r");
    terminal.sees("The gate has its answer.");
    let result = bed.wa(&["workflows", "resume", "r1"]).item()["result"].take();
    assert_eq!(result, serde_json::json!({ "ok": false, "tag": "17" }));
}
