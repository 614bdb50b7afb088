//! A business's button, and the message that pressing it sends.

use serde_json::{Value, json};
use wad_archive::records::Labelled;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::message::interactive_message::native_flow_message::NativeFlowButton;
use whatsapp_rust::waproto::whatsapp::message::interactive_response_message::{
    InteractiveResponseMessage, NativeFlowResponseMessage,
};
use whatsapp_rust::waproto::whatsapp::message::{buttons_response_message, list_response_message};

use super::label;

pub struct Button {
    pub label: String,
    pub value: Option<String>,
    effect: Effect,
}

/// Each form of a business's message has its own form of answer.
pub(super) enum Effect {
    /// It opens a page, dials or copies, on the phone.
    Local,
    Plain,
    Template {
        index: u32,
    },
    ListRow {
        description: Option<String>,
    },
    MenuRow {
        description: Option<String>,
    },
}

impl Button {
    pub(super) fn new(text: Option<&str>, value: Option<&str>, effect: Effect) -> Option<Self> {
        Some(Self { label: label(text?), value: value.map(label), effect })
    }

    /// One button, or the rows of the list that it opens.
    pub(super) fn of_flow(index: u32, button: &NativeFlowButton) -> Vec<Option<Self>> {
        let json = button.button_params_json.as_deref().unwrap_or_default();
        let Ok(json) = serde_json::from_str::<Value>(json) else { return Vec::new() };
        let name = button.name.as_deref();
        if name == Some("single_select") {
            let sections = json["sections"].as_array().into_iter().flatten();
            let rows = sections.filter_map(|section| section["rows"].as_array()).flatten();
            let row = |row: &Value| {
                let effect =
                    Effect::MenuRow { description: row["description"].as_str().map(label) };
                Self::new(row["title"].as_str(), row["id"].as_str(), effect)
            };
            return rows.map(row).collect();
        }
        let keys = ["copy_code", "url", "phone_number", "id"];
        let value = keys.iter().find_map(|key| json[key].as_str());
        let effect = match name {
            Some("quick_reply") => Effect::Template { index },
            _ => Effect::Local,
        };
        vec![Self::new(json["display_text"].as_str().or(name), value, effect)]
    }

    pub fn sends_an_answer(&self) -> bool {
        !matches!(self.effect, Effect::Local)
    }

    pub(super) fn stored(self) -> Labelled {
        Labelled { label: self.label, value: self.value }
    }

    pub(crate) fn answer(self) -> wa::Message {
        let Self { label, value, effect } = self;
        let mut message = wa::Message::default();
        match effect {
            Effect::Local => message.conversation = Some(label),
            Effect::Plain => {
                let answer = message.buttons_response_message.get_or_insert_default();
                answer.selected_button_id = value;
                answer.r#type = Some(buttons_response_message::Type::DISPLAY_TEXT);
                answer.response =
                    Some(buttons_response_message::Response::SelectedDisplayText(label));
            }
            Effect::Template { index } => {
                let answer = message.template_button_reply_message.get_or_insert_default();
                answer.selected_id = value;
                answer.selected_display_text = Some(label);
                answer.selected_index = Some(index);
            }
            Effect::ListRow { description } => {
                let answer = message.list_response_message.get_or_insert_default();
                answer.title = Some(label);
                answer.description = description;
                answer.list_type = Some(list_response_message::ListType::SINGLE_SELECT);
                answer.single_select_reply.get_or_insert_default().selected_row_id = value;
            }
            Effect::MenuRow { description } => {
                let choice = json!({ "id": value, "description": description.unwrap_or_default() });
                let flow = NativeFlowResponseMessage {
                    name: Some("menu_options".to_owned()),
                    params_json: Some(choice.to_string()),
                    version: Some(3),
                };
                let answer = message.interactive_response_message.get_or_insert_default();
                answer.body.get_or_insert_default().text = Some(label);
                answer.interactive_response_message =
                    Some(InteractiveResponseMessage::NativeFlowResponseMessage(Box::new(flow)));
            }
        }
        message
    }
}
