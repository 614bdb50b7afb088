//! The worker of one webhook: it follows the feed, and posts one event at a time.

use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use wa_common::{Error, Reason, Result};
use wa_proto::{Named, Time, v1};
use wad_archive::feed::Position;
use wad_archive::records::Change;
use wad_outbox::webhooks::{FailedEvent, Webhook};
use wad_outbox::{Journal, cursors};
use wad_profile::{FeedCursor, Profile};
use wad_runtime::clock::now_ms;
use wad_runtime::{Clock, Lag, Supervision, Worker};

use super::definition::Definition;
use super::endpoint::{self, Endpoint, Event, Outcome};
use super::retries::{self, MAX_SET_ASIDE};
use super::rights;
use crate::feed::Filter;

/// Storing the cursor costs an fsync. After a kill, the deliveries of this long are made again.
const CHECKPOINT_AFTER: Duration = Duration::from_secs(1);
/// Nothing tells of a change to the settings.
const ASK_SETTINGS_EVERY: Duration = Duration::from_secs(5);

pub struct Deliverer {
    profile: Arc<Profile>,
    name: String,
    /// As it was last read or written.
    webhook: Webhook,
    cursor: FeedCursor,
    client: Agent,
    /// Deliveries since the last checkpoint, and the time of day of the last.
    unsaved: u64,
    delivered_at_ms: Option<i64>,
    /// These three are times of the worker's clock.
    checkpoint_at: Option<Duration>,
    failed_at: Option<Duration>,
    next_attempt_at: Duration,
}

/// A webhook's definition, ready for use.
struct Route {
    endpoint: Endpoint,
    filter: Filter,
}

/// What a round leaves to do.
enum Next {
    More,
    AwaitFeed,
    AwaitAttempt,
    AwaitOwner,
}

impl Worker for Deliverer {
    fn name(&self) -> &str {
        &self.name
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        let clock = &supervision.clock;
        let mut commits = self.profile.archive.commits();
        let mut changes = self.profile.outbox.webhook_changes();
        let mut route = None;
        loop {
            commits.mark_unchanged();
            changes.mark_unchanged();
            match self.profile.outbox.webhook(&self.webhook.name)? {
                Some(stored) if stored.id == self.webhook.id => self.webhook = stored,
                _ => {
                    supervision.retire();
                    return Ok(());
                }
            }
            let route = match &route {
                Some(route) => route,
                None => route.insert(self.route()?),
            };
            let next = match self.round(route, clock).await {
                Err(error) if error.is_any(&[Reason::GrantInvalid, Reason::GrantExpired]) => {
                    supervision.set_failure(Some(error));
                    Next::AwaitOwner
                }
                Err(error) if error.is(Reason::PermissionDenied) => {
                    self.next_attempt_at = clock.now().saturating_add(ASK_SETTINGS_EVERY);
                    Next::AwaitAttempt
                }
                next => next?,
            };
            if self.checkpoint_at.is_some_and(|at| at <= clock.now()) {
                self.save(|_| {})?;
            }
            tokio::select! {
                () = tokio::task::yield_now(), if matches!(next, Next::More) => {}
                changed = commits.changed(), if matches!(next, Next::AwaitFeed) => {
                    changed.map_err(Error::bug)?;
                }
                () = clock.sleep_until(self.next_attempt_at), if matches!(next, Next::AwaitAttempt) => {}
                () = clock.sleep_until(self.checkpoint_at.unwrap_or_default()), if self.checkpoint_at.is_some() => {}
                changed = changes.changed() => changed.map_err(Error::bug)?,
            }
        }
    }

    async fn clean_up(&mut self) {
        if self.unsaved > 0 {
            // If this fails, those events are delivered again.
            self.save(|_| {}).ok();
        }
    }

    fn lag(&self) -> Lag {
        self.cursor.lag()
    }
}

impl Deliverer {
    pub fn new(profile: &Arc<Profile>, webhook: Webhook) -> Self {
        Self {
            profile: Arc::clone(profile),
            name: webhook.worker_name(),
            cursor: FeedCursor::new(Arc::clone(profile), &webhook.cursor_name()),
            client: endpoint::client(),
            unsaved: 0,
            delivered_at_ms: None,
            checkpoint_at: None,
            failed_at: None,
            next_attempt_at: Duration::ZERO,
            webhook,
        }
    }

    fn route(&self) -> Result<Route> {
        let Definition { endpoint, criteria } = Definition::load(&self.profile, &self.webhook)?;
        let grant = self.webhook.grant.as_ref().map(|grant| grant.id);
        let journal = Journal::new(Arc::clone(&self.profile.outbox), grant);
        Ok(Route { endpoint, filter: Filter::new(criteria, journal) })
    }

    async fn round(&mut self, route: &Route, clock: &Clock) -> Result<Next> {
        let asked = self.webhook.retries_asked;
        if asked != self.webhook.retries_done {
            self.retry(route, clock).await?;
            self.save(|stored| stored.retries_done = asked)?;
            Ok(Next::More)
        } else if self.webhook.is_disabled {
            Ok(Next::AwaitOwner)
        } else if clock.now() < self.next_attempt_at {
            Ok(Next::AwaitAttempt)
        } else {
            self.deliver_next(route, clock).await
        }
    }

    async fn retry(&mut self, route: &Route, clock: &Clock) -> Result<()> {
        self.next_attempt_at = Duration::ZERO;
        let Some(waiting) = self.webhook.waiting.clone() else {
            return self.deliver_set_aside(route, clock).await;
        };
        if self.webhook.set_aside.iter().any(|event| event.cursor == waiting.cursor) {
            self.cursor.pass(Position::parse(&waiting.cursor)?)?;
            return self.end_wait();
        }
        // An attempt counts up, and the loop ends. Lines before it may have to be passed first.
        while self.webhook.waiting.as_ref() == Some(&waiting) {
            self.deliver_next(route, clock).await?;
        }
        if self.webhook.waiting.is_none() {
            self.deliver_set_aside(route, clock).await?;
        }
        Ok(())
    }

    /// Each attempt reads its line anew, so that deleted text does not leave after all.
    async fn deliver_next(&mut self, route: &Route, clock: &Clock) -> Result<Next> {
        let grant = rights(&self.profile, &self.webhook)?;
        let waiting = self.webhook.waiting.as_ref().map(|event| Position::parse(&event.cursor));
        let waiting = waiting.transpose()?;
        let found = self.cursor.find(grant.as_deref(), |reader, at, change| {
            // It did fit once, whatever an edit has made of it.
            let line = if Some(at) == waiting {
                route.filter.shown(reader, at, change)?
            } else {
                route.filter.line(reader, at, change)?
            };
            Ok(line.map(|line| (line, change.clone())))
        })?;
        let (at, (line, change)) = match found {
            Some((at, Some(found))) => (at, found),
            Some((at, None)) => {
                self.cursor.pass(at)?;
                return Ok(Next::More);
            }
            None => {
                self.end_wait()?;
                return Ok(Next::AwaitFeed);
            }
        };
        let outcome = route.endpoint.post(&self.client, &event(&line, &change)).await?;
        if outcome.is_accepted() {
            self.count_delivery(clock);
            self.cursor.pass(at)?;
            self.end_wait()?;
            return Ok(Next::More);
        }
        let first_failure = FailedEvent {
            cursor: line.cursor,
            change,
            chat_id: line.chat_id,
            since_ms: now_ms(),
            ..FailedEvent::default()
        };
        self.note_failure(first_failure, &outcome, clock)?;
        Ok(Next::More)
    }

    fn note_failure(
        &mut self,
        first_failure: FailedEvent,
        outcome: &Outcome,
        clock: &Clock,
    ) -> Result<()> {
        let mut event = match self.webhook.waiting.clone() {
            Some(earlier) if earlier.cursor == first_failure.cursor => earlier,
            _ => first_failure,
        };
        let waited = self.failed_at.map(|then| clock.now().saturating_sub(then));
        self.failed_at = Some(clock.now());
        retries::count(&mut event, outcome, waited.unwrap_or_default());
        if event.attempts == 1 {
            let profile = &self.profile.name;
            tracing::warn!(%profile, worker = self.name, status = event.status, "a delivery failed");
        }
        if retries::is_hopeless(&event) && self.webhook.set_aside.len() < MAX_SET_ASIDE {
            // The state that `--skip` leaves. The next round moves the cursor.
            return self.save(|stored| {
                stored.waiting = Some(event.clone());
                stored.set_aside.push(event);
                stored.retries_asked = stored.retries_asked.wrapping_add(1);
            });
        }
        let pause = retries::pause(&event, outcome);
        self.next_attempt_at = clock.now().saturating_add(pause);
        self.save(|stored| {
            stored.waiting = Some(event);
            stored.is_disabled = retries::asks_to_stop(outcome);
            stored.next_attempt_at_ms = Some(now_ms() + pause.as_millis() as i64);
        })
    }

    fn end_wait(&mut self) -> Result<()> {
        if self.webhook.waiting.is_none() {
            return Ok(());
        }
        self.save(|stored| {
            stored.waiting = None;
            stored.is_disabled = false;
            stored.next_attempt_at_ms = None;
        })
    }

    /// Tries each once, unless the endpoint stops answering.
    async fn deliver_set_aside(&mut self, route: &Route, clock: &Clock) -> Result<()> {
        for mut failed in self.webhook.set_aside.clone() {
            let at = Position::parse(&failed.cursor)?;
            let grant = rights(&self.profile, &self.webhook)?;
            let line = self.profile.read_for(grant.as_deref(), |reader| {
                // After a restore, its numbers stand for other chats.
                match at.lines_until(Position::end_of(&reader.header()?)) {
                    Some(_) => route.filter.shown(reader, at, &failed.change),
                    None => Ok(None),
                }
            })?;
            let Some(line) = line else { continue };
            let outcome = route.endpoint.post(&self.client, &event(&line, &failed.change)).await?;
            if outcome.is_accepted() {
                self.count_delivery(clock);
            }
            retries::count(&mut failed, &outcome, Duration::ZERO);
            let updated = self.profile.outbox.update_webhook(&self.webhook, |_, stored| {
                let place = stored.set_aside.iter().position(|it| it.cursor == failed.cursor);
                match place {
                    Some(place) if outcome.is_accepted() => drop(stored.set_aside.remove(place)),
                    Some(place) => stored.set_aside[place] = failed,
                    None => {}
                }
                Ok(())
            })?;
            if updated.is_none() || outcome.status().is_none() {
                break;
            }
        }
        Ok(())
    }

    fn count_delivery(&mut self, clock: &Clock) {
        self.unsaved += 1;
        self.delivered_at_ms = Some(now_ms());
        self.checkpoint_at.get_or_insert(clock.now().saturating_add(CHECKPOINT_AFTER));
    }

    /// Stores a change, together with the cursor and the count of deliveries.
    fn save(&mut self, change: impl FnOnce(&mut Webhook)) -> Result<()> {
        let position = self.cursor.position()?;
        let updated = self.profile.outbox.update_webhook(&self.webhook, |tx, stored| {
            stored.delivered += self.unsaved;
            stored.delivered_at_ms = self.delivered_at_ms.or(stored.delivered_at_ms);
            change(stored);
            match position {
                Some(position) => cursors::save(tx, &stored.cursor_name(), position),
                None => Ok(()),
            }
        })?;
        match updated {
            Some(updated) => self.webhook = updated,
            // It was removed, which the next round finds out.
            None => self.webhook.waiting = None,
        }
        self.unsaved = 0;
        self.checkpoint_at = None;
        self.profile.keep_feed_for_cursors()
    }
}

fn event(line: &v1::Change, change: &Change) -> Event {
    // A line that an earlier release wrote has no time of its own.
    let at = Time::from_seconds(change.at.unwrap_or_else(|| now_ms() / 1000));
    Event::new(&line.cursor, line.event().name(), at, line)
}
