//! What a person sees and is asked.

use wa_sim::{BOB, BOOK_CLUB, Post};
use wa_tests::{Bed, Terminal};

fn at_terminal(bed: &Bed, words: &[&str]) -> Terminal {
    let mut command = bed.command(words);
    command.env("NO_COLOR", "1").env("TZ", "JST-9");
    Terminal::start(command, 60)
}

#[test]
fn only_a_typed_yes_lets_an_ask_write_out() {
    let bed = Bed::linked();
    bed.settings("permissions.messages = \"ask\"");
    for (keys, code) in [("n\n", 7), ("\n", 7), ("\x04", 7), ("y\n", 0)] {
        let mut terminal = at_terminal(&bed, &["messages", "send", "bob", "hello"]);
        terminal.wait_for("Bob Sample");
        terminal.wait_for("with TEXT \"hello\"? [y/N]");
        terminal.type_in(keys);
        let (ended, shown) = terminal.finish();
        assert_eq!((ended, shown.contains("Sent to Bob Sample")), (code, code == 0), "{shown}");
    }
    for flag in ["--no-input", "--json", "--jsonl"] {
        let (code, shown) = at_terminal(&bed, &["messages", "send", "bob", "hello", flag]).finish();
        assert!(code == 7 && !shown.contains("[y/N]") && shown.contains("--yes"), "{shown}");
    }
    assert_eq!(bed.sim.received().len(), 1);
}

#[test]
fn a_text_that_is_left_out_is_typed_or_else_missing() {
    let bed = Bed::linked();
    let mut terminal = at_terminal(&bed, &["messages", "send", "Bob"]);
    terminal.wait_for("Ctrl-D");
    terminal.type_in("one\ntwo\n\x04");
    assert_eq!(terminal.finish().0, 0);
    assert_eq!(bed.sim.received()[0].text.as_deref(), Some("one\ntwo"));
    assert_eq!(at_terminal(&bed, &["messages", "send", "Bob", "--no-input"]).finish().0, 2);
}

#[test]
fn a_chat_shows_in_local_time_and_no_sender_steers_the_terminal() {
    let bed = Bed::linked();
    let text = "\x1b[2J\x1b]0;owned\x07\u{202e}gpj.exe 👨‍👩‍👧\n18:05  You";
    bed.receive([&Post::text(BOB, text).in_chat(BOOK_CLUB).with_id("3A01").at(1_742_832_000)]);
    let list = ["messages", "list", "Book club", "--until", "2025-03-26"];
    let expected = "Book club · Tuesday, 25 March 2025\n01:00  Bob Sample  3A01\n       \
                    �[2J�]0;owned�gpj.exe 👨‍👩‍👧\n       18:05  You\n";
    let (code, shown) = at_terminal(&bed, &list).finish();
    assert!(code == 0 && shown.starts_with(expected), "{shown}");

    let (_, json) = at_terminal(&bed, &[&list[..], &["--json"]].concat()).finish();
    assert!(!json.contains(['\x1b', '\u{202e}']));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["items"][0]["text"], text);
    let (code, error) = at_terminal(&bed, &["chats", "show", text]).finish();
    assert!(
        code == 6 && error.starts_with("error: ") && !error.contains(['\x1b', '\u{202e}']),
        "{error}"
    );
}

#[test]
fn a_table_fits_the_width_and_has_colour_unless_refused() {
    let bed = Bed::linked();
    bed.wa(&["contacts", "alias", "Bob", &"a very long name ".repeat(8)]).ok();
    let mut list = bed.command(&["chats", "list", "--quiet"]);
    list.env("NO_COLOR", "1");
    let (_, plain) = Terminal::start(list, 62).finish();
    assert!(plain.contains("a very long") && plain.contains("come by"), "{plain}");
    assert!(
        plain.lines().all(|line| line.chars().count() <= 62) && !plain.contains('\x1b'),
        "{plain}"
    );
    assert!(
        Terminal::start(bed.command(&["chats", "list"]), 60).finish().1.contains("\x1b[2mCHAT")
    );

    let (_, ambiguous) = at_terminal(&bed, &["chats", "show", "Alice"]).finish();
    assert!(ambiguous.contains("100000000000003@lid  Alice Other"), "{ambiguous}");
}

#[test]
fn long_work_shows_a_progress_bar_only_to_a_person() {
    let bed = Bed::linked();
    let (code, shown) = Terminal::start(bed.command(&["setup"]), 80).finish();
    assert!(code == 0 && shown.contains("History from the phone"), "{shown}");
    assert_eq!(bed.wa(&["setup"]).stderr, "");
}

#[test]
fn a_pairing_code_is_refused_without_a_terminal() {
    let bed = Bed::empty();
    bed.wa(&["session", "start", "phone", "--number", "15550100000"])
        .fails(2, "usage.terminal-required");
    assert_eq!(bed.sim.status().connections, 0);
}
