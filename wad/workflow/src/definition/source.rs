//! The text of a workflow file: its values as JSON, and the line that a fault is on.

use std::ops::Range;

use serde_json::Value;
use toml_edit::{Document, Item};
use wa_common::error::shorten;
use wa_common::{Error, Reason, Result, details, workflow};

use crate::limits;
use crate::schema::Fields;

/// The keys that lead to a value, from the top of the file.
#[derive(Clone, Debug, Default)]
pub struct KeyPath(Vec<String>);

/// What is wrong at a place, and how to fix it.
pub struct Mistake {
    place: KeyPath,
    problem: String,
}

impl KeyPath {
    pub fn at(&self, key: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([key.to_string()]).collect())
    }

    /// `problem` is whole sentences.
    pub fn fault(&self, problem: impl Into<String>) -> Mistake {
        Mistake { place: self.clone(), problem: problem.into() }
    }

    fn node(&self) -> Option<&str> {
        match self.0.as_slice() {
            [section, name, ..] if section == "nodes" => Some(name),
            [section, ..] if section == super::EPILOGUE => Some(section),
            _ => None,
        }
    }
}

pub struct WorkflowFile<'a> {
    document: Document<&'a str>,
    file: &'a str,
}

impl<'a> WorkflowFile<'a> {
    pub fn parse(text: &'a str, file: &'a str) -> Result<Self> {
        limits::within(file, text.len(), workflow::MAX_FILE_BYTES)?;
        let document = Document::parse(text).map_err(|cause| {
            let problem = format!("This is not valid TOML: {}.", cause.message().trim());
            invalid(file, line(text, cause.span()), None, &problem)
        })?;
        Ok(Self { document, file })
    }

    /// Gives the file's values to `read`, and turns its fault into an error that names the line.
    pub fn interpret<T>(&self, read: impl FnOnce(Value) -> Result<T, Mistake>) -> Result<T> {
        let root = json(self.document.as_item());
        limits::admit(self.file, &root)?;
        read(root).map_err(|Mistake { place, problem }| {
            invalid(self.file, line(self.document.raw(), self.span(&place)), place.node(), &problem)
        })
    }

    /// Where the place is, or the nearest table around it if its key is missing.
    fn span(&self, place: &KeyPath) -> Option<Range<usize>> {
        let mut item = self.document.as_item();
        let mut span = None;
        for key in &place.0 {
            let (inner, key_span) = match (item.as_table_like(), key.parse::<usize>()) {
                (Some(table), _) => (table.get(key), table.key(key).and_then(|key| key.span())),
                (None, index) => (index.ok().and_then(|index| item.get(index)), None),
            };
            let Some(inner) = inner else { break };
            item = inner;
            span = key_span.or(inner.span()).or(span);
        }
        span
    }
}

fn line(text: &str, span: Option<Range<usize>>) -> usize {
    text.bytes().take(span.map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count() + 1
}

fn invalid(file: &str, line: usize, node: Option<&str>, problem: &str) -> Error {
    let node = node.map(|node| shorten(node, 80));
    let inside = node.as_ref().map(|node| format!(", node `{node}`")).unwrap_or_default();
    let error =
        Error::new(Reason::WorkflowInvalid, format!("{file}, line {line}{inside}: {problem}"));
    let error = error.detail("file", shorten(file, 400)).with(details::LINE, line);
    match node {
        Some(node) => error.detail("node", node),
        None => error,
    }
}

fn json(item: &Item) -> Value {
    let table = |table: &toml_edit::Table| {
        Value::Object(
            table.iter().map(|(key, item)| (key.to_owned(), json(item))).collect::<Fields>(),
        )
    };
    match item {
        Item::None => Value::Null,
        Item::Value(value) => json_value(value),
        Item::Table(inner) => table(inner),
        Item::ArrayOfTables(tables) => tables.iter().map(table).collect(),
    }
}

fn json_value(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;
    match value {
        // A file saved on Windows has CRLF inside its multi-line strings too.
        Toml::String(text) => text.value().replace("\r\n", "\n").into(),
        Toml::Integer(number) => (*number.value()).into(),
        Toml::Float(number) => (*number.value()).into(),
        Toml::Boolean(truth) => (*truth.value()).into(),
        Toml::Datetime(time) => time.value().to_string().into(),
        Toml::Array(values) => values.iter().map(json_value).collect(),
        Toml::InlineTable(table) => table.iter().map(|(key, it)| (key, json_value(it))).collect(),
    }
}
