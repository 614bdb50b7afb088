//! What an operation id stands for.

use sha2::{Digest, Sha256};
use wa_common::error::quoted;
use wa_common::{Error, OperationId, Reason, Result, arguments};
use wa_proto::table::Arguments;
use wad_archive::ids::ChatId;
use wad_archive::resolve::Target;
use wad_commands::Repeat;
use wad_outbox::{Binding, Operation};
use wad_profile::{Context, Profile};

pub fn of(cx: &Context, id: &OperationId, repeat: Repeat, targets: &[Target]) -> Result<Binding> {
    let command = cx.command;
    let mut defaults = Arguments::new();
    arguments::fill_defaults(command, &mut defaults)?;
    // Leaving out defaults keeps the hash when a later release adds an argument.
    let mut content = cx.arguments.clone();
    content.retain(|name, value| {
        let counts =
            command.arg(name).is_some_and(|arg| !arg.target && !arg.incidental && !arg.client);
        counts && defaults.get(name) != Some(value)
    });
    content.sort_keys();
    // With the id as salt, equal texts do not show as equal hashes.
    let salted = serde_json::to_vec(&(id.as_str(), content)).map_err(Error::bug)?;
    Ok(Binding {
        id: id.clone(),
        kind: command.key(),
        chats: targets.iter().map(|target| target.id.clone()).collect(),
        fingerprint: Sha256::digest(salted).to_vec(),
        message_id: (repeat == Repeat::SameMessageId).then(wad_engine::new_message_id),
        meant_message: cx.meant_message.clone(),
        grant: cx.grant_ref(),
    })
}

/// Refuses an operation id that already names another write.
pub fn check_same(
    cx: &Context,
    profile: &Profile,
    earlier: &Operation,
    now: &Binding,
) -> Result<()> {
    let same_chats = profile.archive.read(|reader| {
        for (then, now) in earlier.chats.iter().zip(&now.chats) {
            if !reader.is_same(&ChatId::stored(then), now)? {
                return Ok(false);
            }
        }
        Ok(earlier.chats.len() == now.chats.len())
    })?;
    let difference = if !cx.journal()?.shows(earlier.grant.as_ref()) {
        "caller"
    } else if earlier.kind != now.kind {
        "command"
    } else if !same_chats {
        "chat"
    } else if earlier.fingerprint != now.fingerprint && !cx.caller.origin.is_outbox() {
        // The outbox gives the message as it was resolved, and has checked that itself.
        "content"
    } else {
        return Ok(());
    };
    let message = format!(
        "The operation id {} already names a write with another {difference}. Nothing was sent. \
         Give this write an id of its own.",
        quoted(&earlier.id)
    );
    Err(Error::new(Reason::OperationConflict, message).detail("differs", difference))
}
