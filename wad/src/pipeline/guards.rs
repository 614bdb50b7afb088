//! The guards of a write that concern its targets.

use wa_common::error::shorten;
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::Effect;
use wad_archive::resolve::Target;
use wad_outbox::HoldKind;
use wad_outbox::queue::EntryKind;
use wad_profile::{Context, Origin, Profile};

/// A chat that the grant does not know has not been resolved. This is for one that it only reads.
pub fn grant(cx: &Context, targets: &[Target], is_draft: bool) -> Result<()> {
    let Some(grant) = &cx.caller.grant else { return Ok(()) };
    for target in targets {
        let must_draft = cx.look(|reader| reader.must_draft(&target.id))?;
        if must_draft && (is_draft || cx.caller.origin == Origin::Outbox(EntryKind::Draft)) {
            continue;
        }
        if must_draft {
            let message = format!(
                "The grant {} may only propose messages to {}, with `messages send`.",
                grant.stored.name, target.id
            );
            let error = Error::new(Reason::PermissionDenied, message);
            return Err(error.detail("chat_id", target.id.as_str()));
        }
        if !cx.look(|reader| reader.may_write(&target.id))? {
            let message = format!(
                "The grant {} may not write to {}, so nothing was sent. The account's owner can \
                 make one with --write.",
                grant.stored.name, target.id
            );
            let error = Error::new(Reason::PermissionDenied, message);
            return Err(error.detail("chat_id", target.id.as_str()));
        }
    }
    Ok(())
}

/// For chats that no argument names, and of which a grant must not learn.
pub fn unnamed_recipients(cx: &Context, profile: &Profile, targets: &[Target]) -> Result<()> {
    recipients(cx, profile, targets).map_err(|error| {
        if cx.caller.grant.is_none() || !error.is(Reason::RecipientNotListed) {
            return error;
        }
        let message = "It would reach a chat that is not on the recipient list, so nothing was \
                       sent. The account's owner can change the list.";
        Error::new(Reason::RecipientNotListed, message)
    })
}

pub fn recipients(cx: &Context, profile: &Profile, targets: &[Target]) -> Result<()> {
    let recipients = profile.outbox.recipients()?;
    if recipients.0.is_none() || cx.caller.origin.is_notice() {
        return Ok(());
    }
    profile.archive.read(|reader| {
        for target in targets {
            if !recipients.allow(reader, &target.id)? {
                let message =
                    format!("{} is not on the recipient list, so nothing was sent.", target.id);
                let add =
                    cx.step(rpc::RecipientsAdd, &[target.id.as_str()], "The owner can allow it");
                let error = Error::new(Reason::RecipientNotListed, message);
                return Err(error.detail("chat_id", target.id.as_str()).next(add).into());
            }
        }
        Ok(())
    })
}

pub fn confirm(cx: &Context, targets: &[Target]) -> Result<()> {
    let names = targets
        .iter()
        .take(5)
        .map(|target| format!("{} ({})", shorten(&target.title, 40), target.id));
    let mut subject = names.collect::<Vec<_>>().join(", ");
    if targets.len() > 5 {
        subject += &format!(" and {} more", targets.len() - 5);
    }
    let subject = if targets.is_empty() { subject } else { format!(" for {subject}") };
    cx.confirm(&format!("{subject}{}", meant_message(cx, targets)?.unwrap_or_default()))
}

/// Whoever says yes to `last` must see whose message that is.
fn meant_message(cx: &Context, targets: &[Target]) -> Result<Option<String>> {
    let chat = targets.first().and_then(|target| target.party);
    let Some((id, chat)) = cx.meant_message.as_ref().zip(chat) else { return Ok(None) };
    cx.look(|reader| {
        let Some((_, row)) = reader.rows_with_id(chat, id)?.pop() else { return Ok(None) };
        let sender = reader.party(row.sender)?.name();
        Ok(Some(format!(", about the message {} from {}", shorten(id, 40), shorten(&sender, 40))))
    })
}

pub fn holds(cx: &Context, profile: &Profile, targets: &[Target]) -> Result<()> {
    check_holds(cx, profile, targets, &HoldKind::ALL)
}

/// The outbox waits a slow-down out.
pub fn holds_for_later(cx: &Context, profile: &Profile, targets: &[Target]) -> Result<()> {
    check_holds(cx, profile, targets, &[HoldKind::Ban, HoldKind::Reachout])
}

fn check_holds(
    cx: &Context,
    profile: &Profile,
    targets: &[Target],
    kinds: &[HoldKind],
) -> Result<()> {
    let is_counted = cx.command.has(Effect::Counted);
    for hold in profile.outbox.holds()?.iter().filter(|hold| kinds.contains(&hold.kind)) {
        let applies = match hold.kind {
            HoldKind::Ban => true,
            HoldKind::SlowDown => is_counted,
            HoldKind::Reachout => is_counted && reaches_a_stranger(profile, targets)?,
        };
        if applies {
            return Err(hold.error().next(cx.step(rpc::FloodShow, &[], "To see the hold")));
        }
    }
    Ok(())
}

fn reaches_a_stranger(profile: &Profile, targets: &[Target]) -> Result<bool> {
    profile.archive.read(|reader| {
        for target in targets.iter().filter(|target| target.id.is_person()) {
            match target.party {
                Some(no) if no == wad_archive::tables::ME || reader.has_written(no)? => {}
                _ => return Ok(true),
            }
        }
        Ok(false)
    })
}
