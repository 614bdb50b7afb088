//! A long list as the JSON that will be printed, which takes a ninth of the memory of its values.

use serde_json::Value;
use wa_common::{Error, Result};
use wa_proto::Command;

use super::{Console, Counted, json};

const OPENING: &str = r#"{"items":["#;

/// A piece for each page. Every item but the first has a comma before it.
#[derive(Default)]
pub struct JsonItems(Vec<String>);

impl JsonItems {
    pub fn extend(&mut self, console: &Console, items: &[Value]) {
        let mut piece = String::new();
        for item in items {
            if !piece.is_empty() || !self.0.is_empty() {
                piece.push(',');
            }
            piece += console.item_line(item).trim_end();
        }
        if !piece.is_empty() {
            piece.shrink_to_fit();
            self.0.push(piece);
        }
    }
}

impl Console {
    /// `None` unless the answer is printed as one line of JSON.
    pub fn json_items(&self) -> Option<JsonItems> {
        let is_one_line = self.is_machine() && !self.wants_lines() && !self.is_terminal;
        (is_one_line && self.has_streams()).then(JsonItems::default)
    }

    /// As [`Console::answer`], for an envelope whose own list is empty.
    pub async fn answer_with(
        &self,
        command: &Command,
        mut envelope: Value,
        items: JsonItems,
    ) -> Result<()> {
        self.select_fields(command, &mut envelope);
        let line = json::line(&envelope, false);
        let rest = line.strip_prefix(OPENING).ok_or_else(|| Error::bug("a list has no items"))?;
        let size: usize = items.0.iter().map(String::len).sum();
        self.check_size(line.len() + size, Counted::Together)?;
        self.write(OPENING.as_bytes()).await?;
        for piece in items.0 {
            self.write(piece.as_bytes()).await?;
        }
        self.write(rest.as_bytes()).await
    }
}
