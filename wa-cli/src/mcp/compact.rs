//! The short form of an answer. It stays JSON, so a sender's text cannot end its own row.

use serde_json::{Map, Value, json};
use wa_proto::Command;

/// The sender of the account's own messages. Nobody else gets this label.
const ME: &str = "me";
/// They have a column or a legend, or repeat what one says.
const LEFT_OUT: [&str; 13] = [
    "id",
    "timestamp",
    "chat_id",
    "chat_title",
    "sender_id",
    "sender_name",
    "outgoing",
    "text",
    "text_with_names",
    "mentions",
    "delivery",
    "excerpt",
    "highlights",
];

/// A model has no shell for the steps, and no use for the run's id.
pub fn trim_notes(envelope: &mut Value) {
    let Some(envelope) = envelope.as_object_mut() else { return };
    envelope.shift_remove("meta");
    envelope.shift_remove("next");
    for missing in envelope.get_mut("missing").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(command) = missing.pointer_mut("/step/command").map(Value::take) {
            missing["step"] = command;
        }
    }
    envelope.retain(|key, value| key != "missing" || *value != json!([]));
}

pub fn messages_as_rows(command: &Command, envelope: &mut Value) {
    let Some(items) = envelope.get_mut("items") else { return };
    match command.item_type().map(|item| item.name) {
        Some("Message" | "Hit") => *items = table(items),
        Some("Unread") => {
            for unread in items.as_array_mut().into_iter().flatten() {
                unread["messages"] = table(&unread["messages"]);
            }
        }
        _ => {}
    }
}

/// Labels with their ids. People choose their names, so a label that is taken gets a number.
#[derive(Default)]
struct Legend(Map<String, Value>);

impl Legend {
    fn label(&mut self, name: &Value, id: &Value) -> String {
        if let Some((label, _)) = self.0.iter().find(|(_, known)| *known == id) {
            return label.clone();
        }
        let name = name.as_str().unwrap_or_default().trim();
        let mut label = name.to_owned();
        let mut number = 1;
        while label.eq_ignore_ascii_case(ME) || self.0.contains_key(&label) {
            number += 1;
            label = format!("{name} ({number})");
        }
        self.0.insert(label.clone(), id.clone());
        label
    }
}

fn table(messages: &Value) -> Value {
    let messages = messages.as_array().map_or(&[][..], Vec::as_slice);
    let has_several_chats = messages.iter().any(|it| it["chat_id"] != messages[0]["chat_id"]);
    let mut chats = Legend::default();
    let mut senders = Legend::default();
    let mut rows = Vec::new();
    for message in messages {
        let mut row = vec![message["id"].clone(), message["timestamp"].clone()];
        let chat = chats.label(&message["chat_title"], &message["chat_id"]);
        if has_several_chats {
            row.push(chat.into());
        }
        if message["outgoing"] == true {
            row.push(ME.into());
        } else {
            row.push(senders.label(&message["sender_name"], &message["sender_id"]).into());
        }
        row.push(message.get("text_with_names").unwrap_or(&message["text"]).clone());
        let more = more(message);
        if !more.is_empty() {
            row.push(more.into());
        }
        rows.push(row);
    }
    let mut columns = vec!["id", "timestamp", "chat", "sender", "text", "more"];
    columns.retain(|&column| column != "chat" || has_several_chats);
    json!({ "chats": chats.0, "senders": senders.0, "columns": columns, "rows": rows })
}

/// The fields that say something, and have no column.
fn more(message: &Value) -> Map<String, Value> {
    let mut more = message.as_object().cloned().unwrap_or_default();
    more.retain(|key, value| {
        let is_usual = *value == false || *value == json!([]) || (key == "kind" && value == "text");
        !is_usual && !LEFT_OUT.contains(&key.as_str())
    });
    for reaction in more.get_mut("reactions").and_then(Value::as_array_mut).into_iter().flatten() {
        *reaction = json!([reaction["emoji"], reaction["sender_name"]]);
    }
    more
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_label_leads_to_the_true_sender(
            senders in prop::collection::vec((0..4u8, "me|Me |Bob|Bob \\(2\\)"), 1..12),
        ) {
            let message = |(id, name): &(u8, String)| json!({ "sender_id": id, "sender_name": name });
            let table = table(&senders.iter().map(message).collect());
            for (index, (id, _)) in senders.iter().enumerate() {
                let label = table["rows"][index][2].as_str().unwrap();
                prop_assert!(!label.eq_ignore_ascii_case(ME));
                prop_assert_eq!(&table["senders"][label], id);
            }
        }
    }
}
