//! Turns tokens into text.

use std::collections::HashMap;

use serde::Deserialize;

/// Of `tokenizer.json`.
#[derive(Deserialize)]
pub struct Tokenizer {
    model: Pieces,
}

#[derive(Deserialize)]
struct Pieces {
    vocab: HashMap<String, usize>,
}

pub struct Vocabulary {
    pieces: HashMap<usize, String>,
    /// A piece spells each of its bytes as one printable character.
    bytes: HashMap<char, u8>,
}

impl Vocabulary {
    pub fn of(tokenizer: Tokenizer) -> Self {
        let pieces = tokenizer.model.vocab.into_iter().map(|(piece, id)| (id, piece)).collect();
        // A printable byte stands for itself. The others take the characters from 256 on, in order.
        let (printable, others): (Vec<u8>, Vec<u8>) =
            (0..=u8::MAX).partition(|byte| matches!(byte, 0x21..=0x7e | 0xa1..=0xac | 0xae..));
        let mut bytes: HashMap<_, _> = ('\u{100}'..).zip(others).collect();
        bytes.extend(printable.into_iter().map(|byte| (char::from(byte), byte)));
        Self { pieces, bytes }
    }

    pub fn text(&self, tokens: &[usize]) -> String {
        let spelled = tokens.iter().filter_map(|id| self.pieces.get(id)).flat_map(|it| it.chars());
        let bytes: Vec<u8> = spelled.filter_map(|c| self.bytes.get(&c).copied()).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
