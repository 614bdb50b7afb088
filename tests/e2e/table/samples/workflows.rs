//! The workflow verbs, on one scope from its start to its purge.

use std::fs;

use wa_tests::Bed;

use super::Sample;

const FILE: &str = r#"
version = 1
name = "sample"
start = "first"
[nodes.first]
gate = "Go on?"
ask.chat = "me"
tools.chats.run = "chats list"
next = "second"
[nodes.second]
gate = "Really?"
next = "die"
[nodes.die]
exec = ["sh", "-c", "kill -KILL $PPID"]
next = "end"
"#;

pub const SAMPLES: &[Sample] = &[
    Sample("workflows run", |bed| {
        fs::write(bed.folder().join("sample.toml"), FILE).unwrap();
        words!["sample.toml", "--wf-run-id", "a", "--input", r#"{"note":"private"}"#]
    }),
    Sample("workflows list", |_| words![]),
    Sample("workflows gate-tool", |_| words!["a", "chats", "--set", "limit=1"]),
    Sample("workflows answer", |_| words!["a", "first", "--set", "approved=true"]),
    Sample("workflows resume", |_| words!["a"]),
    Sample("workflows show", |_| words!["a"]),
    Sample("workflows reclaim", abandoned),
    Sample("workflows cancel", |_| words!["a"]),
    Sample("workflows purge", |_| words![]),
    Sample("workflows serve", |bed| {
        let file = "version = 1\nname = 'served'\nstart = 'ok'\nnodes.ok = { gate = '?', next = 'work' }\n\
                    nodes.work = { exec = ['true'], next = 'end' }";
        fs::write(bed.folder().join("served.toml"), file).unwrap();
        bed.wa(&["workflows", "run", "served.toml", "--wf-run-id", "b", "--detach"]);
        bed.wa(&["workflows", "answer", "b", "ok", "--set", "approved=true"]).ok();
        words![]
    }),
];

/// The last step kills its own runner.
fn abandoned(bed: &Bed) -> Vec<String> {
    bed.settings("workflow_lease = 1");
    bed.wa(&["workflows", "resume", "a", "--input", r#"{"approved":true}"#]);
    bed.until(&["workflows", "show", "a"], |shown| shown["item"]["state"] == "abandoned");
    words!["a"]
}
