//! The worker that empties the outbox: one message at a time for each chat, the oldest first.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinSet;
use wa_common::settings::ProfileSettings;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::Outcome;
use wad_archive::facts::{Fact, Source};
use wad_archive::ids::ChatId;
use wad_engine::Status;
use wad_outbox::queue::{Entry, Question};
use wad_outbox::{GrantId, HoldKind, Operation};
use wad_runtime::clock::now_ms;
use wad_runtime::{Clock, Lag, Supervision, Worker};

use super::courier::{Courier, is_passing};
use super::drafts;
use crate::alarm::Alarm;

/// So that one large file holds up no other chat.
const MAX_UNDER_WAY: usize = 4;
/// After this many attempts that got no answer, the outcome stays unknown.
const MAX_UNANSWERED: u32 = 5;
/// Of attempts in a row that failed on a live link, such as uploads.
const MAX_FAILURES: u32 = 12;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// How soon a message that is due looks at the link and the limits again.
const LOOK_AGAIN_MS: i64 = 500;
/// A message that could not be sent stays this long for a person to see, unless there are more.
const KEEP_UNSENT_MS: i64 = 7 * 24 * 3_600_000;
const MAX_KEPT_UNSENT: usize = 1000;

const LIMITS: &[Reason] = &[Reason::HourlyLimit, Reason::Pace, Reason::SlowDown];
/// Only a person, or the network, can end these.
const DEAD_LINK: &[Reason] = &[
    Reason::SessionMissing,
    Reason::LoggedOut,
    Reason::DeviceReplaced,
    Reason::ClientOutdated,
    Reason::EngineStopped,
    Reason::Unreachable,
];

pub struct Sender {
    courier: Courier,
    attempts: JoinSet<(Entry, Result<()>)>,
    /// The operations of `attempts`.
    under_way: HashSet<String>,
    /// By operation: how often in a row it has failed, and when it may be tried again.
    setbacks: HashMap<String, (u32, Duration)>,
    /// Until when a limit stops a grant's messages, or with `None` the owner's.
    limited: HashMap<Option<GrantId>, Duration>,
    /// What `limited` rests on.
    terms: Option<(ProfileSettings, Vec<HoldKind>)>,
}

impl Worker for Sender {
    fn name(&self) -> &str {
        "outbox"
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        let outbox = Arc::clone(&self.courier.profile.outbox);
        let mut progress = outbox.progress();
        let mut is_swept = false;
        while !self.courier.daemon.stopping.is_cancelled() {
            progress.mark_unchanged();
            let mut alarm = Alarm::default();
            if !outbox.store().is_damaged() {
                let entries = outbox.entries()?;
                if !std::mem::replace(&mut is_swept, true) {
                    self.courier.contents().sweep(entries.iter().map(|(entry, _)| entry));
                }
                self.round(entries, &supervision.clock, &mut alarm).await?;
            }
            tokio::select! {
                biased;
                Some(ended) = self.attempts.join_next() => {
                    let (entry, outcome) = ended.map_err(Error::bug)?;
                    self.conclude(&entry, outcome, &supervision.clock)?;
                }
                _ = progress.changed() => {}
                () = alarm.rings(&supervision.clock) => {}
            }
        }
        Ok(())
    }

    /// Counts the messages that are due.
    fn lag(&self) -> Lag {
        let outbox = Arc::clone(&self.courier.profile.outbox);
        Box::new(move || {
            let entries = outbox.entries().ok()?;
            Some(entries.iter().filter(|(entry, _)| entry.is_due(now_ms())).count() as u64)
        })
    }
}

impl Sender {
    pub fn new(courier: Courier) -> Self {
        Self {
            courier,
            attempts: JoinSet::new(),
            under_way: HashSet::new(),
            setbacks: HashMap::new(),
            limited: HashMap::new(),
            terms: None,
        }
    }

    async fn round(
        &mut self,
        entries: Vec<(Entry, Operation)>,
        clock: &Clock,
        alarm: &mut Alarm,
    ) -> Result<()> {
        if entries.is_empty() {
            self.setbacks.clear();
            return Ok(());
        }
        let outbox = Arc::clone(&self.courier.profile.outbox);
        let holds: Vec<_> = outbox.holds()?.iter().map(|hold| hold.kind).collect();
        let is_banned = holds.contains(&HoldKind::Ban);
        let terms = self.courier.profile.settings().ok().map(|settings| (settings, holds));
        if terms != self.terms {
            self.limited.clear();
            self.terms = terms;
        }
        let grants = outbox.grants()?;
        let mut surplus =
            entries.iter().filter(|(it, _)| it.has_ended()).count().saturating_sub(MAX_KEPT_UNSENT);
        let mut due = Vec::new();
        for (entry, operation) in entries {
            let now_ms = now_ms();
            let grant = entry.grant.as_ref().map(|own| grants.iter().find(|it| it.id == own.id));
            let end = if operation.is_sent() {
                Some((Outcome::Sent, None))
            } else if operation.unanswered >= MAX_UNANSWERED {
                Some((Outcome::OutcomeUnknown, None))
            } else if entry.has_expired(now_ms) {
                Some((Outcome::Expired, Some(Reason::MessageExpired)))
            } else if grant.is_some_and(|found| found.is_none()) {
                Some((Outcome::Refused, Some(Reason::GrantInvalid)))
            } else if grant.flatten().is_some_and(|grant| grant.has_expired(now_ms)) {
                Some((Outcome::Refused, Some(Reason::GrantExpired)))
            } else if is_banned && entry.is_due(now_ms) {
                Some((Outcome::Refused, Some(Reason::Banned)))
            } else {
                None
            };
            if self.under_way.contains(&entry.operation) {
                due.push(entry);
            } else if entry.has_ended() {
                self.wind_up(&entry, &operation, surplus > 0, alarm).await?;
                surplus = surplus.saturating_sub(1);
            } else if let Some((outcome, reason)) = end {
                self.end(&entry, outcome, reason.map(Reason::id))?;
                tokio::task::yield_now().await;
            } else if entry.is_due(now_ms) {
                alarm.set(Some(now_ms + LOOK_AGAIN_MS));
                due.push(entry);
            } else {
                alarm.set(entry.expires_at_ms);
                alarm.set(entry.send_at_ms.filter(|_| !entry.awaits_approval()));
                alarm.set(grant.flatten().and_then(|grant| grant.expires_at_ms));
                if let Some(question) = entry.question.as_ref().filter(|it| !it.is_put) {
                    self.put(&entry, question).await?;
                }
            }
        }
        if matches!(self.courier.profile.engine.status(), Status::Connected(_)) {
            self.start_first_of_each_chat(due, clock.now())?;
        }
        Ok(())
    }

    fn start_first_of_each_chat(&mut self, due: Vec<Entry>, now: Duration) -> Result<()> {
        let chats = self.current_ids(&due)?;
        let is_under_way = |entry: &&Entry| self.under_way.contains(&entry.operation);
        let mut taken: HashSet<_> =
            due.iter().filter(is_under_way).map(|it| &chats[&it.chat]).collect();
        for entry in due {
            let grant = entry.grant.as_ref().map(|grant| grant.id);
            let is_limited = self.limited.get(&grant).is_some_and(|until| *until > now);
            let is_set_back =
                self.setbacks.get(&entry.operation).is_some_and(|(_, until)| *until > now);
            let is_first = taken.insert(&chats[&entry.chat]);
            if is_first && !is_limited && !is_set_back && self.under_way.len() < MAX_UNDER_WAY {
                self.under_way.insert(entry.operation.clone());
                let courier = self.courier.clone();
                self.attempts.spawn(async move {
                    let sent =
                        std::panic::AssertUnwindSafe(courier.send(&entry)).catch_unwind().await;
                    (entry, sent.unwrap_or_else(|_| Err(Error::bug("a queued send panicked"))))
                });
            }
        }
        Ok(())
    }

    /// A chat can have been queued for under each of its ids.
    fn current_ids(&self, entries: &[Entry]) -> Result<HashMap<String, ChatId>> {
        self.courier.profile.archive.read(|reader| {
            let mut ids = HashMap::new();
            for entry in entries {
                if !ids.contains_key(&entry.chat) {
                    ids.insert(
                        entry.chat.clone(),
                        reader.party_or_unknown(&entry.chat_id())?.chat_id(),
                    );
                }
            }
            Ok(ids)
        })
    }

    /// Decides whether a failed attempt is the message's end. The next round sees a success.
    fn conclude(&mut self, entry: &Entry, outcome: Result<()>, clock: &Clock) -> Result<()> {
        self.under_way.remove(&entry.operation);
        let (failures, _) = self.setbacks.remove(&entry.operation).unwrap_or_default();
        let Err(error) = outcome else { return Ok(()) };
        if error.is_any(&[Reason::OutboxEnded, Reason::MessageExpired]) {
            return Ok(());
        }
        if error.is_any(LIMITS) && error.is_safe_to_retry() {
            let grant = entry.grant.as_ref().map(|grant| grant.id);
            self.limited.insert(grant, clock.now() + error.stated_wait().unwrap_or(LONGEST_PAUSE));
            return Ok(());
        }
        let is_connected = matches!(self.courier.profile.engine.status(), Status::Connected(_));
        let (failures, pause) = if is_passing(&error)
            || error.is_any(Reason::IN_DOUBT)
            || (!is_connected && !error.is_any(Reason::FROM_GUARDS))
        {
            (failures, error.stated_wait().unwrap_or(FIRST_PAUSE).min(LONGEST_PAUSE))
        } else if error.is_any(DEAD_LINK)
            || (error.is_safe_to_retry() && failures + 1 < MAX_FAILURES)
        {
            (failures + 1, (FIRST_PAUSE * 2_u32.pow(failures.min(MAX_FAILURES))).min(LONGEST_PAUSE))
        } else {
            let is_of_guard = error.is_any(Reason::FROM_GUARDS);
            let outcome = if is_of_guard { Outcome::Refused } else { Outcome::Failed };
            return self.end(entry, outcome, Some(error.reason()));
        };
        self.setbacks.insert(entry.operation.clone(), (failures, clock.now() + pause));
        Ok(())
    }

    fn end(&mut self, entry: &Entry, outcome: Outcome, reason: Option<&str>) -> Result<()> {
        self.setbacks.remove(&entry.operation);
        match self.courier.profile.outbox.end(&entry.operation, outcome, reason) {
            Err(error) if !error.is(Reason::OutboxEnded) => Err(error),
            _ => Ok(()),
        }
    }

    async fn put(&self, entry: &Entry, question: &Question) -> Result<()> {
        match drafts::ask(&self.courier, entry, question).await {
            Err(error) if is_passing(&error) => return Err(error),
            // It can still be approved at a terminal, and `doctor` says that it waits.
            Err(error) => {
                tracing::warn!(reason = error.reason(), "a draft was not put to the owner")
            }
            Ok(()) => {}
        }
        self.courier.profile.outbox.note_in_entry(&entry.operation, |entry| {
            if let Some(question) = &mut entry.question {
                question.is_put = true;
            }
        })
    }

    /// Makes an end known, and forgets the entry unless a person has yet to see it. A kill in
    /// between can repeat the line in the feed, and cannot lose it.
    async fn wind_up(
        &self,
        entry: &Entry,
        operation: &Operation,
        is_surplus: bool,
        alarm: &mut Alarm,
    ) -> Result<()> {
        let profile = &self.courier.profile;
        // The owner is trying it again by hand.
        if operation.outcome() == Outcome::Reserved {
            return Ok(());
        }
        let is_news = entry.told != operation.outcome;
        if is_news {
            let fact = Fact::OutboxEnded { chat: entry.chat_id(), operation: operation.id.clone() };
            profile.archive.submit(Source::Live, vec![fact]).stored().await?;
            if let Some(question) = &entry.question {
                drafts::confirm(&self.courier, entry, question, operation).await?;
            }
        }
        let forget_at_ms = entry.ended_at_ms.unwrap_or(0).saturating_add(KEEP_UNSENT_MS);
        if !super::is_bad(operation) || entry.is_dismissed || is_surplus || forget_at_ms <= now_ms()
        {
            self.courier.contents().remove(&entry.operation);
            return profile.outbox.remove_entry(&entry.operation);
        }
        alarm.set(Some(forget_at_ms));
        if is_news {
            self.courier.contents().remove_file(&entry.operation);
            profile
                .outbox
                .note_in_entry(&entry.operation, |entry| entry.told = operation.outcome)?;
        }
        Ok(())
    }
}
