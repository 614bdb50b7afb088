//! One chat per person, under the right name.

use serde_json::json;
use wa_sim::{ACCOUNT, ALICE, Addressing, BOB, BOOK_CLUB, Person, PhoneChange, Post, history};
use wa_tests::{Bed, column};

const DANA: Person = Person::new("Dana", 15550100020);

#[test]
fn a_number_and_a_lid_merge_when_the_mapping_comes() {
    let bed = Bed::linked();
    let by_number = Post::text(DANA, "by number").addressed(Addressing::PnOnly);
    let by_lid = Post::text(DANA, "by LID").addressed(Addressing::LidOnly);
    bed.receive([&by_number]);
    bed.receive([&by_lid]);
    let danas = || {
        column(&bed.wa(&["chats", "list"]).ok(), "title").iter().filter(|it| *it == "Dana").count()
    };
    assert_eq!(danas(), 2);

    let mut mapping = history::chunk([Post::text(DANA, "only for its mapping")]);
    mapping.conversations.clear();
    bed.sim.push_history(&mapping);
    bed.until(&["chats", "show", "+15550100020"], |it| it["item"]["id"] == DANA.id());
    bed.receive([&by_number.clone().addressed(Addressing::Lid)]);
    assert_eq!(danas(), 1);
    for id in [DANA.id(), DANA.pn().to_string()] {
        let list = bed.wa(&["messages", "list", &id]).ok();
        assert_eq!(column(&list, "text"), ["by number", "by LID"]);
        assert_eq!(column(&list, "sender_id"), [DANA.id(), DANA.id()]);
        assert_eq!(bed.wa(&["chats", "show", &id]).item()["unread_count"], 2);
    }
}

/// The engine then merges their sessions in the background, and may have to ask for a message again.
#[test]
fn no_message_is_lost_when_one_reveals_the_mapping() {
    let bed = Bed::linked();
    let forms = [Addressing::PnOnly, Addressing::LidOnly].into_iter().chain([Addressing::Lid; 3]);
    let texts = ["one", "two", "three", "four", "five"];
    for (text, form) in texts.into_iter().zip(forms) {
        bed.receive([&Post::text(DANA, text).addressed(form)]);
    }
    bed.until(&["messages", "list", &DANA.id()], |list| column(list, "text") == texts);
}

#[test]
fn two_unmapped_people_with_one_name_stay_apart() {
    let bed = Bed::linked();
    let sams = [15550100021, 15550100022].map(|number| Person::new("Sam", number));
    bed.receive(&sams.map(|sam| Post::text(sam, "hi").addressed(Addressing::LidOnly)));
    for sam in sams {
        let chat = bed.wa(&["chats", "show", &sam.id()]).item();
        assert_eq!(
            (&chat["title"], chat.get("phone"), &chat["message_count"]),
            (&json!("Sam"), None, &json!(1))
        );
    }
    bed.wa(&["messages", "list", "Sam"]).fails(2, "chat.ambiguous");
}

#[test]
fn an_alias_beats_the_address_book_which_beats_other_names() {
    let bed = Bed::linked();
    let old = Post::text(DANA, "old").at(1_700_000_000).with_push_name("");
    let mut chunk = history::chunk([old.clone()]);
    chunk.conversations[0].name = Some(ACCOUNT.name.to_owned());
    bed.sim.push_history(&chunk);
    let title = |expected: &str| {
        bed.until(&["chats", "show", &DANA.id()], |it| it["item"]["title"] == expected);
        let message = bed.message(&DANA.id(), &old.id);
        assert_eq!([&message["chat_title"], &message["sender_name"]], [expected; 2]);
    };
    title("+15550100020");
    bed.sim.change_on_phone(PhoneChange::Contact(DANA, "Dentist"));
    bed.receive([&Post::text(DANA, "new").with_push_name("Dr. D")]);
    title("Dentist");
    bed.wa(&["contacts", "alias", "Dentist", "Teeth"]).ok();
    title("Teeth");
    let shown = bed.wa(&["contacts", "show", "teeth"]).item();
    assert_eq!(
        [&shown["alias"], &shown["book_name"], &shown["push_name"]],
        ["Teeth", "Dentist", "Dr. D"]
    );
    let names: Vec<_> = bed.wa(&["contacts", "list", "--all", "--limit", "1", "--jsonl"]).lines();
    assert_eq!(
        column(&json!({ "items": names }), "name"),
        ["Alice Example", "Alice Other", "Bob Sample", "Teeth"]
    );
    assert_eq!(column(&bed.wa(&["contacts", "list", "bob"]).ok(), "id"), [BOB.id()]);
    bed.wa(&["contacts", "alias", "Teeth", "--remove"]).ok();
    title("Dentist");
}

#[test]
fn group_history_has_its_authors() {
    let bed = Bed::linked();
    let authors = [ALICE, BOB, ACCOUNT, DANA];
    let posts = (0..)
        .zip(authors)
        .map(|(n, by)| Post::text(by, "old").in_chat(BOOK_CLUB).at(1_600_000_000 + n));
    bed.sim.push_history(&history::chunk(posts));
    let list = bed.until(&["messages", "list", "Book club", "--until", "2021-01-01"], |it| {
        it["items"][3].is_object()
    });
    assert_eq!(column(&list, "sender_id"), authors.map(Person::id));
    let filtered = |from| {
        column(
            &bed.wa(&["messages", "list", "Book club", "--until", "2021-01-01", "--from", from])
                .ok(),
            "sender_id",
        )
    };
    assert_eq!([filtered("me"), filtered("dana")], [[ACCOUNT.id()], [DANA.id()]]);
}
