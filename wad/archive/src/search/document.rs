//! What the index holds of a message: its terms and tags, and columns to rank and count by.

use std::sync::{Arc, OnceLock};

use tantivy::columnar::ColumnValues;
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, NumericOptions, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use tantivy::{DocId, SegmentReader, TantivyDocument, Term};
use wa_proto::v1::MessageKind;

use super::query::Tag;
use super::words::Words;
use crate::records::Row;
use crate::tables::{ME, PartyNo, Place, id_hash};

pub const TOKENIZER: &str = "words";

// In the order in which `schema` adds them.
pub const TEXT: Field = Field::from_field_id(0);
const KEY: Field = Field::from_field_id(1);
pub const TAG: Field = Field::from_field_id(2);
pub const CHAT: Field = Field::from_field_id(3);
pub const SENDER: Field = Field::from_field_id(4);
pub const TIME: Field = Field::from_field_id(5);
const SEQ: Field = Field::from_field_id(6);
pub const KIND: Field = Field::from_field_id(7);
pub const FILE_NAME: Field = Field::from_field_id(8);
/// The hash of each id that the message mentions.
pub const MENTION: Field = Field::from_field_id(9);

pub fn schema() -> Schema {
    let words = TextFieldIndexing::default()
        .set_tokenizer(TOKENIZER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let filter = NumericOptions::default().set_indexed();
    let mut schema = Schema::builder();
    let words = TextOptions::default().set_indexing_options(words);
    schema.add_text_field("text", words.clone());
    schema.add_u64_field("key", filter.clone());
    schema.add_u64_field("tag", filter.clone());
    schema.add_u64_field("chat", INDEXED | FAST);
    schema.add_u64_field("sender", INDEXED | FAST);
    for column in ["time", "seq", "kind"] {
        schema.add_u64_field(column, FAST);
    }
    schema.add_text_field("file_name", words);
    schema.add_u64_field("mention", filter);
    schema.build()
}

/// The term that only the row at `place` has.
pub fn key(place: Place) -> Term {
    Term::from_field_u64(KEY, key_number(place))
}

fn key_number(place: Place) -> u64 {
    u64::from(place.chat) << 32 | u64::from(place.seq)
}

pub fn document(place: Place, row: &Row) -> TantivyDocument {
    let mut document =
        TantivyDocument::with_capacity(128 + texts(row).map(str::len).sum::<usize>());
    for text in texts(row) {
        document.add_text(TEXT, text);
    }
    document.add_u64(KEY, key_number(place));
    for tag in tags(row) {
        document.add_u64(TAG, tag as u64);
    }
    if let Some(name) = file_name(row) {
        document.add_text(FILE_NAME, name);
    }
    for id in &row.content.mentions {
        document.add_u64(MENTION, id_hash(id));
    }
    let kind = row.content.kind.unsigned_abs();
    for (column, value) in [
        (CHAT, place.chat),
        (SENDER, row.sender),
        (TIME, place.time),
        (SEQ, place.seq),
        (KIND, kind),
    ] {
        document.add_u64(column, value.into());
    }
    document
}

pub fn file_name(row: &Row) -> Option<&str> {
    row.content.file.as_ref()?.name.as_deref()
}

/// Everything in a message that can be searched for.
pub fn texts(row: &Row) -> impl Iterator<Item = &str> {
    let content = &row.content;
    let place = content.location.iter().flat_map(|place| [&place.name, &place.address]).flatten();
    let labels = content.cards.iter().chain(&content.buttons).map(|it| &it.label);
    let file_name = content.file.iter().flat_map(|file| &file.name);
    let all = content.text.iter().chain(file_name).chain(place).chain(labels);
    let event = content.calendar_event.iter().flat_map(|it| [&it.description, &it.place]).flatten();
    let transcript = row.transcript.iter().map(|transcript| &transcript.text);
    all.chain(&content.options).chain(event).chain(transcript).map(String::as_str)
}

pub fn tags(row: &Row) -> impl Iterator<Item = Tag> {
    let content = &row.content;
    let kind = content.kind();
    let text = content.text.as_deref().unwrap_or_default();
    [
        (Tag::File, content.file.is_some()),
        (Tag::Image, kind == MessageKind::Image),
        (Tag::Video, kind == MessageKind::Video),
        (Tag::Audio, kind == MessageKind::Audio || kind == MessageKind::Voice),
        (Tag::Voice, kind == MessageKind::Voice),
        (Tag::Document, kind == MessageKind::Document),
        (Tag::Sticker, kind == MessageKind::Sticker),
        (Tag::Link, text.contains("://") || text.contains("www.")),
        (Tag::Location, kind == MessageKind::Location),
        (Tag::Contact, kind == MessageKind::Contact),
        (Tag::Poll, kind == MessageKind::Poll),
        (Tag::Reaction, row.reactions.iter().any(|reaction| !reaction.emoji.is_empty())),
        (Tag::Incoming, row.sender != ME),
        (Tag::Outgoing, row.sender == ME),
        (Tag::Starred, row.is_starred()),
        (Tag::Edited, row.edited_at_ms.is_some()),
        (Tag::Forwarded, content.forwarded),
        (Tag::Reply, content.reply_to.is_some()),
        (Tag::Deleted, row.deleted),
        (Tag::Imported, row.imported),
    ]
    .into_iter()
    .filter_map(|(tag, applies)| applies.then_some(tag))
}

/// Time zones differ by whole ones.
pub const QUARTER_HOUR: u32 = 900;

/// The columns of one segment.
pub struct Columns {
    values: [Arc<dyn ColumnValues>; 5],
    totals: [OnceLock<Vec<(u32, u32)>>; 5],
}

impl Columns {
    pub fn of(segment: &SegmentReader) -> tantivy::Result<Self> {
        let [chat, sender, time, seq, kind] = [CHAT, SENDER, TIME, SEQ, KIND].map(|field| {
            // Each message has one value in each, so a message's number is that of its value.
            segment.fast_fields().u64(segment.schema().get_field_name(field)).map(|it| it.values)
        });
        Ok(Self { values: [chat?, sender?, time?, seq?, kind?], totals: Default::default() })
    }

    fn column(&self, field: Field) -> &dyn ColumnValues {
        &*self.values[(field.field_id() - CHAT.field_id()) as usize]
    }

    /// Each value of a column, with how many of the segment's messages have it. Times are rounded
    /// down to [`QUARTER_HOUR`]s. It is counted once.
    pub fn totals(&self, field: Field, segment: &SegmentReader) -> &[(u32, u32)] {
        self.totals[(field.field_id() - CHAT.field_id()) as usize].get_or_init(|| {
            let step = if field == TIME { QUARTER_HOUR } else { 1 };
            let column = self.column(field);
            let [first, last] = [column.min_value(), column.max_value()].map(|it| it as u32 / step);
            let mut counts = vec![0; (last - first) as usize + 1];
            for doc in segment.doc_ids_alive() {
                counts[(column.get_val(doc) as u32 / step - first) as usize] += 1;
            }
            let counted = (first..=last).zip(counts).filter(|(_, count)| *count > 0);
            counted.map(|(value, count)| (value * step, count)).collect()
        })
    }

    /// One column's values for `docs`, which ascend.
    pub fn read(&self, field: Field, docs: &[DocId], values: &mut Vec<u64>) {
        values.resize(docs.len(), 0);
        match docs {
            [first, .., last] if (last - first) as usize + 1 == docs.len() => {
                self.column(field).get_range((*first).into(), values);
            }
            _ => self.column(field).get_vals(docs, values),
        }
    }

    fn get(&self, field: Field, doc: DocId) -> u32 {
        self.column(field).get_val(doc) as u32
    }

    pub fn chat(&self, doc: DocId) -> PartyNo {
        self.get(CHAT, doc)
    }

    pub fn time(&self, doc: DocId) -> u32 {
        self.get(TIME, doc)
    }

    pub fn seq(&self, doc: DocId) -> u32 {
        self.get(SEQ, doc)
    }
}

/// [`Words`], as tantivy calls for it.
#[derive(Clone, Default)]
pub struct WordTokenizer(Token);

pub struct WordStream<'a> {
    words: Words<'a>,
    token: &'a mut Token,
}

impl Tokenizer for WordTokenizer {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        WordStream { words: Words::with_parts(text), token: &mut self.0 }
    }
}

impl TokenStream for WordStream<'_> {
    fn advance(&mut self) -> bool {
        let Some(spot) = self.words.advance(&mut self.token.text) else { return false };
        self.token.position = spot.position;
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}
