//! The examples of the manual, as they are shipped.

use wa_sim::{ALICE, BOB, BOOK_CLUB};

use super::*;
use crate::grants::Holder;

fn example(flow: &Flow, name: &str, input: &Value, more: &[&str]) -> Running {
    let file = format!("{}/../docs/workflows/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    Running::start(
        flow.program(file).args(["--wf-run-id", "a", "--input", &input.to_string()]).args(more),
        "",
    )
}

#[test]
fn a_draft_is_approved_from_the_phone() {
    let flow = Flow(Bed::linked());
    let agent = Holder::new(&flow, "assistant", &["--read", "Bob", "--draft", "Bob"]);
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/workflows/reply.toml");
    let input = json!({"chat": "bob", "text": "Thursday {{ works }}."}).to_string();
    let scope = agent.wa(&["workflows", "run", file, "--input", &input]).item();
    // Going round the workflow gets the agent no further.
    assert_eq!(agent.wa(&["messages", "send", "Bob", "unasked"]).code, 15);
    let question = flow.sent(ACCOUNT, "Thursday {{ works }}.");
    flow.sent(ACCOUNT, "unasked");
    assert_eq!(flow.texts(), [""; 0]);

    flow.receive([&question.reaction(ACCOUNT, "👍")]);
    let draft = scope["result"]["draft"].as_str().unwrap();
    flow.until(&["outbox", "show", draft], |shown| shown["item"]["state"] == "sent");
    assert_eq!(flow.texts(), ["Thursday {{ works }}."]);
    let [.., newest, reply] = &flow.messages("Bob")[..] else { panic!("too few messages") };
    assert_eq!(reply["reply_to_id"], newest["id"]);
}

#[test]
fn a_release_takes_two_fields_from_two_people() {
    let flow = Flow(Bed::linked());
    let input = json!({"version": "2.1", "team": "Book club", "approvers": ["Alice Example", "Bob Sample"]});
    blocked(&example(&flow, "release", &input, &[]).finish());
    let question = flow.sent(BOOK_CLUB, "Version 2.1 is built");
    flow.receive([&question.reply(ALICE, "Environment=Prod")]);
    let missing = flow.sent(BOOK_CLUB, "replicas (integer) is missing");
    flow.receive([&question.reply(BOB, "replicas=99")]);
    flow.sent(BOOK_CLUB, "maximum of 20");
    flow.receive([&question.reply(BOB, "three, I think")]);
    flow.sent(BOOK_CLUB, "was not understood");
    flow.receive([&missing.reply(BOB, "replicas = 3")]);
    flow.until_state("a", "ready");
    assert_eq!(flow.verb("resume a").item()["result"], json!({"environment": "prod"}));
    flow.sent(BOOK_CLUB, "Released: 2.1 runs on 3 replicas in prod");
}

#[test]
fn a_reminder_follows_a_yes() {
    let flow = Flow(Bed::linked());
    blocked(
        &example(&flow, "reminder", &json!({"person": "Bob Sample", "about": "dinner"}), &[])
            .finish(),
    );
    flow.receive([&flow.sent(BOB, "a reminder about dinner?").reply(BOB, "Yes!")]);
    flow.until_state("a", "ready");
    flow.verb("resume a").ok();
    assert_eq!(flow.texts()[1..], ["Reminder: dinner."]);
}
