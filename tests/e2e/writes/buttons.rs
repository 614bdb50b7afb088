//! Answers to a business's buttons and lists. The forms are those of Baileys' `buttonReply` and
//! `listReply`.

use wa_sim::wa::message::interactive_message::NativeFlowMessage;
use wa_sim::wa::message::interactive_message::native_flow_message::NativeFlowButton;
use wa_sim::wa::message::{buttons_message, list_message};
use wa_sim::{BOB, Post, wa};
use wa_tests::Bed;

use super::{arrives, held};

pub fn with_buttons(buttons: &[(&str, &str)]) -> Post {
    let mut message = wa::Message::default();
    let card = message.buttons_message.get_or_insert_default();
    card.content_text = Some("Tomorrow at 9?".to_owned());
    for (id, label) in buttons {
        let mut button =
            buttons_message::Button { button_id: Some((*id).into()), ..Default::default() };
        button.button_text.get_or_insert_default().display_text = Some((*label).into());
        card.buttons.push(button);
    }
    Post::new(BOB, message)
}

#[test]
fn a_button_is_pressed_by_its_label_or_its_value() {
    let bed = Bed::linked();
    let post = held(&bed, with_buttons(&[("y", "Confirm"), ("a", "Other"), ("b", "Other")]));
    for (typed, id) in [("confirm", "y"), ("b", "b")] {
        let answer = arrives(&bed, BOB, &["messages", "press", "Bob", &post.id, typed]);
        let answer = answer.buttons_response_message;
        assert_eq!(answer.selected_button_id.as_deref(), Some(id));
        assert_eq!(answer.context_info.stanza_id.as_ref(), Some(&post.id));
    }
    assert_eq!(bed.messages("Bob").pop().unwrap()["text"], "Other");
    for typed in ["Other", "Cancel"] {
        bed.wa(&["messages", "press", "Bob", &post.id, typed]).fails(2, "usage.invalid-value");
    }
    let plain = held(&bed, Post::text(BOB, "Confirm?"));
    bed.wa(&["messages", "press", "Bob", &plain.id, "Confirm"]).fails(2, "write.unsupported");
    assert_eq!(bed.sim.received().len(), 2);
}

#[test]
fn a_row_and_a_quick_reply_have_their_own_forms_and_a_link_has_none() {
    let bed = Bed::linked();
    let mut list = wa::Message::default();
    let row = list_message::Row {
        title: Some("Friday".into()),
        row_id: Some("fri".into()),
        ..Default::default()
    };
    let menu = list.list_message.get_or_insert_default();
    menu.description = Some("Which day?".into());
    menu.sections.push(list_message::Section { rows: vec![row], ..Default::default() });
    let list = held(&bed, Post::new(BOB, list));
    let answer = arrives(&bed, BOB, &["messages", "press", "Bob", &list.id, "Friday"]);
    let chosen = &answer.list_response_message.single_select_reply;
    assert_eq!(chosen.selected_row_id.as_deref(), Some("fri"));

    let button = |name: &str, json: &str| NativeFlowButton {
        name: Some(name.into()),
        button_params_json: Some(json.into()),
    };
    let buttons = vec![
        button("cta_url", r#"{"display_text":"Open","url":"https://example.com"}"#),
        button("quick_reply", r#"{"display_text":"Stop","id":"stop"}"#),
    ];
    let mut flow = wa::Message::default();
    let card = flow.interactive_message.get_or_insert_default();
    card.body.get_or_insert_default().text = Some("Offers".into());
    card.interactive_message = Some(NativeFlowMessage { buttons, ..Default::default() }.into());
    let flow = held(&bed, Post::new(BOB, flow));
    bed.wa(&["messages", "press", "Bob", &flow.id, "Open"]).fails(2, "write.unsupported");
    let answer = arrives(&bed, BOB, &["messages", "press", "Bob", &flow.id, "Stop"]);
    let answer = answer.template_button_reply_message;
    assert_eq!((answer.selected_id.as_deref(), answer.selected_index), (Some("stop"), Some(1)));
}
