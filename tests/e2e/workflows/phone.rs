//! Gates that are put on WhatsApp and answered there, and `--wait`.

use wa_sim::{ALICE, BOB, BOOK_CLUB, Fault};

use super::*;

pub const ME: Chat = Chat::Private(ACCOUNT);

pub fn asking(audience: &str) -> String {
    let gate = format!(
        "start = 'ok'\nnodes.ok = {{ gate = 'May {{{{ scope.id }}}}?', ask = {audience}, branch = [{{ when = 'nodes.ok.approved', to = 'send' }}], next = 'end' }}"
    );
    SEND.replace("start = \"send\"", &gate)
}

#[track_caller]
fn answer_of(flow: &Flow, id: &str) -> Value {
    step(&flow.until_state(id, "ready"), "ok")["result"]["approved"].clone()
}

#[test]
fn the_question_is_sent_once_and_a_reply_or_a_thumb_only_records() {
    let flow = Flow::new(&asking("{ chat = 'me' }"));
    flow.settings("permissions.workflows.answer = 'deny'");
    for id in ["a", "b", "a"] {
        flow.park(id);
    }
    assert_eq!(flow.sim.own_copies().len(), 2);
    flow.receive([
        &flow.sent(ME, "May a?").reaction(ACCOUNT, "👍🏽"),
        &flow.sent(ME, "May b?").reply(ACCOUNT, "No."),
    ]);
    assert_eq!([answer_of(&flow, "a"), answer_of(&flow, "b")], [true, false]);
    assert_eq!(
        (&step(&flow.show("a"), "ok")["answered_by"], flow.texts()),
        (&json!(ACCOUNT.id()), vec![])
    );

    flow.verb("resume a").ok();
    flow.receive([&flow.sent(ME, "May a?").reply(ACCOUNT, "no")]);
    flow.sent(ME, "this question is closed");
    assert_eq!(flow.texts(), ["hello"]);
}

#[test]
fn an_approver_changes_their_own_answer_until_the_walk_has_passed() {
    let flow = Flow::new(&asking("{ chat = 'Book club', from = ['Alice Example', 'Bob Sample'] }"));
    flow.park("a");
    let question = flow.sent(BOOK_CLUB, "May a?");
    flow.receive([&question.reply(ALICE, "yes, but not today")]);
    flow.sent(BOOK_CLUB, "was not understood");
    flow.receive([&question.reaction(ALICE, "👍🏿")]);
    assert_eq!(answer_of(&flow, "a"), true);
    flow.receive([&question.reaction(ALICE, "")]);
    flow.sent(BOOK_CLUB, "taken back");
    assert_eq!(flow.ids("--state waiting"), ["a"]);

    flow.receive([&question.reply(ALICE, "Yes please"), &question.reply(ALICE, "no thanks")]);
    flow.sent(BOOK_CLUB, "Your answer is changed");
    flow.receive([&question.reply(BOB, "ok")]);
    flow.sent(BOOK_CLUB, "this question is closed");
    assert_eq!(answer_of(&flow, "a"), false);
}

#[test]
fn who_was_asked_is_told_of_a_cancel_and_of_an_answer_at_a_terminal() {
    let flow = Flow::new(&asking("{ chat = 'Bob Sample', from = 'Bob Sample' }"));
    flow.park("a");
    flow.park("b");
    flow.verb("cancel a").ok();
    flow.verb("answer b ok --set approved=false").ok();
    flow.kill_daemon();
    flow.ready();
    for (id, words) in [("a", "is cancelled"), ("b", "answered elsewhere")] {
        let notice = flow.sent(BOB, words).message;
        let quoted = &notice.extended_text_message.context_info.stanza_id;
        assert_eq!(quoted.as_ref(), Some(&flow.sent(BOB, &format!("May {id}?")).id));
    }
}

#[test]
fn only_those_who_may_answer_count() {
    let flow = Flow::new(&asking("{ chat = 'Book club', from = ['Alice Example'] }"));
    flow.park("a");
    let question = flow.sent(BOOK_CLUB, "May a?");
    flow.receive([
        &question.reply(BOB, "yes"),
        &question.reaction(BOB, "👍"),
        &question.reply(ACCOUNT, "yes"),
        &Post::text(ALICE, "yes").in_chat(BOOK_CLUB),
        &question.reply(ALICE, "yes").in_chat(ALICE),
        &question.reaction(ALICE, "😂"),
        &question.reaction(ALICE, "👎"),
    ]);
    assert_eq!(answer_of(&flow, "a"), false);
    assert_eq!(
        flow.wa(&["sends", "list"]).ok()["items"].as_array().unwrap().len(),
        1,
        "nobody got a reply"
    );
}

#[test]
fn an_answer_that_came_while_the_daemon_was_down_counts_once() {
    let flow = Flow::new(&asking("{ chat = 'me' }"));
    flow.park("a");
    flow.park("b");
    flow.kill_daemon();
    flow.sim.deliver(&flow.sent(ME, "May a?").reply(ACCOUNT, "yes"));
    assert_eq!(answer_of(&flow, "a"), true);

    flow.verb("answer a ok --reopen --clear").ok();
    flow.restart_daemon();
    flow.receive([&flow.sent(ME, "May b?").reply(ACCOUNT, "yes")]);
    assert_eq!(answer_of(&flow, "b"), true);
    assert_eq!(flow.ids("--state waiting"), ["a"]);
}

#[test]
fn a_question_that_cannot_go_out_fails_and_one_that_may_have_is_not_repeated() {
    let flow = Flow::new(&asking("{ chat = 'Bob Sample', from = 'Bob Sample' }"));
    flow.settings("permissions.messages.send = 'deny'");
    flow.verb("run job.toml --wf-run-id a").fails(5, "permission.denied");
    flow.settings("");
    flow.sim.fault(Fault::AckLost);
    for _ in 0..2 {
        assert_eq!(gates(&blocked(&flow.verb("resume a"))), ["ok"]);
    }
    flow.receive([&flow.sent(BOB, "May a?").reply(BOB, "yes")]);
    assert_eq!((answer_of(&flow, "a"), flow.texts().len()), (json!(true), 1));
}

#[test]
fn wait_holds_no_lease_survives_a_restart_and_goes_on() {
    let flow = Flow::new(&asking("{ chat = 'me' }"));
    let first = flow.start("run job.toml --wf-run-id a --wait");
    assert_eq!(flow.until_state("a", "waiting").get("lease"), None);
    let second = flow.start("resume a --wait");
    flow.until(&["workflows", "show", "a"], |it| {
        it["item"]["generation"] == 2 && it["item"]["state"] == "waiting"
    });
    flow.restart_daemon();
    flow.receive([&flow.sent(ME, "May a?").reaction(ACCOUNT, "👍")]);
    for runner in [first, second] {
        assert_eq!(runner.finish().item()["state"], "completed");
    }
    assert_eq!(flow.texts(), ["hello"]);
}

#[test]
fn wait_ends_with_its_time_limit_or_a_cancel() {
    let flow = Flow::new(RELEASE);
    flow.park("a");
    flow.verb("resume a --wait --timeout 1s").fails(9, "command.timed-out");
    let waiting = flow.start("run job.toml --wf-run-id b --wait");
    flow.until_state("b", "waiting");
    flow.verb("cancel b").ok();
    waiting.finish().fails(2, "workflow.cancelled");
}

#[test]
fn wait_does_not_run_a_step_again_that_failed_for_another_runner() {
    let flow = Flow::new(
        "start = 'ok'\nnodes.ok = { gate = '?', next = 'work' }\nnodes.work = { exec = ['sh', '-c', 'echo work >> log; exit 42'], next = 'end' }",
    );
    let waiting = flow.start("run job.toml --wf-run-id a --wait");
    flow.until_state("a", "waiting");
    flow.verb(r#"resume a --input {"approved":true}"#).fails(42, "workflow.program-failed");
    waiting.finish().fails(42, "workflow.program-failed");
    assert_eq!(flow.logged(), ["work"]);
}

#[test]
fn nothing_sent_through_wa_counts_as_an_answer() {
    let flow = Flow::new(&asking("{ chat = 'me' }"));
    flow.park("a");
    flow.park("b");
    let (question, edited) = (flow.sent(ME, "May a?"), flow.sent(ME, "May b?"));
    flow.wa(&["messages", "send", "me", "yes", "--reply-to", &question.id]).ok();
    flow.wa(&["reactions", "add", "me", &question.id, "👍"]).ok();
    // The owner's real thumb must not count for a question that no longer says what it said.
    flow.wa(&["messages", "edit", "me", &edited.id, "Do you like cats?"]).ok();
    flow.receive([&edited.reaction(ACCOUNT, "👍"), &question.reply(ACCOUNT, "no")]);
    assert_eq!(answer_of(&flow, "a"), false);
    assert_eq!(flow.ids("--state waiting"), ["b"]);
}
