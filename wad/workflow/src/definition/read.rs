//! Turns the values of a workflow file into a definition: which keys there are, and their types.

use std::time::Duration;

use serde_json::{Value, json};
use wa_common::error::quoted;
use wa_common::time::{self, DURATION_FORMS};
use wa_proto::Command;

use super::source::{KeyPath, Mistake};
use super::{Action, ActionKind, Audience, Branch, Definition, Node, Question, Tool, Work};
use crate::limits;
use crate::schema::{Fields, Schema};

type Read<T> = Result<T, Mistake>;

pub fn definition(root: Value) -> Read<Definition> {
    Table::read(KeyPath::default(), root, |file| {
        let version = file.optional("version", "a number", Some)?;
        if version != Some(json!(1)) {
            let problem = "This release reads version 1. Start the file with `version = 1`.";
            return Err(file.place.at("version").fault(problem));
        }
        file.optional("description", "a string", text)?;
        let name = file.optional("name", "a string", text)?;
        let start = file.optional("start", TARGETS, names)?;
        let input = file.optional("input", "a JSON Schema", Some)?;
        let nodes = file.each("nodes", limits::NODES, node)?;
        let (epilogue, result) = file.table("epilogue", epilogue)?.unwrap_or_default();
        file.finish()?;
        Ok(Definition {
            name: name.ok_or_else(|| file.lacks("name", "the workflow's name"))?,
            start: start.ok_or_else(|| file.lacks("start", "the name of the first node"))?,
            input: input.map_or_else(Schema::anything, Schema),
            nodes,
            epilogue,
            result,
        })
    })
}

const TARGETS: &str = "a node's name, a list of them, or \"end\"";

fn node(name: String, table: &mut Table) -> Read<Node> {
    table.optional("description", "a string", text)?;
    let work = match table.one_of(&["run", "exec", "gate"])? {
        Some("gate") => Work::Gate(Box::new(question(table)?)),
        Some(_) => Work::Action(action(table, "args")?),
        None => {
            return Err(table.place.fault(
                "It does nothing. Give it `run` (a wa command), `exec` (a program) or `gate` (a question).",
            ));
        }
    };
    let listed = table.optional("branch", "a list of { when, to }", list)?.unwrap_or_default();
    let place = table.place.at("branch");
    let branches = listed.into_iter().enumerate();
    let branches = branches.map(|(index, it)| Table::read(place.at(index), it, branch));
    let branches = branches.collect::<Read<_>>()?;
    let next = table.optional("next", TARGETS, names)?;
    table.finish()?;
    Ok(Node { name, work, branches, next: next.ok_or_else(|| table.lacks("next", TARGETS))? })
}

fn branch(table: &mut Table) -> Read<Branch> {
    Ok(Branch {
        when: table.required("when", "a condition in quotes, without {{ }}", text)?,
        to: table.required("to", TARGETS, names)?,
    })
}

/// `args_key` is the key that holds a command's arguments.
fn action(table: &mut Table, args_key: &'static str) -> Read<Action> {
    let kind = if table.values.contains_key("run") {
        let path = table.required("run", "a command, such as \"messages send\"", text)?;
        let command =
            Command::by_path(&path).filter(|command| !command.hidden).ok_or_else(|| {
                table.place.at("run").fault(format!(
                "{} is no command. Write only its words, as `wa commands` lists them, and put its \
                 arguments under `{args_key}`.",
                quoted(&path)
            ))
            })?;
        ActionKind::Run {
            command,
            args: table.optional(args_key, "a table", fields)?.unwrap_or_default(),
        }
    } else {
        let what = "a list with the program and each argument, such as [\"git\", \"status\"]";
        ActionKind::Exec {
            argv: table.required("exec", what, |it| list(it).filter(|argv| !argv.is_empty()))?,
            stdin: table.optional("stdin", "a template", Some)?,
            repeatable: table.switch("repeatable")?,
            allow_failure: table.switch("allow_failure")?,
        }
    };
    Ok(Action { kind, timeout: table.duration("timeout")? })
}

fn question(table: &mut Table) -> Read<Question> {
    Ok(Question {
        text: table.required("gate", "the question, in quotes", text)?.into(),
        schema: table
            .optional("schema", "a JSON Schema", Some)?
            .map_or_else(Schema::approval, Schema),
        ask: table.table("ask", |ask| {
            Ok(Audience {
                from: ask.optional("from", "a list of people", Some)?.unwrap_or(json!(["me"])),
                chat: ask.required("chat", "the chat to ask in, such as \"me\"", Some)?,
            })
        })?,
        tools: table.each("tools", limits::NODES, tool)?,
        deadline: table.duration("deadline")?,
        on_deadline: table.optional("on_deadline", TARGETS, names)?,
        remind: table.duration("remind")?,
    })
}

fn tool(name: String, table: &mut Table) -> Read<Tool> {
    let description = table.optional("description", "a string", text)?;
    let Some(key) = table.one_of(&["run", "exec"])? else {
        return Err(table.place.fault("A tool needs `run` or `exec`."));
    };
    let action = action(table, "bind")?;
    let (bind, schema) = match &action.kind {
        ActionKind::Run { args, .. } if key == "run" => (args.clone(), None),
        _ => (
            table.optional("bind", "a table", fields)?.unwrap_or_default(),
            table.optional("schema", "a JSON Schema", Some)?.map(Schema),
        ),
    };
    Ok(Tool { name, description, action, bind, schema })
}

fn epilogue(table: &mut Table) -> Read<(Option<Action>, Option<Value>)> {
    let action = table.one_of(&["run", "exec"])?.map(|_| action(table, "args")).transpose()?;
    Ok((action, table.optional("result", "any value", Some)?))
}

/// A table whose keys are taken one by one, so that those left over are unknown.
struct Table {
    place: KeyPath,
    values: Fields,
    known: Vec<&'static str>,
}

impl Table {
    fn read<T>(place: KeyPath, value: Value, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        let values = fields(value).ok_or_else(|| place.fault("This must be a table of keys."))?;
        let mut table = Self { place, values, known: Vec::new() };
        let read = read(&mut table)?;
        table.finish()?;
        Ok(read)
    }

    /// Called early where a misspelt key would otherwise be reported as a missing one.
    fn finish(&self) -> Read<()> {
        self.values.keys().next().map_or(Ok(()), |key| {
            let known = self.known.join(", ");
            Err(self
                .place
                .at(key)
                .fault(format!("{} is no key here. Use one of {known}.", quoted(key))))
        })
    }

    fn optional<T>(
        &mut self,
        key: &'static str,
        takes: &str,
        convert: impl FnOnce(Value) -> Option<T>,
    ) -> Read<Option<T>> {
        self.known.push(key);
        let wrong = || self.place.at(key).fault(format!("`{key}` takes {takes}."));
        self.values.shift_remove(key).map(|value| convert(value).ok_or_else(wrong)).transpose()
    }

    fn required<T>(
        &mut self,
        key: &'static str,
        takes: &str,
        convert: impl FnOnce(Value) -> Option<T>,
    ) -> Read<T> {
        self.optional(key, takes, convert)?.ok_or_else(|| self.lacks(key, takes))
    }

    fn lacks(&self, key: &str, takes: &str) -> Mistake {
        self.place.fault(format!("`{key}` is missing. Add it, with {takes}."))
    }

    fn duration(&mut self, key: &'static str) -> Read<Option<Duration>> {
        let parse = |value: Value| time::parse_duration(value.as_str()?).filter(|it| !it.is_zero());
        self.optional(key, &format!("one of {DURATION_FORMS}, in quotes"), parse)
    }

    fn switch(&mut self, key: &'static str) -> Read<bool> {
        Ok(self.optional(key, "true or false", |value| value.as_bool())?.unwrap_or_default())
    }

    fn one_of(&self, keys: &[&'static str]) -> Read<Option<&'static str>> {
        let mut given = keys.iter().copied().filter(|key| self.values.contains_key(*key));
        match (given.next(), given.next()) {
            (Some(first), Some(second)) => Err(self.place.at(second).fault(format!(
                "It has both `{first}` and `{second}`. Keep one, and move the other to a node of its own."
            ))),
            (only, _) => Ok(only),
        }
    }

    fn table<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Self) -> Read<T>,
    ) -> Read<Option<T>> {
        let value = self.optional(key, "a table", Some)?;
        value.map(|value| Self::read(self.place.at(key), value, read)).transpose()
    }

    /// Reads each named table under `key`.
    fn each<T>(
        &mut self,
        key: &'static str,
        limit: usize,
        read: fn(String, &mut Self) -> Read<T>,
    ) -> Read<Vec<T>> {
        let place = self.place.at(key);
        let entries = self.optional(key, "tables with names", fields)?.unwrap_or_default();
        if entries.len() > limit {
            return Err(
                place.fault(format!("There are more than {limit} {key}. Split the workflow."))
            );
        }
        let entry = |(name, value): (String, Value)| {
            Self::read(place.at(&name), value, |table| read(name, table))
        };
        entries.into_iter().map(entry).collect()
    }
}

fn text(value: Value) -> Option<String> {
    serde_json::from_value(value).ok()
}

fn list(value: Value) -> Option<Vec<Value>> {
    serde_json::from_value(value).ok()
}

fn fields(value: Value) -> Option<Fields> {
    serde_json::from_value(value).ok()
}

fn names(value: Value) -> Option<Vec<String>> {
    match value {
        Value::Array(values) if !values.is_empty() => values.into_iter().map(text).collect(),
        one => Some(vec![text(one)?]),
    }
}
