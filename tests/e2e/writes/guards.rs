//! The recipient list and the hourly limit hold on every route to a person.

use wa_sim::{ALICE, BOB, BOOK_CLUB, Post, Side};
use wa_tests::Bed;

use super::{arrives, held};

#[test]
fn no_write_reaches_someone_off_the_list() {
    let bed = Bed::linked();
    let (alices, bobs) = (held(&bed, Post::text(ALICE, "news")), held(&bed, Post::text(BOB, "hi")));
    let choir = bed.sim.group(bed.sim.create_foreign_group(BOB, "Choir", &[]));
    let channel = bed.sim.create_channel(BOB, "Weather");
    for listed in ["Alice Example", "Book club"] {
        bed.wa(&["recipients", "add", listed]).ok();
    }
    let before = bed.sim.wire().len();
    let refused = |args: &[&str]| drop(bed.wa(args).fails(7, "recipient.not-listed"));
    for bob in ["Bob Sample", "+15550100002", &BOB.id()] {
        refused(&["messages", "forward", "Alice Example", &alices.id, "--to", bob]);
        refused(&["reactions", "add", bob, &bobs.id, "👍"]);
        refused(&["chats", "members", "add", "Book club", bob]);
        refused(&["chats", "create", "Chess", "Alice Example", bob]);
        refused(&["chats", "mark-read", bob]);
        refused(&["statuses", "post", "hi", "--to", bob]);
    }
    refused(&["statuses", "post", "to all contacts"]);
    refused(&["chats", "join", &choir.link()]);
    refused(&["channels", "follow", &channel.link()]);
    let is_write = |it: &wa_sim::Stanza| {
        let is_change = it.attr("type") == Some("set") && it.attr("xmlns") == Some("w:g2");
        it.from == Side::Client
            && (it.tag == "message" || is_change || it.attr("type") == Some("read"))
    };
    assert!(!bed.sim.wire()[before..].iter().any(is_write));
    assert_eq!(bed.sim.channel(channel.chat).followers, [BOB].into());

    // The list says where a message may go, not where it may come from.
    arrives(&bed, ALICE, &["messages", "forward", "Bob", &bobs.id, "--to", "Alice Example"]);
    bed.wa(&["recipients", "add", &choir.id.to_string()]).ok();
    bed.wa(&["chats", "join", &choir.link()]).ok();
}

#[test]
fn each_person_added_takes_a_slot_and_a_reaction_takes_none() {
    let bed = Bed::linked();
    bed.settings("sends_per_hour = 2");
    let post = held(&bed, Post::text(BOB, "hi"));
    bed.wa(&["chats", "members", "add", "Book club", "Alice Other", "+15550100009"]).ok();
    assert_eq!(bed.sim.group(BOOK_CLUB).members.len(), 5);
    bed.wa(&["polls", "create", "Bob", "When?", "now", "later"]).fails(8, "limit.hourly");
    bed.wa(&["messages", "forward", "Bob", &post.id, "--to", "me"]).fails(8, "limit.hourly");
    arrives(&bed, BOB, &["reactions", "add", "Bob", &post.id, "👍"]);
}
