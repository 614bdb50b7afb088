//! JSON Schemas (2020-12) of a command's arguments and result, derived from the command table.

use serde_json::{Map, Value, json};
use wa_proto::table::Arguments;
use wa_proto::v1::Lifetime;
use wa_proto::{Arg, Command, Field, Kind, Rpc, Type, rpc};

use crate::arguments::fill_defaults;
use crate::rules;
use crate::time::{DURATION_FORMS, FUTURE_TIME_FORMS, TIME_FORMS};

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

/// The keyword under which the rules between arguments stand.
pub const RULES: &str = "allOf";

pub type Schema = Map<String, Value>;

/// The arguments as one object, by field name.
pub fn arguments(command: &Command) -> Schema {
    let mut types = Types::default();
    let root = types.arguments(command);
    types.document(root)
}

/// What `--json` prints: the envelope, or each line of a persistent command.
///
/// Objects stay open, because a later release may add fields.
pub fn result(command: &Command) -> Schema {
    let mut types = Types::default();
    let root = match command.item_type() {
        Some(line) if command.lifetime == Lifetime::Persistent => types.object(line),
        _ => types.envelope(command),
    };
    types.document(root)
}

/// Whether [`result`] describes every value, with no free-form JSON left open.
pub fn covers_result(command: &Command) -> bool {
    let mut types = Types::default();
    types.object(command.result);
    !types.has_free_json
}

/// The named types that a schema refers to.
pub struct Types {
    /// Where the document has them.
    place: &'static str,
    definitions: Schema,
    has_free_json: bool,
}

impl Default for Types {
    fn default() -> Self {
        Self::at("#/$defs/")
    }
}

impl Types {
    pub fn at(place: &'static str) -> Self {
        Self { place, definitions: Schema::new(), has_free_json: false }
    }

    pub fn into_definitions(self) -> Schema {
        self.definitions
    }

    pub fn arguments(&mut self, command: &Command) -> Value {
        let mut defaults = Arguments::new();
        // A default that does not parse fails every call of the command, and so its tests.
        fill_defaults(command, &mut defaults).ok();
        let property = |arg: &Arg| {
            let mut schema = self.argument(arg);
            if let Some(default) = defaults.remove(arg.field.name) {
                schema["default"] = default;
            }
            (arg.field.name.to_owned(), schema)
        };
        let properties: Schema = command.args.iter().map(property).collect();
        let required = command.args.iter().filter(|arg| arg.required).map(|arg| arg.field.name);
        let mut root = json!({
            "type": "object",
            "properties": properties,
            "required": required.collect::<Vec<_>>(),
            "additionalProperties": false,
        });
        let rules = rules::schemas(command);
        if !rules.is_empty() {
            root[RULES] = rules.into();
        }
        root
    }

    pub fn envelope(&mut self, command: &Command) -> Value {
        let mut envelope = self.object(command.result);
        envelope["required"] = command.result.fields.iter().map(|field| field.name).collect();
        envelope
    }

    /// What stands under `error`.
    pub fn failure(&mut self) -> Value {
        let download = rpc::MessagesDownload::command().item_type();
        let field = download.and_then(|download| download.field("error"));
        field.map(|field| self.value(&field.kind)).unwrap_or_default()
    }

    fn document(self, root: Value) -> Schema {
        let mut document = Schema::from_iter([("$schema".to_owned(), DIALECT.into())]);
        document.extend(root.as_object().cloned().unwrap_or_default());
        if !self.definitions.is_empty() {
            document.insert("$defs".to_owned(), self.definitions.into());
        }
        document
    }

    fn object(&mut self, of: &Type) -> Value {
        let property = |field: &Field| {
            let value = self.value(&field.kind);
            (field.name.to_owned(), described(field, value))
        };
        let properties: Schema = of.fields.iter().map(property).collect();
        let required = of.fields.iter().filter(|field| !field.optional).map(|field| field.name);
        json!({
            "type": "object",
            "description": of.doc,
            "properties": properties,
            "required": required.collect::<Vec<_>>(),
        })
    }

    fn value(&mut self, kind: &Kind) -> Value {
        match kind {
            Kind::Bool => json!({ "type": "boolean" }),
            Kind::Integer => json!({ "type": "integer" }),
            Kind::Number => json!({ "type": "number" }),
            Kind::Text | Kind::Span => json!({ "type": "string" }),
            Kind::Time => json!({ "type": "string", "format": "date-time" }),
            Kind::Enum(names) => {
                let names: Vec<_> = names.iter().map(|(_, name)| name).collect();
                json!({ "type": "string", "enum": names })
            }
            Kind::Json => {
                self.has_free_json = true;
                json!({})
            }
            Kind::Object(inner) => {
                if !self.definitions.contains_key(inner.name) {
                    // Taking the place first ends the descent into a type that holds itself.
                    self.definitions.insert(inner.name.to_owned(), Value::Null);
                    self.definitions[inner.name] = self.object(inner);
                }
                json!({ "$ref": format!("{}{}", self.place, inner.name) })
            }
        }
    }

    fn argument(&mut self, arg: &Arg) -> Value {
        let forms = match arg.field.kind {
            Kind::Time if arg.future => Some(FUTURE_TIME_FORMS),
            Kind::Time => Some(TIME_FORMS),
            Kind::Span => Some(DURATION_FORMS),
            _ => None,
        };
        let value =
            forms.map_or_else(|| self.value(&arg.field.kind), |_| json!({"type": "string"}));
        let mut schema = described(&arg.field, value);
        if let Some(forms) = forms {
            schema["description"] = format!("{} Such as {forms}.", arg.field.doc).into();
        }
        let keywords = match arg.field.kind {
            _ if arg.field.repeated => ["minItems", "maxItems"],
            Kind::Text => ["minLength", "maxLength"],
            _ => ["minimum", "maximum"],
        };
        for (keyword, bound) in keywords.into_iter().zip([arg.min, arg.max]) {
            if let Some(bound) = bound {
                schema[keyword] = bound.into();
            }
        }
        schema
    }
}

fn described(field: &Field, value: Value) -> Value {
    let mut schema =
        if field.repeated { json!({ "type": "array", "items": value }) } else { value };
    if !field.doc.is_empty() {
        schema["description"] = field.doc.into();
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_carry_their_bounds_and_defaults() {
        let schema = Value::from(arguments(Command::by_path("messages list").unwrap()));
        assert_eq!(schema["required"], json!(["chat"]));
        let limit = &schema["properties"]["limit"];
        assert_eq!((&limit["default"], &limit["minimum"]), (&json!(20), &json!(1)));
    }

    #[test]
    fn a_persistent_command_is_described_by_its_lines() {
        let schema = Value::from(result(Command::by_path("watch").unwrap()));
        assert_eq!(schema["properties"]["message"]["$ref"], "#/$defs/Message");
        assert_eq!(schema["$defs"]["Message"]["properties"]["id"]["type"], "string");
    }

    #[test]
    fn free_json_makes_the_coverage_partial() {
        assert!(covers_result(Command::by_path("messages list").unwrap()));
        assert!(!covers_result(Command::by_path("config show").unwrap()));
    }
}
