//! Making, joining and running groups.

use serde_json::{Value, json};
use wa_sim::{ACCOUNT, ALICE, ALICE_OTHER, BOB, BOOK_CLUB, Fault, GroupChange, STRANGER};
use wa_tests::{Bed, Ran, column};

use super::arrives;

fn chats(bed: &Bed, args: &[&str]) -> Ran {
    bed.wa(&[&["chats"], args].concat())
}

fn outcomes(write: &Value) -> Vec<String> {
    column(&json!({ "items": write["people"] }), "outcome")
}

#[test]
fn a_new_group_says_who_was_left_out_and_is_made_once() {
    let bed = Bed::linked();
    bed.sim.refuse_adding(ALICE, 403);
    let create =
        ["create", "Chess", "Bob", "Alice Example", "+15550100009", "--operation-id", "chess"];
    let made = chats(&bed, &create).item();
    assert_eq!(outcomes(&made), ["done", "refused", "done"]);
    let group = bed.sim.groups().pop().unwrap();
    assert_eq!((&*group.subject, group.members), ("Chess", [ACCOUNT, BOB, STRANGER].into()));
    assert_eq!(
        (&made["chat"]["id"], &made["chat"]["member_count"]),
        (&json!(group.id.to_string()), &json!(3))
    );
    assert_eq!(chats(&bed, &create).item()["replayed"], true);
    arrives(&bed, BOB, &["messages", "send", "Chess", "e4"]);

    bed.sim.fault(Fault::AnswerLost);
    for _ in 0..2 {
        chats(&bed, &["create", "Go", "Bob", "--operation-id", "go"]).fails(14, "outcome.unknown");
    }
    chats(&bed, &["create", "Nested", "Book club"]).fails(2, "usage.invalid-value");
    assert_eq!(bed.sim.groups().len(), 3);
}

#[test]
fn a_link_is_inspected_and_joined_and_the_group_left() {
    let bed = Bed::linked();
    let id = bed.sim.create_foreign_group(BOB, "Choir", &[ALICE]);
    let reset = bed.sim.group(id).link();
    bed.sim.change_group(id, BOB, GroupChange::ResetLink);
    let link = format!(" {}?mode=r_c\r\n", bed.sim.group(id).link().trim_start_matches("https://"));
    for verb in ["inspect", "join"] {
        chats(&bed, &[verb, &reset]).fails(6, "link.not-found");
        chats(&bed, &[verb, "https://example.org/AbC"]).fails(2, "usage.invalid-value");
    }
    let seen = chats(&bed, &["inspect", &link]).item();
    assert_eq!((&seen["title"], &seen["member_count"]), (&json!("Choir"), &json!(2)));
    for _ in 0..2 {
        assert_eq!(chats(&bed, &["join", &link]).item()["chat"]["member_count"], 3);
    }
    assert!(bed.sim.group(id).members.contains(&ACCOUNT));

    for args in [
        &["links", "show", "Choir"][..],
        &["links", "reset", "Choir"],
        &["members", "remove", "Choir", "Bob"],
        &["admins", "add", "Choir", "me"],
        &["requests", "list", "Choir"],
    ] {
        assert_eq!(chats(&bed, args).fails(11, "provider.refused")["details"]["code"], 401);
    }
    assert_eq!(chats(&bed, &["leave", "Choir"]).item()["chat"]["member_count"], 2);
    assert!(!bed.sim.group(id).members.contains(&ACCOUNT));
    chats(&bed, &["leave", "Choir"]).fails(11, "provider.refused");
    chats(&bed, &["leave", "Bob"]).fails(2, "write.unsupported");

    bed.sim.change_group(id, BOB, GroupChange::Approval(true));
    assert_eq!(chats(&bed, &["join", &link]).item()["awaiting_approval"], true);
    assert_eq!(bed.sim.group(id).requests, [ACCOUNT].into());
}

#[test]
fn an_update_sets_each_rule() {
    let bed = Bed::linked();
    let id = BOOK_CLUB.to_string();
    let rules = "--title Films --description Weekly --disappearing 7d --send admins --edit admins --add admins --approval on";
    let chat =
        chats(&bed, &[vec!["update", &id], rules.split(' ').collect()].concat()).item()["chat"]
            .take();
    assert_eq!(
        [&chat["title"], &chat["description"], &chat["disappearing_seconds"]],
        [&json!("Films"), &json!("Weekly"), &json!(604_800)]
    );
    let group = bed.sim.group(BOOK_CLUB);
    assert_eq!((&*group.subject, &*group.description, group.timer), ("Films", "Weekly", 604_800));
    assert!(group.announce_only && group.locked && group.admins_add && group.approval);

    chats(&bed, &["update", &id, "--description", "", "--disappearing", "0", "--send", "everyone"])
        .ok();
    let group = bed.sim.group(BOOK_CLUB);
    assert_eq!((&*group.description, group.timer, group.announce_only), ("", 0, false));
    chats(&bed, &["update", &id]).fails(2, "usage.missing-argument");
    chats(&bed, &["update", &id, "--title", &"x".repeat(101)]).fails(2, "input.too-large");
}

#[test]
fn an_update_that_stops_halfway_says_what_it_changed() {
    let bed = Bed::linked();
    let id = bed.sim.create_group(BOB, "Choir", &[]);
    let update = ["update", &id.to_string(), "--title", "Band", "--send", "admins"];
    assert_eq!(
        chats(&bed, &update).fails(11, "provider.refused")["details"]["applied"],
        json!(["title"])
    );
    assert_eq!(bed.sim.group(id).subject, "Band");
}

#[test]
fn each_person_has_an_outcome_of_their_own() {
    let bed = Bed::linked();
    bed.sim.refuse_adding(ALICE_OTHER, 403);
    let add = [
        "members",
        "add",
        "Book club",
        "+15550100009",
        "Bob",
        "Alice Other",
        "--operation-id",
        "add",
    ];
    for replayed in [false, true] {
        let added = chats(&bed, &add).ok();
        assert_eq!(outcomes(&added["item"]), ["done", "unchanged", "refused"]);
        assert_eq!(
            (&added["item"]["people"][2]["code"], &added["item"]["replayed"]),
            (&json!(403), &json!(replayed))
        );
        assert_eq!(added["missing"][0]["field"], "item.people");
    }
    let nobody =
        chats(&bed, &["members", "add", "Book club", "Alice Other"]).fails(11, "provider.refused");
    assert_eq!(outcomes(&nobody["details"]), ["refused"]);

    chats(&bed, &["admins", "add", "Book club", "Bob", &STRANGER.id()]).ok();
    chats(&bed, &["admins", "remove", "Book club", &STRANGER.id()]).ok();
    chats(&bed, &["admins", "remove", "Book club", "me"]).fails(11, "provider.refused");
    chats(&bed, &["members", "remove", "Book club", "Alice Example"]).ok();
    let group = bed.sim.group(BOOK_CLUB);
    assert_eq!(
        (group.members, group.admins),
        ([ACCOUNT, BOB, STRANGER].into(), [ACCOUNT, BOB].into())
    );
    let list = chats(&bed, &["members", "list", "Book club"]).ok();
    assert_eq!(column(&list, "id"), [BOB.id(), ACCOUNT.id(), STRANGER.id()]);
    assert_eq!(column(&list, "admin"), ["true", "true", "false"]);
}

#[test]
fn an_admin_resets_the_link_and_decides_on_requests() {
    let bed = Bed::linked();
    let old = chats(&bed, &["links", "show", "Book club"]).item()["link"].take();
    assert_eq!(old, bed.sim.group(BOOK_CLUB).link());
    let new = chats(&bed, &["links", "reset", "Book club"]).item()["link"].take();
    assert!(new != old && new == bed.sim.group(BOOK_CLUB).link());

    for person in [ALICE_OTHER, STRANGER] {
        bed.sim.change_group(BOOK_CLUB, person, GroupChange::AskToJoin);
    }
    let waiting = chats(&bed, &["requests", "list", "Book club"]).ok();
    assert_eq!(column(&waiting, "id"), [ALICE_OTHER.id(), STRANGER.id()]);
    let confirmed =
        chats(&bed, &["requests", "confirm", "Book club", &STRANGER.id(), "Bob"]).item();
    assert_eq!(outcomes(&confirmed), ["done", "refused"]);
    chats(&bed, &["requests", "reject", "Book club", "Alice Other"]).ok();
    chats(&bed, &["requests", "reject", "Book club", "Alice Other"]).fails(11, "provider.refused");
    let group = bed.sim.group(BOOK_CLUB);
    assert_eq!(
        (group.members, group.requests),
        ([ACCOUNT, ALICE, BOB, STRANGER].into(), [].into())
    );
}
