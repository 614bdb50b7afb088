//! Making a grant, its token, and its end.

use std::fs;

use serde_json::json;
use wa_sim::{BOB, BOOK_CLUB, Fault, Hold, Post};
use wa_tests::{Bed, PROFILE, column};

use super::{CLUB, Holder, READ_AND_WRITE, texts};

#[test]
fn the_token_is_shown_once_and_stored_nowhere() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "club", &READ_AND_WRITE);
    holder.wa(&["chats", "list"]).ok();
    let shown = bed.wa(&["grants", "show", "club"]).item();
    assert_eq!(shown["read"], json!([{ "id": BOOK_CLUB.to_string(), "title": CLUB }]));
    assert_eq!(shown["token"], json!(null));

    bed.wa(&["daemon", "stop"]).ok();
    let secret = holder.token.rsplit('_').next().unwrap();
    let journal = fs::read(bed.profile_folder(PROFILE).join("journal.redb")).unwrap();
    assert!(!String::from_utf8_lossy(&journal).contains(secret) && !bed.log().contains(secret));
    // As read from a file that Windows saved.
    let pasted = Holder { bed: &bed, token: format!("{}\r", holder.token) };
    assert_eq!(column(&pasted.wa(&["chats", "list"]).ok(), "title"), [CLUB]);
}

#[test]
fn a_wrong_or_empty_token_never_falls_back_to_the_owner() {
    let bed = Bed::linked();
    let real = Holder::new(&bed, "club", &READ_AND_WRITE);
    let cut = &real.token[..real.token.len() - 1];
    for token in ["", " ", "null", "wa_nobody_00", "wa_../x_00", "ünï\ncode", cut] {
        let holder = Holder { bed: &bed, token: token.to_owned() };
        holder.wa(&["chats", "list"]).fails(4, "grant.invalid");
    }
    bed.seed("work");
    real.wa(&["work", "chats", "list"]).fails(4, "grant.invalid");
}

#[test]
fn a_mistake_makes_no_grant() {
    let bed = Bed::linked();
    let create = |words: &[&str]| bed.wa(&[&["grants", "create"], words].concat());
    create(&["a", "--read", "Alice"]).fails(2, "chat.ambiguous");
    create(&["a", "--read", "Nobody"]).fails(6, "chat.not-found");
    create(&["a", "--read", CLUB, "--read-all"]).fails(2, "usage.conflicting-options");
    create(&["a", "--permission", "mesages=deny"]).fails(2, "usage.invalid-value");
    create(&["a", "--expires", "0"]).fails(2, "usage.invalid-value");
    create(&["a b"]).fails(2, "usage.invalid-value");
    assert_eq!(bed.wa(&["grants", "list"]).ok()["items"], json!([]));
    create(&["a"]).ok();
    create(&["a", "--read-all"]).fails(2, "grant.exists");
    bed.wa(&["grants", "revoke", "b"]).fails(6, "grant.not-found");
}

#[test]
fn revoking_ends_a_stream_and_a_waiting_write_and_outlives_the_name() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "club", &READ_AND_WRITE);
    let watch = holder.spawn(&["watch", "--after", "start"]);
    bed.receive([&Post::text(BOB, "elsewhere"), &Post::text(BOB, "here").in_chat(BOOK_CLUB)]);
    assert_eq!(watch.line()["message"]["text"], "here");
    bed.sim.hold(Hold::Connections);
    bed.sim.fault(Fault::Disconnect);
    bed.until(&["account", "show"], |shown| shown["item"]["connection"] != "connected");
    let send = holder.spawn(&["messages", "send", CLUB, "late", "--operation-id", "late"]);
    bed.until(&["sends", "show", "late"], |shown| shown["item"]["outcome"] == "reserved");

    assert_eq!(bed.wa(&["grants", "revoke", "club"]).item()["state"], "revoked");
    watch.finish().fails(4, "grant.invalid");
    send.finish().fails(4, "grant.invalid");
    bed.sim.release(Hold::Connections);
    bed.wa(&["messages", "send", "Bob", "the owner's"]).ok();
    bed.sim.wait_received(1);
    assert_eq!(texts(&bed), ["the owner's"]);

    let successor = Holder::new(&bed, "club", &READ_AND_WRITE);
    holder.wa(&["chats", "list"]).fails(4, "grant.invalid");
    assert_eq!(successor.wa(&["sends", "list"]).ok()["items"], json!([]));
}

#[test]
fn expiry_ends_a_stream_too() {
    let bed = Bed::seeded().fallible();
    bed.ready();
    let holder = Holder::new(&bed, "club", &["--read", CLUB, "--expires", "30d"]);
    let watch = holder.spawn(&["watch", "--after", "start"]);
    bed.receive([&Post::text(BOB, "here").in_chat(BOOK_CLUB)]);
    watch.line();
    bed.machine().step_clock(29 * 86_400);
    holder.wa(&["chats", "list"]).ok();
    bed.machine().step_clock(86_400);
    watch.finish().fails(4, "grant.expired");
    holder.wa(&["chats", "list"]).fails(4, "grant.expired");
    assert_eq!(bed.wa(&["grants", "show", "club"]).item()["state"], "expired");
}
