//! Does for a reply or a reaction what `workflows answer` does, and tells the person what came of it.

use jiff::Timestamp;
use wa_common::Result;
use wad_archive::feed::Position;
use wad_archive::ids::ChatId;
use wad_archive::records::Content;
use wad_outbox::{Operation, cursors};
use wad_profile::Profile;
use wad_workflow::gate::{Amendment, Gate};
use wad_workflow::scope::{Scope, Status, owner_of};
use wad_workflow::store::StoredScope;
use wad_workflow::{reply, sight};

use super::{NAME, Remark, Said, is_as_sent};
use crate::workflows::scopes_of;

const CLOSED: &str = "Nothing was recorded: this question is closed.";

pub fn hear(profile: &Profile, quoted: &Operation, remark: &Remark, at: Position) -> Result<()> {
    let Some((id, name)) = owner_of(&quoted.id) else { return Ok(()) };
    // One scope that cannot be read must not hold up the answers to all others.
    let mut stored = match StoredScope::find(&scopes_of(profile), id) {
        Ok(Some(stored)) => stored,
        Err(error) if error.is_disk_fault() => return Err(error),
        _ => return Ok(()),
    };
    if !counts(profile, &stored.scope, name, quoted, remark)? {
        return Ok(());
    }
    stored.update_with(
        |tx| cursors::save(tx, NAME, at),
        |scope, _, _| {
            let is_cancelled = scope.status == Status::Cancelled;
            let step = scope.step_mut(name);
            let is_open = step.open_gate().is_some() && !is_cancelled;
            let Some(gate) = &mut step.gate else { return Ok(()) };
            if let Some(text) = answer(gate, is_open, remark) {
                scope.follow_up(name, text);
            }
            if let Said::Text(_) = remark.said {
                sight::note_message(scope, name);
            }
            Ok(())
        },
    )
}

/// Whether the remark is an answer to the gate's question, from someone who may give one.
fn counts(
    profile: &Profile,
    scope: &Scope,
    gate: &str,
    quoted: &Operation,
    remark: &Remark,
) -> Result<bool> {
    let Some(step) = scope.step(gate) else { return Ok(false) };
    let Some(Gate { asked: Some(asked), question, .. }) = &step.gate else { return Ok(false) };
    let is_question =
        step.operation.as_ref() == Some(&quoted.id) || asked.reminders.contains(&quoted.id);
    // A thumb on "still missing" only says that it was seen.
    let is_follow_up =
        asked.follow_ups.contains(&quoted.id) && matches!(remark.said, Said::Text(_));
    if !is_question && !is_follow_up {
        return Ok(false);
    }
    let is_approver = profile.archive.read(|reader| {
        for id in &asked.from {
            if reader.is_same(&remark.by, &ChatId::stored(id))? {
                return Ok(true);
            }
        }
        Ok(false)
    })?;
    // Not another text that someone sent under the question's operation id.
    let asks = |shown: &Content| is_follow_up || shown.text().starts_with(question.as_str());
    Ok(is_approver && is_as_sent(profile, quoted, remark, asks)?)
}

/// Gives what the person should be told. `is_open` holds until the walk has passed the gate.
fn answer(gate: &mut Gate, is_open: bool, remark: &Remark) -> Option<String> {
    let by = remark.by.to_string();
    let said_at = Timestamp::from_millisecond(remark.at_ms).unwrap_or_default();
    let is_open = is_open && !gate.has_expired && gate.deadline.is_none_or(|end| said_at <= end);
    let read = match &remark.said {
        Said::Text(text) => reply::text(&gate.schema, text),
        Said::Emoji(emoji) if emoji.is_empty() => return is_open.then(|| withdraw(gate, &by))?,
        Said::Emoji(emoji) => Ok(reply::reaction(&gate.schema, emoji)?),
    };
    let fields = match read {
        Ok(fields) => fields,
        Err(unclear) if is_open && gate.answer.is_none() => {
            let how = reply::instructions(&gate.schema);
            return Some(format!("Nothing was recorded: {unclear}.\n\n{how}"));
        }
        Err(unclear) if is_open && gate.has_part_from(&by) => {
            return Some(format!("Your earlier answer stands: {unclear}."));
        }
        Err(_) => return None,
    };
    let is_change = gate.answer.is_some();
    if let Some(answer) = &gate.answer
        && fields.iter().all(|(key, value)| answer.get(key) == Some(value))
    {
        return None;
    }
    // Someone who changes their mind must learn that it came too late.
    if !is_open || (is_change && !fields.keys().all(|field| gate.may_change(field, &by))) {
        return Some(CLOSED.to_owned());
    }
    let amendment = Amendment { reopen: is_change, by: Some(by), ..Amendment::of(fields) };
    match gate.amend(&amendment).and_then(|()| gate.schema.judge(&gate.draft)) {
        Ok(_) if gate.answer.is_some() => is_change.then(|| "Your answer is changed.".to_owned()),
        Ok(verdict) => Some(format!("Saved so far, but {}.", verdict.describe())),
        Err(error) => Some(error.message().to_owned()),
    }
}

/// Taking a thumb back takes back the answer that it gave.
fn withdraw(gate: &mut Gate, by: &str) -> Option<String> {
    let field = reply::only_boolean(&gate.schema)?.clone();
    if gate.given_by.get(&field).is_none_or(|giver| giver != by) {
        return None;
    }
    let amendment =
        Amendment { reopen: gate.answer.is_some(), unset: vec![field], ..Amendment::default() };
    gate.amend(&amendment).ok()?;
    Some("Your answer is taken back, and the question is open again.".to_owned())
}
