//! The worker that empties the outbox: one message at a time for each chat, the oldest first.

use std::collections::{HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinSet;
use wa_common::settings::ProfileSettings;
use wa_common::{Error, Reason, Result, details};
use wa_proto::v1::Outcome;
use wad_archive::ids::ChatId;
use wad_archive::store::disk::RETRY_AFTER;
use wad_engine::Status;
use wad_outbox::queue::{Entry, EntryKind, Question};
use wad_outbox::{GrantId, HoldKind, Operation};
use wad_runtime::clock::now_ms;
use wad_runtime::{Clock, Lag, Supervision, Worker};

use super::courier::{Courier, is_passing};
use super::{drafts, ends};
use crate::alarm::Alarm;

/// So that one large file holds up no other chat.
const MAX_UNDER_WAY: usize = 4;
/// Of attempts in a row that failed on a live link, such as uploads.
const MAX_FAILURES: u32 = 12;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// How soon a message that is due looks at the link and the limits again.
const LOOK_AGAIN_MS: i64 = 500;
/// Of those that could not be sent, and wait for a person to see that.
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
    /// By operation.
    setbacks: HashMap<String, Setback>,
    /// Until when a limit stops the messages that share it.
    limited: HashMap<Allowance, Duration>,
    /// What `limited` rests on.
    terms: Option<(ProfileSettings, Vec<HoldKind>)>,
}

struct Setback {
    /// In a row.
    failures: u32,
    until: Duration,
}

/// Whose limits a message is under.
#[derive(PartialEq, Eq, Hash)]
enum Allowance {
    Owner,
    Grant(GrantId),
    Daemon,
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
                let round = self.round(entries, &supervision.clock, &mut alarm).await;
                round.map_err(|error| {
                    if is_passing(&error) { error.retry_after(RETRY_AFTER) } else { error }
                })?;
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
            let grant =
                grants.iter().find(|grant| Some(grant.id) == entry.grant.as_ref().map(|it| it.id));
            if self.under_way.contains(&entry.operation) {
                due.push(entry);
            } else if entry.has_ended() {
                ends::wind_up(&self.courier, &entry, &operation, surplus > 0, alarm).await?;
                surplus = surplus.saturating_sub(1);
            } else if let Some((outcome, reason)) = ends::due(&entry, &operation, grant, is_banned)
            {
                self.end(&entry, outcome, reason.map(Reason::id))?;
                tokio::task::yield_now().await;
            } else if entry.is_due(now_ms) {
                alarm.set(Some(now_ms + LOOK_AGAIN_MS));
                due.push(entry);
            } else {
                alarm.set(entry.expires_at_ms);
                if !entry.awaits_approval() {
                    alarm.set(entry.send_at_ms);
                }
                alarm.set(grant.and_then(|grant| grant.expires_at_ms));
                if let Some(question) = entry.question.as_ref().filter(|it| !it.is_put) {
                    self.put(&entry, question, clock).await?;
                    alarm.set(Some(now_ms + LOOK_AGAIN_MS));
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
        // A question does not wait behind the owner's own messages to its chat.
        let line = |entry: &Entry| (&chats[&entry.chat], entry.kind() == EntryKind::Notice);
        let is_under_way = |entry: &&Entry| self.under_way.contains(&entry.operation);
        let mut taken: HashSet<_> = due.iter().filter(is_under_way).map(line).collect();
        for entry in due {
            let is_first = taken.insert(line(&entry));
            let is_limited =
                self.limited.get(&Allowance::of(&entry)).is_some_and(|until| *until > now);
            let must_wait = is_limited || self.is_set_back(&entry, now);
            if is_first && !must_wait && self.under_way.len() < MAX_UNDER_WAY {
                self.under_way.insert(entry.operation.clone());
                let courier = self.courier.clone();
                self.attempts.spawn(async move {
                    let sent = AssertUnwindSafe(courier.send(&entry)).catch_unwind().await;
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
        let failures = self.setbacks.remove(&entry.operation).map_or(0, |setback| setback.failures);
        let Err(error) = outcome else { return Ok(()) };
        if error.is_any(&[Reason::OutboxEnded, Reason::MessageExpired]) {
            return Ok(());
        }
        if error.is_any(LIMITS) && error.is_safe_to_retry() {
            let until = clock.now() + error.stated_wait().unwrap_or(LONGEST_PAUSE);
            if error.get(details::COST).is_some_and(|cost| cost > 1) {
                // The hour may still have room for single messages.
                self.set_back(entry, failures, until);
            } else {
                self.limited.insert(Allowance::of(entry), until);
            }
            return Ok(());
        }
        if error.is_any(Reason::FROM_GUARDS) {
            return self.end(entry, Outcome::Refused, Some(error.reason()));
        }
        let is_connected = matches!(self.courier.profile.engine.status(), Status::Connected(_));
        // Beside a live link, it is the media host that cannot be reached or has stalled.
        let is_of_upload = entry.has_file && error.is_any(&[Reason::Unreachable, Reason::TimedOut]);
        let is_outage =
            is_passing(&error) || error.is_any(DEAD_LINK) || error.is_any(Reason::IN_DOUBT);
        if !is_connected || (is_outage && !is_of_upload) {
            let pause = error.stated_wait().unwrap_or(FIRST_PAUSE).min(LONGEST_PAUSE);
            self.set_back(entry, failures, clock.now() + pause);
        } else if error.is_safe_to_retry() && failures + 1 < MAX_FAILURES {
            let pause = (FIRST_PAUSE * 2_u32.pow(failures)).min(LONGEST_PAUSE);
            self.set_back(entry, failures + 1, clock.now() + pause);
        } else {
            self.end(entry, Outcome::Failed, Some(error.reason()))?;
        }
        Ok(())
    }

    fn end(&mut self, entry: &Entry, outcome: Outcome, reason: Option<&str>) -> Result<()> {
        self.setbacks.remove(&entry.operation);
        match self.courier.profile.outbox.end(&entry.operation, outcome, reason) {
            Err(error) if !error.is(Reason::OutboxEnded) => Err(error),
            _ => Ok(()),
        }
    }

    /// A draft that cannot be put now holds up no other message.
    async fn put(&mut self, entry: &Entry, question: &Question, clock: &Clock) -> Result<()> {
        if self.is_set_back(entry, clock.now()) {
            return Ok(());
        }
        match drafts::ask(&self.courier, entry, question).await {
            Err(error) if is_passing(&error) => {
                self.set_back(entry, 0, clock.now() + RETRY_AFTER);
                Ok(())
            }
            Err(error) => {
                drafts::note_unasked(&self.courier.profile.outbox, &entry.operation, error.reason())
            }
            Ok(()) => Ok(()),
        }
    }

    fn set_back(&mut self, entry: &Entry, failures: u32, until: Duration) {
        self.setbacks.insert(entry.operation.clone(), Setback { failures, until });
    }

    fn is_set_back(&self, entry: &Entry, now: Duration) -> bool {
        self.setbacks.get(&entry.operation).is_some_and(|setback| setback.until > now)
    }
}

impl Allowance {
    fn of(entry: &Entry) -> Self {
        match &entry.grant {
            Some(grant) => Self::Grant(grant.id),
            None if entry.kind() == EntryKind::Notice => Self::Daemon,
            None => Self::Owner,
        }
    }
}
