//! An invitation to an event, with the fields that Baileys sends and reads.

use serde_json::json;
use wa_sim::wa::message::EventMessage;
use wa_sim::wa::message::event_response_message::EventResponseType;
use wa_sim::{ALICE, BOB, BOOK_CLUB, MessageField, Post, wa};
use wa_tests::Bed;

#[test]
fn an_event_has_its_details_its_answers_and_its_changes() {
    let bed = Bed::linked();
    let mut event = EventMessage {
        name: Some("Picnic".into()),
        description: Some("Bring a blanket".into()),
        start_time: Some(1_800_000_000),
        ..Default::default()
    };
    event.location.get_or_insert_default().name = Some("Mill Park".into());
    let message =
        wa::Message { event_message: MessageField::some(event.clone()), ..Default::default() };
    let post = Post::new(ALICE, message).in_chat(BOOK_CLUB).with_secret();
    bed.receive([
        &post,
        &post.event_response(BOB, EventResponseType::MAYBE),
        &post.event_response(BOB, EventResponseType::GOING),
    ]);
    let shown = bed.message("Book club", &post.id);
    let details = &shown["calendar_event"];
    assert_eq!([&shown["kind"], &shown["text"]], ["calendar_event", "Picnic"]);
    assert_eq!(
        [&details["description"], &details["starts_at"], &details["place"]],
        ["Bring a blanket", "2027-01-15T08:00:00Z", "Mill Park"]
    );
    assert_eq!(json!([details["going"][0]["id"], details["maybe"]]), json!([BOB.id(), []]));
    bed.until(&["search", "messages", "blanket"], |found| found["items"].get(0).is_some());

    event.is_canceled = Some(true);
    bed.receive([&post.event_edit(BOB, event.clone())]);
    assert_eq!(bed.message("Book club", &post.id)["calendar_event"]["cancelled"], false);
    bed.receive([&post.event_edit(ALICE, event)]);
    assert_eq!(bed.message("Book club", &post.id)["calendar_event"]["cancelled"], true);
}
