//! What devices sent, whole and decrypted, for comparing one client with another.

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::buffa::Message as _;
use whatsapp_rust::waproto::codec;

use crate::stanza::NodeExt;
use crate::world::World;
use crate::{Patch, Received, Side};

/// How long each record was at some moment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mark {
    wire: usize,
    received: usize,
    own_copies: usize,
    patches: usize,
}

impl Mark {
    pub(super) fn end_of(world: &World) -> Self {
        let log = &world.log;
        Self {
            wire: log.wire.len(),
            received: log.received.len(),
            own_copies: log.own_copies.len(),
            patches: log.patches.len(),
        }
    }
}

/// Bytes and protobufs are in base64.
pub(super) fn since(world: &World, mark: Mark) -> Value {
    let log = &world.log;
    let from_clients = log.wire.iter().skip(mark.wire).filter(|(from, _)| *from == Side::Client);
    json!({
        "stanzas": Value::from_iter(from_clients.map(|(_, stanza)| tree(stanza))),
        "received": Value::from_iter(log.received.iter().skip(mark.received).map(message)),
        "own_copies": Value::from_iter(log.own_copies.iter().skip(mark.own_copies).map(message)),
        "patches": Value::from_iter(log.patches.iter().skip(mark.patches).map(patch)),
    })
}

fn tree(node: &Node) -> Value {
    let attrs = node.attrs.iter().map(|(key, value)| (key.to_string(), value.to_string().into()));
    json!({
        "tag": node.tag,
        "attrs": Map::from_iter(attrs),
        "children": Value::from_iter(node.nodes().iter().map(tree)),
        "bytes": BASE64_STANDARD.encode(node.bytes().unwrap_or_default()),
    })
}

fn message(copy: &Received) -> String {
    BASE64_STANDARD.encode(codec::message_to_vec(&copy.message))
}

fn patch(patch: &Patch) -> Value {
    json!({ "index": patch.index, "value": BASE64_STANDARD.encode(patch.value.encode_to_vec()) })
}
