//! Leases, generations and doubts: whatever dies, nothing is sent twice.

use std::collections::BTreeSet;
use std::time::Instant;

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use wa_sim::{Fault, Hold, Receipt};
use wa_tests::setting;

use super::*;

const SHORT_LEASE: &str = "workflow_lease = 1";

fn message_ids(flow: &Flow) -> BTreeSet<String> {
    flow.sim.received().into_iter().map(|copy| copy.id).collect()
}

#[test]
fn a_live_lease_is_renewed_during_a_step_and_keeps_others_out() {
    let flow = Flow::new(SLOW);
    flow.settings("workflow_lease = 10");
    let runner = flow.start_working("a");
    let first = flow.show("a")["lease"].take();
    flow.until(&["workflows", "show", "a"], |shown| shown["item"]["lease"] != first);
    assert_eq!(flow.ids("--state running"), ["a"]);
    for verb in ["resume a", "reclaim a"] {
        flow.verb(verb).fails(12, "workflow.lease-held");
    }
    assert_eq!(flow.verb("purge --allow-dangerous").item()["purged"], 0);
    flow.touch("go");
    assert_eq!(runner.finish().item().get("lease"), None);
}

#[test]
fn a_stopped_runner_that_was_reclaimed_records_and_sends_nothing() {
    let flow = Flow::new(SLOW);
    flow.settings(SHORT_LEASE);
    let runner = flow.start_working("a");
    runner.signal(Signal::SIGSTOP);
    flow.touch("go");
    let abandoned = flow.until_state("a", "abandoned");
    assert_eq!(
        (&abandoned["status"], flow.ids("--state abandoned")),
        (&json!("running"), vec!["a".into()])
    );
    flow.verb("resume a").fails(12, "workflow.abandoned");
    assert_eq!(flow.verb("purge --allow-dangerous").item()["purged"], 0);
    assert_eq!(flow.show("a"), abandoned, "nothing but reclaim repairs it");

    flow.verb("reclaim a").ok();
    let reclaimed = flow.show("a");
    assert_eq!(
        [&reclaimed["generation"], &reclaimed["position"]],
        [&json!(2), &abandoned["position"]]
    );
    runner.signal(Signal::SIGCONT);
    runner.finish().fails(12, "workflow.lease-lost");
    assert_eq!((flow.show("a"), flow.texts()), (reclaimed, vec![]));
    flow.verb("reclaim a").fails(2, "workflow.not-abandoned");

    flow.verb("answer a work-in-doubt --set outcome=ran --set stdout=known").ok();
    flow.verb("resume a").ok();
    assert_eq!((flow.logged().len(), flow.texts()), (1, vec!["it is known".into()]));
}

#[test]
fn a_send_that_has_not_left_is_fenced_by_reclaim_and_by_cancel() {
    for (verb, state) in [("reclaim a", "ready"), ("cancel a", "cancelled")] {
        let flow = Flow::new(SEND);
        flow.settings(SHORT_LEASE);
        flow.sim.hold(Hold::Connections);
        flow.sim.fault(Fault::Disconnect);
        flow.until(&["account", "show"], |shown| shown["item"]["connection"] != "connected");
        let runner = flow.start("run job.toml --wf-run-id a");
        flow.until(&["sends", "list"], |list| column(list, "outcome") == ["reserved"]);
        runner.signal(Signal::SIGSTOP);
        flow.until_state("a", "abandoned");
        assert_eq!(flow.verb(verb).item()["state"], state);
        flow.sim.release(Hold::Connections);
        flow.until(&["sends", "list"], |list| column(list, "reason") == ["workflow.lease-lost"]);
        runner.signal(Signal::SIGCONT);
        runner.finish().fails(12, "workflow.lease-lost");
        assert_eq!(flow.texts(), [""; 0]);
    }
}

#[test]
fn cancel_takes_the_scope_from_a_working_runner() {
    let flow = Flow::new(SLOW);
    flow.settings(SHORT_LEASE);
    let runner = flow.start_working("a");
    flow.verb("cancel a").ok();
    let error = runner.finish().fails(12, "workflow.lease-lost");
    assert!(error["message"].to_string().contains("cancelled"));
    assert_eq!((flow.ids("--state cancelled"), flow.texts()), (vec!["a".into()], vec![]));
}

#[test]
fn of_ten_racing_resumes_one_walks() {
    let flow = Flow::new(
        &SLOW.replace("start = \"work\"", "start = 'ok'\nnodes.ok = { gate = '?', next = 'work' }"),
    );
    flow.park("a");
    flow.verb("answer a ok --set approved=true").ok();
    let mut runners: Vec<_> = (0..10).map(|_| flow.start("resume a")).collect();
    flow.sim.wait_until("nine to give up", |_| {
        runners.iter_mut().map(Running::has_ended).filter(|&it| it).count() == 9
    });
    flow.touch("go");
    let mut codes: Vec<_> = runners.into_iter().map(|runner| runner.finish().code).collect();
    codes.sort_unstable();
    assert_eq!(codes, [0, 12, 12, 12, 12, 12, 12, 12, 12, 12]);
    assert_eq!((flow.logged().len(), flow.texts().len()), (1, 1));
}

#[test]
fn an_interrupted_runner_gives_its_lease_up_and_its_program_is_in_doubt() {
    let flow = Flow::new(SLOW);
    let runner = flow.start_working("a");
    runner.signal(Signal::SIGINT);
    runner.finish().fails(130, "command.cancelled");
    assert_eq!(gates(&blocked(&flow.verb("resume a"))), ["work-in-doubt"]);
    flow.touch("go");
    flow.verb(r#"resume a --input {"outcome":"repeat"}"#).ok();
    assert_eq!((flow.logged().len(), flow.texts()), (2, vec!["it is made".into()]));
}

#[test]
fn a_repeatable_program_runs_again_unasked() {
    let flow = Flow::new(&SLOW.replace("[nodes.work]", "[nodes.work]\nrepeatable = true"));
    flow.settings(SHORT_LEASE);
    drop(flow.start_working("a"));
    flow.until_state("a", "abandoned");
    assert_eq!(flow.verb("reclaim a").item()["state"], "ready");
    flow.touch("go");
    flow.verb("resume a").ok();
    assert_eq!((flow.logged().len(), flow.texts().len()), (2, 1));
}

#[test]
fn a_runner_outlives_the_daemon_during_a_program() {
    let flow = Flow::new(SLOW);
    let runner = flow.start_working("a");
    flow.kill_daemon();
    flow.touch("go");
    runner.finish().ok();
    assert_eq!(flow.texts(), ["it is made"]);
}

#[test]
fn an_unknown_outcome_waits_for_a_person_or_a_receipt() {
    for (outcome, copies) in [("ran", 1), ("repeat", 2), ("", 1)] {
        let flow = Flow::new(SEND);
        flow.sim.fault(Fault::AckLost);
        assert_eq!(gates(&flow.park("a")), ["send-in-doubt"]);
        blocked(&flow.verb("resume a"));
        let copy = flow.sim.wait_received(1).remove(0);
        match outcome {
            "" => flow.sim.receipt(&copy, Receipt::Delivered),
            _ => drop(flow.verb(&format!("answer a send-in-doubt --set outcome={outcome}")).ok()),
        }
        flow.until(&["workflows", "list", "--state", "ready"], |list| column(list, "id") == ["a"]);
        let done = flow.verb("resume a").item();
        assert_eq!(step(&done, "send")["result"]["item"]["message"]["id"], copy.id);
        assert_eq!((flow.sim.received().len(), message_ids(&flow).len()), (copies, 1));
    }
}

#[test]
fn a_kill_at_any_point_of_a_send_leaves_one_message_id() {
    type Reached = fn(&Flow) -> bool;
    let points: [(Hold, Reached); 3] = [
        (Hold::Lookups, |flow| flow.sim.held(Hold::Lookups) > 0),
        (Hold::Sends, |flow| flow.sim.held(Hold::Sends) > 0),
        (Hold::Receipts, |flow| !flow.logged().is_empty()),
    ];
    let body = SLOW
        .replace("start = \"work\"", "start = 'send'")
        .replace("{{ nodes.work.stdout }}", "out");
    let body =
        body.replace("next = \"end\"", "next = 'work'").replace("next = \"send\"", "next = 'end'");
    for ((hold, is_reached), kills_daemon) in
        points.into_iter().flat_map(|point| [(point, true), (point, false)])
    {
        let flow = Flow::new(&body);
        flow.settings(SHORT_LEASE);
        flow.sim.hold(hold);
        let runner = flow.start("run job.toml --wf-run-id a");
        flow.sim.wait_until("the point", |_| is_reached(&flow));
        runner.signal(Signal::SIGSTOP);
        if kills_daemon {
            flow.kill_daemon();
        }
        drop(runner);
        flow.until_state("a", "abandoned");
        flow.sim.release(hold);
        flow.touch("go");
        flow.verb("reclaim a").ok();
        // A late receipt may settle a doubt first, and the answer is then refused.
        for gate in gates(&flow.show("a")) {
            flow.verb(&format!("answer a {gate} --set outcome=repeat"));
        }
        flow.verb("resume a").ok();
        assert_eq!(message_ids(&flow).len(), 1, "{hold:?}, daemon killed: {kills_daemon}");
    }
}

const THREE_SENDS: &str = r#"
start = "one"
nodes.one = { run = "messages send", args = { chat = "Bob Sample", text = "{{ scope.id }} one" }, next = "work" }
nodes.work = { exec = ["true"], next = "two" }
nodes.two = { run = "messages send", args = { chat = "Bob Sample", text = "{{ scope.id }} two", file = "notes.txt" }, next = "end" }
epilogue = { run = "messages send", args = { chat = "Bob Sample", text = "{{ scope.id }} three" } }
"#;

/// Does what a person would, whatever state a kill has left the scope in.
fn see_through(flow: &Flow, id: &str) {
    flow.sim.wait_until("the scope to complete", |_| {
        flow.verb(&format!("reclaim {id}"));
        if flow.verb(&format!("run job.toml --wf-run-id {id}")).code == 0 {
            return true;
        }
        for gate in gates(&flow.show(id)) {
            flow.verb(&format!("answer {id} {gate} --set outcome=repeat"));
        }
        false
    });
}

#[test]
fn seeded_kills_of_the_runner_or_the_daemon_leave_one_id_for_each_send() {
    let flow = Flow::new(THREE_SENDS);
    flow.settings(SHORT_LEASE);
    fs::write(flow.folder().join("notes.txt"), "the notes").unwrap();
    see_through(&flow, "warm");
    let start = Instant::now();
    flow.verb("run job.toml --wf-run-id whole").ok();
    let whole_walk = start.elapsed();

    let mut random = StdRng::seed_from_u64(setting("WA_FAULT_SEED", 1));
    let rounds = setting("WA_FAULT_ROUNDS", 12);
    for id in (0..rounds).map(|round| format!("r{round}")) {
        flow.ready();
        let runner = flow.start(&format!("run job.toml --wf-run-id {id}"));
        // Picks the moment of the kill. Nothing waits on it.
        std::thread::sleep(whole_walk.mul_f64(random.random()));
        let victims = random.random_range(1..=3);
        if victims & 1 != 0 {
            runner.signal(Signal::SIGKILL);
        }
        if victims & 2 != 0 {
            flow.kill_daemon();
        }
        runner.finish();
        see_through(&flow, &id);
    }
    let copies = flow.sim.received().into_iter();
    let caption = |copy: &wa_sim::Received| copy.message.document_message.caption.clone();
    let sent: BTreeSet<_> = copies.map(|it| (caption(&it).or(it.text).unwrap(), it.id)).collect();
    let texts: BTreeSet<_> = sent.iter().map(|(text, _)| text).collect();
    assert_eq!([texts.len(), sent.len()], [3 * (rounds as usize + 2); 2], "{sent:#?}");
}

#[test]
fn a_write_without_a_message_id_is_repeated_only_when_asked() {
    for (outcome, made) in [("ran", 1), ("repeat", 2)] {
        let flow = Flow::new(
            "start = 'a'\nnodes.a = { run = 'chats create', args = { title = 'Trip', people = ['Bob Sample'] }, next = 'end' }",
        );
        flow.sim.fault(Fault::AnswerLost);
        assert_eq!(gates(&flow.park("a")), ["a-in-doubt"]);
        blocked(&flow.verb("resume a"));
        flow.verb(&format!(r#"resume a --input {{"outcome":"{outcome}"}}"#)).ok();
        assert_eq!(flow.sim.groups().iter().filter(|it| it.subject == "Trip").count(), made);
    }
}

#[test]
fn a_file_is_sent_by_the_runner_under_the_same_rules() {
    let flow = Flow::new(&SEND.replace("text = ", "file = 'notes.txt', text = "));
    fs::write(flow.folder().join("notes.txt"), "the notes").unwrap();
    flow.sim.fault(Fault::AckLost);
    assert_eq!(gates(&flow.park("a")), ["send-in-doubt"]);
    let copy = flow.sim.wait_received(1).remove(0);
    assert_eq!(flow.sim.download(&copy.message), b"the notes");
    fs::remove_file(flow.folder().join("notes.txt")).unwrap();
    flow.sim.receipt(&copy, Receipt::Delivered);
    flow.until_state("a", "ready");
    flow.verb("resume a").ok();

    fs::write(flow.folder().join("notes.txt"), "other notes").unwrap();
    flow.sim.hold(Hold::Uploads);
    let runner = flow.start("run job.toml --wf-run-id b");
    flow.sim.wait_until("the upload", |sim| sim.held(Hold::Uploads) > 0);
    flow.verb("cancel b").ok();
    flow.sim.release(Hold::Uploads);
    runner.finish().fails(12, "workflow.lease-lost");
    assert_eq!(flow.sim.received().len(), 1);
}
