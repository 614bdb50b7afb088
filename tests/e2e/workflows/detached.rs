//! Scopes with which the daemon goes on by itself, and `workflows serve`.

use nix::sys::signal::Signal;
use wa_sim::Hold;

use super::phone::{ME, asking};
use super::*;
use crate::grants::Holder;
use crate::mcp::Agent;

fn detach(flow: &Flow, id: &str) -> Value {
    blocked(&flow.verb(&format!("run job.toml --wf-run-id {id} --detach")))
}

#[test]
fn a_thumb_finishes_a_detached_scope_with_nothing_else_running() {
    let flow = Flow::new(&asking("{ chat = 'me' }"));
    flow.park("attached");
    assert_eq!(detach(&flow, "a")["detached"], "daemon");
    flow.restart_daemon();
    for id in ["attached", "a"] {
        flow.receive([&flow.sent(ME, &format!("May {id}?")).reaction(ACCOUNT, "👍")]);
    }
    flow.until_state("a", "completed");
    assert_eq!(
        (flow.ids("--state ready"), flow.texts()),
        (vec!["attached".into()], vec!["hello".into()])
    );
}

#[test]
fn a_walk_that_a_kill_or_a_stop_cuts_short_is_taken_up_by_the_next_daemon() {
    let flow = Flow::new(&asking("{ chat = 'me' }"));
    detach(&flow, "a");
    flow.sent(ME, "May a?");
    flow.sim.hold(Hold::Lookups);
    flow.verb("answer a ok --set approved=true").ok();
    flow.sim.wait_until("the send's lookup", |_| flow.sim.held(Hold::Lookups) > 0);
    flow.kill_daemon();
    flow.until(&["workflows", "show", "a"], |it| it["item"]["steps"][1]["attempts"] == 2);
    flow.wa(&["daemon", "stop"]).ok();
    flow.sim.release(Hold::Lookups);
    flow.until_state("a", "completed");
    assert_eq!(flow.texts(), ["hello"]);
}

#[test]
fn the_daemon_walks_on_the_starters_terms() {
    let flow = Flow::new(&asking("{ chat = 'me' }").replace("ask = { chat = 'me' }, ", ""));
    flow.install();
    let holder = Holder::new(&flow, "club", &["--write", "Book club"]);
    for id in ["outside", "revoked"] {
        blocked(&holder.wa(&["workflows", "run", "job", "--wf-run-id", id, "--detach"]));
    }
    let mut agent = Agent::connect(&flow, &["--permission", "messages.send=deny"]);
    agent.call("run_workflow", json!({"file": "job", "wf_run_id": "denied", "detach": true}));
    for (id, reason) in [
        ("outside", "chat.not-found"),
        ("denied", "permission.denied"),
        ("revoked", "grant.invalid"),
    ] {
        if id == "revoked" {
            flow.wa(&["grants", "revoke", "club"]).ok();
        }
        flow.verb(&format!("answer {id} ok --set approved=true")).ok();
        assert_eq!(flow.until_state(id, "failed")["error"]["reason"], reason);
    }
    assert_eq!(flow.checks("warning")[0]["name"], "workflows");
    assert_eq!(flow.texts(), [""; 0]);
}

#[test]
fn a_program_waits_for_serve_and_the_daemon_starts_none() {
    let flow = Flow::new(
        "start = 'ok'\nnodes.ok = { gate = '?', next = 'work' }\n\
         nodes.work = { exec = ['sh', '-c', 'echo work >> log; echo made'], next = 'again' }\n\
         nodes.again = { gate = '?', next = 'send' }\n\
         nodes.send = { run = 'messages send', args = { chat = 'Bob Sample', text = '{{ nodes.work.stdout }}' }, next = 'end' }",
    );
    detach(&flow, "a");
    flow.verb("answer a ok --set approved=true").ok();
    flow.until(&["workflows", "show", "a"], |it| it["item"]["detached"] == "needs_runner");
    assert_eq!(flow.logged(), [""; 0]);
    assert_eq!(flow.checks("warning")[0]["step"]["step"], "workflows.serve");

    let serve = flow.start("serve");
    assert_eq!(serve.line()["gates"], json!(["again"]));
    flow.restart_daemon();
    detach(&flow, "b");
    flow.verb("answer b ok --set approved=true").ok();
    assert_eq!(serve.line()["id"], "b");
    serve.signal(Signal::SIGINT);
    assert_eq!(serve.finish().code, 0);

    flow.verb("answer a again --set approved=true").ok();
    flow.until_state("a", "completed");
    assert_eq!((flow.logged().len(), flow.texts()), (2, vec!["made".into()]));
}

#[test]
fn serve_gives_an_agents_scope_only_the_files_under_its_roots() {
    let flow = Flow::new(
        "start = 'ok'\nnodes.ok = { gate = '?', next = 'send' }\n\
         nodes.send = { run = 'messages send', args = { chat = 'Bob Sample', file = '{{ input.file }}' }, next = 'end' }",
    );
    fs::create_dir(flow.folder().join("shared")).unwrap();
    for file in ["id_rsa", "shared/report"] {
        fs::write(flow.folder().join(file), file).unwrap();
    }
    let holder = Holder::new(&flow, "bob", &["--write", "Bob"]);
    let serve = flow.start("serve --root shared");
    for (id, file, state) in [("a", "id_rsa", "failed"), ("b", "shared/report", "completed")] {
        let input = json!({ "file": file }).to_string();
        let run =
            ["workflows", "run", "job.toml", "--detach", "--wf-run-id", id, "--input", &input];
        blocked(&holder.wa(&run));
        flow.verb(&format!("answer {id} ok --set approved=true")).ok();
        assert_eq!(serve.line()["state"], state);
    }
    let files: Vec<_> =
        flow.sim.received().iter().map(|it| flow.sim.download(&it.message)).collect();
    assert_eq!(files, [b"shared/report"]);
}
