//! The template language, as the sandbox runs it.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde_json::{Value, json};

use super::{Evaluation, Goal, Outcome, TOO_MUCH_WORK};
use crate::limits;

/// Ends a runaway loop long before the sandbox's own limits would.
const FUEL: u64 = 100_000;

/// Each suspected filter costs one more compilation.
const MAX_SUSPECTS: usize = 16;

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_fuel(Some(FUEL));
    // Only then does an error name the value that is undefined.
    engine.set_debug(true);
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    engine.set_syntax(syntax.expect("the default delimiters are valid"));
    // A namespace can be made to hold itself.
    engine.remove_global("namespace");
    engine.remove_global("debug");
    engine.add_filter("tojson", |value: minijinja::Value| {
        to_json(&value).map(|json| json.to_string())
    });
    engine.set_formatter(|out, state, value| match value.kind() {
        ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => {
            minijinja::escape_formatter(out, state, &to_json(value)?.to_string().into())
        }
        _ => minijinja::escape_formatter(out, state, value),
    });
    engine
});

/// What templates can read, in the engine's form.
pub struct Names(minijinja::Value);

impl Names {
    pub fn new(names: &Value) -> Self {
        Self(Serde(names).into())
    }

    pub fn perform(&self, job: &Evaluation) -> Outcome {
        let value = match job.goal {
            Goal::References => return references(job),
            Goal::Truth => return Ok(self.expression(&job.text)?.is_true().into()),
            Goal::Value if job.is_template => {
                ENGINE.render_str(&job.text, self.0.clone()).map_err(describe)?.into()
            }
            Goal::Value => to_json(&self.expression(&job.text)?).map_err(describe)?,
        };
        limits::admit("it", &value)
            .map_err(|_| "what it gives is too large or too deeply nested")?;
        Ok(value)
    }

    fn expression(&self, text: &str) -> Result<minijinja::Value, String> {
        let value = ENGINE.compile_expression(text).and_then(|it| it.eval(self.0.clone()));
        let value = value.map_err(describe)?;
        if value.is_undefined() {
            return Err(format!("`{text}` is undefined"));
        }
        Ok(value)
    }
}

fn references(job: &Evaluation) -> Outcome {
    let mut names = compile(job, &job.text).map_err(describe)?;
    names.retain(|name| !ENGINE.globals().any(|(global, _)| global == name));
    unknown_filter(job).map_or(Ok(json!(names)), |name| Err(format!("`{name}` is no filter")))
}

fn compile(job: &Evaluation, text: &str) -> Result<BTreeSet<String>, minijinja::Error> {
    let names = if job.is_template {
        ENGINE.template_from_str(text)?.undeclared_variables(true)
    } else {
        ENGINE.compile_expression(text)?.undeclared_variables(true)
    };
    Ok(names.into_iter().collect())
}

/// minijinja looks a filter up only when it runs, which may be days after the start.
fn unknown_filter(job: &Evaluation) -> Option<&str> {
    let text = &job.text;
    let is_unknown = |name: &str| {
        let tried = ENGINE.render_str(&format!("{{{{ 0|{name} }}}}"), ());
        tried.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
    };
    let after_bars = text.match_indices('|').map(|(bar, _)| {
        let mut words = text[bar + 1..].trim_start().split(|c: char| !is_word(c));
        (bar, words.next().unwrap_or_default())
    });
    // A bar in plain text or in a string stays valid when it is doubled; an operator does not.
    let is_operator = |bar| compile(job, &format!("{}|{}", &text[..bar], &text[bar..])).is_err();
    let mut suspects = after_bars.filter(|(_, name)| is_unknown(name)).take(MAX_SUSPECTS);
    suspects.find(|&(bar, _)| is_operator(bar)).map(|(_, name)| name)
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Fuel does not bound the unfolding of a lazy sequence, so a buffer of fixed size does.
fn to_json(value: &minijinja::Value) -> Result<Value, minijinja::Error> {
    let mut buffer = Cursor::new(vec![0; limits::VALUE_BYTES].into_boxed_slice());
    let written = serde_json::to_writer(&mut buffer, value);
    let read = written
        .and_then(|()| serde_json::from_slice(&buffer.get_ref()[..buffer.position() as usize]));
    read.map_err(|cause| {
        if cause.is_io() {
            minijinja::Error::new(ErrorKind::InvalidOperation, "the value is too large")
        } else {
            minijinja::Error::new(ErrorKind::InvalidOperation, cause.to_string())
        }
    })
}

fn describe(error: minijinja::Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => TOO_MUCH_WORK.to_owned(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}
