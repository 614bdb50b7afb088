//! `--json=FIELDS`: keeps only some fields of each item.

use serde_json::{Map, Value, json};
use wa_common::step::step;
use wa_proto::{Command, Kind, Type, rpc};

/// Dotted paths, each as its parts.
#[derive(Clone)]
pub struct Fields(Vec<Vec<String>>);

impl Fields {
    pub fn parse(list: &str) -> Option<Self> {
        let path = |path: &str| {
            let parts = path.trim().split('.');
            parts.map(|part| (!part.is_empty()).then(|| part.to_owned())).collect::<Option<_>>()
        };
        list.trim_end_matches(',').split(',').map(path).collect::<Option<_>>().map(Self)
    }

    /// A path reaches into each element of a list. A field that is absent stays absent.
    pub fn select(&self, item: &Value) -> Value {
        let paths: Vec<_> = self.0.iter().map(Vec::as_slice).collect();
        select(item, &paths).unwrap_or_else(|| json!({}))
    }

    /// Adds to `missing` each path that no answer of the command can have.
    pub fn note_unknown(&self, command: &Command, envelope: &mut Value) {
        let Some((item, missing)) = command.item_type().zip(envelope["missing"].as_array_mut())
        else {
            return;
        };
        let words: Vec<_> = command.path.split(' ').collect();
        missing.extend(self.0.iter().filter(|path| !has(item, path)).map(|path| {
            json!({
                "field": path.join("."),
                "why": format!("The result of `{}` has no such field.", command.path),
                "step": step(None, rpc::CommandsInfo, &words, "To see its fields"),
            })
        }));
    }
}

fn select(value: &Value, paths: &[&[String]]) -> Option<Value> {
    if paths.iter().any(|path| path.is_empty()) {
        return Some(value.clone());
    }
    match value {
        Value::Array(elements) => {
            Some(elements.iter().filter_map(|it| select(it, paths)).collect())
        }
        Value::Object(object) => {
            let mut kept = Map::new();
            for name in paths.iter().map(|path| &path[0]) {
                let below: Vec<_> =
                    paths.iter().filter(|it| it[0] == *name).map(|it| &it[1..]).collect();
                kept.extend(
                    object.get(name).and_then(|it| Some((name.clone(), select(it, &below)?))),
                );
            }
            Some(kept.into())
        }
        _ => None,
    }
}

fn has(within: &Type, path: &[String]) -> bool {
    let [name, rest @ ..] = path else { return true };
    within.field(name).is_some_and(|field| match field.kind {
        Kind::Object(inner) => has(inner, rest),
        Kind::Json => true,
        _ => rest.is_empty(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_reach_into_objects_and_lists_and_invent_nothing() {
        let item = json!({"id": "1", "kind": "text", "poll": {"question": "?", "multiple": true},
            "reactions": [{"emoji": "👍", "sender_id": "2"}]});
        let fields = Fields::parse("reactions.emoji, id,text,poll.question,kind.x").unwrap();
        assert_eq!(
            fields.select(&item).to_string(),
            r#"{"reactions":[{"emoji":"👍"}],"id":"1","poll":{"question":"?"}}"#
        );
    }

    #[test]
    fn only_a_field_that_the_schema_lacks_is_noted() {
        let mut envelope = json!({"items": [], "missing": []});
        let fields = Fields::parse("text,txet,poll.question,id.x").unwrap();
        fields.note_unknown(Command::by_path("messages list").unwrap(), &mut envelope);
        let noted = envelope["missing"].as_array().unwrap().iter().map(|entry| &entry["field"]);
        assert_eq!(noted.collect::<Vec<_>>(), ["txet", "id.x"]);
    }
}
