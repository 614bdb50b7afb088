//! The rules between arguments: a dry run, the schema and the daemon all know them.

use serde_json::{Value, json};
use wa_proto::Command;
use wa_tests::Bed;

const CONFLICT: &str = "usage.conflicting-options";
const MISSING: &str = "usage.missing-argument";

fn broken() -> Vec<(&'static str, Value, &'static str)> {
    vec![
        ("messages send", json!({"chat": "Bob", "text": "a", "contact": ["Alice"]}), CONFLICT),
        (
            "messages send",
            json!({"chat": "Bob", "location": "1,2", "contact": ["Alice"]}),
            CONFLICT,
        ),
        ("messages send", json!({"chat": "Bob", "text": "a", "voice": true}), MISSING),
        ("messages download", json!({"chat": "Bob"}), MISSING),
        ("messages download", json!({"chat": "Bob", "id": ["A"], "all": true}), CONFLICT),
        ("chats typing", json!({"chat": "Bob", "recording": true, "stop": true}), CONFLICT),
        ("chats update", json!({"chat": "Book club"}), MISSING),
        ("contacts alias", json!({"person": "Bob"}), MISSING),
        ("contacts alias", json!({"person": "Bob", "name": "B", "remove": true}), CONFLICT),
        ("polls vote", json!({"chat": "Bob", "id": "A"}), MISSING),
        ("account update", json!({}), MISSING),
        ("workflows answer", json!({"id": "a", "gate": "b", "replace": true}), CONFLICT),
        ("workflows show", json!({}), MISSING),
    ]
}

fn words(path: &str, arguments: &Value) -> Vec<String> {
    let mut words: Vec<_> = path.split(' ').map(str::to_owned).collect();
    for (name, value) in arguments.as_object().unwrap() {
        let arg = Command::by_path(path).unwrap().arg(name).unwrap();
        if arg.position.is_none() {
            words.push(arg.label());
        }
        words.extend(value.as_str().or(value[0].as_str()).map(str::to_owned));
    }
    words
}

fn fits_schema(bed: &Bed, path: &str, arguments: &Value) -> bool {
    let schema = bed.wa(&["commands", "info", path]).item()["input_schema"].take();
    jsonschema::is_valid(&schema, arguments)
}

#[test]
fn a_dry_run_and_the_schema_refuse_what_the_daemon_refuses() {
    let bed = Bed::linked();
    for (path, arguments, reason) in broken() {
        let refusal = bed.grpc(path, arguments.clone()).unwrap_err();
        assert_eq!(refusal.reason(), reason, "{path} {arguments}");
        let words = words(path, &arguments);
        let words: Vec<_> = words.iter().map(String::as_str).chain(["--dry-run"]).collect();
        assert_eq!(bed.wa(&words).fails(2, reason)["message"], refusal.message());
        assert!(!fits_schema(&bed, path, &arguments), "{path} {arguments}");
    }
    assert!(bed.sim.received().is_empty());
}

#[test]
fn a_switch_that_is_off_and_an_empty_list_break_no_rule() {
    let bed = Bed::linked();
    let arguments = json!({"chat": "Bob", "text": "a", "voice": false, "contact": []});
    assert!(fits_schema(&bed, "messages send", &arguments));
    bed.grpc("messages send", arguments).unwrap();
    assert_eq!(bed.sim.wait_for("the message", |sim| sim.received().pop()).text.unwrap(), "a");
}
