//! A community's announcements, where comments and reactions are encrypted with their post's secret.

use wa_sim::{ALICE, BOB, Post, history, wa};
use wa_tests::Bed;

#[test]
fn a_post_of_ours_can_be_reacted_to_by_anyone() {
    let bed = Bed::linked();
    let chat = bed.sim.create_announcements(ALICE, "Street", &[BOB]).to_string();
    bed.until(&["chats", "show", &chat], |it| it["item"]["title"] == "Street");
    bed.wa(&["messages", "send", &chat, "Party on Friday"]).ok();
    let post = bed.sim.wait_received(2)[0].post();

    bed.receive([&post.secret_reaction(BOB, "🎉")]);
    assert_eq!(bed.message(&chat, &post.id)["reactions"][0]["emoji"], "🎉");
    bed.wa(&["reactions", "add", &chat, &post.id, "👍"]).ok();
    assert!(bed.sim.wait_received(4)[3].message.enc_reaction_message.is_set());
}

#[test]
fn a_comment_names_its_post_even_one_from_the_history() {
    let bed = Bed::linked();
    let group = bed.sim.create_announcements(ALICE, "Street", &[BOB]);
    let post = |text| Post::text(ALICE, text).in_chat(group).with_secret();
    let (chat, new, old) = (group.to_string(), post("new"), post("old"));
    let old_comment = Post::text(BOB, "said long ago").in_chat(group);
    let mut chunk = history::chunk([old.clone(), old_comment.clone()]);
    let entry = chunk.conversations[0].messages[0].message.get_or_insert_default();
    entry.comment_metadata.get_or_insert_default().comment_parent_key = old.key(BOB).into();
    bed.sim.push_history(&chunk);
    let chunks = bed.sim.history_chunks() + 1;
    bed.until(&["account", "show"], |it| it["item"]["history"]["chunks"] == chunks);
    assert_eq!(bed.message(&chat, &old_comment.id)["reply_to_id"], old.id);

    bed.receive([&new]);
    for post in [new, old] {
        let comment = post.comment(BOB, "I'll come");
        bed.receive([&comment]);
        let shown = bed.message(&chat, &comment.id);
        assert_eq!((&shown["text"], &shown["reply_to_id"]), (&"I'll come".into(), &post.id.into()));
    }
}

#[test]
fn the_history_that_a_new_member_is_sent_makes_no_message() {
    let bed = Bed::linked();
    let before = bed.messages("Book club");
    let (mut bundle, mut notice) = (wa::Message::default(), wa::Message::default());
    bundle.message_history_bundle.get_or_insert_default().direct_path =
        Some("/v/bundle".to_owned());
    notice
        .message_history_notice
        .get_or_insert_default()
        .message_history_metadata
        .get_or_insert_default();
    bed.receive(
        &[bundle, notice].map(|message| Post::new(BOB, message).in_chat(wa_sim::BOOK_CLUB)),
    );
    assert_eq!(bed.messages("Book club"), before);
}
