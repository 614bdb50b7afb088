//! JSON Schemas of inputs and answers: what a value lacks, and what is wrong with it.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, Validator};
use serde_json::{Map, Value, json};
use wa_common::error::shorten;
use wa_common::{Error, Result};
use wa_proto::v1::GateField;

use super::limits;

/// An input, a draft or an answer.
pub type Fields = Map<String, Value>;

/// Enough to fix a value, and few enough for one message.
const MAX_PROBLEMS: usize = 10;

/// The schema of an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema(pub Value);

/// How a value compares with its schema.
#[derive(Debug, Default)]
pub struct Verdict {
    pub missing: Vec<GateField>,
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub struct Problem {
    /// The field at fault; `None` where the fields do not fit together.
    pub field: Option<String>,
    pub text: String,
}

impl Schema {
    /// What a gate asks when it declares nothing.
    pub fn approval() -> Self {
        Self(json!({
            "type": "object",
            "required": ["approved"],
            "properties": {"approved": {"type": "boolean"}},
            "additionalProperties": false,
        }))
    }

    pub fn anything() -> Self {
        Self(json!({"type": "object"}))
    }

    /// Says what keeps the schema from being used.
    pub fn check(&self) -> Result<(), String> {
        if self.0.to_string().len() > limits::SCHEMA_BYTES {
            return Err(format!("it is larger than {} KiB", limits::SCHEMA_BYTES >> 10));
        }
        if !self.0.is_object() || self.0.get("type").is_some_and(|kind| kind != "object") {
            return Err("it must be a table with `type = \"object\"`".to_owned());
        }
        self.validator().map(drop)
    }

    fn validator(&self) -> Result<Validator, String> {
        // Patterns run in linear time, since strangers may write the text that they match.
        let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
        options
            .should_validate_formats(true)
            .build(&self.0)
            .map_err(|cause| shorten(&cause.to_string(), 200))
    }

    /// The declared fields, each with its own schema.
    pub fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.get("properties").and_then(Value::as_object).into_iter().flatten()
    }

    /// The names of all fields, if the schema declares any.
    pub fn names(&self) -> Option<Vec<&str>> {
        let required = self.0.get("required").and_then(Value::as_array).into_iter().flatten();
        let mut names: Vec<_> = self.fields().map(|(name, _)| name.as_str()).collect();
        let undeclared: Vec<_> =
            required.filter_map(Value::as_str).filter(|name| !names.contains(name)).collect();
        names.extend(undeclared);
        self.fields().next().map(|_| names)
    }

    /// The allowed values of a field, or its type.
    pub fn takes(&self, name: &str) -> String {
        let field = &self.0["properties"][name];
        match field.get("enum").or(field.get("type")) {
            Some(Value::Array(values)) => {
                values.iter().map(as_text).collect::<Vec<_>>().join(" or ")
            }
            Some(kind) => as_text(kind),
            None => "any value".to_owned(),
        }
    }

    /// `fields` with the declared default of each one that is not set.
    pub fn with_defaults(&self, fields: &Fields) -> Fields {
        let mut whole = fields.clone();
        for (name, field) in self.fields() {
            if let Some(default) = field.get("default") {
                whole.entry(name).or_insert_with(|| default.clone());
            }
        }
        whole
    }

    pub fn judge(&self, fields: &Fields) -> Result<Verdict> {
        let value = Value::Object(self.with_defaults(fields));
        let mut verdict = Verdict::default();
        for error in self.validator().map_err(Error::bug)?.iter_errors(&value) {
            let path = error.instance_path();
            let field = path.segments().next().map(|segment| segment.to_string());
            let (field, text) = match (error.kind(), field) {
                (ValidationErrorKind::Required { property }, None) => {
                    let name = as_text(property);
                    verdict.missing.push(GateField { takes: self.takes(&name), name });
                    continue;
                }
                (ValidationErrorKind::AdditionalProperties { unexpected }, None) => {
                    let refuse = |name: &String| Problem {
                        text: format!("{} is no field", shorten(name, 80)),
                        field: Some(name.clone()),
                    };
                    verdict.problems.extend(unexpected.iter().map(refuse));
                    continue;
                }
                // The value is masked: it may be a message's text, or very long.
                (_, None) => (None, error.masked_with("it").to_string()),
                (_, field) => (field, error.masked_with(&path.as_str()[1..]).to_string()),
            };
            verdict.problems.push(Problem { field, text: shorten(&text, 200) });
        }
        Ok(verdict)
    }
}

impl Verdict {
    pub fn is_valid(&self) -> bool {
        self.missing.is_empty() && self.problems.is_empty()
    }

    pub fn problem_texts(&self) -> Vec<String> {
        self.problems.iter().take(MAX_PROBLEMS).map(|problem| problem.text.clone()).collect()
    }

    /// Everything that is wrong, as part of a sentence.
    pub fn describe(&self) -> String {
        let missing =
            self.missing.iter().map(|it| format!("{} ({}) is missing", it.name, it.takes));
        self.problem_texts().into_iter().chain(missing).collect::<Vec<_>>().join("; ")
    }
}

/// A string as it is, and any other value as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_is_told_from_what_is_wrong() {
        let schema = Schema(json!({
            "required": ["place", "count", "note"],
            "additionalProperties": false,
            "properties": {
                "place": {"enum": ["here", "there"]},
                "count": {"type": "integer"},
                "note": {"default": ""},
            },
        }));
        let verdict =
            schema.judge(json!({"count": "secret", "x": 1}).as_object().unwrap()).unwrap();
        let mut parts: Vec<_> = verdict.describe().split("; ").map(str::to_owned).collect();
        parts.sort();
        assert_eq!(
            parts,
            [
                "count is not of type \"integer\"",
                "place (here or there) is missing",
                "x is no field"
            ]
        );
    }

    #[test]
    fn a_schema_cannot_reach_outside_itself() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{}").unwrap();
        assert!(
            Schema(json!({"$ref": format!("file://{}", file.path().display())})).check().is_err()
        );
    }

    #[test]
    fn a_schema_that_refers_to_itself_ends() {
        let schema = Schema(json!({"allOf": [{"$ref": "#"}], "required": ["a"]}));
        assert!(schema.check().is_err() || !schema.judge(&Fields::new()).unwrap().is_valid());
    }
}
