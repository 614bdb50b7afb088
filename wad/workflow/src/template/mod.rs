//! Templates and expressions. What they give is data, and is never evaluated again.

mod engine;
pub mod sandbox;

use std::cell::RefCell;
use std::collections::BTreeSet;

use sandbox::Sandbox;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::limits;

const TOO_MUCH_WORK: &str = "it does too much work";

/// One string of a workflow file.
#[derive(Clone, Copy, Debug)]
pub enum Snippet<'a> {
    /// Text with `{{ … }}` in it; it gives a string.
    Template(&'a str),
    /// It gives a value of any type.
    Expression(&'a str),
}

impl<'a> Snippet<'a> {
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
}

/// Whether any template or expression in `value` has this word. One that does not cannot read it.
pub fn mentions(value: &Value, name: &str) -> bool {
    match (Snippet::of(value), value) {
        (Some(source), _) => !source.is_literal() && source.text().contains(name),
        (None, Value::Array(values)) => values.iter().any(|value| mentions(value, name)),
        (None, Value::Object(table)) => table.values().any(|value| mentions(value, name)),
        (None, _) => false,
    }
}

/// What is asked of the sandbox.
#[derive(Serialize, Deserialize)]
pub struct Evaluation {
    goal: Goal,
    is_template: bool,
    text: String,
}

#[derive(Serialize, Deserialize)]
enum Goal {
    References,
    Value,
    Truth,
}

/// An error is a clause that says why.
type Outcome = Result<Value, String>;

/// What templates can read, and the sandbox that runs them, from the first that needs one.
#[derive(Default)]
pub struct Context {
    names: Value,
    sandbox: RefCell<Option<Sandbox>>,
}

impl Context {
    pub fn new(names: Value) -> Self {
        Self { names, ..Self::default() }
    }

    /// The dotted names that `source` reads, such as `nodes.draft.stdout`, or why it cannot compile.
    pub fn references(&self, source: Snippet<'_>) -> Result<BTreeSet<String>, String> {
        if source.is_literal() {
            return Ok(BTreeSet::new());
        }
        if source.text().len() > limits::TEMPLATE_BYTES {
            return Err(format!("it is larger than {} KiB", limits::TEMPLATE_BYTES >> 10));
        }
        serde_json::from_value(self.perform(Goal::References, source)?)
            .map_err(|cause| cause.to_string())
    }

    /// `value` with every template and expression in it replaced by what it gives.
    pub fn fill(&self, value: &Value) -> Outcome {
        match (Snippet::of(value), value) {
            (Some(source), _) if source.is_literal() => Ok(value.clone()),
            (Some(source), _) => self.perform(Goal::Value, source),
            (None, Value::Array(values)) => values.iter().map(|it| self.fill(it)).collect(),
            (None, Value::Object(table)) => {
                table.iter().map(|(key, it)| Ok((key.clone(), self.fill(it)?))).collect()
            }
            (None, _) => Ok(value.clone()),
        }
    }

    pub fn holds(&self, condition: &str) -> Result<bool, String> {
        Ok(self.perform(Goal::Truth, Snippet::Expression(condition))? == true)
    }

    fn perform(&self, goal: Goal, source: Snippet<'_>) -> Outcome {
        let is_template = matches!(source, Snippet::Template(_));
        let job = Evaluation { goal, is_template, text: source.text().to_owned() };
        // The program of the unit tests cannot act as a sandbox.
        if cfg!(test) {
            return engine::Names::new(&self.names).perform(&job);
        }
        let sandbox = self.sandbox.take().map_or_else(|| Sandbox::start(&self.names), Ok);
        let mut sandbox = sandbox.map_err(|cause| format!("no sandbox could start: {cause}"))?;
        let outcome = sandbox.perform(&job).ok_or(TOO_MUCH_WORK)?;
        self.sandbox.replace(Some(sandbox));
        outcome
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn fill(value: Value) -> Result<Value, String> {
        Context::new(json!({"input": {"n": 3, "yes": true, "list": ["<a>"]}})).fill(&value)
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
    fn a_misspelt_filter_is_found_without_running_it() {
        let references = |text| Context::default().references(Snippet::Template(text));
        assert_eq!(references("{{ input.a | uper }}"), Err("`uper` is no filter".to_owned()));
        assert_eq!(references("a|b {{ input.a|join('x|y') }}"), Ok(["input.a".to_owned()].into()));
    }

    proptest! {
        #![proptest_config(wa_seeded::config(64))]

        #[test]
        fn text_from_outside_stays_data(text in r#"(\{\{|\}\}|\{%|7\*7|input|[ "'<&\\é\n]){0,12}"#) {
            let context = Context::new(json!({"text": text, "table": {"expr": text}}));
            let filled = context.fill(&json!(["{{ text }}", {"expr": "table"}]));
            prop_assert_eq!(filled, Ok(json!([text, {"expr": text}])));
        }
    }
}
