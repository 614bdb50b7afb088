//! Templates and expressions. What they give is data, and is never evaluated again.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::sync::LazyLock;
use std::thread;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde_json::Value;

use super::limits;

/// Bounds both the time and the memory of one evaluation, at about 64 bytes a unit.
const FUEL: u64 = 100_000;

/// minijinja recurses once per operator in a chain such as `-----1`, and an overflow would abort
/// the daemon. This holds the longest chain that fits a template; untouched pages cost nothing.
const STACK_BYTES: usize = 128 << 20;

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

/// One string of a workflow file.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// Text with `{{ … }}` in it; it gives a string.
    Template(&'a str),
    /// It gives a value of any type.
    Expression(&'a str),
}

impl<'a> Source<'a> {
    /// The source that `value` is: a string, or a table with the one key `expr`.
    pub fn of(value: &'a Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(Self::Template(text)),
            Value::Object(table) if table.len() == 1 => {
                table.get("expr")?.as_str().map(Self::Expression)
            }
            _ => None,
        }
    }

    fn text(self) -> &'a str {
        let (Self::Template(text) | Self::Expression(text)) = self;
        text
    }

    fn is_literal(self) -> bool {
        matches!(self, Self::Template(text) if !text.contains('{'))
    }

    /// The dotted names that it reads, such as `nodes.draft.stdout`, or why it cannot compile.
    pub fn references(self) -> Result<BTreeSet<String>, String> {
        if self.is_literal() {
            return Ok(BTreeSet::new());
        }
        if self.text().len() > limits::TEMPLATE_BYTES {
            return Err(format!("it is larger than {} KiB", limits::TEMPLATE_BYTES >> 10));
        }
        on_large_stack(|| {
            let mut names = self.compile(self.text()).map_err(describe)?;
            names.retain(|name| !ENGINE.globals().any(|(global, _)| global == name));
            self.unknown_filter().map_or(Ok(names), |name| Err(format!("`{name}` is no filter")))
        })
    }

    fn compile(self, text: &str) -> Result<BTreeSet<String>, minijinja::Error> {
        let names = match self {
            Self::Template(_) => ENGINE.template_from_str(text)?.undeclared_variables(true),
            Self::Expression(_) => ENGINE.compile_expression(text)?.undeclared_variables(true),
        };
        Ok(names.into_iter().collect())
    }

    /// minijinja looks a filter up only when it runs, which may be days after the start.
    fn unknown_filter(self) -> Option<&'a str> {
        let text = self.text();
        let is_unknown = |name: &str| {
            let tried = ENGINE.render_str(&format!("{{{{ 0|{name} }}}}"), ());
            tried.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
        };
        let after_bars = text.match_indices('|').map(|(bar, _)| {
            let mut words = text[bar + 1..].trim_start().split(|c: char| !is_word(c));
            (bar, words.next().unwrap_or_default())
        });
        // A bar in plain text or in a string stays valid when it is doubled; an operator does not.
        let is_operator =
            |bar| self.compile(&format!("{}|{}", &text[..bar], &text[bar..])).is_err();
        let mut suspects = after_bars.filter(|(_, name)| is_unknown(name)).take(MAX_SUSPECTS);
        suspects.find(|&(bar, _)| is_operator(bar)).map(|(_, name)| name)
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// What templates can read.
pub struct Context(minijinja::Value);

impl Context {
    pub fn new(names: &Value) -> Self {
        Self(Serde(names).into())
    }

    /// `value` with every template and expression in it replaced by what it gives.
    pub fn fill(&self, value: &Value) -> Result<Value, String> {
        match (Source::of(value), value) {
            (Some(source), _) => self.evaluate(source),
            (None, Value::Array(values)) => values.iter().map(|it| self.fill(it)).collect(),
            (None, Value::Object(table)) => {
                table.iter().map(|(key, it)| Ok((key.clone(), self.fill(it)?))).collect()
            }
            (None, _) => Ok(value.clone()),
        }
    }

    pub fn holds(&self, condition: &str) -> Result<bool, String> {
        on_large_stack(|| Ok(self.expression(condition)?.is_true()))
    }

    fn evaluate(&self, source: Source<'_>) -> Result<Value, String> {
        if source.is_literal() {
            return Ok(source.text().into());
        }
        on_large_stack(|| {
            let value = match source {
                Source::Template(text) => {
                    ENGINE.render_str(text, self.0.clone()).map_err(describe)?.into()
                }
                Source::Expression(text) => to_json(&self.expression(text)?).map_err(describe)?,
            };
            limits::admit("it", &value)
                .map_err(|_| "what it gives is too large or too deeply nested")?;
            Ok(value)
        })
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

/// Fuel does not bound the unfolding of a lazy sequence, so a buffer of fixed size does.
fn to_json(value: &minijinja::Value) -> Result<Value, minijinja::Error> {
    let mut buffer = Cursor::new(vec![0; limits::VALUE_BYTES].into_boxed_slice());
    let written = serde_json::to_writer(&mut buffer, value);
    let read = written
        .and_then(|()| serde_json::from_slice(&buffer.get_ref()[..buffer.position() as usize]));
    read.map_err(|cause| match cause.is_io() {
        true => minijinja::Error::new(ErrorKind::InvalidOperation, "the value is too large"),
        false => minijinja::Error::new(ErrorKind::InvalidOperation, cause.to_string()),
    })
}

fn describe(error: minijinja::Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "it does too much work".to_owned(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let worker = worker.map_err(|cause| format!("no thread could be started: {cause}"))?;
        worker.join().unwrap_or_else(|_| Err("the template engine crashed".to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::seeded;

    fn fill(value: Value) -> Result<Value, String> {
        Context::new(&json!({"input": {"n": 3, "yes": true, "list": ["<a>"]}})).fill(&value)
    }

    #[test]
    fn a_string_gives_text_and_an_expression_keeps_its_type() {
        assert_eq!(
            fill(json!({"a": "{{ input.n }} {{ input.yes }}\n", "b": [{"expr": "input.list"}, 7]})),
            Ok(json!({"a": "3 true\n", "b": [["<a>"], 7]}))
        );
    }

    #[test]
    fn what_is_undefined_is_an_error_that_names_it() {
        for value in [json!("{{ input.absent }}"), json!({"expr": "input.absent"})] {
            assert!(fill(value).unwrap_err().contains("absent"));
        }
    }

    #[test]
    fn work_and_output_are_bounded() {
        let loops = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
        let lazy = ["", "|tojson"].map(|filter| format!("{{{{ ([1] * 90000000){filter} }}}}"));
        let others = [json!(loops), json!("{{ 'x' * 300000 }}"), json!({"expr": "[1] * 90000000"})];
        for value in lazy.map(Value::from).into_iter().chain(others) {
            assert!(fill(value.clone()).is_err(), "{value}");
        }
    }

    #[test]
    fn the_longest_chain_of_operators_does_not_overflow_the_stack() {
        let room = limits::TEMPLATE_BYTES - 2;
        for chain in [format!("{}1", "-".repeat(room)), format!("1{}", "*1".repeat(room / 2))] {
            assert_eq!(Source::Expression(&chain).references(), Ok(BTreeSet::new()));
            assert_eq!(fill(json!({ "expr": chain })), Ok(json!(1)));
        }
    }

    #[test]
    fn a_misspelt_filter_is_found_without_running_it() {
        let references = |text| Source::Template(text).references();
        assert_eq!(references("{{ input.a | uper }}"), Err("`uper` is no filter".to_owned()));
        assert_eq!(references("a|b {{ input.a|join('x|y') }}"), Ok(["input.a".to_owned()].into()));
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn text_from_outside_stays_data(text in r#"(\{\{|\}\}|\{%|7\*7|input|[ "'<&\\é\n]){0,12}"#) {
            let context = Context::new(&json!({"text": text, "table": {"expr": text}}));
            let filled = context.fill(&json!(["{{ text }}", {"expr": "table"}]));
            prop_assert_eq!(filled, Ok(json!([text, {"expr": text}])));
        }
    }
}
