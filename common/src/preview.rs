//! What a command would do: the answer of `--dry-run` and of the `Preview` RPC.

use serde_json::{Value, json};
use wa_proto::Command;
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Effect, Preview, PreviewPermission, PreviewTarget};

use crate::error::Result;
use crate::grant::GrantRules;
use crate::ids::ProfileName;
use crate::settings::{Settings, proxy};
use crate::{arguments, permissions};

/// Checks the permissions for normalised arguments, and describes the command without any text.
pub fn preview(
    command: &Command,
    profile: Option<&ProfileName>,
    call: &Call,
    mut arguments: Arguments,
    settings: &Settings,
    grant: Option<&GrantRules>,
) -> Result<Preview> {
    let mut decision = permissions::permit(command, profile, call, settings)?;
    permissions::permit_arguments(command, &arguments, call)?;
    if let Some(grant) = grant {
        decision = grant.permit(command, decision)?;
    }
    arguments::fill_defaults(command, &mut arguments)?;
    let targets = targets(command, &arguments)
        .map(|value| PreviewTarget { value: value.to_owned(), resolved: false })
        .collect();
    proxy::hide_passwords(command, &mut arguments);
    for arg in command.args.iter().filter(|arg| arg.sensitive) {
        if let Some(value) = arguments.get_mut(arg.field.name) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            *value = json!({ "hidden": true, "characters": text.chars().count() });
        }
    }
    Ok(Preview {
        dry_run: true,
        command: command.path.to_owned(),
        profile: profile.map(ProfileName::to_string),
        arguments: Some(Value::Object(arguments).into()),
        effects: command.effects.iter().map(|&effect| effect_name(effect)).collect(),
        permission: Some(PreviewPermission {
            needs_confirmation: decision.needs_answer(command, call),
            level: decision.level.to_string(),
            key: decision.key,
        }),
        targets,
    })
}

/// The chats and people that a write names, in the order of their arguments.
pub fn targets<'a>(command: &Command, arguments: &'a Arguments) -> impl Iterator<Item = &'a str> {
    let declared = command.args.iter().filter(|arg| arg.target);
    declared
        .filter_map(|arg| arguments.get(arg.field.name))
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
        .filter_map(Value::as_str)
}

/// An effect's name in JSON, such as `remote_write`.
pub fn effect_name(effect: Effect) -> String {
    effect.as_str_name().trim_start_matches("EFFECT_").to_lowercase()
}
