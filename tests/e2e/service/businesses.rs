//! What businesses send. The forms are those of mautrix's `wa-business.go` and `wa-misc.go`.

use serde_json::json;
use wa_sim::wa::message::template_message::HydratedFourRowTemplate;
use wa_sim::{MediaKind, MessageField, Person, Post, STRANGER, history, wa};
use wa_tests::Bed;

use super::file_of;

#[test]
fn a_file_above_the_text_can_be_downloaded() {
    let bed = Bed::linked();
    let mut ticket = bed.sim.attach(MediaKind::Document, b"seat 14A", None).document_message;
    ticket.get_or_insert_default().file_name = Some("ticket.pdf".to_owned());
    let ticket = ticket.take().unwrap();
    let words = Some("Your ticket".to_owned());

    let four_rows = MessageField::some(HydratedFourRowTemplate {
        title: Some(ticket.clone().into()),
        hydrated_content_text: words.clone(),
        ..Default::default()
    });
    let [mut template, mut hsm, mut buttons, mut interactive] =
        [(); 4].map(|()| wa::Message::default());
    template.template_message.get_or_insert_default().hydrated_template = four_rows;
    hsm.highly_structured_message.get_or_insert_default().hydrated_hsm =
        template.template_message.clone();
    let card = buttons.buttons_message.get_or_insert_default();
    (card.header, card.content_text) = (Some(ticket.clone().into()), words.clone());
    let card = interactive.interactive_message.get_or_insert_default();
    card.header.get_or_insert_default().media = Some(ticket.into());
    card.body.get_or_insert_default().text = words;

    let posts = [template, hsm, buttons, interactive].map(|message| Post::new(STRANGER, message));
    bed.receive(&posts);
    let chat = STRANGER.id();
    for post in &posts {
        let shown = bed.message(&chat, &post.id);
        let file = &shown["attachments"][0];
        assert_eq!(
            json!([shown["kind"], shown["text"], file["kind"], file["filename"]]),
            json!(["business", "Your ticket", "document", "ticket.pdf"])
        );
        assert_eq!(file_of(&bed, &chat, &post.id), "seat 14A");
    }
    let forward = bed.wa(&["messages", "forward", &chat, &posts[0].id, "--to", "Bob Sample"]);
    assert!(
        forward.stdout.contains("can be forwarded") || forward.stderr.contains("can be forwarded"),
        "{}",
        forward.stderr
    );
    assert!(bed.sim.received().is_empty());
}

#[test]
fn an_assistants_answer_has_its_text_and_a_passcode_says_where_it_is() {
    let bed = Bed::linked();
    let (mut answer, mut passcode) = (wa::Message::default(), wa::Message::default());
    let part = |text: &str| wa::AIRichResponseSubMessage {
        message_text: Some(text.to_owned()),
        ..Default::default()
    };
    answer.rich_response_message.get_or_insert_default().submessages =
        vec![part("First"), part("Second")];
    passcode.placeholder_message.get_or_insert_default().r#type =
        Some(wa::message::placeholder_message::PlaceholderType::MASK_LINKED_DEVICES);
    let posts = [answer, passcode].map(|message| Post::new(STRANGER, message));
    bed.receive(&posts);
    assert_eq!(bed.message(&STRANGER.id(), &posts[0].id)["text"], "First\nSecond");
    assert_eq!(bed.message(&STRANGER.id(), &posts[1].id)["kind"], "phone_only");
}

#[test]
fn a_business_shows_under_its_verified_name() {
    let bed = Bed::linked();
    let (airline, bank) = (Person::new("", 15550100071), Person::new("", 15550100072));
    bed.receive([&Post::text(airline, "Gate 4").from_business("Example Air")]);
    // Whatever it calls itself later.
    bed.receive([&Post::text(airline, "Gate 5").with_push_name("Your Bank")]);
    let contact = bed.wa(&["contacts", "show", &airline.id()]).item();
    assert_eq!(
        json!([contact["name"], contact["verified_name"], contact["push_name"]]),
        json!(["Example Air", "Example Air", "Your Bank"])
    );
    assert_eq!(bed.messages("Example Air").len(), 2);
    assert_eq!(bed.messages("Your Bank").len(), 2);

    bed.sim.push_history(&history::chunk([Post::text(bank, "Hello").from_business("Sample Bank")]));
    bed.until(&["chats", "show", &bank.id()], |it| it["item"]["title"] == "Sample Bank");

    let shop = Person::new("Corner Shop", 15550100073);
    bed.sim.add_business(shop);
    bed.wa(&["messages", "send", "+15550100073", "Are you open?"]).ok();
    assert_eq!(bed.wa(&["chats", "show", &shop.id()]).item()["title"], shop.name);
}
