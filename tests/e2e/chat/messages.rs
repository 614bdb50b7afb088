//! Writing, and what can be done with a message.

use std::fs;

use wa_sim::{ALICE, BOB, MediaKind, Post};
use wa_tests::Bed;

use super::{arrived, chat, control, select_last, start};

#[test]
fn a_conversation_is_live_and_enter_sends() {
    let bed = Bed::linked();
    let mut terminal = chat(&bed, "Bob");
    terminal.type_in("one\rtwo\nlines\r\x1b[200~pasted\r\nwith 预算\x1b[201~");
    terminal.sees("with 预算");
    assert_eq!(arrived(&bed, 2), ["one", "two\nlines"]);
    terminal.type_in("\r-\r");
    assert_eq!(arrived(&bed, 4)[2..], ["pasted\nwith 预算", "-"]);
    terminal.sees("✓✓");

    bed.sim.say(BOB, "Here I am");
    bed.sim.say(ALICE, "Elsewhere");
    terminal.sees("       Here I am");
    terminal.sees("Elsewhere");
    assert_eq!((bed.sim.read_receipts(), bed.sim.chat_states()), (vec![], vec![]));
}

#[test]
fn receipts_and_typing_go_out_where_the_settings_ask() {
    let bed = Bed::linked();
    bed.settings("chat_read_receipts = true\nchat_typing = true");
    let seen = Post::text(BOB, "Are you there?");
    bed.receive([&Post::text(ALICE, "Not opened"), &seen]);
    let mut terminal = chat(&bed, "Bob");
    terminal.type_in("Ye");
    bed.sim
        .wait_until("both", |sim| !sim.read_receipts().is_empty() && !sim.chat_states().is_empty());
    assert_eq!(bed.sim.read_receipts().iter().map(|it| &it.ids).collect::<Vec<_>>(), [&[seen.id]]);
}

#[test]
fn a_selected_message_is_answered_reacted_to_copied_and_forwarded() {
    let bed = Bed::linked();
    let post = Post::text(BOB, "Lunch?");
    bed.receive([&post]);
    let mut terminal = chat(&bed, "Bob");
    select_last(&mut terminal, "Lunch?");
    terminal.type_in("c");
    // OSC 52, with the text in base64.
    terminal.wait_for("\x1b]52;c;THVuY2g/");
    terminal.type_in("+:tada:\r");
    terminal.sees("🎉 Robin");
    terminal.type_in("falex\r");
    terminal.sees("Forward it to Alice Example");
    terminal.type_in("y");
    terminal.sees("Forwarded.");
    terminal.type_in("rYes\r");
    terminal.sees("       ↪ Bob Sample: Lunch?");

    let [reaction, forward, reply] = &bed.sim.wait_received(3)[..] else { panic!("a fourth") };
    assert_eq!(reaction.message.reaction_message.text.as_deref(), Some("🎉"));
    assert_eq!((&forward.to, forward.text.as_deref()), (&ALICE.id(), Some("Lunch?")));
    assert_eq!(reply.message.extended_text_message.context_info.stanza_id, Some(post.id));
}

#[test]
fn an_own_message_is_edited_and_deleted() {
    let bed = Bed::linked();
    bed.wa(&["messages", "send", "Bob", "At ten"]).ok();
    let mut terminal = chat(&bed, "Bob");
    select_last(&mut terminal, "At ten");
    terminal.type_in(&format!("e{}eleven\r", control('w')));
    terminal.sees("edited");
    terminal.until(|screen| !screen.contains("edit ·"));
    select_last(&mut terminal, "At eleven");
    terminal.type_in("d2");
    terminal.sees("       [deleted]");
    let copies = bed.sim.wait_received(3);
    let edit = format!("{:?}", copies[1].message);
    assert!(edit.contains("At eleven") && edit.contains(&copies[0].id), "{edit}");
    assert_eq!(copies[2].message.protocol_message.key.id.as_ref(), Some(&copies[0].id));
}

#[test]
fn files_are_attached_and_opened_and_the_editor_writes() {
    let bed = Bed::linked();
    fs::write(bed.folder().join("the minutes.txt"), "agreed").unwrap();
    bed.receive([&Post::new(BOB, bed.sim.attach(MediaKind::Document, b"pages", None))]);
    let mut command = bed.command(&["chat", "Bob"]);
    command.env("EDITOR", r"sed -i 's/draft/final\ntext/'").env("WA_OPENER", "cp -t .");
    command.env("TMPDIR", bed.folder());
    let mut terminal = start(command);
    select_last(&mut terminal, "document.pdf");
    terminal.type_in("o");
    terminal.sees("Opened.");
    assert_eq!(fs::read(bed.folder().join("document.pdf")).unwrap(), b"pages");

    terminal.type_in(&format!("{}the m\t\rdraft{}", control('o'), control('g')));
    terminal.sees("> final");
    terminal.type_in("\r");
    let copy = bed.sim.wait_received(1).remove(0);
    assert_eq!(copy.text.as_deref(), Some("final\ntext"));
    assert_eq!(bed.sim.download(&copy.message), b"agreed");
}
