//! The command line, parsed without running anything.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::reference;

fn parsed(words: &[&str]) -> Result<Line> {
    let paths = Paths { state: "/nonexistent".into(), config: "/nonexistent".into() };
    parse(&words.iter().map(OsString::from).collect::<Vec<_>>(), &paths, true)
}

fn invocation(words: &[&str]) -> Invocation {
    match parsed(words) {
        Ok(Line::Run(invocation)) => *invocation,
        Ok(_) => panic!("{words:?} runs nothing"),
        Err(error) => panic!("{words:?}: {error}"),
    }
}

fn refusal(line: &str) -> Error {
    parsed(&line.split(' ').collect::<Vec<_>>()).err().unwrap_or_else(|| panic!("{line} parses"))
}

#[test]
fn a_global_flag_may_stand_anywhere() {
    let words = ["work", "messages", "send", "Bob", "hello"];
    for at in 0..=words.len() {
        let flags = ["--timeout", "2m", "--json=id", "--yes"];
        let Invocation { request, output, .. } =
            invocation(&[&words[..at], &flags, &words[at..]].concat());
        assert_eq!(Value::from(request.arguments), json!({"chat": "Bob", "text": "hello"}));
        assert_eq!(request.profile.unwrap().as_str(), "work");
        assert_eq!(request.timeout.unwrap().as_secs(), 120);
        assert!(request.call.yes && !request.call.allow_dangerous && output.fields.is_some());
    }
}

#[test]
fn after_two_dashes_everything_is_text() {
    let sent = invocation(&["work", "messages", "send", "Bob", "--", "--help"]);
    assert_eq!(sent.request.arguments["text"], "--help");
}

#[test]
fn a_value_may_be_negative_but_never_a_flag() {
    let listed = invocation(&["work", "messages", "list", "Bob", "--since", "-2h"]);
    assert_eq!(listed.request.arguments["since"], "-2h");
    let forgotten = refusal("work messages send Bob hi --operation-id --dry-run");
    assert!(forgotten.is(Reason::MissingArgument), "{forgotten}");
}

#[test]
fn a_mistake_gets_its_reason_and_a_way_out() {
    for (line, reason, advice) in [
        ("mesages list", Reason::UnknownCommand, "Did you mean `messages`?"),
        ("work messages lsit", Reason::UnknownCommand, "Did you mean `messages list`?"),
        ("reply Bob hi", Reason::UnknownCommand, "\"reply\". Did you mean `messages send CHAT"),
        ("frobnicate Bob hi", Reason::UnknownCommand, "no command \"frobnicate\""),
        ("work messages reply Bob", Reason::UnknownCommand, "--reply-to last"),
        ("work messages list Bob --at 9", Reason::UnknownOption, "`messages send` has it"),
        ("work messages send Bob --schedule 9", Reason::UnknownOption, "Did you mean --at?"),
        ("work messages send --to Bob", Reason::UnknownOption, "Give CHAT as an argument"),
        ("work messages send Bob --flie a", Reason::UnknownOption, "Did you mean --file?"),
        ("work messages send Bob --reply 1", Reason::UnknownOption, "Did you mean --reply-to?"),
        ("work send Bob hi", Reason::UnknownCommand, "`messages send`"),
        ("send Bob hi", Reason::UnknownCommand, "`messages send`"),
        ("work messages", Reason::UnknownCommand, "`messages` has: "),
        ("work preview", Reason::UnknownCommand, "There is no command"),
        ("work chats list --limt 5", Reason::UnknownOption, "Did you mean --limit?"),
        ("work messages send Bob hello there", Reason::UnknownOption, "Put quotes"),
        ("work chats list --operation-id a", Reason::UnknownOption, "no option"),
        ("work chats list --limit 1 --limit 2", Reason::ConflictingOptions, "--limit is given"),
        ("work chats list --limit", Reason::MissingArgument, "--limit needs a value"),
        ("work chats list --yes=no", Reason::InvalidValue, "--yes takes no value"),
        ("work chats list --timeout soon", Reason::InvalidValue, "such as 500ms"),
        ("work chats list --json=", Reason::InvalidValue, "--json takes fields"),
        ("../x chats list", Reason::ProfileInvalid, "cannot name a profile"),
    ] {
        let error = refusal(line);
        assert!(error.is(reason) && error.message().contains(advice), "{line}: {error:?}");
    }
}

#[test]
fn help_is_found_in_each_spelling() {
    for words in [&["help", "chats", "list"][..], &["work", "chats", "-h", "list"]] {
        assert!(matches!(parsed(words), Ok(Line::Help(topic)) if topic == "chats list"));
    }
}

#[test]
fn every_example_is_a_valid_use_of_its_command() {
    for command in reference::listed() {
        for example in command.examples {
            // A shell splits the words. Of a pipeline, only the part that runs `wa` counts.
            let own =
                example.split(['|', '>', '<']).map(str::trim).find(|it| it.starts_with("wa "));
            let script = format!("set -f; printf '%s\\0' {}", own.expect(example));
            let split = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            let words = String::from_utf8(split.stdout).unwrap();
            let request =
                invocation(&words.split_terminator('\0').skip(1).collect::<Vec<_>>()).request;
            assert_eq!(request.command.path, command.path, "{example}");
            if request.all_pages && command.path == "chats mark-read" {
                assert!(request.arguments.is_empty(), "{example}");
                continue;
            }
            let checked = crate::drivers::check_typed(command, request.arguments);
            assert!(checked.is_ok(), "{example}: {checked:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_after_two_dashes_arrives_unchanged(chat in ".{0,12}", text in "(-|--|--json|-5)?.{0,12}") {
        let sent = invocation(&["work", "messages", "send", "--", &chat, &text]);
        prop_assert_eq!(Value::from(sent.request.arguments), json!({"chat": chat, "text": text}));
    }

    #[test]
    fn any_words_give_a_line_or_a_usage_error(
        words in prop::collection::vec("chats|list|help|commands|info|--|-|--json|--limit|--timeout|.{0,4}", 0..6)
    ) {
        if let Err(error) = parsed(&words.iter().map(String::as_str).collect::<Vec<_>>()) {
            prop_assert_eq!(error.exit(), wa_common::Exit::Validation);
        }
    }
}
