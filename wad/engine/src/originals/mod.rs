//! Keeps the bytes of a message whose type is newer than the engine, for a later release to read.
//!
//! whatsapp-rust drops the fields that it does not know, and hands over only what is left. So the
//! bytes are taken from where they still are: a chunk of history, or the output of the cipher.

mod cipher;

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

pub use cipher::watch_plaintexts;
use prost::Message;
use wa_common::locked;
use wa_proto::v1::MessageKind;
use wad_archive::facts::{Fact, NewMessage};
use wad_archive::records::Content;
use whatsapp_rust::wacore::messages::{MessageUtils, unwrap_device_sent};
use whatsapp_rust::waproto::codec;

use super::decode::{self, MAX_RAW_BYTES};

/// Twice the engine's largest batch, which is how long an original has to wait.
const MAX_WAITING: usize = 800;
const MAX_WAITING_BYTES: usize = 8 << 20;
const PADDING_VERSION: u8 = 2;

/// Each original, with what the engine makes of it. That holds the message's random secret, and so
/// tells it from others.
static WAITING: Mutex<VecDeque<(Content, Vec<u8>)>> = Mutex::new(VecDeque::new());

/// Sets a plaintext aside if it is a message that the engine is about to lose part of.
fn set_aside(padded: &[u8]) -> Option<()> {
    let bytes = MessageUtils::unpad_message_ref(padded, PADDING_VERSION).ok();
    let bytes = bytes.filter(|bytes| bytes.len() <= MAX_RAW_BYTES)?;
    let message = codec::message_decode(bytes).ok()?;
    let message = Some(message).filter(|it| codec::message_to_vec(it).len() < bytes.len())?;
    let content = decode::unsupported(&unwrap_device_sent(message))?;
    let mut waiting = locked(&WAITING);
    waiting.push_front((content, bytes.to_vec()));
    let mut total = 0;
    let fitting = waiting.iter().take(MAX_WAITING).take_while(|(_, bytes)| {
        total += bytes.len();
        total <= MAX_WAITING_BYTES
    });
    let fitting = fitting.count();
    waiting.truncate(fitting);
    Some(())
}

fn unsupported_rows(facts: &mut [Fact]) -> impl Iterator<Item = &mut NewMessage> {
    facts.iter_mut().filter_map(|fact| match fact {
        Fact::Message(row) if row.content.kind() == MessageKind::Unsupported => Some(&mut **row),
        _ => None,
    })
}

/// Adds their originals to rows that were decrypted a moment ago.
pub fn add_to_live(facts: &mut [Fact]) {
    for row in unsupported_rows(facts) {
        let mut waiting = locked(&WAITING);
        let mut fitting = waiting.iter().enumerate().filter(|(_, it)| it.0 == row.content);
        let Some((at, first)) = fitting.next() else { continue };
        // Each profile in a group has an equal copy. No bytes are better than another message's.
        let is_certain = fitting.all(|(_, other)| other == first);
        if is_certain {
            row.content.original = waiting.remove(at).map(|(_, bytes)| bytes)
        } else {
            waiting.retain(|(content, _)| *content != row.content)
        }
    }
}

/// Adds their originals to the rows of one encoded conversation of history.
pub fn add_to_history(conversation: &[u8], facts: &mut [Fact]) {
    let mut rows = unsupported_rows(facts).peekable();
    let Some(Ok(conversation)) = rows.peek().map(|_| Conversation::decode(conversation)) else {
        return;
    };
    let entries = conversation.entries.into_iter().filter_map(|entry| entry.info);
    let mut originals = HashMap::new();
    for (id, bytes) in entries.filter_map(|info| Some((info.key?.id, info.message?))) {
        // Senders choose their ids, so two of them may share one.
        originals.entry(id).and_modify(|shared| *shared = None).or_insert(Some(bytes));
    }
    for row in rows {
        let original = originals.remove(row.id.as_str()).flatten();
        row.content.original = original.filter(|bytes| bytes.len() <= MAX_RAW_BYTES);
    }
}

/// WhatsApp's `Conversation`, as far down as each message's id and bytes.
#[derive(Message)]
struct Conversation {
    #[prost(message, repeated, tag = "2")]
    entries: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(message, optional, tag = "1")]
    info: Option<Info>,
}

#[derive(Message)]
struct Info {
    #[prost(message, optional, tag = "1")]
    key: Option<Key>,
    #[prost(bytes = "vec", optional, tag = "2")]
    message: Option<Vec<u8>>,
}

#[derive(Message)]
struct Key {
    #[prost(string, tag = "3")]
    id: String,
}
