//! Draws any result from its description: a list as a table, one thing as its fields.

use serde_json::Value;
use wa_proto::{Command, Field, Kind, Type};

use super::screen::{Screen, Span, Style};
use super::table::{Fit, table};

pub fn items(screen: &mut Screen, command: &Command, items: &[Value]) {
    match command.item_type() {
        Some(of) if command.is_list() => rows(screen, of, items),
        Some(of) => items.iter().for_each(|item| object(screen, of, item)),
        None => items.iter().for_each(|item| screen.paragraph(&[], free(item))),
    }
}

/// A narrow terminal loses a table's last columns, so these fields come first, in this order.
fn leading_fields(of: &Type) -> &'static [&'static str] {
    match of.name {
        "Contact" => &["name", "phone", "id"],
        "Operation" => &["at", "outcome", "operation_id", "kind", "grant", "reason", "delivery"],
        "Reaction" => &["emoji", "sender_name", "timestamp"],
        "Run" => &["at", "command", "exit_code", "grant", "reason"],
        _ => &[],
    }
}

pub fn rows(screen: &mut Screen, of: &Type, items: &[Value]) {
    let mut fields: Vec<_> = of.fields.iter().collect();
    let rank = |field: &&Field| leading_fields(of).iter().position(|name| *name == field.name);
    fields.sort_by_key(|field| rank(field).unwrap_or(usize::MAX));
    let headings: Vec<_> = fields.iter().map(|field| label(field).to_uppercase()).collect();
    let columns: Vec<_> =
        headings.iter().map(String::as_str).zip(fields.iter().copied().map(fit)).collect();
    let row = |item: &Value| {
        fields.iter().map(|field| inline(screen, field, &item[field.name]).into()).collect()
    };
    let rows: Vec<_> = items.iter().map(row).collect();
    table(screen, &columns, &rows);
}

/// The fields that are set, and then each list of objects as a table of its own.
pub fn object(screen: &mut Screen, of: &Type, item: &Value) {
    let mut pairs = Vec::new();
    let mut tables = Vec::new();
    gather(screen, "", of, item, &mut pairs, &mut tables);
    screen.pairs(0, &pairs);
    for (name, of, items) in &tables {
        screen.gap();
        screen.line([Style::Bold.on(name)]);
        rows(screen, of, items);
    }
}

type Nested<'v> = (String, &'static Type, &'v [Value]);

fn gather<'v>(
    screen: &Screen,
    prefix: &str,
    of: &Type,
    item: &'v Value,
    pairs: &mut Vec<(Span, Span)>,
    tables: &mut Vec<Nested<'v>>,
) {
    for field in of.fields {
        let name = format!("{prefix}{}", label(field));
        match (&field.kind, &item[field.name]) {
            (Kind::Object(inner), Value::Array(items)) if !items.is_empty() => {
                tables.push((name, inner, items))
            }
            (Kind::Object(inner), value @ Value::Object(_)) if gist(inner).is_none() => {
                gather(screen, &format!("{name} "), inner, value, pairs, tables);
            }
            (_, Value::Bool(false)) => pairs.push((Style::Dim.on(name), "no".into())),
            (_, value) => {
                let text = inline(screen, field, value);
                pairs.extend((!text.is_empty()).then(|| (Style::Dim.on(name), text.into())));
            }
        }
    }
}

fn label(field: &Field) -> String {
    field.name.replace('_', " ")
}

fn fit(field: &Field) -> Fit {
    let is_id =
        ["id", "key", "cursor", "phone"].contains(&field.name) || field.name.ends_with("_id");
    match field.kind {
        _ if field.repeated => Fit::Text,
        Kind::Integer | Kind::Number => Fit::Number,
        Kind::Text if is_id => Fit::Whole,
        Kind::Text | Kind::Json | Kind::Object(_) => Fit::Text,
        Kind::Bool | Kind::Time | Kind::Span | Kind::Enum(_) => Fit::Whole,
    }
}

/// The field that stands for a whole object within a line.
fn gist(of: &Type) -> Option<&'static Field> {
    let name = match of.name {
        "Step" => "command",
        "Chat" | "Recipient" => "title",
        "Person" | "Contact" => "name",
        _ => return None,
    };
    of.field(name)
}

/// A value on one line; empty where it is unset or false.
fn inline(screen: &Screen, field: &Field, value: &Value) -> String {
    match (&field.kind, value) {
        (_, Value::Null) | (Kind::Bool, Value::Bool(false)) => String::new(),
        (Kind::Bool, Value::Bool(true)) => "yes".to_owned(),
        (_, Value::Array(values)) if field.repeated => {
            values.iter().map(|value| inline(screen, field, value)).collect::<Vec<_>>().join(", ")
        }
        (Kind::Time, Value::String(time)) => {
            time.parse().map_or(time.clone(), |time| screen.when(time))
        }
        (Kind::Object(inner), _) => {
            let fields =
                gist(inner).or(inner.field("text")).map_or(inner.fields, std::slice::from_ref);
            let parts = fields.iter().map(|field| inline(screen, field, &value[field.name]));
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
        }
        _ => free(value),
    }
}

fn free(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
