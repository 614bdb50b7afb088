//! Every kind of message, live and as history.

use serde_json::{Value, json};
use wa_sim::wa::message::template_message::HydratedFourRowTemplate;
use wa_sim::wa::{self, hydrated_template_button, message};
use wa_sim::{
    ALICE, BOB, BOOK_CLUB, Chat, GroupChange, Hold, MediaKind, MessageField, Post, STRANGER,
    future, history,
};
use wa_tests::{Bed, column};

macro_rules! message {
    ($field:ident: $kind:ident { $($name:ident: $value:expr),* }) => {
        wa::Message {
            $field: MessageField::some(message::$kind { $($name: $value.into(),)* ..Default::default() }),
            ..Default::default()
        }
    };
}

fn text(text: &str) -> String {
    text.to_owned()
}

fn wrapped(inner: wa::Message) -> MessageField<message::FutureProofMessage> {
    MessageField::some(message::FutureProofMessage { message: MessageField::some(inner) })
}

fn ephemeral(inner: wa::Message) -> wa::Message {
    wa::Message { ephemeral_message: wrapped(inner), ..Default::default() }
}

/// Each kind of message, with the fields that it must show.
fn samples(bed: &Bed) -> Vec<(wa::Message, Value)> {
    let file = |kind, caption| bed.sim.attach(kind, b"bytes", caption);
    let context = wa::ContextInfo {
        stanza_id: Some(text("EARLIER")),
        mentioned_jid: vec![ALICE.pn().to_string()],
        is_forwarded: Some(true),
        ..Default::default()
    };
    let link = hydrated_template_button::HydratedURLButton {
        display_text: Some(text("Copy code")),
        url: Some(text("https://example.org/4711")),
        ..Default::default()
    };
    let template = HydratedFourRowTemplate {
        hydrated_content_text: Some(text("Your code is 4711")),
        hydrated_buttons: vec![wa::HydratedTemplateButton {
            hydrated_button: Some(link.into()),
            ..Default::default()
        }],
        ..Default::default()
    };
    vec![
        (Post::text(BOB, "plain").message, json!({ "kind": "text", "text": "plain" })),
        (
            message!(extended_text_message: ExtendedTextMessage { text: text("reply"), context_info: context }),
            json!({ "text": "reply", "reply_to_id": "EARLIER", "mentions": [ALICE.id()], "forwarded": true }),
        ),
        (file(MediaKind::Image, Some("a photo")), json!({ "kind": "image", "text": "a photo" })),
        (file(MediaKind::Video, Some("a film")), json!({ "kind": "video", "text": "a film" })),
        (
            file(MediaKind::Document, Some("a paper")),
            json!({ "kind": "document", "text": "a paper" }),
        ),
        (file(MediaKind::Audio, None), json!({ "kind": "audio", "text": null })),
        (file(MediaKind::Voice, None), json!({ "kind": "voice" })),
        (file(MediaKind::Sticker, None), json!({ "kind": "sticker" })),
        (
            message!(location_message: LocationMessage { degrees_latitude: 52.5, degrees_longitude: f64::NAN }),
            json!({ "kind": "location", "location": { "latitude": 52.5, "longitude": 0.0, "live": false } }),
        ),
        (
            message!(contact_message: ContactMessage { display_name: text("Eve"), vcard: text("BEGIN:VCARD") }),
            json!({ "kind": "contact", "contacts": [{ "name": "Eve", "vcard": "BEGIN:VCARD" }] }),
        ),
        (Post::poll(BOB, "When?", &["Now"]).message, json!({ "kind": "poll", "text": "When?" })),
        (
            message!(template_message: TemplateMessage { hydrated_template: template }),
            json!({ "kind": "business", "text": "Your code is 4711",
                "buttons": [{ "text": "Copy code", "value": "https://example.org/4711" }] }),
        ),
        (
            wa::Message {
                view_once_message_v2: wrapped(file(MediaKind::Image, Some("once"))),
                ..Default::default()
            },
            json!({ "kind": "view_once", "text": null, "attachments": [] }),
        ),
        (
            message!(order_message: OrderMessage { order_id: text("order-bytes") }),
            json!({ "kind": "unsupported" }),
        ),
    ]
}

#[test]
fn every_kind_gives_the_same_row_however_it_is_wrapped_or_delivered() {
    let bed = Bed::linked();
    let wrappings: [fn(wa::Message) -> wa::Message; 3] = [
        |plain| plain,
        ephemeral,
        |inner| {
            ephemeral(wa::Message {
                document_with_caption_message: wrapped(ephemeral(inner)),
                ..Default::default()
            })
        },
    ];
    let samples = samples(&bed);
    let posts = || {
        let wrapped =
            samples.iter().flat_map(|(message, _)| wrappings.map(|wrap| wrap(message.clone())));
        wrapped.map(|message| Post::new(BOB, message).at(1_700_000_000)).collect::<Vec<_>>()
    };
    let (live, old) = (posts(), posts());
    bed.receive(&live);
    bed.sim.push_history(&history::chunk(old.clone()));
    bed.until(&["messages", "show", "Bob", &old[0].id], |_| true);

    let rows = bed.messages("Bob");
    let row = |post: &Post| {
        let mut row =
            rows.iter().find(|row| row["id"] == post.id).expect("every post has a row").clone();
        row["id"].take();
        row
    };
    for ((live, old), (_, expected)) in live.chunks(3).zip(old.chunks(3)).zip(&samples) {
        let first = row(&live[0]);
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(&first[key], value, "{first}"));
        live.iter().chain(old).for_each(|post| assert_eq!(row(post), first));
    }
    assert_eq!(row(&live[6])["attachments"][0]["size"], 5);
    assert_eq!(
        column(&bed.wa(&["messages", "list", "Bob", "--kind", "voice"]).ok(), "kind"),
        ["voice"; 6]
    );
    assert!(is_in_archive(&bed, b"order-bytes"));
}

fn is_in_archive(bed: &Bed, bytes: &[u8]) -> bool {
    bed.wa(&["daemon", "stop"]).ok();
    let file = std::fs::read(bed.profile_folder(wa_tests::PROFILE).join("archive.redb")).unwrap();
    file.windows(bytes.len()).any(|window| window == bytes)
}

#[test]
fn a_type_that_the_engine_does_not_know_keeps_its_bytes() {
    let bed = Bed::linked();
    let post = |number| Post::new(BOB, future::message(number)).with_secret();
    let own = Post::new(wa_sim::ACCOUNT, ephemeral(future::message(2))).in_chat(BOB);
    let own_plain = Post::new(wa_sim::ACCOUNT, future::message(6)).with_secret().in_chat(BOB);
    bed.receive([&post(0), &post(1).in_chat(BOOK_CLUB), &own, &own_plain]);
    bed.sim.push_history(&history::chunk([post(3)]));
    bed.kill_daemon();
    bed.sim.deliver(&post(4));
    bed.sim.deliver(&post(5));
    let unsupported = ["messages", "list", "Bob", "--kind", "unsupported"];
    bed.until(&unsupported, |list| column(list, "id").len() == 6);
    let lost: Vec<_> = (0..7).filter(|&n| !is_in_archive(&bed, &future::bytes(n))).collect();
    assert_eq!(lost, [0; 0]);
}

#[test]
fn placeholders_are_typed_rows_and_a_good_copy_fills_one() {
    let bed = Bed::linked();
    let once = Post::view_once_stub(BOB);
    bed.sim.deliver(&once);
    let stub = bed.until(&["messages", "show", "Bob", &once.id], |_| true);
    assert_eq!(
        [&stub["item"]["kind"], &stub["item"]["attachments"]],
        [&json!("view_once"), &json!([])]
    );

    bed.sim.hold(Hold::RetryAnswers);
    let garbled = Post::text(BOB, "readable at last").garbled();
    bed.sim.deliver(&garbled);
    bed.until(&["messages", "show", "Bob", &garbled.id], |it| {
        it["item"]["kind"] == "undecryptable"
    });
    bed.sim.release(Hold::RetryAnswers);
    bed.until(&["messages", "show", "Bob", &garbled.id], |it| {
        it["item"]["text"] == "readable at last"
    });
    assert_eq!(bed.messages("Bob").len(), 5);
    assert_eq!(bed.wa(&["chats", "show", "Bob"]).item()["unread_count"], 2);
}

#[test]
fn huge_or_malformed_content_costs_only_its_own_message() {
    let bed = Bed::linked();
    let deep = (0..150).fold(Post::text(BOB, "deep").message, |inner, _| ephemeral(inner));
    let nameless = message!(reaction_message: ReactionMessage { text: "x".repeat(100_000) });
    let strange = [
        Post::text(BOB, "é".repeat(2_000_000)).with_id("HUGE").with_push_name("n".repeat(20_000)),
        Post::new(BOB, deep),
        Post::new(BOB, nameless),
        Post::new(BOB, wa::Message::default()),
        Post::new(BOB, ephemeral(wa::Message::default())),
        Post::text(BOB, "odd id").with_id(format!("../\0{}", "é".repeat(600))),
        Post::text(BOB, "far future").at(999_999_999_999),
    ];
    let after = Post::text(BOB, "after them");
    for post in strange.iter().chain([&after]) {
        bed.sim.deliver(post);
    }
    bed.until(&["messages", "show", "Bob", &after.id], |_| true);
    let huge = bed.message("Bob", "HUGE");
    assert_eq!(
        (huge["text"].as_str().unwrap().chars().count(), &huge["truncated"]),
        (65_536, &json!(true))
    );
    assert!(bed.messages("Bob").iter().any(|row| row["text"] == "odd id"));
    assert_eq!(bed.sim.status().connections, 1);
}

#[test]
fn changes_to_a_group_are_rows_and_details() {
    let bed = Bed::linked();
    bed.until(&["chats", "show", "Book club"], |it| it["item"]["member_count"] == 3);
    use GroupChange::{Add, Description, Promote, Remove, Subject, Timer};
    let list = ["messages", "list", &BOOK_CLUB.jid().to_string(), "--kind", "event"];
    let changes = [
        Add(STRANGER),
        Promote(STRANGER),
        Remove(BOB),
        Description("Mondays"),
        Timer(86_400),
        Subject("Film club"),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        bed.sim.change_group(BOOK_CLUB, wa_sim::ACCOUNT, change);
        bed.until(&list, |it| it["items"][index].is_object());
    }
    let events = bed.wa(&list).ok();
    let events: Vec<_> =
        events["items"].as_array().unwrap().iter().map(|row| &row["event"]).collect();
    assert_eq!(
        column(&json!({ "items": events }), "kind"),
        ["added", "promoted", "removed", "description", "timer", "title"]
    );
    assert_eq!(events[2]["people"], json!([{ "id": BOB.id(), "name": "Bob Sample" }]));
    bed.until(&["chats", "show", "Film club"], |chat| {
        let shown = ["description", "disappearing_seconds", "member_count", "unread_count"];
        json!(shown.map(|key| &chat["item"][key])) == json!(["Mondays", 86_400, 3, 0])
    });

    for title in ["One", "Two", "Three", "Four", "Last"] {
        bed.sim.change_group(BOOK_CLUB, wa_sim::ACCOUNT, Subject(title));
    }
    bed.until(&list, |it| it["items"][10].is_object() && it["items"][0]["chat_title"] == "Last");
}

#[test]
fn calls_statuses_and_channel_posts_have_their_places() {
    let bed = Bed::linked();
    let call = bed.sim.call(BOB, true);
    bed.until(&["calls", "list"], |it| it["items"][0]["call"]["outcome"] == "rang");
    bed.sim.end_call(BOB, &call);
    let calls = bed.until(&["calls", "list"], |it| it["items"][0]["call"]["outcome"] == "missed");
    assert_eq!(
        (column(&calls, "sender_id"), &calls["items"][0]["call"]["video"]),
        (vec![BOB.id()], &json!(true))
    );

    bed.sim.end_call(ALICE, &bed.sim.call_group(ALICE, BOOK_CLUB));
    bed.until(&["messages", "list", "Book club", "--limit", "1"], |it| {
        it["items"][0]["call"]["outcome"] == "missed"
    });

    bed.receive(&[ALICE, BOB].map(|by| Post::text(by, by.name).in_chat(Chat::Status)));
    assert_eq!(column(&bed.wa(&["statuses", "list"]).ok(), "text"), [BOB.name, ALICE.name]);
    assert_eq!(column(&bed.wa(&["statuses", "list", "--from", "Bob"]).ok(), "text"), [BOB.name]);
    assert_eq!(column(&bed.wa(&["chats", "list"]).ok(), "id").len(), 4);

    let channel = bed.sim.create_channel(STRANGER, "Daily news").chat;
    bed.sim.follow_channel(channel, wa_sim::ACCOUNT);
    let (post, list) =
        (Post::text(STRANGER, "headline").in_chat(channel), ["messages", "list", "Daily news"]);
    for (change, field, value) in [
        (post.clone(), "text", json!("headline")),
        (post.edit(STRANGER, "correction"), "text", json!("correction")),
        (post.revoke(STRANGER), "deleted", json!(true)),
    ] {
        bed.sim.deliver(&change);
        let shown = bed.until(&list, |it| it["items"][0][field] == value);
        assert_eq!(column(&shown, "id"), [&*post.id]);
    }
    assert_eq!(column(&bed.wa(&["chats", "list", "--kind", "channel"]).ok(), "id"), [channel.id()]);
}
