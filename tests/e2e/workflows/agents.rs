//! Callers other than the command line: an agent over MCP, and a script over gRPC.

use prost::Message;
use wa_proto::v1::{Call, RunWorkflowRequest, WalkAnswer};
use wa_proto::{Rpc, rpc};

use super::*;
use crate::mcp::Agent;

#[test]
fn an_agents_own_limits_bind_the_steps() {
    let flow = Flow::new(RELEASE);
    flow.install();
    let mut agent = Agent::connect(&flow, &["--permission", "workflows.exec=deny"]);
    assert_eq!(
        agent.refusal("run_workflow", json!({"file": "job", "wf_run_id": "a"})),
        "permission.denied"
    );
    assert_eq!(flow.logged(), [""; 0]);

    let mut agent = Agent::connect(&flow, &["--permission", "messages.send=deny"]);
    let input: Value = serde_json::from_str(PROD).unwrap();
    assert_eq!(agent.call("resume_workflow", json!({"id": "a"}))["item"]["state"], "waiting");
    assert_eq!(
        agent.refusal("resume_workflow", json!({"id": "a", "input": input})),
        "permission.denied"
    );
    assert_eq!((flow.logged().len(), flow.texts()), (1, vec![]));
}

#[test]
fn an_agent_has_every_verb_and_a_cancel_binds_it_too() {
    let flow = Flow::new(
        &RELEASE.replace("[nodes.approval]", "[nodes.approval]\ntools.chats.run = 'chats list'"),
    );
    flow.settings("permissions.workflows.purge = 'allow'");
    flow.park("a");
    let mut agent = Agent::connect(&flow, &[]);
    assert_eq!(
        agent.call("list_workflows", json!({}))["items"],
        flow.verb("list --format json").ok()["items"]
    );
    let called = agent.call("call_gate_tool", json!({"id": "a", "tool": "chats"}));
    assert!(column(&called["item"]["result"], "title").contains(&"Book club".into()));
    assert_eq!(agent.refusal("reclaim_workflow", json!({"id": "a"})), "workflow.not-abandoned");
    agent.call("cancel_workflow", json!({"id": "a"}));
    assert_eq!(agent.refusal("resume_workflow", json!({"id": "a"})), "workflow.cancelled");
    assert_eq!(agent.call("purge_workflows", json!({}))["item"]["ids"], json!(["a"]));
}

#[test]
fn a_workflow_without_programs_takes_one_grpc_call() {
    let flow = Flow::new(SEND);
    let request = RunWorkflowRequest {
        call: Some(Call { profile: wa_tests::PROFILE.to_owned(), ..Call::default() }),
        file: "anything".to_owned(),
        source: fs::read_to_string(flow.folder().join("job.toml")).unwrap(),
        ..Default::default()
    };
    let last =
        flow.grpc_bytes(rpc::WorkflowsRun::command().method, request.encode_to_vec()).unwrap();
    let scope = WalkAnswer::decode(&*last).unwrap().item.unwrap();
    assert_eq!(
        (flow.ids("--state completed"), flow.texts()),
        (vec![scope.id], vec!["hello".into()])
    );
}

#[test]
fn a_steps_files_start_at_the_scopes_folder_and_stay_under_an_agents_roots() {
    let flow = Flow::new(
        "start = 'save'\nnodes.save = { run = 'store export', args.output = '{{ input.to }}', next = 'end' }",
    );
    flow.install();
    let root = flow.folder().join("root");
    fs::create_dir(&root).unwrap();
    let mut agent = Agent::connect(&flow, &["--root", root.to_str().unwrap()]);
    let saving =
        |to: &str| json!({"file": "job", "wf_run_id": to.len().to_string(), "input": {"to": to}});
    assert_eq!(agent.refusal("run_workflow", saving("../out.jsonl")), "file.denied");
    assert!(!flow.folder().join("out.jsonl").exists());
    agent.call("run_workflow", saving("in.jsonl"));
    assert!(fs::read_to_string(root.join("in.jsonl")).unwrap().contains("Bob Sample"));

    // The owner's terminal has no roots.
    flow.verb("resume 12").ok();
    assert!(flow.folder().join("out.jsonl").exists());
}
