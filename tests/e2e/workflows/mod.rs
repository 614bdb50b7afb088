//! Workflows, and what their tests share.

mod agents;
mod answers;
mod crashes;
mod cursor;
mod deadlines;
mod detached;
mod examples;
mod flags;
mod guards;
mod phone;
mod templates;
mod truth;
mod verbs;
mod withheld;

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use wa_sim::{ACCOUNT, Chat, Post};
use wa_tests::{Bed, Ran, Running, column};

/// A program, a gate with two fields, a branch, and a send.
const RELEASE: &str = r#"
start = "build"
[nodes.build]
exec = ["sh", "-c", "echo build >> log; echo 2.1"]
next = "approval"
[nodes.approval]
gate = "Release {{ nodes.build.stdout }}?"
schema.required = ["environment", "replicas"]
schema.properties = { environment.enum = ["staging", "prod"], replicas.type = "integer" }
branch = [{ when = "nodes.approval.environment == 'prod'", to = "announce" }]
next = "end"
[nodes.announce]
run = "messages send"
args = { chat = "Bob Sample", text = "{{ nodes.build.stdout }} on {{ nodes.approval.replicas }}" }
next = "end"
[epilogue]
result = { announced = { expr = "nodes.announce is defined" } }
"#;
const PROD: &str = r#"{"environment":"prod","replicas":3}"#;

/// A program that logs its start and stays until there is a file `go`, and then a send.
const SLOW: &str = r#"
start = "work"
[nodes.work]
exec = ["sh", "-c", "echo work >> log; while [ -e log ] && [ ! -e go ]; do sleep 0.02; done; echo made"]
next = "send"
[nodes.send]
run = "messages send"
args = { chat = "Bob Sample", text = "it is {{ nodes.work.stdout }}" }
next = "end"
"#;

const SEND: &str = r#"
start = "send"
nodes.send = { run = "messages send", args = { chat = "Bob Sample", text = "hello" }, next = "end" }
"#;

/// A linked bed with the workflow `job` in the file `job.toml`.
struct Flow(Bed);

impl Deref for Flow {
    type Target = Bed;

    fn deref(&self) -> &Bed {
        &self.0
    }
}

impl Flow {
    fn new(body: &str) -> Self {
        let flow = Self(Bed::linked());
        flow.write("job", body);
        flow
    }

    fn write(&self, name: &str, body: &str) {
        let file = self.folder().join(format!("{name}.toml"));
        fs::write(
            &file,
            format!("#!/usr/bin/env -S wa workflows run\nversion = 1\nname = \"{name}\"\n{body}"),
        )
        .unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Moves `job` into the folder where an agent can start it.
    fn install(&self) {
        let folder = self.paths.config.join("workflows");
        fs::create_dir_all(&folder).unwrap();
        fs::rename(self.folder().join("job.toml"), folder.join("job.toml")).unwrap();
    }

    /// Starts `wa workflows` with these words, none of which holds a space.
    fn start(&self, words: &str) -> Running {
        self.spawn(&["workflows"].into_iter().chain(words.split(' ')).collect::<Vec<_>>())
    }

    #[track_caller]
    fn verb(&self, words: &str) -> Ran {
        self.start(words).finish()
    }

    /// Starts a scope of `job`, which must come to a gate.
    #[track_caller]
    fn park(&self, id: &str) -> Value {
        blocked(&self.verb(&format!("run job.toml --wf-run-id {id}")))
    }

    #[track_caller]
    fn show(&self, id: &str) -> Value {
        self.verb(&format!("show {id}")).item()
    }

    #[track_caller]
    fn ids(&self, filters: &str) -> Vec<String> {
        column(&self.verb(format!("list {filters}").trim()).ok(), "id")
    }

    #[track_caller]
    fn until_state(&self, id: &str, state: &str) -> Value {
        self.until(&["workflows", "show", id], |shown| shown["item"]["state"] == state)["item"]
            .take()
    }

    /// The lines that the workflow's programs have logged.
    fn logged(&self) -> Vec<String> {
        fs::read_to_string(self.folder().join("log"))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Starts a scope of `job`, and waits until its program has logged a further line.
    #[track_caller]
    fn start_working(&self, id: &str) -> Running {
        let before = self.logged().len();
        let runner = self.start(&format!("run job.toml --wf-run-id {id}"));
        self.sim.wait_until("the program", |_| self.logged().len() > before);
        runner
    }

    fn touch(&self, name: &str) {
        fs::write(self.folder().join(name), "").unwrap();
    }

    /// What other people's phones have received.
    fn texts(&self) -> Vec<String> {
        self.sim.received().into_iter().filter_map(|copy| copy.text).collect()
    }

    /// Waits for a message from wa that holds `text`, and gives it as a post that can be answered.
    #[track_caller]
    fn sent(&self, chat: impl Into<Chat>, text: &str) -> Post {
        crate::outbox::seen_on_phone(self, chat, text)
    }
}

/// The scope in the envelope of a walk that must have come to a gate.
#[track_caller]
fn blocked(ran: &Ran) -> Value {
    assert_eq!((ran.code, ran.stderr.as_str()), (15, ""), "{ran:#?}");
    serde_json::from_str::<Value>(&ran.stdout).unwrap()["item"].take()
}

#[track_caller]
fn step<'a>(scope: &'a Value, name: &str) -> &'a Value {
    let found = scope["steps"].as_array().unwrap().iter().find(|step| step["name"] == name);
    found.unwrap_or_else(|| panic!("no step {name} in {scope:#}"))
}

fn gates(scope: &Value) -> Vec<String> {
    column(&json!({"items": scope["gates"]}), "name")
}
