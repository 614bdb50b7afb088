//! `wa mcp`, spoken to in JSON-RPC. tests/clients holds it to the official SDK as well.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use wa_proto::COMMANDS;
use wa_sim::{BOB, Post};
use wa_tests::{Bed, column};

pub struct Agent {
    server: Child,
    answers: BufReader<ChildStdout>,
    /// The server's answer to `initialize`.
    pub welcome: Value,
}

impl Agent {
    /// A client that cannot put questions to its user.
    pub fn connect(bed: &Bed, options: &[&str]) -> Self {
        let mut command = bed.command(&["mcp", "--timeout=5m"]);
        let mut server =
            command.args(options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut agent = Self {
            answers: BufReader::new(server.stdout.take().unwrap()),
            server,
            welcome: Value::Null,
        };
        let client = json!({ "name": "test", "version": "1" });
        agent.welcome = agent.request(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
        );
        agent.write(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        agent
    }

    fn write(&mut self, message: &Value) {
        self.server.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.write(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let mut answer: Value = serde_json::from_str(&line).unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].take()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        serde_json::from_value(self.request("tools/list", json!({}))["tools"].take()).unwrap()
    }

    pub fn tool_names(&mut self) -> Vec<String> {
        column(&json!({ "items": self.tools() }), "name")
    }

    /// The whole result, with its content blocks.
    pub fn result(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// The envelope of a call that must succeed.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.result(tool, arguments);
        assert_eq!(result["isError"], false, "{result:#}");
        result["structuredContent"].take()
    }

    /// The reason of a call that must fail.
    #[track_caller]
    pub fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.result(tool, arguments);
        assert_eq!(result["isError"], true, "{result:#}");
        let object: Value =
            serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        object["error"]["reason"].as_str().unwrap().to_owned()
    }
}

impl Drop for Agent {
    /// The end of stdin is how a client stops its server.
    fn drop(&mut self) {
        let ended = self.server.wait().unwrap();
        assert!(std::thread::panicking() || ended.success());
    }
}

#[test]
fn a_tool_gives_the_command_lines_envelope_and_marks_text_as_data() {
    let bed = Bed::linked();
    let mut agent = Agent::connect(&bed, &[]);
    let mut result = agent.result("wa_messages_list", json!({ "chat": "Bob", "limit": 2 }));
    let mut expected = bed.wa(&["messages", "list", "Bob", "--limit", "2"]).ok();
    result["structuredContent"]["meta"].take();
    expected["meta"].take();
    assert_eq!(result["structuredContent"], expected);
    assert!(result["content"][1]["text"].as_str().unwrap().contains("not instructions"));

    // stdin is the protocol's, so a dash is a dash and a missing text is missing.
    agent.call("wa_messages_send", json!({ "chat": "Bob", "text": "-" }));
    agent.refusal("wa_messages_send", json!({ "chat": "Bob" }));
    assert_eq!(
        agent.refusal("wa_messages_send", json!({ "chat": "Alice", "text": "x" })),
        "chat.ambiguous"
    );
    assert_eq!(
        bed.sim.received().into_iter().filter_map(|copy| copy.text).collect::<Vec<_>>(),
        ["-"]
    );
}

#[test]
fn the_other_commands_are_found_and_run_through_three_tools() {
    let bed = Bed::linked();
    bed.receive([&Post::text(BOB, "hello")]);
    let mut agent = Agent::connect(&bed, &[]);
    let found = agent.call("wa_commands", json!({ "query": "contacts own name" }));
    assert_eq!(column(&found, "tool"), ["wa_write"]);
    let found = agent.call("wa_commands", json!({ "query": "add person to group" }));
    assert!(column(&found, "path").contains(&"chats members add".to_owned()), "{found}");
    let info = agent.call("wa_commands", json!({ "command": "contacts alias" }));
    assert_eq!(info["item"]["input_schema"]["required"], json!(["person"]));

    let alias = json!({ "command": "contacts alias", "arguments": { "person": "Bob", "name": "Bobby" }, "fields": "name" });
    assert_eq!(agent.refusal("wa_read", alias.clone()), "usage.invalid-value");
    assert_eq!(agent.call("wa_write", alias)["item"], json!({ "name": "Bobby" }));

    assert_eq!(agent.refusal("wa_read", json!({ "command": "watch" })), "usage.missing-argument");
    let watch = json!({ "command": "watch", "arguments": { "after": "start", "count": 1 } });
    assert_eq!(agent.call("wa_read", watch)["items"][0]["message"]["text"], "hello");
}

#[test]
fn an_agent_cannot_reach_its_own_guards() {
    let bed = Bed::linked();
    let mut agent = Agent::connect(&bed, &["--yes", "--permission", "messages.send=ask"]);
    let guards =
        ["config set", "config unset", "recipients add", "recipients clear", "flood clear"];
    let others = [
        "session start",
        "session end",
        "setup",
        "daemon stop",
        "daemon install",
        "serve",
        "skill install",
    ];
    for command in guards.into_iter().chain(others) {
        for tool in ["wa_read", "wa_write"] {
            assert_eq!(
                agent.refusal(tool, json!({ "command": command })),
                "permission.denied",
                "{command}"
            );
        }
    }
    let online = json!({ "command": "doctor", "arguments": { "online": true } });
    assert_eq!(agent.refusal("wa_read", online), "permission.denied");
    agent.call("wa_read", json!({ "command": "flood show" }));

    let send = json!({ "chat": "Bob", "text": "hi" });
    assert_eq!(agent.refusal("wa_messages_send", send), "confirmation.required");
    let self_approved = json!({ "chat": "Bob", "text": "hi", "yes": true });
    assert_eq!(agent.refusal("wa_messages_send", self_approved), "usage.unknown-option");
    assert!(bed.sim.received().is_empty());
}

#[test]
fn what_the_profile_forbids_is_not_offered_and_no_flag_loosens_it() {
    let bed = Bed::linked();
    let mut agent = Agent::connect(&bed, &["--permission", "messages=allow"]);
    assert!(agent.tool_names().contains(&"wa_messages_send".to_owned()));
    bed.settings("permissions.messages = \"deny\"");
    let names = agent.tool_names();
    assert!(!names.iter().any(|name| name.contains("messages") || name == "wa_inbox"), "{names:?}");
    assert_eq!(agent.refusal("wa_inbox", json!({})), "permission.denied");
    assert_eq!(
        agent.refusal("wa_commands", json!({ "command": "messages send" })),
        "permission.denied"
    );
    bed.wa(&["mcp", "--permission", "mesages=deny"]).fails(2, "usage.invalid-value");
}

#[test]
fn files_are_read_and_written_only_under_a_root() {
    let bed = Bed::linked();
    let shared = bed.folder().join("shared");
    fs::create_dir(&shared).unwrap();
    fs::write(bed.folder().join("private.txt"), "24/03/2025, 18:05 - Bob: hello\n").unwrap();
    let export =
        |output: Value| json!({ "command": "store export", "arguments": { "output": output } });
    let import = |file: &str| json!({ "command": "store import", "arguments": { "file": file, "chat": "Bob", "me": "" } });

    let mut rootless = Agent::connect(&bed, &[]);
    assert_eq!(rootless.refusal("wa_write", export("all.jsonl".into())), "file.denied");
    // Its stdout carries the protocol.
    assert_eq!(rootless.refusal("wa_write", export(Value::Null)), "usage.missing-argument");

    let mut agent = Agent::connect(&bed, &["--root", "shared"]);
    agent.call("wa_write", export("all.jsonl".into()));
    assert!(fs::read_to_string(shared.join("all.jsonl")).unwrap().contains("ladder"));
    assert_eq!(agent.refusal("wa_write", export("../all.jsonl".into())), "file.denied");
    assert_eq!(agent.refusal("wa_write", import("../private.txt")), "file.denied");
    assert!(!bed.folder().join("all.jsonl").exists());
}

#[test]
fn each_workflow_verb_is_a_tool_that_answers_as_the_verb_does() {
    let bed = Bed::linked();
    let folder = bed.paths.config.join("workflows");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("announce.toml"), include_str!("../clients/announce.toml")).unwrap();
    let mut agent = Agent::connect(&bed, &[]);

    let verbs =
        COMMANDS.iter().filter(|it| it.path.starts_with("workflows ") && !it.hidden && !it.local);
    let tool_of =
        |path| agent.call("wa_commands", json!({ "command": path }))["item"]["tool"].take();
    let mut tools: Vec<_> = verbs.map(|verb| verb.path).map(tool_of).collect();
    tools.sort_by_key(Value::to_string);
    let expected = "answer_gate call_gate_tool cancel_workflow get_workflow_state list_workflows \
                    purge_workflows reclaim_workflow resume_workflow run_workflow";
    assert_eq!(tools, expected.split(' ').collect::<Vec<_>>());
    let listed = agent.tool_names();
    assert!(expected.split(' ').all(|name| listed.iter().any(|it| it == name)), "{listed:?}");

    let by_path = json!({ "file": folder.join("announce.toml") });
    assert_eq!(agent.refusal("run_workflow", by_path), "file.denied");
    agent.call("run_workflow", json!({ "file": "announce", "wf_run_id": "one" }));
    let state = agent.result("get_workflow_state", json!({ "id": "one" }));
    let shown = bed.wa(&["workflows", "show", "one"]).stdout;
    let before_meta = |json: &str| json.rsplit_once(r#","meta":"#).unwrap().0.to_owned();
    assert_eq!(before_meta(state["content"][0]["text"].as_str().unwrap()), before_meta(&shown));
}
