//! A gate that the walk has reached: its draft, and how that becomes its answer.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};

use super::limits;
use super::schema::{Fields, Schema};

/// Follows a step's name in the name of the gate that asks whether the step took effect.
pub const DOUBT_SUFFIX: &str = "-in-doubt";

#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    pub name: String,
    pub question: String,
    pub schema: Schema,
    pub draft: Fields,
    /// All that the walk ever reads.
    pub answer: Option<Fields>,
    /// The person whose message completed the answer.
    pub answered_by: Option<String>,
    pub asked: Option<Asked>,
    /// The fixed arguments of each tool, by its name.
    pub bound: Fields,
    /// The person who gave each field from a phone.
    pub given_by: BTreeMap<String, String>,
    pub deadline: Option<Timestamp>,
    /// Its deadline came before its answer.
    pub has_expired: bool,
    pub next_reminder: Option<Timestamp>,
}

/// The terms on which a question was put on WhatsApp.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    /// The ids of the people who may answer.
    pub from: Vec<String>,
    /// The asking runner's `--yes` and `--permission`, which also bind the replies to them.
    pub yes: bool,
    pub permissions: Vec<String>,
    /// The operations of those replies. Quoting one is as good as quoting the question.
    pub follow_ups: Vec<String>,
    /// The operations of the reminders, each of which puts the question again.
    pub reminders: Vec<String>,
}

/// One actor's change to a draft. Its parts apply in the order of the fields.
#[derive(Clone, Debug, Default)]
pub struct Amendment {
    pub reopen: bool,
    pub clear: bool,
    pub set: Fields,
    pub unset: Vec<String>,
    pub commit: bool,
    pub by: Option<String>,
}

impl Amendment {
    /// Merges `set`, and answers if that completes the draft.
    pub fn of(set: Fields) -> Self {
        Self { set, commit: true, ..Self::default() }
    }
}

impl Gate {
    pub fn new(name: &str, question: String, schema: Schema) -> Self {
        Self {
            name: name.to_owned(),
            question,
            schema,
            draft: Fields::new(),
            answer: None,
            answered_by: None,
            asked: None,
            bound: Fields::new(),
            given_by: BTreeMap::new(),
            deadline: None,
            has_expired: false,
            next_reminder: None,
        }
    }

    pub fn has_part_from(&self, person: &str) -> bool {
        self.given_by.values().any(|giver| giver == person)
    }

    /// From a phone, a person changes only their own part of an answer.
    pub fn may_change(&self, field: &str, person: &str) -> bool {
        match self.given_by.get(field) {
            Some(giver) => giver == person,
            None => self.answered_by.as_deref() == Some(person),
        }
    }

    /// The gate for a step that started and whose end nobody saw.
    pub fn doubt(step: &str, is_program: bool) -> Self {
        let mut properties = json!({"outcome": {"enum": ["ran", "repeat"]}});
        let question = if is_program {
            properties["stdout"] =
                json!({"type": "string", "description": "What it printed, if it ran."});
            format!(
                "The program of `{step}` started, and its end was not seen. Did it run, or shall it be repeated?"
            )
        } else {
            format!(
                "The write of `{step}` left, and WhatsApp did not acknowledge it. Did it arrive, or shall it be repeated?"
            )
        };
        let schema = json!({
            "type": "object",
            "required": ["outcome"],
            "additionalProperties": false,
            "properties": properties,
        });
        Self::new(&format!("{step}{DOUBT_SUFFIX}"), question, Schema(schema))
    }

    /// Applies all of the amendment or none of it.
    pub fn amend(&mut self, amendment: &Amendment) -> Result<()> {
        let name = &self.name;
        if self.has_expired {
            return Err(expired(name));
        }
        let mut draft = match (&self.answer, amendment.reopen) {
            (None, false) => self.draft.clone(),
            (Some(answer), true) => answer.clone(),
            (Some(_), false) => {
                let message = format!(
                    "The gate `{name}` has its answer. Add --reopen to `workflows answer` to correct it."
                );
                return Err(Error::new(Reason::GateAnswered, message));
            }
            (None, true) => {
                let message =
                    format!("The gate `{name}` has no answer to reopen. Leave --reopen out.");
                return Err(Error::new(Reason::GateNotAnswered, message));
            }
        };
        if amendment.clear {
            draft.clear();
        }
        draft.extend(amendment.set.clone());
        draft.retain(|key, _| !amendment.unset.contains(key));
        limits::admit("The draft", &Value::Object(draft.clone()))?;

        let mut answer = None;
        if amendment.commit {
            let verdict = self.schema.judge(&draft)?;
            // A fault that someone else left in the draft must not cost this actor their field.
            let is_own = |field: &Option<String>| {
                field.as_ref().is_some_and(|field| amendment.set.contains_key(field))
            };
            let only_commits = amendment.set.is_empty() && amendment.unset.is_empty();
            if verdict
                .problems
                .iter()
                .any(|it| is_own(&it.field) || (only_commits && it.field.is_some()))
            {
                let problems = verdict.problem_texts();
                let message =
                    format!("Nothing was recorded for `{name}`: {}.", problems.join("; "));
                return Err(Error::new(Reason::GateInvalidAnswer, message)
                    .detail("gate", name)
                    .detail("problems", problems));
            }
            answer = verdict.is_valid().then(|| self.schema.with_defaults(&draft));
        }
        self.given_by.retain(|field, _| {
            !amendment.clear && draft.contains_key(field) && !amendment.set.contains_key(field)
        });
        if let Some(person) = &amendment.by {
            self.given_by.extend(amendment.set.keys().map(|field| (field.clone(), person.clone())));
        }
        self.draft = if answer.is_some() { Fields::new() } else { draft };
        self.answered_by = answer.as_ref().and(amendment.by.clone());
        self.answer = answer;
        Ok(())
    }
}

pub fn expired(gate: &str) -> Error {
    let message = format!("The deadline of `{gate}` came before its answer.");
    Error::new(Reason::GateExpired, message).detail("gate", gate)
}

/// The fields that `--input` and then each `--set KEY=VALUE` give.
pub fn given(input: Option<&wa_proto::Json>, set: &[String]) -> Result<Fields> {
    let mut fields = match input.map(wa_proto::Json::value) {
        None => Fields::new(),
        Some(Ok(Value::Object(fields))) => fields,
        Some(_) => {
            let message = r#"The input must be a JSON object, such as {"approved":true}."#;
            return Err(Error::new(Reason::InvalidValue, message));
        }
    };
    for assignment in set {
        let parts = assignment.split_once('=').filter(|(key, _)| !key.trim().is_empty());
        let (key, value) = parts.ok_or_else(|| {
            let message =
                format!("--set takes KEY=VALUE, as in approved=true, not {}.", quoted(assignment));
            Error::new(Reason::InvalidValue, message)
        })?;
        fields.insert(key.trim().to_owned(), typed(value));
    }
    limits::admit("The input", &Value::Object(fields.clone()))?;
    Ok(fields)
}

/// JSON where the text is JSON, and otherwise the text.
pub fn typed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}
