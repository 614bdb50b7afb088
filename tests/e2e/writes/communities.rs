//! Communities and their groups.

use serde_json::json;
use wa_sim::{ALICE, BOOK_CLUB, Fault};
use wa_tests::{Bed, column};

#[test]
fn a_community_is_made_and_its_groups_are_linked_and_unlinked() {
    let bed = Bed::linked();
    let made =
        bed.wa(&["communities", "create", "Mill Street", "--description", "Neighbours"]).item();
    let community = bed.sim.groups().into_iter().find(|group| group.is_parent).unwrap();
    assert_eq!([&community.subject, &community.description], ["Mill Street", "Neighbours"]);
    assert_eq!(made["chat"]["id"], community.id.to_string());

    let link = ["communities", "link", "mill street", "Book club", "--operation-id", "link"];
    bed.sim.fault(Fault::AnswerLost);
    bed.wa(&link).fails(14, "outcome.unknown");
    bed.ready();
    assert_eq!(bed.wa(&link).item()["chat"]["community_id"], community.id.to_string());
    assert_eq!(bed.sim.group(BOOK_CLUB).parent, Some(community.id));
    assert_eq!(column(&bed.wa(&["communities", "list"]).ok(), "id"), [community.id.to_string()]);
    let groups =
        json!({ "items": bed.wa(&["communities", "show", "Mill Street"]).item()["groups"] });
    assert_eq!(column(&groups, "title"), ["Book club", "Mill Street"]);
    assert_eq!(column(&groups, "announcements"), ["false", "true"]);

    bed.wa(&["communities", "create", "Other"]).ok();
    let refusal =
        bed.wa(&["communities", "link", "Other", "Book club"]).fails(11, "provider.refused");
    assert!(refusal["message"].as_str().unwrap().contains("another community"), "{refusal}");
    bed.wa(&["communities", "link", "Book club", "Book club"]).fails(6, "chat.not-found");

    let unlinked = bed.wa(&["communities", "unlink", "Mill Street", "Book club"]).item();
    assert_eq!(
        (&unlinked["chat"]["community_id"], bed.sim.group(BOOK_CLUB).parent),
        (&json!(null), None)
    );
}

#[test]
fn a_link_that_someone_else_makes_shows_on_the_group() {
    let bed = Bed::linked();
    let community = bed.sim.create_community(ALICE, "Mill Street");
    for (links, parent) in [(true, json!(community.to_string())), (false, json!(null))] {
        bed.sim.link_group(community, BOOK_CLUB, ALICE, links);
        bed.until(&["chats", "show", "Book club"], |shown| shown["item"]["community_id"] == parent);
    }
}
