//! Gives the message types their JSON form, through serde attributes.

use prost_build::Config;
use prost_reflect::{FieldDescriptor, Kind};

use crate::model::{self, Api, JsonRole};

pub fn add_attributes(api: &Api, config: &mut Config) {
    for (proto, rust) in model::SCALARS {
        config.extern_path(format!(".{proto}"), format!("crate::scalars::{rust}"));
    }
    for message in &api.messages {
        config.message_attribute(
            format!(".{}", message.full_name()),
            "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default)]",
        );
        for field in message.fields() {
            let attribute = format!("#[serde({})]", serde_arguments(&field));
            config.field_attribute(format!(".{}", field.full_name()), attribute);
        }
    }
}

fn serde_arguments(field: &FieldDescriptor) -> String {
    let key = match model::json_role(field) {
        JsonRole::Skip => return "skip".to_owned(),
        JsonRole::Flatten => return "flatten".to_owned(),
        JsonRole::Key(key) => key,
    };
    let form = match field.kind() {
        Kind::Enum(item) if field.is_list() => format!(
            r#"serialize_with = "crate::names::serialize_list::<{0}, _>",
               deserialize_with = "crate::names::deserialize_list::<{0}, _>""#,
            item.name()
        ),
        Kind::Enum(item) => format!(
            r#"serialize_with = "crate::names::serialize::<{0}, _>",
               deserialize_with = "crate::names::deserialize::<{0}, _>",
               skip_serializing_if = "crate::names::is_unspecified""#,
            item.name()
        ),
        _ if field.supports_presence() => r#"skip_serializing_if = "Option::is_none""#.to_owned(),
        _ => String::new(),
    };
    format!("rename = {key:?}, {form}")
}
