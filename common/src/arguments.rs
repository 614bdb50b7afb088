//! The rules that the command table sets for arguments. The command line, a preview and the
//! daemon all apply these, so they agree on what is valid.

use jiff::ZonedDateTime;
use serde_json::{Number, Value};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Effect};
use wa_proto::{Arg, Command, Kind, Span};

use crate::error::{Error, Result, quoted};
use crate::reason::Reason;
use crate::rules;
use crate::time::{self, DURATION_FORMS, FUTURE_TIME_FORMS, TIME_FORMS};

/// The longest text of an argument that declares no limit of its own.
const DEFAULT_MAX_CHARS: u64 = 4096;

/// The `Call` of an encoded request, and the arguments that it sets.
pub fn of_request(command: &Command, request: &[u8]) -> Result<(Call, Arguments)> {
    let (call, fields) = (command.decode_request)(request).map_err(|cause| {
        Error::new(Reason::InvalidValue, format!("The request cannot be decoded: {cause}."))
    })?;
    let Value::Object(mut arguments) = fields else {
        return Err(Error::bug("a request is not an object"));
    };
    // proto3 cannot tell these values from an absent field.
    arguments.retain(|name, value| {
        let is_zero =
            *value == false || *value == "" || *value == 0 || *value == Value::Array(vec![]);
        !is_zero || command.arg(name).is_some_and(|arg| arg.field.optional)
    });
    Ok((call, arguments))
}

/// Brings arguments as a person or a program gave them into their JSON form, and checks them.
/// Any value may be given as the text that one would type; times count back from `now`.
pub fn normalise(command: &Command, given: Arguments, now: &ZonedDateTime) -> Result<Arguments> {
    let mut arguments = Arguments::new();
    for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
        let arg = command.arg(&name).ok_or_else(|| unknown(command, &name))?;
        arguments.insert(name, typed_argument(command, arg, value, now)?);
    }
    check_each(command, &arguments)?;
    rules::check(command, &arguments)?;
    Ok(arguments)
}

/// Checks one argument by itself, where the others are not known yet.
pub fn check_alone(command: &Command, arg: &Arg, value: Value, now: &ZonedDateTime) -> Result<()> {
    check_argument(arg, &typed_argument(command, arg, value, now)?)
}

fn typed_argument(
    command: &Command,
    arg: &Arg,
    value: Value,
    now: &ZonedDateTime,
) -> Result<Value> {
    if command.has(Effect::Destructive) && matches!(arg.field.kind, Kind::Time) {
        refuse_bare_m(arg, &value)?;
    }
    match (value, arg.field.repeated) {
        (Value::Array(values), true) => {
            values.into_iter().map(|value| typed(arg, value, now)).collect()
        }
        (value, true) => Ok(Value::Array(vec![typed(arg, value, now)?])),
        (value, false) => typed(arg, value, now),
    }
}

/// Whoever takes `3m` for months would delete nearly everything.
fn refuse_bare_m(arg: &Arg, value: &Value) -> Result<()> {
    let count = value.as_str().and_then(|text| text.trim().strip_suffix(['m', 'M']));
    let Some(count) = count.and_then(|count| count.trim().parse::<u32>().ok()) else {
        return Ok(());
    };
    let message = format!(
        "{} {count}m could mean months or minutes. Write {count}mo or {count}min.",
        arg.label()
    );
    Err(about(arg, Reason::InvalidValue, message))
}

/// Adds the declared default of each argument that is not set.
pub fn fill_defaults(command: &Command, arguments: &mut Arguments) -> Result<()> {
    for arg in command.args {
        if let Some(default) = arg.default.filter(|_| !arguments.contains_key(arg.field.name)) {
            let value = typed(arg, default.into(), &ZonedDateTime::default())?;
            arguments.insert(arg.field.name.to_owned(), value);
        }
    }
    Ok(())
}

/// Checks arguments that are already in their JSON form, but not the [`rules`] between them.
pub fn check_each(command: &Command, arguments: &Arguments) -> Result<()> {
    for arg in command.args {
        match arguments.get(arg.field.name) {
            Some(value) => check_argument(arg, value)?,
            None if arg.required => {
                let message =
                    format!("`{0}` needs {1}. See `wa {0} --help`.", command.path, arg.label());
                return Err(about(arg, Reason::MissingArgument, message));
            }
            None => {}
        }
    }
    Ok(())
}

fn check_argument(arg: &Arg, value: &Value) -> Result<()> {
    match value {
        Value::Array(values) if arg.field.repeated => {
            check_range(arg, values.len() as u64, " values")?;
            values.iter().try_for_each(|value| check_value(arg, value, None))
        }
        value => check_value(arg, value, arg.max),
    }
}

fn typed(arg: &Arg, value: Value, now: &ZonedDateTime) -> Result<Value> {
    let parsed = match (&arg.field.kind, &value) {
        (Kind::Json | Kind::Object(_), Value::Object(_))
        | (Kind::Json, Value::Array(_) | Value::Bool(_) | Value::Number(_))
        | (Kind::Text | Kind::Enum(_), Value::String(_))
        | (Kind::Bool, Value::Bool(_))
        | (Kind::Number, Value::Number(_)) => return Ok(value),
        (Kind::Integer, Value::Number(number)) => whole(number).map(Value::from),
        (Kind::Integer, Value::String(text)) => text.trim().parse::<u64>().ok().map(Value::from),
        (Kind::Bool | Kind::Number | Kind::Json, Value::String(text)) => {
            let parsed = serde_json::from_str::<Value>(text).ok();
            let again = parsed.filter(|parsed| !parsed.is_string());
            again.and_then(|parsed| typed(arg, parsed, now).ok())
        }
        (Kind::Time, Value::String(text)) if arg.future => {
            time::parse_future_time(text, now).map(|time| time.to_string().into())
        }
        (Kind::Time, Value::String(text)) => {
            time::parse_time(text, now).map(|time| time.to_string().into())
        }
        (Kind::Span, Value::String(text)) => time::parse_duration(text)
            .and_then(|length| serde_json::to_value(Span::from(length)).ok()),
        _ => None,
    };
    parsed.ok_or_else(|| invalid(arg, &value))
}

/// JSON has one kind of number, and some programs write every one as `5.0`.
fn whole(number: &Number) -> Option<u64> {
    let float = number.as_f64().filter(|float| float.fract() == 0.0 && *float >= 0.0);
    number.as_u64().or(float.map(|float| float as u64))
}

fn check_value(arg: &Arg, value: &Value, max_chars: Option<u64>) -> Result<()> {
    match (&arg.field.kind, value) {
        (Kind::Text, Value::String(text)) => check_text(arg, text, max_chars),
        (Kind::Integer, _) if !arg.field.repeated => {
            check_range(arg, value.as_u64().ok_or_else(|| invalid(arg, value))?, "")
        }
        (Kind::Enum(names), _) if !names.iter().any(|(_, name)| value == name) => {
            Err(invalid(arg, value))
        }
        _ => Ok(()),
    }
}

fn check_text(arg: &Arg, text: &str, max_chars: Option<u64>) -> Result<()> {
    let limit = max_chars.unwrap_or(DEFAULT_MAX_CHARS);
    let length = text.chars().count() as u64;
    if length > limit {
        let message = format!(
            "{} has {length} characters, and at most {limit} are allowed. Shorten or split it.",
            arg.label()
        );
        return Err(about(arg, Reason::InputTooLarge, message).detail("limit", limit));
    }
    // An argument says `min: 0` where the empty text has a meaning.
    if text.trim().is_empty() && arg.min != Some(0) {
        let message = format!("{} is empty. Give it a value.", arg.label());
        return Err(about(arg, Reason::InputEmpty, message));
    }
    Ok(())
}

fn check_range(arg: &Arg, number: u64, unit: &str) -> Result<()> {
    let min = arg.min.unwrap_or(0);
    let max = arg.max.unwrap_or(u32::MAX.into());
    if (min..=max).contains(&number) {
        return Ok(());
    }
    let message = format!("{} takes {min} to {max}{unit}, not {number}.", arg.label());
    Err(about(arg, Reason::InvalidValue, message))
}

fn invalid(arg: &Arg, value: &Value) -> Error {
    let expected = match arg.field.kind {
        Kind::Bool => "true or false".to_owned(),
        Kind::Integer => "a whole number".to_owned(),
        Kind::Number => "a number".to_owned(),
        Kind::Text => "a text".to_owned(),
        Kind::Time if arg.future => format!("a time such as {FUTURE_TIME_FORMS}"),
        Kind::Time => format!("a time such as {TIME_FORMS}"),
        Kind::Span => format!("a duration such as {DURATION_FORMS}"),
        Kind::Json | Kind::Object(_) => "a JSON object".to_owned(),
        Kind::Enum(names) => {
            format!("one of {}", names.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(", "))
        }
    };
    let given = match value {
        _ if arg.sensitive => "what was given".to_owned(),
        Value::String(text) => quoted(text),
        Value::Number(number) => format!("the number {number}"),
        other => quoted(&other.to_string()),
    };
    about(arg, Reason::InvalidValue, format!("{} takes {expected}, not {given}.", arg.label()))
}

fn unknown(command: &Command, name: &str) -> Error {
    let message = format!(
        "`{0}` has no argument {1}. `wa commands info {0}` lists those that it has.",
        command.path,
        quoted(name)
    );
    Error::new(Reason::UnknownOption, message)
}

fn about(arg: &Arg, reason: Reason, message: String) -> Error {
    Error::new(reason, message).detail("argument", arg.field.name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn list(given: Value) -> Result<Value> {
        let command = Command::by_path("messages list").unwrap();
        normalise(command, given.as_object().unwrap().clone(), &ZonedDateTime::default())
            .map(Value::Object)
    }

    #[test]
    fn typed_text_becomes_the_declared_type() {
        assert_eq!(
            list(json!({"chat": "5", "limit": "5", "since": "1970-01-02", "starred": "true"})),
            Ok(json!({"chat": "5", "limit": 5, "since": "1970-01-02T00:00:00Z", "starred": true}))
        );
    }

    #[test]
    fn each_mistake_has_its_reason() {
        for (given, reason) in [
            (json!({}), Reason::MissingArgument),
            (json!({"chat": " "}), Reason::InputEmpty),
            (json!({"chat": "x".repeat(4097)}), Reason::InputTooLarge),
            (json!({"chat": "x", "limit": 0}), Reason::InvalidValue),
            (json!({"chat": "x", "limit": "-1"}), Reason::InvalidValue),
            (json!({"chat": "x", "kind": "novel"}), Reason::InvalidValue),
            (json!({"chat": "x", "starred": "1"}), Reason::InvalidValue),
            (json!({"chat": "x", "colour": "red"}), Reason::UnknownOption),
        ] {
            assert_eq!(list(given.clone()).unwrap_err().reason(), reason.id(), "{given}");
        }
    }
}
