//! Formats, paging, limits and errors.

use serde_json::{Value, json};
use wa_sim::{BOB, Post};
use wa_tests::{Bed, Ran, column};

use super::sh;

fn bed_with_texts(count: usize) -> (Bed, Vec<String>) {
    let bed = Bed::linked();
    bed.receive(&(0..count).map(|n| Post::text(BOB, format!("text {n}"))).collect::<Vec<_>>());
    let texts = column(&json!({ "items": bed.messages("Bob") }), "text");
    (bed, texts)
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn fields_and_lines_keep_what_was_asked_for() {
    let (bed, _) = bed_with_texts(1);
    let list = bed.wa(&["messages", "list", "Bob", "--limit=1", "--json=text,edited_at,txet"]).ok();
    assert_eq!(keys(&list), ["items", "page", "next", "missing", "meta"]);
    assert_eq!(list["items"], json!([{ "text": "text 0" }]));
    assert_eq!(list["page"]["has_more"], true);
    assert_eq!(list["missing"][0]["field"], "txet");

    let lines = bed.wa(&["--jsonl", "inbox", "--json=chat.title,messages.text"]).lines();
    assert!(
        lines.contains(&json!({"chat": {"title": "Bob Sample"}, "messages": [{"text": "text 0"}]}))
    );

    let local = bed.wa(&["commands", "--json=schemaVersion"]).ok();
    assert_eq!(keys(&local), ["item", "next", "missing", "meta"]);
    assert_eq!(local["item"], json!({ "schemaVersion": 1 }));
}

#[test]
fn all_pages_come_in_one_order() {
    let (bed, texts) = bed_with_texts(8);
    let all = bed.wa(&["messages", "list", "Bob", "--all", "--limit", "3"]).ok();
    assert_eq!((column(&all, "text"), &all["page"]["has_more"]), (texts.clone(), &json!(false)));
    let lines = bed.wa(&["messages", "list", "Bob", "--all", "--limit", "3", "--jsonl"]).lines();
    assert_eq!(column(&json!({ "items": lines }), "text"), texts);

    let chats = bed.wa(&["chats", "list", "--all", "--limit", "1"]).ok();
    assert_eq!(column(&chats, "id"), column(&bed.wa(&["chats", "list"]).ok(), "id"));
}

#[test]
fn output_past_the_limit_is_an_error_and_never_cut_json() {
    let (bed, _) = bed_with_texts(8);
    let list = |more: &[&str]| {
        bed.wa(&[&["messages", "list", "Bob", "--max-output-bytes=1500"], more].concat())
    };
    for ran in [list(&[]), list(&["--all", "--limit=2"])] {
        assert_eq!(ran.fails(2, "output.too-large")["details"]["partial"], false);
        assert_eq!(ran.stdout, "");
    }
    let lines = list(&["--jsonl"]);
    assert_eq!(lines.fails(2, "output.too-large")["details"]["partial"], true);
    assert!(lines.stdout.len() <= 1500 && !Ran { code: 0, ..lines }.lines().is_empty());
    list(&["--json=id"]).ok();
    list(&["--max-output-bytes=0"]).ok();

    let feed = bed.spawn(&["watch", "--after=start", "--max-output-bytes=1500"]);
    (0..8).for_each(|n| assert_eq!(feed.line()["message"]["text"], format!("text {n}")));
}

#[test]
fn a_write_whose_answer_cannot_be_printed_says_that_it_happened() {
    let bed = Bed::linked();
    let too_large = bed
        .wa(&["messages", "send", "Bob", "one", "--max-output-bytes=10"])
        .fails(2, "output.too-large");
    let full_disk = sh(&bed, "wa messages send Bob two > /dev/full").fails(2, "output.unwritable");
    for error in [too_large, full_disk] {
        assert_eq!(error["retry"]["safe"], false);
        let id = error["details"]["operation_id"].as_str().unwrap();
        assert_eq!(bed.wa(&["sends", "show", id]).item()["outcome"], "sent");
    }
    assert_eq!(bed.sim.received().len(), 2);
}

#[test]
fn a_closed_pipe_ends_it_quietly_even_while_nothing_is_printed() {
    let (bed, _) = bed_with_texts(1);
    for command in ["watch --after start", "commands"] {
        let ran = sh(&bed, &format!("{{ wa {command}; echo $? >&2; }} | head -c 1"));
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("{", "0\n"));
    }
}

#[test]
fn a_usage_error_is_one_object_and_starts_nothing() {
    let bed = Bed::empty();
    for (words, reason) in [
        (&["mesages", "list"][..], "usage.unknown-command"),
        (&["chats", "list", "--colour"], "usage.unknown-option"),
        (&["messages", "list"], "usage.missing-argument"),
        (&["chats", "list", "--limit", "0"], "usage.invalid-value"),
        (&["messages", "list", "Bob", "--since", "01/02/2025"], "usage.invalid-value"),
        (&["a b", "chats", "list"], "profile.invalid"),
    ] {
        let ran = bed.wa(words);
        assert_eq!(keys(&ran.fails(2, reason)), ["code", "reason", "message", "details", "retry"]);
        assert_eq!((ran.stdout.as_str(), ran.stderr.lines().count()), ("", 1));
    }
    sh(&bed, r#"wa messages send Bob "$(printf '\377')""#).fails(2, "input.invalid");
    for flag in ["--help", "--version"] {
        let ran = bed.wa(&["messages", "send", "Bob", "hi", "--json", flag]);
        assert!(
            ran.code == 0 && ran.stdout.contains("wa ") && !ran.stdout.starts_with('{'),
            "{ran:?}"
        );
    }
    assert!(!bed.paths.state.exists());
}

#[test]
fn quiet_hides_notes_and_debug_adds_the_stack() {
    let bed = Bed::linked();
    let noted = ["chats", "list", "--jsonl", "--json=nothing"];
    assert!(bed.wa(&noted).stderr.starts_with(r#"{"missing":"#));
    assert_eq!(bed.wa(&[&noted[..], &["--quiet"]].concat()).stderr, "");
    let error =
        bed.wa(&["chats", "show", "Nobody", "--quiet", "--debug"]).fails(6, "chat.not-found");
    assert_eq!(error["stack"][0], "calling /wa.v1.Chats/Show");
}

#[test]
fn the_catalogue_lists_options_and_exit_codes() {
    let bed = Bed::empty();
    let catalogue = bed.wa(&["commands", "chats", "list"]).item();
    let options = catalogue["commands"][0]["options"].as_array().unwrap();
    let option = |flag: &str| options.iter().find(|option| option["flag"] == flag).unwrap();
    assert_eq!(
        (&option("--limit")["default"], &option("--kind")["values"][1]),
        (&json!("20"), &json!("group"))
    );
    assert_eq!(catalogue["exit_codes"][14]["name"], "outcome_unknown");
    bed.wa(&["commands", "info", "chats"]).fails(2, "usage.unknown-command");
}
