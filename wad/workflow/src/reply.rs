//! Reads an answer as a person types it on a phone.

use serde_json::Value;
use wa_common::error::shorten;

use super::gate::typed;
use super::schema::{Fields, Schema};

/// The line under a question that says how to answer it.
pub fn instructions(schema: &Schema) -> String {
    let names = schema.names().unwrap_or_default();
    if names.len() == 1 && only_boolean(schema).is_some() {
        return "Reply to this message with yes or no, or react to it with 👍 or 👎.".to_owned();
    }
    let lines: String =
        names.iter().map(|name| format!("\n{name}=({})", schema.takes(name))).collect();
    format!("Reply to this message with key=value, one on each line.{lines}")
}

/// What a reaction says. Any but a thumb on a gate with one boolean says nothing.
pub fn reaction(schema: &Schema, emoji: &str) -> Option<Fields> {
    Some(Fields::from_iter([(only_boolean(schema)?.clone(), thumb(emoji)?.into())]))
}

pub fn thumb(emoji: &str) -> Option<bool> {
    match emoji.trim_end_matches(is_modifier) {
        "👍" => Some(true),
        "👎" => Some(false),
        _ => None,
    }
}

/// A skin tone, or an emoji's variation selector.
fn is_modifier(c: char) -> bool {
    matches!(c, '\u{1f3fb}'..='\u{1f3ff}' | '\u{fe0f}')
}

/// The fields that a reply sets, or the part of it that made no sense.
pub fn text(schema: &Schema, text: &str) -> Result<Fields, String> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut fields = Fields::new();
    for line in lines {
        let unclear = || format!("“{}” was not understood", shorten(line, 60));
        let (name, value) = assignment(schema, line).ok_or_else(unclear)?;
        if fields.insert(name.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(format!("{name} has two values"));
        }
    }
    if fields.is_empty() {
        return Err("the reply has no text".to_owned());
    }
    Ok(fields)
}

fn assignment(schema: &Schema, line: &str) -> Option<(String, Value)> {
    let Some((key, value)) = line.split_once('=') else {
        return Some((only_boolean(schema)?.clone(), yes_or_no(line)?.into()));
    };
    let key = key.trim();
    let name = match schema.names() {
        Some(names) => *same_word(key, names.iter(), |name| Some(name))?,
        None => key,
    };
    Some((name.to_owned(), value_of(&schema.0["properties"][name], value.trim())))
}

/// A keyboard capitalises words and curls quotes, so the field's type decides what was meant.
fn value_of(field: &Value, text: &str) -> Value {
    let unquoted = text.strip_prefix(['"', '“']).and_then(|rest| rest.strip_suffix(['"', '”']));
    let word = unquoted.unwrap_or(text);
    let allowed =
        field["enum"].as_array().and_then(|all| same_word(word, all.iter(), |it| it.as_str()));
    match (allowed, field["type"].as_str()) {
        (Some(value), _) => value.clone(),
        (None, Some("string")) => word.into(),
        (None, Some("boolean")) => yes_or_no(word).map_or_else(|| word.into(), Value::from),
        (None, _) => typed(text),
    }
}

/// The candidate spelt as `word`, or else the first that differs only in case.
fn same_word<'a, T>(
    word: &str,
    mut candidates: impl Iterator<Item = &'a T> + Clone,
    spelling: fn(&'a T) -> Option<&'a str>,
) -> Option<&'a T> {
    let exact = candidates.clone().find(|it| spelling(it) == Some(word));
    exact.or_else(|| {
        candidates
            .find(|it| spelling(it).is_some_and(|it| it.to_lowercase() == word.to_lowercase()))
    })
}

pub fn only_boolean(schema: &Schema) -> Option<&String> {
    let mut booleans = schema.fields().filter(|(_, field)| field["type"] == "boolean");
    booleans.next().filter(|_| booleans.next().is_none()).map(|(name, _)| name)
}

/// Every word must agree, or be mere politeness. A yes with anything else is no yes.
pub fn yes_or_no(text: &str) -> Option<bool> {
    let text = text.to_lowercase().replace(is_modifier, "");
    // Dots that trail off are a hesitation.
    if text.contains("..") {
        return None;
    }
    let spaced = text.replace('👍', " yes ").replace('👎', " no ").replace(['.', ',', '!'], " ");
    let mut answer = None;
    for word in spaced.split_whitespace() {
        let said = match word {
            "yes" | "y" | "yeah" | "yep" | "ok" | "okay" | "sure" | "approve" | "approved"
            | "true" => true,
            "no" | "n" | "nope" | "reject" | "rejected" | "false" => false,
            "please" | "thanks" | "thank" | "you" => continue,
            _ => return None,
        };
        if *answer.get_or_insert(said) != said {
            return None;
        }
    }
    answer
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn release() -> Schema {
        Schema(json!({"properties": {
            "place": {"enum": ["staging", "prod"]},
            "replicas": {"type": "integer"},
            "version": {"type": "string"},
            "go": {"type": "boolean"},
        }}))
    }

    #[test]
    fn a_reply_is_read_as_a_phone_writes_it() {
        let read = text(&release(), "Place = Prod\r\n\nREPLICAS=3 \nversion=“1.10”\nYes.");
        assert_eq!(
            read.map(Value::Object),
            Ok(json!({"place": "prod", "replicas": 3, "version": "1.10", "go": true}))
        );
    }

    #[test]
    fn what_is_unclear_sets_nothing() {
        for unclear in ["yes, but not today", "yes\nno", "yes\nwait", "replica=3", "yes?", " "] {
            assert!(text(&release(), unclear).is_err(), "{unclear}");
        }
    }

    #[test]
    fn a_yes_may_be_polite_and_nothing_more() {
        for yes in ["ok", "OK.", "Yes please", "yes, thanks!", "👍🏿", "Yes 👍👍"] {
            assert_eq!(yes_or_no(yes), Some(true), "{yes}");
        }
        for no in ["No, thank you", "👎🏻", "nope"] {
            assert_eq!(yes_or_no(no), Some(false), "{no}");
        }
        for neither in ["yes, but…", "yes…", "ok...", "ok?", "not ok", "yeah no", "please", ""]
        {
            assert_eq!(yes_or_no(neither), None, "{neither}");
        }
    }

    #[test]
    fn a_thumb_of_any_skin_tone_answers_one_boolean() {
        let said = |schema: &Schema, emoji| reaction(schema, emoji).map(Value::Object);
        assert_eq!(said(&Schema::approval(), "👍🏽"), Some(json!({"approved": true})));
        assert_eq!(said(&Schema::approval(), "👎"), Some(json!({"approved": false})));
        assert_eq!(said(&Schema::approval(), "❤️"), None);
        let two =
            Schema(json!({"properties": {"a": {"type": "boolean"}, "b": {"type": "boolean"}}}));
        assert_eq!(said(&two, "👍"), None);
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn a_reply_sets_only_declared_fields(typed in "((go|Place|x|=|yes|\"|“|3| |\n|\\PC)){0,8}") {
            for name in text(&release(), &typed).unwrap_or_default().keys() {
                prop_assert!(release().fields().any(|(declared, _)| declared == name));
            }
        }
    }
}
