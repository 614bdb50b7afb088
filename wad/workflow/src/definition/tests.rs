//! Each mistake in a file is named by its line and its node.

use proptest::prelude::*;
use serde_json::json;

use super::Definition;

const FILE: &str = r#"version = 1
name = "announce"
start = "draft"

[input]
type = "object"
properties.chat.type = "string"

[nodes.draft]
exec = ["git", "log", "-1"]
next = "approval"

[nodes.approval]
gate = """Announce
{{ nodes.draft.stdout }}?"""
ask = { chat = "me" }
branch = [{ when = "nodes.approval.approved", to = "send" }]
next = "end"
schema = { type = "object", required = ["approved"], properties.approved.type = "boolean" }
tools.history = { run = "messages list", bind = { chat = { expr = "input.chat" }, limit = 5 } }

[nodes.send]
run = "messages send"
args = { chat = { expr = "input.chat" }, text = "Released: {{ nodes.draft.stdout }}" }
next = "end"

[epilogue]
result = { announced = { expr = "nodes.send is defined" } }
"#;

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let windows = format!("\u{feff}{}\r\n\r\n", FILE.replace('\n', "\r\n"));
    let definition = Definition::checked(&windows, "f").unwrap();
    assert_eq!(
        definition.question("approval").unwrap().text,
        "Announce\n{{ nodes.draft.stdout }}?"
    );
}

#[test]
fn a_mistake_is_named_by_line_node_and_fix() {
    for (right, wrong, line, node, fix) in [
        ("version = 1", "version = 2", 1, None, "version = 1"),
        ("name = \"announce\"", "name = \"a b\"", 2, None, "letters"),
        ("start = \"draft\"", "start = \"drat\"", 3, None, "draft, approval, send"),
        ("start = \"draft\"", "start = draft", 3, None, "not valid TOML"),
        ("chat.type = \"string\"", "chat.type = \"text\"", 5, None, "JSON Schema"),
        ("[\"git\", \"log\", \"-1\"]", "\"git log\"", 10, Some("draft"), "a list"),
        ("\"-1\"", "\"{{ nodes.send.item }}\"", 10, Some("draft"), "comes before"),
        ("next = \"approval\"", "nxt = \"approval\"", 11, Some("draft"), "next"),
        ("next = \"approval\"", "", 9, Some("draft"), "`next` is missing"),
        ("next = \"approval\"", "gate = \"?\"", 11, Some("draft"), "Keep one"),
        ("next = \"approval\"", "next = \"send\"", 13, Some("approval"), "No path"),
        ("to = \"send\"", "to = \"draft\"", 9, Some("draft"), "back to itself"),
        ("to = \"send\"", "to = \"sned\"", 17, Some("approval"), "no node"),
        ("approval.approved\"", "approval.aproved\"", 17, Some("approval"), "one of approved"),
        ("stdout }}?", "stdout ?", 14, Some("approval"), "syntax error"),
        ("{ chat = \"me\" }", "{}", 16, Some("approval"), "`chat` is missing"),
        ("\"messages list\"", "\"workflows answer\"", 20, Some("approval"), "cannot run"),
        ("limit = 5", "limit = 0", 20, Some("approval"), "takes 1 to"),
        ("\"messages send\"", "\"message send\"", 23, Some("send"), "wa commands"),
        ("\"messages send\"", "\"recipients add\"", 23, Some("send"), "cannot run"),
        ("\"messages send\"", "\"setup\"", 23, Some("send"), "cannot run"),
        ("\"messages send\"", "\"watch\"", 23, Some("send"), "one-shot"),
        ("text = \"Rel", "txt = \"Rel", 24, Some("send"), "chat, text"),
        (
            "args = { chat = { expr = \"input.chat\" },",
            "args = {",
            24,
            Some("send"),
            "needs `chat`",
        ),
        ("Released: {{ nodes.draft.stdout", "{{ input.caht", 24, Some("send"), "one of chat"),
        ("nodes.send is", "node.send is", 28, Some("epilogue"), "input, nodes"),
    ] {
        assert!(FILE.contains(right), "{right}");
        let error = Definition::checked(&FILE.replacen(right, wrong, 1), "f").err().expect(wrong);
        let details = error.details();
        assert_eq!(error.reason(), "workflow.invalid", "{wrong}");
        assert_eq!(
            (&details["line"], details.get("node")),
            (&json!(line), node.map(|it| json!(it)).as_ref()),
            "{error}"
        );
        assert!(error.message().contains(fix), "{wrong}: {error}");
    }
}

proptest! {
    #![proptest_config(wa_seeded::config(64))]

    #[test]
    fn a_damaged_file_is_read_or_refused_by_line(at in 0..FILE.len(), cut in 0..30usize, put in r#"[\[\]{}"=.,a1|\n]{0,3}"#) {
        let damaged = format!("{}{put}{}", &FILE[..at], &FILE[(at + cut).min(FILE.len())..]);
        match Definition::checked(&damaged, "f") {
            Ok(definition) => prop_assert_eq!(definition.in_order().len(), definition.nodes.len()),
            Err(error) => {
                let line = error.details()["line"].as_u64().unwrap() as usize;
                prop_assert!(line <= damaged.lines().count() + 1, "{error}");
            }
        }
    }
}
