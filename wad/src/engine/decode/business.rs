//! Businesses' templates, lists and buttons, and people's answers to them.

use serde_json::Value;
use wa_proto::v1::MessageKind;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::hydrated_template_button::HydratedButton;
use whatsapp_rust::waproto::whatsapp::message::template_message::{
    Format, HydratedFourRowTemplate, hydrated_four_row_template,
};
use whatsapp_rust::waproto::whatsapp::message::{
    InteractiveMessage, buttons_message, buttons_response_message, interactive_message,
};

use super::content::MAX_PARTS;
use super::label;
use crate::archive::records::{Content, Labelled};

pub fn content(message: &wa::Message) -> Option<Content> {
    if let Some(it) = message.template_message.as_option() {
        return match (&it.format, it.hydrated_template.as_option()) {
            (_, Some(template)) => Some(four_rows(template)),
            (Some(Format::HydratedFourRowTemplate(template)), _) => Some(four_rows(template)),
            (Some(Format::InteractiveMessageTemplate(template)), _) => Some(interactive(template)),
            _ => None,
        };
    }
    if let Some(it) = message.buttons_message.as_option() {
        let header = match &it.header {
            Some(buttons_message::Header::Text(text)) => Some(text),
            _ => None,
        };
        let buttons = it
            .buttons
            .iter()
            .map(|it| button(it.button_text.display_text.as_deref(), it.button_id.as_deref()));
        return Some(business(
            [header, it.content_text.as_ref(), it.footer_text.as_ref()],
            buttons,
        ));
    }
    if let Some(it) = message.list_message.as_option() {
        let rows = it.sections.iter().flat_map(|section| &section.rows);
        let buttons = rows.map(|row| button(row.title.as_deref(), row.row_id.as_deref()));
        return Some(business(
            [it.title.as_ref(), it.description.as_ref(), it.footer_text.as_ref()],
            buttons,
        ));
    }
    message.interactive_message.as_option().map(interactive).or_else(|| answer(message))
}

fn four_rows(template: &HydratedFourRowTemplate) -> Content {
    let title = match &template.title {
        Some(hydrated_four_row_template::Title::HydratedTitleText(text)) => Some(text),
        _ => None,
    };
    let buttons = template.hydrated_buttons.iter().map(|it| match it.hydrated_button.as_ref()? {
        HydratedButton::QuickReplyButton(it) => {
            button(it.display_text.as_deref(), it.id.as_deref())
        }
        HydratedButton::UrlButton(it) => button(it.display_text.as_deref(), it.url.as_deref()),
        HydratedButton::CallButton(it) => {
            button(it.display_text.as_deref(), it.phone_number.as_deref())
        }
    });
    business(
        [title, template.hydrated_content_text.as_ref(), template.hydrated_footer_text.as_ref()],
        buttons,
    )
}

fn interactive(message: &InteractiveMessage) -> Content {
    let buttons = match &message.interactive_message {
        Some(interactive_message::InteractiveMessage::NativeFlowMessage(flow)) => {
            flow.buttons.as_slice()
        }
        _ => &[],
    };
    let buttons = buttons.iter().map(|it| {
        let json: Value = serde_json::from_str(it.button_params_json.as_deref()?).ok()?;
        let value =
            ["copy_code", "url", "phone_number", "id"].iter().find_map(|key| json[key].as_str());
        button(json["display_text"].as_str().or(it.name.as_deref()), value)
    });
    business(
        [message.header.title.as_ref(), message.body.text.as_ref(), message.footer.text.as_ref()],
        buttons,
    )
}

/// A pressed button reads as its label.
fn answer(message: &wa::Message) -> Option<Content> {
    let pressed = message.buttons_response_message.response.as_ref();
    let text = pressed
        .map(|buttons_response_message::Response::SelectedDisplayText(text)| text)
        .or(message.list_response_message.title.as_ref())
        .or(message.template_button_reply_message.selected_display_text.as_ref())
        .or(message.interactive_response_message.body.text.as_ref())?;
    Some(Content { text: Some(text.clone()), ..Content::of(MessageKind::Text) })
}

fn button(text: Option<&str>, value: Option<&str>) -> Option<Labelled> {
    Some(Labelled { label: label(text?), value: value.map(label) })
}

fn business(
    parts: [Option<&String>; 3],
    buttons: impl Iterator<Item = Option<Labelled>>,
) -> Content {
    let parts: Vec<_> =
        parts.into_iter().flatten().map(String::as_str).filter(|it| !it.is_empty()).collect();
    let buttons = buttons.take(MAX_PARTS).flatten().collect();
    Content { text: Some(parts.join("\n")), buttons, ..Content::of(MessageKind::Business) }
}
