//! A type of message that no client knows yet.
//!
//! The protobuf types cannot hold one. So a marked order stands in for it, and gets another field
//! number once it is encoded.

use whatsapp_rust::waproto::codec;

use crate::{MessageField, wa};

const MARK: &str = "a type from the future, no. ";
/// The key of field 2000. It takes two bytes, as an order's does.
const UNKNOWN_KEY: [u8; 2] = [0x82, 0x7d];

/// Delivered, or pushed with [`Sim::push_history`](crate::Sim::push_history), it has that type.
pub fn message(number: u8) -> wa::Message {
    let order_id = Some(format!("{MARK}{number:03}"));
    let order = wa::message::OrderMessage { order_id, ..Default::default() };
    wa::Message { order_message: MessageField::some(order), ..Default::default() }
}

/// What a client gets of [`message`].
pub fn bytes(number: u8) -> Vec<u8> {
    renumbered(codec::message_to_vec(&message(number)))
}

pub(crate) fn renumbered(mut encoded: Vec<u8>) -> Vec<u8> {
    let stand_in = codec::message_to_vec(&message(0));
    let start = &stand_in[..stand_in.len() - "000".len()];
    while let Some(at) = encoded.windows(start.len()).position(|window| window == start) {
        encoded[at..][..UNKNOWN_KEY.len()].copy_from_slice(&UNKNOWN_KEY);
    }
    encoded
}
