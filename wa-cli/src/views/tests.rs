//! Views, drawn at a fixed width and time.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use serde_json::json;
use wa_proto::{Field, Kind, Type};

use super::*;

fn drawn(command: &Command, columns: usize, envelope: &Value) -> String {
    let now: Timestamp = "2025-03-24T12:00:00Z".parse().unwrap();
    let mut screen =
        Screen::fixed(columns, now.to_zoned_datetime(TimeZone::fixed(Offset::constant(2))));
    answer(&mut screen, command, envelope);
    screen.into_text()
}

fn listed(path: &str, columns: usize, items: Value) -> String {
    drawn(Command::by_path(path).unwrap(), columns, &json!({ "items": items }))
}

#[test]
fn a_chat_reads_like_a_chat_in_local_time() {
    let messages = json!([
        {"id": "A1", "chat_title": "Book club", "sender_name": "Alice", "timestamp": "2025-03-23T16:05:00Z",
         "text": "Shall we meet on Thursday at the usual place?", "reactions": [{"emoji": "👍", "sender_name": "Bob"}]},
        {"id": "B2", "chat_title": "Book club", "outgoing": true, "timestamp": "2025-03-23T22:30:00Z", "delivery": "read",
         "reply_to_id": "A1", "text": "Here", "attachments": [{"kind": "image", "size": 2048}],
         "quoted": {"sender_name": "Alice", "kind": "text", "text": "Shall we meet on Thursday at the usual place?"}},
    ]);
    let expected = "\
Book club · Yesterday
18:05  Alice  A1
       Shall we meet on Thursday at the
       usual place?
       👍 Bob

Book club · Today
00:30  You · ✓✓ read  B2
       ↪ Alice: Shall we meet on Thursd…
       [image · 2.00 KiB]
       Here
";
    assert_eq!(listed("messages list", 40, messages), expected);
}

#[test]
fn a_table_cuts_names_and_never_ids() {
    let chats = json!([
        {"id": "1@g.us", "title": "明天下午开会讨论预算和计划", "kind": "group", "unread_count": 12},
        {"id": "22@lid", "title": "👨‍👩‍👧 Family", "kind": "private"},
        {"id": "3@g.us", "title": "👨‍👩‍👧 Family", "kind": "group"},
    ]);
    let expected = "\
CHAT                ID      UNREAD
明天下午开会讨论…               12
👨‍👩‍👧 Family           22@lid
👨‍👩‍👧 Family           3@g.us
";
    assert_eq!(listed("chats list", 34, chats), expected);
}

#[test]
fn a_type_without_a_view_is_drawn_from_its_description() {
    let runs =
        json!([{"run_id": "r1", "at": "2024-01-02T03:04:00Z", "command": "inbox", "exit_code": 0}]);
    let expected = "\
AT                COMMAND  EXIT CODE  RUN ID
2024-01-02 05:04  inbox            0  r1
";
    assert_eq!(listed("runs list", 80, runs), expected);
}

/// A value of the type with an attack in every text.
fn hostile(of: &Type, depth: usize) -> Value {
    let value = |field: &Field| {
        let value = match field.kind {
            Kind::Text | Kind::Json => json!("a\x1b]0;x\x07\u{9b}2J\r\u{202e}\u{2066}b"),
            Kind::Bool => json!(true),
            Kind::Integer | Kind::Number => json!(3),
            Kind::Time => json!("2025-01-01T00:00:00Z"),
            Kind::Span => json!("1s"),
            Kind::Enum(names) => json!(names[0].1),
            Kind::Object(inner) => hostile(inner, depth.checked_sub(1)?),
        };
        Some((field.name.to_owned(), if field.repeated { json!([value]) } else { value }))
    };
    Value::Object(of.fields.iter().filter_map(value).collect())
}

#[test]
fn no_result_of_any_command_can_steer_the_terminal() {
    for command in crate::reference::listed() {
        for columns in [1, 80] {
            let text = drawn(command, columns, &hostile(command.result, 5));
            assert!(!text.contains(|c| c != '\n' && is_hazard(c)), "{}: {text:?}", command.path);
        }
    }
}

#[test]
fn a_scope_is_its_graph_with_the_walk_drawn_on_it() {
    let scope = json!({
        "id": "rel-1", "workflow": "release", "state": "waiting",
        "graph": [
            {"name": "build", "kind": "exec", "action": "make",
             "edges": [{"when": "nodes.build.json", "to": ["approval"]}, {"to": ["end"]}]},
            {"name": "approval", "kind": "gate", "edges": [{"to": ["announce"]}]},
            {"name": "announce", "kind": "run", "action": "messages send", "edges": [{"to": ["end"]}]},
        ],
        "steps": [
            {"name": "build", "status": "done", "result": {"json": true}, "chose": ["approval"]},
            {"name": "approval", "status": "waiting"},
        ],
        "gates": [{"name": "approval", "question": "Release?", "draft": {"place": "prod"},
                   "missing_fields": [{"name": "replicas", "takes": "integer"}]}],
    });
    let expected = r#"rel-1  release  waiting

● build  exec make
│   gave: {"json":true}
├─▶ approval  when nodes.build.json  (taken)
└─▶ end  otherwise

◆ approval  gate  waiting
│
○ announce  run messages send
│
○ end

approval: Release?
  draft: {"place":"prod"}
  missing: replicas (integer)
"#;
    assert_eq!(
        drawn(Command::by_path("workflows show").unwrap(), 60, &json!({ "item": scope })),
        expected
    );
}
