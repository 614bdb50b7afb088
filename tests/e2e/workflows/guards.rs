//! Permissions, the recipient list and the limits bind steps as they bind commands.

use super::*;

#[test]
fn each_guard_stops_a_step_with_its_own_error() {
    let flow = Flow::new(SEND);
    flow.settings("permissions.messages.send = 'deny'");
    flow.verb("run job.toml --wf-run-id a").fails(5, "permission.denied");
    flow.settings("permissions.messages.send = 'ask'");
    flow.verb("resume a").fails(7, "confirmation.required");
    flow.wa(&["recipients", "add", "Alice Example"]).ok();
    flow.verb("resume a --yes").fails(7, "recipient.not-listed");
    assert_eq!(flow.texts(), [""; 0]);
    flow.wa(&["recipients", "add", "Bob Sample"]).ok();
    flow.verb("resume a --yes").ok();
    flow.settings("sends_per_hour = 1");
    let limited = flow.verb("run job.toml").fails(8, "limit.hourly");
    assert_eq!(limited["retry"]["safe"], false, "the same command would start another scope");
    assert_eq!(flow.texts(), ["hello"]);
}

#[test]
fn an_agent_may_draft_and_not_approve() {
    let flow = Flow::new(RELEASE);
    flow.settings("permissions.workflows.answer = 'deny'");
    flow.park("a");
    for verb in
        ["answer a approval --input", "resume a --input", "run job.toml --wf-resume --wf-input"]
    {
        let error = flow.verb(&format!("{verb} {PROD}")).fails(5, "permission.denied");
        assert_eq!(error["details"]["permission"], "workflows.answer");
    }
    assert_eq!(blocked(&flow.verb("resume a"))["gates"][0]["draft"], json!({}));
}

#[test]
fn starting_again_is_no_way_around_a_denied_resume() {
    let flow = Flow::new(RELEASE);
    flow.settings("permissions.workflows.resume = 'deny'");
    flow.park("a");
    flow.verb(&format!("answer a approval --input {PROD}")).ok();
    let error = flow.verb("run job.toml --wf-run-id a").fails(5, "permission.denied");
    assert_eq!(
        (&error["details"]["permission"], flow.texts()),
        (&json!("workflows.resume"), vec![])
    );
}

#[test]
fn programs_have_a_permission_of_their_own() {
    let flow = Flow::new(RELEASE);
    flow.settings(
        "[profiles.sandbox.permissions]\nworkflows = 'readonly'\n'workflows.run' = 'allow'",
    );
    let error = flow.verb("run job.toml --wf-run-id a").fails(5, "permission.denied");
    assert_eq!((&error["details"]["step"], flow.logged()), (&json!("build"), vec![]));
    flow.settings("[profiles.sandbox.permissions]\nworkflows = 'deny'\n'workflows.run' = 'allow'\n'workflows.exec' = 'allow'");
    flow.park("a");
    assert_eq!(flow.logged(), ["build"]);
}

#[test]
fn show_is_no_way_around_denied_messages() {
    let flow = Flow::new(
        "start = 'read'\nnodes.read = { run = 'messages list', args.chat = 'Bob Sample', next = 'end' }",
    );
    assert!(
        step(&flow.verb("run job.toml --wf-run-id a").item(), "read")["result"]["items"].is_array()
    );
    flow.settings("permissions.messages = 'deny'");
    assert_eq!(step(&flow.show("a"), "read").get("result"), None);
}

#[test]
fn a_yes_at_the_terminal_goes_on_with_the_same_scope() {
    let flow = Flow::new(SLOW);
    flow.settings("permissions.messages.send = 'ask'");
    flow.touch("go");
    let mut terminal =
        wa_tests::Terminal::start(flow.command(&["workflows", "run", "job.toml"]), 200);
    terminal.wait_for("A yes also covers the later steps");
    terminal.wait_for("[y/N]");
    terminal.type_in("y\n");
    let (code, shown) = terminal.finish();
    assert!(code == 0 && shown.contains("● send"), "{shown}");
    assert_eq!((flow.ids("--finished").len(), flow.logged().len(), flow.texts().len()), (1, 1, 1));
}
