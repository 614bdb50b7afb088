//! Gates with a deadline, and reminders.

use wa_sim::{BOB, Hold};

use super::*;

const DAY: i64 = 86_400;

/// A gate that asks Bob and has these further keys, on a machine whose clock the test sets.
fn flow(keys: &str) -> Flow {
    let flow = Flow(Bed::seeded().fallible());
    flow.ready();
    let on_deadline = if keys.contains("late") {
        "nodes.late = { run = 'messages send', args = { chat = 'Alice Example', text = 'answered: {{ nodes.ok is defined }}' }, next = 'end' }"
    } else {
        ""
    };
    flow.write(
        "job",
        &format!(
            "start = 'ok'\n{on_deadline}\n[nodes.ok]\ngate = 'May {{{{ scope.id }}}}?'\n\
             ask = {{ chat = 'Bob Sample', from = 'Bob Sample' }}\nnext = 'end'\n{keys}"
        ),
    );
    flow
}

#[test]
fn at_its_deadline_a_gate_closes_and_the_walk_takes_the_other_way() {
    let flow = flow("deadline = '2d'\non_deadline = 'late'");
    assert!(flow.park("a")["gates"][0]["deadline"].is_string());
    flow.restart_daemon();
    flow.machine().step_clock(2 * DAY + 1);
    assert_eq!(step(&flow.until_state("a", "ready"), "ok")["status"], "expired");
    flow.sent(BOB, "no answer came in time");
    flow.verb("answer a ok --set approved=true").fails(2, "gate.expired");
    flow.receive([&flow.sent(BOB, "May a?").reply(BOB, "yes")]);
    flow.sent(BOB, "Nothing was recorded");

    flow.verb("resume a").ok();
    assert_eq!(flow.texts().last().unwrap().to_lowercase(), "answered: false");
}

#[test]
fn without_another_way_the_scope_fails_and_a_resume_asks_anew() {
    let flow = flow("deadline = '2d'");
    let waiting = flow.start("run job.toml --wf-run-id a --wait");
    flow.until_state("a", "waiting");
    let first = flow.sent(BOB, "May a?");
    flow.machine().step_clock(2 * DAY + 1);
    waiting.finish().fails(2, "gate.expired");
    assert_eq!(flow.show("a")["state"], "failed");
    flow.sent(BOB, "no answer came in time");

    blocked(&flow.verb("resume a"));
    assert_ne!(flow.sent(BOB, "May a?").id, first.id);
}

#[test]
fn an_answer_in_time_counts_though_the_daemon_hears_it_after_the_deadline() {
    let flow = flow("deadline = '1h'");
    flow.park("a");
    flow.kill_daemon();
    flow.sim.deliver(&flow.sent(BOB, "May a?").reply(BOB, "yes"));
    flow.machine().step_clock(DAY);
    flow.sim.hold(Hold::Connections);
    assert_eq!(flow.show("a")["state"], "waiting");
    flow.sim.release(Hold::Connections);
    flow.wa(&["doctor", "--online"]).ok();
    assert_eq!(step(&flow.until_state("a", "ready"), "ok")["result"]["approved"], true);
}

#[test]
fn reminders_end_after_five_and_an_answer_to_one_counts() {
    let flow = flow("remind = '1d'\n");
    flow.park("a");
    let reminders = || flow.texts().iter().filter(|text| text.contains("still open")).count();
    for count in 1..=5 {
        // Those that fell due meanwhile make one.
        flow.machine().step_clock(3 * DAY);
        flow.sim.wait_until("a reminder", |_| reminders() == count);
    }
    flow.machine().step_clock(3 * DAY);
    flow.receive([&flow.sent(BOB, "still open").reaction(BOB, "👍")]);
    flow.until_state("a", "ready");
    assert_eq!(flow.wa(&["sends", "list"]).ok()["items"].as_array().unwrap().len(), 6);
}

#[test]
fn a_timer_that_could_never_act_is_refused_with_its_line() {
    let flow = Flow(Bed::empty());
    for (keys, advice) in [
        ("on_deadline = 'end'", "needs a `deadline`"),
        ("deadline = '1d'\non_deadline = 'nowhere'", "is no node"),
        ("deadline = 2", "in quotes"),
        ("remind = '1d'", "Add `ask`"),
        ("ask.chat = 'me'\ndeadline = '1d'\nremind = '2d'", "shorter"),
    ] {
        flow.write("job", &format!("start = 'ok'\n[nodes.ok]\ngate = '?'\nnext = 'end'\n{keys}"));
        let error = flow.verb("run job.toml --dry-run").fails(2, "workflow.invalid");
        assert!(error["message"].as_str().unwrap().contains(advice), "{error}");
        assert_eq!(error["details"]["line"], 7 + keys.lines().count());
    }
}
