//! The rules between a command's arguments: as a check, and as JSON Schema.

use serde_json::{Value, json};
use wa_proto::table::Arguments;
use wa_proto::{Arg, Command, Kind};

use crate::error::{Error, Result};
use crate::reason::Reason;

enum Rule {
    Excludes(&'static Arg, &'static Arg),
    /// The first needs the second, or else the command fails for this reason.
    Needs(&'static Arg, &'static Arg, Reason),
    OneOf(Vec<&'static Arg>),
}

/// The build has made sure that every name is an argument's.
fn declared(command: &Command) -> Vec<Rule> {
    let mut rules = Vec::new();
    for arg in command.args {
        for other in arg.conflicts.iter().filter_map(|name| command.arg(name)) {
            rules.push(Rule::Excludes(arg, other));
        }
    }
    for arg in command.args {
        if let Some(other) = arg.needs.and_then(|name| command.arg(name)) {
            rules.push(Rule::Needs(arg, other, Reason::MissingArgument));
        }
        if let Some(other) = arg.only_with.and_then(|name| command.arg(name)) {
            rules.push(Rule::Needs(arg, other, Reason::ConflictingOptions));
        }
    }
    if !command.needs_one_of.is_empty() {
        let choices = command.needs_one_of.iter().filter_map(|name| command.arg(name));
        rules.push(Rule::OneOf(choices.collect()));
    }
    rules
}

/// A switch that is off, and an empty list, count as left out.
pub fn is_given(arg: &Arg, arguments: &Arguments) -> bool {
    match arguments.get(arg.field.name) {
        None => false,
        Some(Value::Bool(on)) if matches!(arg.field.kind, Kind::Bool) => *on,
        Some(Value::Array(values)) if arg.field.repeated => !values.is_empty(),
        Some(_) => true,
    }
}

pub fn check(command: &Command, arguments: &Arguments) -> Result<()> {
    let given = |arg| is_given(arg, arguments);
    for rule in declared(command) {
        match rule {
            Rule::Excludes(one, other) if given(one) && given(other) => {
                let message = format!("Give {} or {}, not both.", one.label(), other.label());
                return Err(Error::new(Reason::ConflictingOptions, message));
            }
            Rule::Needs(one, other, reason) if given(one) && !given(other) => {
                let message = format!("{} needs {}.", one.label(), other.label());
                return Err(Error::new(reason, message).detail("argument", other.field.name));
            }
            Rule::OneOf(choices) if !choices.iter().any(|arg| given(arg)) => {
                return Err(none_given(command, &choices));
            }
            _ => {}
        }
    }
    Ok(())
}

fn none_given(command: &Command, choices: &[&Arg]) -> Error {
    let labels: Vec<_> = choices.iter().map(|arg| arg.label()).collect();
    let message =
        format!("`{0}` needs {1}. See `wa {0} --help`.", command.path, labels.join(" or "));
    let first = choices.first().map(|arg| arg.field.name);
    Error::new(Reason::MissingArgument, message).detail("argument", first)
}

/// One subschema for each rule. Arguments that keep the rules fit them all.
pub fn schemas(command: &Command) -> Vec<Value> {
    let schema = |rule| match rule {
        Rule::Excludes(one, other) => json!({ "not": { "allOf": [given(one), given(other)] } }),
        Rule::Needs(one, other, _) => json!({ "if": given(one), "then": given(other) }),
        Rule::OneOf(choices) => {
            json!({ "anyOf": choices.into_iter().map(given).collect::<Value>() })
        }
    };
    declared(command).into_iter().map(schema).collect()
}

/// [`is_given`] as a schema.
fn given(arg: &Arg) -> Value {
    let name = arg.field.name;
    let mut schema = json!({ "required": [name] });
    if arg.field.repeated {
        schema["properties"] = json!({ name: { "minItems": 1 } });
    } else if matches!(arg.field.kind, Kind::Bool) {
        schema["properties"] = json!({ name: { "const": true } });
    }
    schema
}
