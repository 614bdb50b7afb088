//! Messages that an agent proposes, and the owner approves.

use std::fs;

use serde_json::{Value, json};
use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, Fault, Post};
use wa_tests::{Bed, column};

use super::{cut_link, mend_link, queue, seen_on_phone, until_state, with_clock};
use crate::grants::{Holder, texts};
use crate::mcp::Agent;

const DRAFTS_FOR_BOB: [&str; 4] = ["--read", "Bob", "--draft", "Bob"];

/// Proposes a text to Bob under itself as the operation id, and gives the outbox's message.
#[track_caller]
fn propose(holder: &Holder<'_>, text: &str, flags: &[&str]) -> Value {
    let ran =
        holder.wa(&[&["messages", "send", "Bob", text, "--operation-id", text], flags].concat());
    assert_eq!((ran.code, ran.stderr.as_str()), (15, ""), "{ran:#?}");
    serde_json::from_str::<Value>(&ran.stdout).unwrap()["item"]["outbox"].take()
}

fn question(bed: &Bed, text: &str) -> Post {
    seen_on_phone(bed, ACCOUNT, &format!("characters:\n\n{text}"))
}

#[test]
fn the_owner_sees_all_of_it_and_a_thumb_sends_it_with_nothing_else_running() {
    let bed = Bed::linked();
    // The question reaches nobody else, and takes none of the hour's sends.
    bed.wa(&["recipients", "add", "Bob"]).ok();
    bed.settings("sends_per_hour = 1");
    let asked = Post::text(BOB, "Where is the contract?");
    bed.receive([&asked]);
    let holder = Holder::new(&bed, "assistant", &DRAFTS_FOR_BOB);
    fs::write(bed.folder().join("contract.txt"), "terms").unwrap();
    let flags = ["--file", "contract.txt", "--reply-to", &asked.id];
    assert_eq!(propose(&holder, "Here it is", &flags)["state"], "draft");
    propose(&holder, "Here it is", &flags);

    let question = question(&bed, "Here it is");
    let shown = bed.sim.own_copies();
    assert_eq!(bed.sim.download(&shown[0].message), b"terms");
    for part in ["assistant", "Bob Sample (+15550100002)", "Where is the contract?", "contract.txt"]
    {
        assert!(shown[1].text.as_ref().unwrap().contains(part), "{:?}", shown[1].text);
    }
    let quoted = &question.message.extended_text_message.context_info.stanza_id;
    assert_eq!(quoted.as_ref(), Some(&shown[0].id));
    assert_eq!((shown.len(), texts(&bed).len()), (2, 0));
    bed.kill_daemon();
    bed.sim.deliver(&question.reaction(ACCOUNT, "👍🏽"));
    bed.wa(&["daemon", "start"]).ok();

    seen_on_phone(&bed, ACCOUNT, "Sent to Bob Sample");
    let [copy] = &bed.sim.received()[..] else { panic!("not one message") };
    assert_eq!(
        (copy.text.as_deref(), &*bed.sim.download(&copy.message)),
        (Some("Here it is"), &b"terms"[..])
    );
    assert_eq!(copy.message.document_message.context_info.stanza_id, Some(asked.id));
    assert_eq!(holder.wa(&["sends", "show", "Here it is"]).item()["outcome"], "sent");
    holder.wa(&["messages", "edit", "Bob", &copy.id, "changed"]).fails(5, "permission.denied");
    let edit = json!({ "chat": "Bob", "id": copy.id, "text": "changed" });
    assert_eq!(Agent::connect(&bed, &[]).refusal("wa_messages_edit", edit), "permission.denied");
}

#[test]
fn a_no_a_terminal_and_the_clock_each_end_a_draft_and_the_phone_is_told() {
    let bed = with_clock();
    let holder = Holder::new(&bed, "assistant", &DRAFTS_FOR_BOB);
    for text in ["by word", "refused", "at a terminal", "rejected", "forgotten"] {
        propose(&holder, text, &[]);
        question(&bed, text);
    }
    bed.receive([
        &question(&bed, "by word").reply(ACCOUNT, "Yes please"),
        &question(&bed, "refused").reply(ACCOUNT, "no"),
    ]);
    until_state(&bed, "by word", "sent");
    until_state(&bed, "refused", "rejected");
    seen_on_phone(&bed, ACCOUNT, "Dropped.");
    bed.wa(&["outbox", "approve", "at a terminal"]).ok();
    until_state(&bed, "at a terminal", "sent");
    assert_eq!(bed.wa(&["outbox", "reject", "rejected"]).item()["state"], "rejected");
    bed.wa(&["outbox", "approve", "rejected"]).fails(2, "outbox.ended");
    let again = holder.wa(&["messages", "send", "Bob", "refused", "--operation-id", "refused"]);
    assert_eq!(again.fails(2, "outbox.ended")["details"]["outcome"], "rejected");

    bed.machine().step_clock(2 * 86_400 + 1);
    seen_on_phone(&bed, ACCOUNT, "has expired");
    bed.receive([&question(&bed, "forgotten").reaction(ACCOUNT, "👍")]);
    seen_on_phone(&bed, ACCOUNT, "this question is closed");
    assert_eq!(texts(&bed), ["by word", "at a terminal"]);
}

#[test]
fn nothing_but_the_owners_plain_yes_to_the_unchanged_question_approves() {
    let bed = Bed::linked();
    bed.settings("approval_chat = 'Book club'");
    let terms = ["--draft", "Bob", "--read", "Book club", "--write", "Book club", "--may-confirm"];
    let holder = Holder::new(&bed, "assistant", &terms);
    for text in ["first", "edited", "last"] {
        propose(&holder, text, &["--yes", "--queue"]);
    }
    let [first, edited, last] = ["first", "edited", "last"]
        .map(|text| seen_on_phone(&bed, BOOK_CLUB, &format!("\n\n{text}")));
    holder.wa(&["outbox", "approve", "first"]).fails(5, "permission.denied");
    holder
        .wa(&["messages", "send", "Bob", "other", "--operation-id", "first"])
        .fails(2, "operation.conflict");
    holder.wa(&["messages", "send", "Book club", "yes", "--reply-to", &first.id]).ok();
    holder.wa(&["reactions", "add", "Book club", &first.id, "👍"]).ok();
    holder
        .wa(&["messages", "edit", "Book club", &first.id, "Like cats?"])
        .fails(5, "permission.denied");
    for write in [&["polls", "create", "Bob", "Now?", "yes", "no"][..], &["chats", "typing", "Bob"]]
    {
        holder.wa(write).fails(5, "permission.denied");
    }
    bed.wa(&["messages", "edit", "Book club", &edited.id, "Like cats?"]).ok();
    bed.receive([
        &edited.reaction(ACCOUNT, "👍"),
        &first.reaction(ALICE, "👍"),
        &first.reply(BOB, "yes"),
        &first.reply(ACCOUNT, "yes, but tomorrow"),
        &Post::text(ACCOUNT, "yes").in_chat(BOOK_CLUB),
    ]);
    let hint = seen_on_phone(&bed, BOOK_CLUB, "Nothing was sent. React");
    bed.receive([&hint.reaction(ACCOUNT, "👍"), &last.reply(ACCOUNT, "ok")]);
    until_state(&bed, "last", "sent");
    let list = holder.wa(&["outbox", "list"]).ok();
    assert_eq!(
        (column(&list, "text"), column(&list, "state")),
        (vec!["first".into(), "edited".into()], vec!["draft".into(); 2])
    );
}

#[test]
fn an_agent_cannot_flood_the_owner() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "assistant", &DRAFTS_FOR_BOB);
    cut_link(&bed);
    for round in 0..2 {
        let ids: Vec<_> = (0..5).map(|n| format!("draft {round}.{n}")).collect();
        for id in &ids {
            propose(&holder, id, &[]);
        }
        holder.wa(&["messages", "send", "Bob", "a sixth"]).fails(8, "limit.drafts");
        for id in &ids {
            holder.wa(&["outbox", "cancel", id]).ok();
        }
    }
    let refusal = holder.wa(&["messages", "send", "Bob", "an eleventh"]).fails(8, "limit.drafts");
    assert!(refusal["retry"]["after_ms"].as_u64() > Some(3_000_000));
    let long = "x".repeat(4001);
    let other = Holder::new(&bed, "other", &DRAFTS_FOR_BOB);
    other.wa(&["messages", "send", "Bob", &long]).fails(2, "input.too-large");

    // Questions that had not left are withdrawn with their drafts.
    bed.until(&["outbox", "list"], |list| list["items"] == json!([]));
    propose(&other, "from another grant", &[]);
    mend_link(&bed);
    question(&bed, "from another grant");
    assert_eq!(bed.sim.own_copies().len(), 1);
}

#[test]
fn over_mcp_a_draft_is_a_normal_result_and_revoking_ends_it() {
    let bed = Bed::linked();
    Holder::new(&bed, "assistant", &["--draft", "Bob"]);
    let mut agent = Agent::connect(&bed, &["--grant", "assistant"]);
    let send =
        json!({ "chat": "Bob", "text": "Hello", "operation_id": "one", "at": "", "queue": false });
    assert_eq!(agent.call("wa_messages_send", send)["item"]["outbox"]["state"], "draft");
    assert_eq!(agent.call("wa_sends_show", json!({ "id": "one" }))["item"]["outcome"], "draft");
    let approve = json!({ "command": "outbox approve", "arguments": { "id": "one" } });
    assert_eq!(Agent::connect(&bed, &[]).refusal("wa_write", approve), "permission.denied");

    let question = question(&bed, "Hello");
    bed.wa(&["grants", "revoke", "assistant"]).ok();
    seen_on_phone(&bed, ACCOUNT, "could not be sent");
    bed.receive([&question.reaction(ACCOUNT, "👍")]);
    seen_on_phone(&bed, ACCOUNT, "this question is closed");
    assert_eq!(texts(&bed), [""; 0]);
}

#[test]
fn an_approved_draft_still_waits_for_its_time_and_can_be_taken_back_until_then() {
    let bed = with_clock();
    let holder = Holder::new(&bed, "assistant", &DRAFTS_FOR_BOB);
    for text in ["kept", "regretted", "unthumbed", "doubted"] {
        propose(&holder, text, &["--at", "3d"]);
        bed.receive([&question(&bed, text).reaction(ACCOUNT, "👍")]);
        until_state(&bed, text, "queued");
    }
    bed.receive([&question(&bed, "regretted").reaction(ACCOUNT, "👎")]);
    until_state(&bed, "regretted", "rejected");
    seen_on_phone(&bed, ACCOUNT, "It leaves at its time");
    bed.receive([
        &question(&bed, "unthumbed").reaction(ACCOUNT, ""),
        &question(&bed, "doubted").reply(ACCOUNT, "wait, don't send that"),
    ]);
    for id in ["unthumbed", "doubted"] {
        until_state(&bed, id, "draft");
    }
    seen_on_phone(&bed, ACCOUNT, "Your yes is taken back");
    assert_eq!(texts(&bed), [""; 0]);
    bed.machine().step_clock(3 * 86_400 + 3600);
    until_state(&bed, "kept", "sent");
    assert_eq!(texts(&bed), ["kept"]);
}

#[test]
fn nobody_is_asked_about_a_file_that_they_were_not_shown() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "assistant", &DRAFTS_FOR_BOB);
    fs::write(bed.folder().join("report.txt"), "unseen").unwrap();
    bed.sim.fault(Fault::Nack { code: 400 });
    propose(&holder, "with a file", &["--file", "report.txt"]);
    let shown =
        bed.until(&["outbox", "show", "with a file"], |it| it["item"]["reason"].is_string());
    assert_eq!([&shown["item"]["state"], &shown["item"]["reason"]], ["draft", "message.rejected"]);
    assert!(bed.checks("warning")[0]["message"].as_str().unwrap().contains("did not reach"));
    assert!(bed.sim.own_copies().is_empty());

    bed.wa(&["outbox", "approve", "with a file"]).ok();
    assert_eq!(bed.sim.download(&bed.sim.wait_received(1)[0].message), b"unseen");
}

#[test]
fn a_question_passes_the_owners_messages_that_wait_for_the_hour() {
    let bed = Bed::linked();
    bed.settings("sends_per_hour = 1");
    queue(&bed, "me", "1", &[]);
    queue(&bed, "me", "2", &[]);
    bed.until(&["outbox", "show", "2"], |shown| shown["item"]["reason"] == "limit.hourly");
    propose(&Holder::new(&bed, "assistant", &DRAFTS_FOR_BOB), "proposed", &[]);
    question(&bed, "proposed");
    assert_eq!(column(&bed.wa(&["outbox", "list"]).ok(), "state"), ["queued", "draft"]);
}

#[test]
fn a_gates_question_is_never_a_draft() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "assistant", &DRAFTS_FOR_BOB);
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/workflows/reminder.toml");
    let run = ["workflows", "run", file, "--input", r#"{"person":"Bob Sample","about":"x"}"#];
    holder.wa(&run).fails(5, "permission.denied");
    assert_eq!(bed.wa(&["outbox", "list"]).ok()["items"], json!([]));
}
