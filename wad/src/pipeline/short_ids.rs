//! Puts whole message ids in the place of `last` and of endings, so that no handler sees those.

use serde_json::Value;
use wa_common::{Reason, Result};
use wad_archive::Reader;
use wad_archive::references::may_stand_for;
use wad_archive::store::TxResult;
use wad_archive::tables::{PartyNo, STATUS};
use wad_commands::chat_or_status;
use wad_profile::Context;

/// Returns whether it changed an argument.
pub fn expand(cx: &mut Context) -> Result<bool> {
    let Some(arg) = cx.command.args.iter().find(|arg| arg.names_message) else { return Ok(false) };
    let Some(mut given) = cx.arguments.get(arg.field.name).cloned() else { return Ok(false) };
    let values = match &mut given {
        Value::Array(values) => &mut values[..],
        value => std::slice::from_mut(value),
    };
    for value in values {
        if let Some(id) = whole_id(cx, value.as_str().unwrap_or_default())? {
            *value = id.as_str().into();
            cx.meant_message = Some(id);
        }
    }
    cx.arguments.insert(arg.field.name.to_owned(), given);
    Ok(cx.meant_message.is_some())
}

fn whole_id(cx: &Context, typed: &str) -> Result<Option<String>> {
    // Since the first try, another message may have become the last, or have got that ending.
    if let Some(id) = &cx.operation_id
        && let Some(earlier) = cx.journal()?.operation(id.as_str())?
        && let Some(meant) = earlier.meant_message.filter(|meant| may_stand_for(typed, meant))
    {
        return Ok(Some(meant));
    }
    let found = cx.look(|reader| match chat(cx, reader)? {
        Some(chat) => reader.whole_id(chat, typed),
        None => Ok(None),
    });
    match found {
        // The command says what is wrong with its chat, in its own order.
        Err(error)
            if error.is_any(&[
                Reason::ChatNotFound,
                Reason::ChatAmbiguous,
                Reason::InvalidValue,
            ]) =>
        {
            Ok(None)
        }
        found => found,
    }
}

fn chat(cx: &Context, reader: &Reader<'_>) -> TxResult<Option<PartyNo>> {
    let Some(arg) = cx.command.arg("chat") else { return Ok(Some(STATUS)) };
    let named = cx.arguments.get(arg.field.name).and_then(Value::as_str).unwrap_or_default();
    if arg.target {
        return Ok(reader.resolve_target(named)?.party);
    }
    Ok(Some(chat_or_status(reader, named)?.no))
}
