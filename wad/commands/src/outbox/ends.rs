//! When a message's wait is over, and how that is made known.

use wa_common::{Reason, Result};
use wa_proto::v1::Outcome;
use wad_archive::facts::{Fact, Source};
use wad_outbox::queue::{Entry, EntryKind};
use wad_outbox::{Grant, Operation};
use wad_runtime::clock::now_ms;

use super::courier::Courier;
use super::drafts;
use crate::alarm::Alarm;

/// After this many attempts that got no answer, the outcome stays unknown.
const MAX_UNANSWERED: u32 = 5;
/// A message that could not be sent stays this long for a person to see.
const KEEP_UNSENT_MS: i64 = 7 * 24 * 3_600_000;

/// Whether it ended unsent, and not by anyone's wish.
pub fn is_bad(operation: &Operation) -> bool {
    !matches!(operation.outcome(), Outcome::Sent | Outcome::Cancelled | Outcome::Rejected)
}

/// The end that a waiting message has come to, if any. `grant` is its own, if that still exists.
pub fn due(
    entry: &Entry,
    operation: &Operation,
    grant: Option<&Grant>,
    is_banned: bool,
) -> Option<(Outcome, Option<Reason>)> {
    let now_ms = now_ms();
    if operation.is_sent() {
        Some((Outcome::Sent, None))
    } else if operation.unanswered >= MAX_UNANSWERED {
        Some((Outcome::OutcomeUnknown, None))
    } else if entry.has_expired(now_ms) {
        Some((Outcome::Expired, Some(Reason::MessageExpired)))
    } else if entry.grant.is_some() && grant.is_none() {
        Some((Outcome::Refused, Some(Reason::GrantInvalid)))
    } else if grant.is_some_and(|grant| grant.has_expired(now_ms)) {
        Some((Outcome::Refused, Some(Reason::GrantExpired)))
    } else if is_banned && entry.is_due(now_ms) {
        Some((Outcome::Refused, Some(Reason::Banned)))
    } else {
        None
    }
}

/// Makes an end known, and forgets the entry unless a person has yet to see it. A kill in between
/// can repeat the line in the feed, and cannot lose it.
pub async fn wind_up(
    courier: &Courier,
    entry: &Entry,
    operation: &Operation,
    is_surplus: bool,
    alarm: &mut Alarm,
) -> Result<()> {
    let profile = &courier.profile;
    let forget = || {
        courier.contents().remove(&entry.operation);
        profile.outbox.remove_entry(&entry.operation)
    };
    if entry.kind() == EntryKind::Notice {
        if is_bad(operation) {
            drafts::notice_failed(&profile.outbox, operation)?;
        }
        return forget();
    }
    // The owner is trying it again by hand.
    if operation.outcome() == Outcome::Reserved {
        return Ok(());
    }
    let is_news = entry.told != operation.outcome;
    if is_news {
        let fact = Fact::OutboxEnded { chat: entry.chat_id(), operation: operation.id.clone() };
        profile.archive.submit(Source::Live, vec![fact]).stored().await?;
        if let Some(question) = &entry.question {
            drafts::confirm(courier, entry, question, operation).await?;
        }
    }
    let forget_at_ms = entry.ended_at_ms.unwrap_or(0).saturating_add(KEEP_UNSENT_MS);
    if !is_bad(operation) || entry.is_dismissed || is_surplus || forget_at_ms <= now_ms() {
        return forget();
    }
    alarm.set(Some(forget_at_ms));
    if is_news {
        courier.contents().remove_files(&entry.operation);
        profile.outbox.note_in_entry(&entry.operation, |entry| entry.told = operation.outcome)?;
    }
    Ok(())
}
