//! Models fill in arguments that they do not need. This takes those for left out.

use serde_json::Value;
use wa_proto::table::Arguments;
use wa_proto::{Arg, Command, Kind};

/// Of a tool's own arguments, such as `fields` and `timeout`, none has a meaning when blank.
pub fn drop_blank(given: &mut Arguments) {
    given.retain(|_, value| !is_blank(value));
}

pub fn drop_unneeded(command: &Command, given: &mut Arguments) {
    given.retain(|name, value| match command.arg(name) {
        Some(arg) => is_meant(arg, value),
        None => !is_blank(value),
    });
}

fn is_meant(arg: &Arg, value: &mut Value) -> bool {
    // `min: 0` marks a text that means something when empty, such as a description to remove.
    let takes_empty = matches!(arg.field.kind, Kind::Text) && arg.min == Some(0);
    if arg.required || takes_empty {
        return !value.is_null();
    }
    if let Value::Array(values) = value
        && arg.field.repeated
    {
        values.retain(|value| !is_blank(value));
    }
    let is_unset = match arg.field.kind {
        Kind::Bool => *value == false,
        Kind::Integer => value.as_f64() == Some(0.0) && arg.min > Some(0),
        _ => false,
    };
    !is_unset && !is_blank(value)
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(values) => values.iter().all(is_blank),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
