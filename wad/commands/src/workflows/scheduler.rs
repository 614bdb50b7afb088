//! The worker that does for scopes what no caller is there for: deadlines, reminders, notices, and
//! the walks of detached scopes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use prost::Message;
use serde_json::json;
use tokio::task::JoinSet;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{Call, ResumeScopeRequest};
use wa_proto::{Rpc, rpc};
use wad_archive::store::disk::{self, RETRY_AFTER};
use wad_engine::Status;
use wad_profile::{Caller, Origin};
use wad_runtime::clock::now_ms;
use wad_runtime::{Clock, Lag, Supervision, Worker};
use wad_workflow::definition::EPILOGUE;
use wad_workflow::notices::Notice;
use wad_workflow::scope::Scope;
use wad_workflow::store::{self, StoredScope};
use wad_workflow::{plan, timers};

use super::scopes_of;
use crate::alarm::Alarm;
use crate::outbox::courier::{Courier, is_passing};

const MAX_WALKS: usize = 4;
/// How long a deadline waits for the link, over which a timely answer may still have to come.
const ANSWER_GRACE: Duration = Duration::from_secs(60);
const LOOK_AGAIN_MS: i64 = 250;
/// A notice that has not left by then is of no use.
const NOTICE_EXPIRES: &str = "1d";

pub struct Scheduler {
    courier: Courier,
    /// How many lines of the feed have not been searched for answers.
    unheard: Lag,
    walks: JoinSet<(String, Result<()>)>,
    /// The scopes of `walks`.
    walking: HashSet<String>,
    /// Since when a timer has waited for answers.
    held_since: Option<Duration>,
}

impl Worker for Scheduler {
    fn name(&self) -> &str {
        "scopes"
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        let outbox = Arc::clone(&self.courier.profile.outbox);
        let mut progress = outbox.progress();
        while !self.courier.daemon.stopping.is_cancelled() {
            progress.mark_unchanged();
            let mut alarm = Alarm::default();
            if !outbox.store().is_damaged() {
                self.round(&supervision.clock, &mut alarm).await?;
            }
            tokio::select! {
                biased;
                Some(ended) = self.walks.join_next() => {
                    let (id, outcome) = ended.map_err(Error::bug)?;
                    self.walking.remove(&id);
                    if let Err(error) = outcome {
                        self.walk_failed(&id, error)?;
                    }
                }
                _ = progress.changed() => {}
                () = alarm.rings(&supervision.clock) => {}
            }
        }
        Ok(())
    }
}

impl Scheduler {
    pub fn new(courier: Courier, unheard: Lag) -> Self {
        Self { courier, unheard, walks: JoinSet::new(), walking: HashSet::new(), held_since: None }
    }

    async fn round(&mut self, clock: &Clock, alarm: &mut Alarm) -> Result<()> {
        let scopes = scopes_of(&self.courier.profile);
        let mut is_held = false;
        for (id, at_ms) in store::agenda(&scopes)? {
            if at_ms > now_ms() {
                alarm.set(Some(at_ms));
                continue;
            }
            let visited = match StoredScope::find(&scopes, &id) {
                Ok(Some(stored)) => self.visit(stored, clock, alarm).await,
                other => other.map(|_| false),
            };
            match visited {
                Ok(waits) => is_held |= waits,
                Err(error) if is_passing(&error) => return Err(error.retry_after(RETRY_AFTER)),
                // One scope that cannot be read must not hold up all others.
                Err(error) => tracing::debug!(reason = error.reason(), "a scope was passed over"),
            }
        }
        if !is_held {
            self.held_since = None;
        }
        Ok(())
    }

    /// Tells whether a timer of the scope waits for answers.
    async fn visit(
        &mut self,
        mut stored: StoredScope,
        clock: &Clock,
        alarm: &mut Alarm,
    ) -> Result<bool> {
        let mut is_held = false;
        match stored.scope.next_timer() {
            Some(timer) if timer > Timestamp::now() => alarm.set(Some(timer.as_millisecond() + 1)),
            Some(_)
                if stored.scope.may_have_unread_answer() && !self.has_heard_all(clock).await? =>
            {
                alarm.set(Some(now_ms() + LOOK_AGAIN_MS));
                is_held = true;
            }
            Some(_) => stored.update(|scope, definition, now| {
                scope.run_timers(definition, now);
                Ok(())
            })?,
            None => {}
        }
        for notice in stored.scope.notices.clone() {
            self.queue(&stored.scope, &notice).await?;
            stored.update(|scope, _, _| {
                scope.notices.retain(|other| other.operation != notice.operation);
                Ok(())
            })?;
        }
        if self.walking.contains(&stored.scope.id) {
            return Ok(is_held);
        }
        if stored.scope.is_with_daemon() {
            // That walk is not among ours, so it ended with an earlier daemon or with an error.
            stored.update(|scope, _, _| {
                if scope.is_with_daemon() {
                    scope.release();
                }
                Ok(())
            })?;
        }
        if stored.scope.is_for_daemon(Timestamp::now()) && self.walking.len() < MAX_WALKS {
            self.walking.insert(stored.scope.id.clone());
            let courier = self.courier.clone();
            self.walks.spawn(async move {
                (stored.scope.id.clone(), walk(&courier, &stored.scope).await)
            });
        }
        Ok(is_held)
    }

    /// Whether every answer that was given so far has been recorded, or is not worth waiting for.
    async fn has_heard_all(&mut self, clock: &Clock) -> Result<bool> {
        let profile = &self.courier.profile;
        if matches!(profile.engine.status(), Status::Connected(_)) {
            profile.archive.flush().await?;
            if (self.unheard)() == Some(0) {
                return Ok(true);
            }
        }
        Ok(clock.now().saturating_sub(*self.held_since.get_or_insert(clock.now())) >= ANSWER_GRACE)
    }

    /// Hands a notice to the outbox. One that a guard refuses is in the journal, and is dropped.
    async fn queue(&self, scope: &Scope, notice: &Notice) -> Result<()> {
        let Courier { daemon, profile } = &self.courier;
        let Some(question) = profile.outbox.operation(&notice.question)? else { return Ok(()) };
        let chat = question.chat_id();
        let queued = async {
            let grant = profile.grant_of(scope.starter.grant.as_ref())?;
            let mut arguments = json!({
                "chat": chat.as_str(),
                "text": notice.text,
                "queue": true,
                "expires": NOTICE_EXPIRES,
            });
            // A grant may write where it cannot read, and so cannot quote.
            let reads = grant.as_ref().map_or(Ok(true), |grant| grant.reads(profile, &chat))?;
            if reads && self.courier.holds_message(&chat, question.message_id())? {
                arguments["reply_to"] = question.message_id().into();
            }
            let call = Call {
                profile: profile.name.to_string(),
                operation_id: notice.operation.clone(),
                yes: notice.yes,
                permissions: notice.permissions.clone(),
                ..Call::default()
            };
            let send = rpc::MessagesSend::command();
            let arguments = arguments.as_object().cloned().unwrap_or_default();
            let arguments = wa_common::arguments::normalise(send, arguments, &Default::default())?;
            Arc::clone(daemon)
                .invoke(send, arguments, call, Caller { grant, ..Caller::default() })
                .await
        };
        match queued.await {
            Err(error) if is_passing(&error) => return Err(error),
            Err(error) => {
                tracing::warn!(reason = error.reason(), "a notice about a gate was not queued")
            }
            Ok(_) => {}
        }
        Ok(())
    }

    /// A failed step is in the scope already. What kept the walk from starting, or from recording
    /// its end, fails the scope here, or it would be tried for ever.
    fn walk_failed(&self, id: &str, error: Error) -> Result<()> {
        if error.is_any(&[Reason::LeaseHeld, Reason::LeaseLost]) {
            return Ok(());
        }
        let Some(mut stored) = StoredScope::find(&scopes_of(&self.courier.profile), id)? else {
            return Ok(());
        };
        let is_ours = |scope: &Scope, now| scope.is_for_daemon(now) || scope.is_with_daemon();
        if !is_ours(&stored.scope, Timestamp::now()) {
            return Ok(());
        }
        if is_passing(&error) || disk::is_damage(&error) {
            return Err(error.retry_after(RETRY_AFTER));
        }
        stored.update(|scope, definition, now| {
            if is_ours(scope, now) {
                let node = plan::position(scope, definition).first().map(|node| node.name.clone());
                scope.fail(node.as_deref().unwrap_or(EPILOGUE), &error);
            }
            Ok(())
        })
    }
}

/// Resumes a scope as its starter would.
async fn walk(courier: &Courier, scope: &Scope) -> Result<()> {
    let terms = scope.detached.clone().unwrap_or_default();
    let call = Call {
        profile: courier.profile.name.to_string(),
        yes: terms.yes,
        allow_dangerous: terms.allow_dangerous,
        permissions: terms.permissions,
        time_zone: terms.time_zone,
        agent: scope.starter.is_agent,
        ..Call::default()
    };
    let request = ResumeScopeRequest {
        call: Some(call),
        id: Some(scope.id.clone()),
        runner: timers::DAEMON.to_owned(),
        only_if_ready: true,
        ..Default::default()
    };
    let grant = courier.profile.grant_of(scope.starter.grant.as_ref())?;
    let caller = Caller { grant, origin: Origin::Scheduler, ..Caller::default() };
    let resume = rpc::WorkflowsResume::command();
    Arc::clone(&courier.daemon).run(resume, request.encode_to_vec().into(), caller).await.map(drop)
}
