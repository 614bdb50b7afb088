//! One row of a table. SQLite lets any column hold any type, and WhatsApp makes use of that.

use std::collections::HashMap;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rusqlite::types::ValueRef;
use wad_archive::ids::ChatId;
use wad_archive::records::{Content, label};

/// The longest text, in four bytes for each character, and one more to show that it was cut.
const MAX_TEXT_BYTES: usize = (Content::MAX_TEXT_CHARS + 1) * 4;
const MAX_BLOB_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Record {
    /// `None` where the table had no such row.
    columns: Option<Rc<HashMap<String, usize>>>,
    cells: Vec<Cell>,
}

enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

impl Record {
    pub fn read(
        columns: &Rc<HashMap<String, usize>>,
        row: &rusqlite::Row<'_>,
    ) -> rusqlite::Result<Self> {
        let mut cells = Vec::with_capacity(columns.len());
        for index in 0..columns.len() {
            cells.push(match row.get_ref(index)? {
                ValueRef::Null => Cell::Null,
                ValueRef::Integer(number) => Cell::Integer(number),
                ValueRef::Real(number) => Cell::Real(number),
                ValueRef::Text(text) => Cell::Text(
                    String::from_utf8_lossy(&text[..text.len().min(MAX_TEXT_BYTES)]).into_owned(),
                ),
                ValueRef::Blob(bytes) => {
                    Cell::Blob(bytes[..bytes.len().min(MAX_BLOB_BYTES)].to_vec())
                }
            });
        }
        Ok(Self { columns: Some(Rc::clone(columns)), cells })
    }

    pub fn exists(&self) -> bool {
        self.columns.is_some()
    }

    fn cell(&self, column: &str) -> &Cell {
        let index = self.columns.as_ref().and_then(|columns| columns.get(column));
        index.and_then(|&index| self.cells.get(index)).unwrap_or(&Cell::Null)
    }

    pub fn integer(&self, column: &str) -> Option<i64> {
        match self.cell(column) {
            Cell::Integer(number) => Some(*number),
            Cell::Real(number) => Some(*number as i64),
            Cell::Text(text) => text.parse().ok(),
            Cell::Null | Cell::Blob(_) => None,
        }
    }

    /// A size or a length, where 0 stands for none.
    pub fn positive<T: TryFrom<i64>>(&self, column: &str) -> Option<T> {
        self.integer(column).filter(|number| *number > 0)?.try_into().ok()
    }

    pub fn is(&self, column: &str) -> bool {
        self.integer(column).is_some_and(|number| number != 0)
    }

    pub fn real(&self, column: &str) -> Option<f64> {
        match self.cell(column) {
            Cell::Integer(number) => Some(*number as f64),
            Cell::Real(number) if number.is_finite() => Some(*number),
            _ => None,
        }
    }

    /// `None` for an empty one.
    pub fn text(&self, column: &str) -> Option<&str> {
        let text = match self.cell(column) {
            Cell::Text(text) => text,
            Cell::Blob(bytes) => str::from_utf8(bytes).ok()?,
            _ => return None,
        };
        Some(text).filter(|text| !text.is_empty())
    }

    pub fn label(&self, column: &str) -> Option<String> {
        self.text(column).map(label)
    }

    pub fn id(&self, column: &str) -> Option<ChatId> {
        ChatId::parse(self.text(column)?)
    }

    pub fn blob(&self, column: &str) -> &[u8] {
        match self.cell(column) {
            Cell::Blob(bytes) => bytes,
            _ => &[],
        }
    }

    /// A SHA-256 in base64.
    pub fn hash(&self, column: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.text(column)?.trim()).ok().filter(|hash| hash.len() == 32)
    }
}
