//! Drafts, corrections, several gates at once, and gate tools.

use super::*;

#[test]
fn two_actors_fill_one_draft() {
    let flow = Flow::new(RELEASE);
    flow.park("a");
    let first = flow.verb("answer a approval --set environment=prod").item();
    assert_eq!(
        (&first["answered"], &first["missing_fields"]),
        (&json!(false), &json!([{"name": "replicas", "takes": "integer"}]))
    );
    assert_eq!(
        blocked(&flow.verb("resume a"))["gates"][0]["draft"],
        json!({"environment": "prod"})
    );
    let second = flow.verb("answer a approval --set replicas=3").item();
    assert_eq!(second["answer"], json!({"environment": "prod", "replicas": 3}));
}

#[test]
fn each_option_changes_the_draft_in_its_way() {
    let flow = Flow::new(RELEASE);
    flow.park("a");
    for (options, draft) in [
        (r#"--set a=word --set b="1" --set c=[true]"#, json!({"a": "word", "b": "1", "c": [true]})),
        (r#"--input {"a":1} --unset b --unset c"#, json!({"a": 1})),
        ("--show", json!({"a": 1})),
        (r#"--input {"replicas":2} --replace"#, json!({"replicas": 2})),
        ("--clear", json!({})),
        (
            "--set environment=prod --set replicas=3 --no-commit",
            json!({"environment": "prod", "replicas": 3}),
        ),
        ("--show", json!({"environment": "prod", "replicas": 3})),
    ] {
        let gate = flow.verb(&format!("answer a approval {options}")).item();
        assert_eq!((&gate["draft"], &gate["answered"]), (&draft, &json!(false)), "{options}");
    }
    blocked(&flow.verb("resume a"));
    assert_eq!(flow.verb("answer a approval --commit").item()["answered"], true);
}

#[test]
fn a_wrong_answer_changes_nothing() {
    let flow = Flow::new(RELEASE);
    flow.park("a");
    flow.verb("answer a approval --set environment=prod").ok();
    let before = flow.show("a");
    let deep = format!("answer a approval --set x={}{}", "[".repeat(100), "]".repeat(100));
    for (verb, code, reason) in [
        (
            "answer a approval --set replicas=many --set environment=staging",
            2,
            "gate.invalid-answer",
        ),
        (r#"resume a --input {"replicas":"3"}"#, 2, "gate.invalid-answer"),
        ("answer a approval --input [1]", 2, "usage.invalid-value"),
        ("answer a approval --set replicas", 2, "usage.invalid-value"),
        ("answer a approval --replace", 2, "usage.conflicting-options"),
        ("answer a approval --show --clear", 2, "usage.conflicting-options"),
        ("answer a approval --reopen", 2, "gate.not-answered"),
        ("answer a announce-in-doubt --set outcome=ran", 2, "gate.not-waiting"),
        ("answer a aproval --set replicas=3", 6, "gate.not-found"),
        (&deep, 2, "input.too-large"),
    ] {
        flow.verb(verb).fails(code, reason);
    }
    assert_eq!(flow.show("a"), before);
}

#[test]
fn an_answer_can_be_reopened_until_the_walk_passes_it() {
    let flow = Flow::new(RELEASE);
    flow.park("a");
    flow.verb(&format!("answer a approval --input {PROD}")).ok();
    flow.verb("answer a approval --set replicas=4").fails(2, "gate.answered");
    assert_eq!(flow.verb("answer a approval --reopen").item()["draft"]["replicas"], 3);
    assert_eq!(flow.ids("--state waiting"), ["a"]);
    flow.verb("answer a approval --set replicas=4").ok();
    assert_eq!(flow.verb("answer a approval --reopen --set replicas=5").item()["answered"], true);
    flow.verb("resume a").ok();
    assert_eq!(flow.texts(), ["2.1 on 5"]);
    flow.verb("answer a approval --reopen").fails(2, "gate.passed");
}

#[test]
fn with_several_gates_pending_the_input_must_name_one() {
    let flow = Flow::new(&SEND.replace(
        "start = \"send\"",
        "start = ['legal', 'safety']\nnodes.legal = { gate = '?', next = 'send' }\nnodes.safety = { gate = '?', next = 'send' }",
    ));
    assert_eq!(gates(&flow.park("a")), ["legal", "safety"]);
    let yes = r#"{"approved":true}"#;
    flow.verb(&format!("resume a --input {yes}")).fails(2, "workflow.ambiguous");
    let half =
        blocked(&flow.verb(&format!("run job.toml --wf-resume --wf-input {yes} --wf-gate safety")));
    assert_eq!((gates(&half), flow.texts()), (vec!["legal".into()], vec![]));
    flow.verb(&format!("resume a --input {yes} --gate legal")).ok();
    assert_eq!(flow.texts(), ["hello"]);
}

const TOOLS: &str = r#"
start = "review"
[nodes.review]
gate = "?"
next = "end"
tools.history = { run = "messages list", bind = { chat = "Bob Sample" } }
tools.ping = { run = "messages send", bind = { chat = "Bob Sample", text = "ping from {{ scope.id }}" } }
[nodes.review.tools.note]
exec = ["sh", "-c", 'echo "$0 $1" | tee -a log', "{{ args.by }}", "{{ args.word }}"]
bind.by = "gate"
schema = { required = ["word"], properties = { word.type = "string", by.type = "string" } }
"#;

#[test]
fn a_gate_tool_runs_every_time_and_is_recorded() {
    let flow = Flow::new(TOOLS);
    let offered = flow.park("a")["gates"][0]["tools"].take();
    assert_eq!(
        offered[2],
        json!({"name": "note", "action": "sh", "bound": {"by": "gate"}, "arguments": ["word"]})
    );
    for _ in 0..2 {
        flow.verb("gate-tool a ping").ok();
        assert_eq!(
            flow.verb("gate-tool a note --set word=hi").item()["result"]["stdout"],
            "gate hi"
        );
    }
    assert_eq!(
        (flow.texts(), flow.logged()),
        (vec!["ping from a".into(); 2], vec!["gate hi".into(); 2])
    );
    let history = flow.verb(r#"gate-tool a history --input {"limit":1}"#).item();
    assert_eq!(column(&history["result"], "text"), ["ping from a"]);
    let scope = flow.show("a");
    assert_eq!(
        column(&json!({"items": scope["tool_calls"]}), "tool"),
        ["ping", "note", "ping", "note", "history"]
    );
    assert_eq!([&scope["state"], &scope["tool_calls"][4]], [&json!("waiting"), &history]);
}

#[test]
fn a_gate_tool_refuses_a_bound_argument_and_a_closed_gate() {
    let flow = Flow::new(TOOLS);
    flow.park("a");
    flow.verb("gate-tool a ping --set chat=me").fails(2, "gate.bound-argument");
    flow.verb("gate-tool a note --set word=hi --set by=gate").fails(2, "gate.bound-argument");
    flow.verb("gate-tool a note").fails(2, "usage.invalid-value");
    flow.verb("gate-tool a other").fails(6, "gate.tool-not-found");
    flow.verb("answer a review --set approved=true").ok();
    flow.verb("gate-tool a ping").fails(6, "gate.tool-not-found");
    assert_eq!((flow.texts(), flow.logged()), (vec![], vec![]));
}

#[test]
fn a_tool_sends_no_file_once_its_gate_has_closed() {
    let flow = Flow::new(&TOOLS.replace("text = \"ping", "file = 'notes.txt', text = \"ping"));
    fs::write(flow.folder().join("notes.txt"), "the notes").unwrap();
    flow.park("a");
    flow.verb("gate-tool a ping").ok();
    flow.sim.hold(wa_sim::Hold::Uploads);
    let tool = flow.start("gate-tool a ping");
    flow.sim.wait_until("the upload", |sim| sim.held(wa_sim::Hold::Uploads) > 0);
    flow.verb("cancel a").ok();
    flow.sim.release(wa_sim::Hold::Uploads);
    tool.finish().fails(2, "gate.not-waiting");
    assert_eq!(flow.sim.received().len(), 1);
}
