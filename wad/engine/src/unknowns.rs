//! Counts what the server and senders sent that wad does not understand, for a bug report.
//!
//! A report is public. So all that is kept of a stanza or a message is words from WhatsApp's own
//! dictionary, and numbers of at most four digits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use prost::encoding::{DecodeContext, decode_key, skip_field};
use serde_json::Value;
use wa_common::locked;
use wa_proto::v1::{self, MessageKind, UnknownKind};
use wad_archive::facts::Fact;
use whatsapp_rust::wacore::types::presence::ReceiptType;
use whatsapp_rust::wacore_binary::NodeRef;
use whatsapp_rust::wacore_binary::token::index_of_token;

const UNLISTED: &str = "unlisted";
const LARGEST_NUMBER: u64 = 9999;
/// Every message may have this field, which holds its secret.
const CONTEXT_FIELD: u32 = 35;
const KNOWN_BULLETINS: [&str; 5] =
    ["dirty", "edge_routing", "offline", "offline_preview", "thread_metadata"];

#[derive(Default)]
pub struct Unknowns(Mutex<BTreeMap<(UnknownKind, String), u64>>);

impl Unknowns {
    pub fn list(&self) -> Vec<v1::Unknown> {
        let entry = |((kind, what), count): (&(UnknownKind, String), &u64)| v1::Unknown {
            kind: (*kind).into(),
            what: what.clone(),
            count: *count,
        };
        locked(&self.0).iter().map(entry).collect()
    }

    pub fn note_stanza(&self, stanza: &NodeRef<'_>) {
        let tag = &*stanza.tag;
        let kind = attribute(stanza, "type");
        match (tag, kind.as_str()) {
            ("iq", "result" | "error") => self.note_answer(stanza),
            ("iq", _) => {
                let namespace = attribute(stanza, "xmlns");
                if !["", "urn:xmpp:ping", "md"].contains(&namespace.as_str()) {
                    self.stanza(tag, &namespace);
                }
            }
            ("ack", _) => self.refusal(tag, &attribute(stanza, "error")),
            ("failure", _) => self.refusal(tag, &attribute(stanza, "reason")),
            ("stream:error", _) => self.refusal(tag, &attribute(stanza, "code")),
            ("ib", _) => {
                for bulletin in stanza.children().unwrap_or_default() {
                    if !KNOWN_BULLETINS.contains(&&*bulletin.tag) {
                        self.stanza(tag, &bulletin.tag);
                    }
                }
            }
            ("receipt", _) => {
                if matches!(ReceiptType::parse(&kind), ReceiptType::Other(_)) {
                    self.stanza(tag, &kind);
                }
            }
            ("message" | "status" | "notification" | "call" | "chatstate" | "presence", _) => {}
            ("success" | "xmlstreamend", _) => {}
            _ => self.stanza(listed(tag), &kind),
        }
    }

    /// For one that the engine passes on as it came.
    pub fn note_notification(&self, notification: &NodeRef<'_>) {
        let kind = attribute(notification, "type");
        // It passes these on after handling them.
        if kind != "w:gp2" && kind != "newsletter" {
            self.stanza("notification", &kind);
        }
    }

    pub fn note_messages(&self, facts: &[Fact]) {
        for fact in facts {
            let Fact::Message(message) = fact else { continue };
            if message.content.kind() != MessageKind::Unsupported {
                continue;
            }
            let encodings = message.content.raw.iter().chain(&message.content.original);
            let fields: BTreeSet<_> = encodings.flat_map(|bytes| fields(bytes)).collect();
            let named: BTreeSet<_> =
                fields.into_iter().map(|field| small(Some(field.into()))).collect();
            for field in named {
                self.count(UnknownKind::MessageField, field);
            }
        }
    }

    /// GraphQL and the shared state say no inside an answer that succeeds.
    fn note_answer(&self, answer: &NodeRef<'_>) {
        if let Some(error) = answer.get_optional_child("error") {
            self.refusal("iq", &attribute(error, "code"));
        }
        let collections = answer.get_optional_child("sync").and_then(NodeRef::children);
        for collection in collections.unwrap_or_default() {
            if let Some(error) = collection.get_optional_child("error") {
                self.refusal("sync", &attribute(error, "code"));
            }
        }
        let json = answer.get_optional_child("result").and_then(NodeRef::content_bytes);
        let json: Value = serde_json::from_slice(json.unwrap_or_default()).unwrap_or_default();
        for error in json["errors"].as_array().into_iter().flatten() {
            let code = small(error["extensions"]["error_code"].as_u64());
            self.count(UnknownKind::Refusal, format!("graphql {code}"));
        }
    }

    fn stanza(&self, tag: &str, detail: &str) {
        let what = format!("{tag} {}", listed(detail));
        self.count(UnknownKind::Stanza, what.trim_end().to_owned());
    }

    fn refusal(&self, place: &str, code: &str) {
        if !code.is_empty() {
            self.count(UnknownKind::Refusal, format!("{place} {}", small(code.parse().ok())));
        }
    }

    fn count(&self, kind: UnknownKind, what: String) {
        *locked(&self.0).entry((kind, what)).or_default() += 1;
    }
}

fn attribute(node: &NodeRef<'_>, name: &str) -> String {
    node.attrs().optional_string(name).unwrap_or_default().into_owned()
}

fn listed(word: &str) -> &str {
    if word.is_empty() || index_of_token(word).is_some() { word } else { UNLISTED }
}

fn small(number: Option<u64>) -> String {
    match number {
        Some(number @ ..=LARGEST_NUMBER) => number.to_string(),
        _ => UNLISTED.to_owned(),
    }
}

/// The numbers of a protobuf message's fields, as far as it can be read.
fn fields(mut bytes: &[u8]) -> Vec<u32> {
    let mut numbers = Vec::new();
    while let Ok((number, wire_type)) = decode_key(&mut bytes)
        && skip_field(wire_type, number, &mut bytes, DecodeContext::default()).is_ok()
    {
        if number != CONTEXT_FIELD {
            numbers.push(number);
        }
    }
    numbers
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use whatsapp_rust::NodeBuilder;

    use super::*;

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn nothing_that_a_stanza_says_is_kept(
            marker in "[a-z]{4}qx[a-z_:]{4}|[1-9][0-9]{4,14}",
            tag in select(vec!["iq", "ack", "failure", "stream:error", "ib", "receipt", "other"]),
            kind in select(vec![None, Some("result"), Some("error")]),
        ) {
            let marked = |builder: NodeBuilder| {
                let names = ["xmlns", "error", "reason", "code", "id", "from"];
                builder.attrs(names.map(|name| (name, marker.as_str())))
            };
            let children = [NodeBuilder::new("error"), NodeBuilder::new_dynamic(marker.clone())];
            let stanza = marked(NodeBuilder::new(tag)).attr("type", kind.unwrap_or(&marker));
            let stanza = stanza.children(children.map(|child| marked(child).build())).build();
            let unknowns = Unknowns::default();
            unknowns.note_stanza(&stanza.as_node_ref());
            unknowns.note_notification(&stanza.as_node_ref());
            let list = unknowns.list();
            prop_assert!(list.len() >= 2, "{list:?}");
            prop_assert!(list.iter().all(|it| !it.what.contains(&marker)), "{list:?}");
        }
    }
}
