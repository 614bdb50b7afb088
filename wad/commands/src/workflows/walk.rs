//! Carries out a scope's plan for one runner: commands and questions go through the pipeline, and
//! programs and files are left to the runner.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result, arguments};
use wa_proto::v1::{self, Call, Ticket};
use wa_proto::{Rpc, rpc};
use wad_archive::feed::Position;
use wad_outbox::{Fence, cursors};
use wad_profile::{Caller, Context, Origin};
use wad_workflow::gate::Asked;
use wad_workflow::lease::lease_lost;
use wad_workflow::plan::{Asking, Invocation, Move, Planner};
use wad_workflow::scope::{Fate, Scope};
use wad_workflow::sight::Sight;
use wad_workflow::store::{self, StoredScope};
use wad_workflow::{order, view};

use super::scopes;
use crate::answers;

const STEP_LIMIT: Duration = Duration::from_secs(30);
const RENEWALS_PER_LEASE: u32 = 5;

/// What came of the last move.
enum Outcome {
    Nothing,
    Ran(String, Result<Value>),
    Asked(String, Result<()>),
    Reported(Box<v1::ReportRequest>),
}

pub struct Walk<'a> {
    cx: &'a Context,
    stored: StoredScope,
    ticket: Ticket,
}

pub fn lease_length(cx: &Context) -> Duration {
    Duration::from_secs(cx.limits().workflow_lease.into())
}

pub fn ticket(cx: &Context, stored: &StoredScope) -> Ticket {
    Ticket {
        id: stored.scope.id.clone(),
        incarnation: stored.scope.incarnation.clone(),
        generation: stored.scope.generation,
        renew_every: Some((lease_length(cx) / RENEWALS_PER_LEASE).into()),
        gate: String::new(),
    }
}

/// The scope of a runner's ticket.
pub fn held(cx: &Context, ticket: &Ticket) -> Result<StoredScope> {
    let stored = StoredScope::find(&scopes(cx)?, &ticket.id)?;
    stored
        .filter(|it| it.scope.incarnation == ticket.incarnation)
        .ok_or_else(|| lease_lost(&quoted(&ticket.id), "purged"))
}

/// The whole scope, as this caller may see it.
pub fn shown(cx: &Context, stored: &StoredScope) -> Result<v1::Scope> {
    let now = Timestamp::now();
    cx.suggest_all(view::next_steps(cx.name()?, &stored.scope, now));
    view::full(&stored.scope, &stored.definition, now, &sight(cx, &stored.scope))
}

pub fn sight_of(cx: &Context) -> Sight {
    let grant = cx.caller.grant.as_ref().map(|grant| &grant.rules);
    Sight::of(&cx.limits().permissions, grant, &cx.call)
}

/// The same. The answer says so if it leaves something of the scope out.
pub fn sight(cx: &Context, scope: &Scope) -> Sight {
    let sight = sight_of(cx);
    if sight.withholds(scope) {
        let why = "Results, and what was made from them, are left out: they may hold the text of \
                   messages, which this caller is denied.";
        cx.missing("item", why, None);
    }
    sight
}

/// The answer for a scope that no walk holds: the scope, or the error of its failed step.
pub fn conclusion(cx: &Context, stored: &StoredScope) -> Result<v1::WalkAnswer> {
    if let Some(error) = view::fault(cx.name()?, &stored.scope, Timestamp::now(), &sight_of(cx)) {
        return Err(error);
    }
    Ok(v1::WalkAnswer {
        item: Some(shown(cx, stored)?),
        ticket: Some(ticket(cx, stored)),
        ..Default::default()
    })
}

pub fn may_exec(cx: &Context, scope: &Scope) -> Result<()> {
    let grant = cx.grant_of(scope.starter.grant.as_ref())?;
    cx.require_under(grant.as_deref(), rpc::WorkflowsExec::command())
}

/// Runs a command of a scope, under all that binds the caller of `cx` and the scope's starter.
pub async fn invoke(
    cx: &Context,
    scope: &Scope,
    invocation: Invocation,
    fence: Fence,
) -> Result<Value> {
    let Invocation { command, args, operation, timeout, .. } = invocation;
    let zone = TimeZone::get(&cx.call.time_zone).unwrap_or_else(|_| TimeZone::system());
    let args = arguments::normalise(command, args, &Timestamp::now().to_zoned_datetime(zone))?;
    let limit = cx.deadline.patience(timeout.unwrap_or(STEP_LIMIT));
    let call = Call {
        operation_id: operation.unwrap_or_default(),
        timeout: Some(limit.into()),
        agent: cx.call.agent || scope.starter.is_agent,
        ..cx.call.clone()
    };
    let caller = Caller {
        gone: cx.caller.gone.clone(),
        fence: Some(fence),
        grant: cx.grant_of(scope.starter.grant.as_ref())?,
        ..Caller::default()
    };
    cx.invoke(command, args, call, caller).await.map(order::command_result)
}

impl<'a> Walk<'a> {
    /// Walks a scope that the caller has just claimed.
    pub async fn begin(cx: &'a Context, stored: StoredScope) -> Result<v1::WalkAnswer> {
        let ticket = ticket(cx, &stored);
        cx.emit(&v1::WalkAnswer { ticket: Some(ticket.clone()), ..Default::default() }).await;
        Self { cx, stored, ticket }.go(Outcome::Nothing).await
    }

    /// Walks on after an order.
    pub async fn after(cx: &'a Context, mut report: v1::ReportRequest) -> Result<v1::WalkAnswer> {
        let ticket = report.ticket.take().unwrap_or_default();
        Self { cx, stored: held(cx, &ticket)?, ticket }.go(Outcome::Reported(report.into())).await
    }

    async fn go(mut self, mut outcome: Outcome) -> Result<v1::WalkAnswer> {
        loop {
            outcome = match self.advance(&outcome)? {
                Move::Stop => return conclusion(self.cx, &self.stored),
                Move::Order(order) => {
                    return Ok(v1::WalkAnswer {
                        ticket: Some(self.ticket),
                        order: Some(order),
                        ..Default::default()
                    });
                }
                Move::Run(run) => {
                    let step = run.step.clone();
                    Outcome::Ran(step, invoke(self.cx, &self.stored.scope, run, self.fence()).await)
                }
                Move::Ask(asking) => Outcome::Asked(asking.step.clone(), self.ask(asking).await),
            };
            // A runner that has died records nothing more, not even that.
            if self.cx.caller.gone.is_cancelled() {
                return Err(Error::new(Reason::Cancelled, "The runner went away."));
            }
            // A step that the daemon's stop cut short has not failed. The next daemon goes on.
            if self.cx.caller.origin == Origin::Scheduler {
                self.cx.deadline.check()?;
            }
        }
    }

    /// Records the last move and the start of the next together.
    fn advance(&mut self, outcome: &Outcome) -> Result<Move> {
        let may_exec = may_exec(self.cx, &self.stored.scope);
        let lease = lease_length(self.cx);
        let sight = sight_of(self.cx);
        let has_runner = self.cx.caller.origin != Origin::Scheduler;
        self.stored.update(|scope, definition, now| {
            scope.fence(&self.ticket)?;
            scope.renew(lease, now);
            let mut planner =
                Planner { scope, definition, may_exec: &may_exec, sight: &sight, has_runner, now };
            match outcome {
                Outcome::Ran(step, result) => planner.ran(step, result.clone()),
                Outcome::Reported(report) => planner.reported(report)?,
                // A question that may have arrived is not put again.
                Outcome::Asked(step, outcome)
                    if planner.scope.step_mut(step).write.fate == Fate::NeverLeft =>
                {
                    let unsent = || Error::bug("a question was taken, and did not leave");
                    planner.scope.fail(step, &outcome.clone().err().unwrap_or_else(unsent));
                }
                Outcome::Asked(..) | Outcome::Nothing => {}
            }
            Ok(planner.next_move())
        })
    }

    fn fence(&self) -> Fence {
        store::fence(self.ticket.clone())
    }

    async fn ask(&mut self, asking: Asking) -> Result<()> {
        let Asking { step, chat, from, text, operation } = asking;
        let starter = self.stored.scope.starter.grant.as_ref();
        let (from, feed_end) = self.cx.look_for(starter, |reader| {
            if starter.is_some() && reader.must_draft(&reader.resolve_target(&chat)?.id)? {
                let message = "A gate's question cannot be a draft. The scope's grant needs --write \
                               for the chat in `ask`.";
                return Err(Error::new(Reason::PermissionDenied, message).into());
            }
            let ids = from.iter().map(|name| Ok(reader.resolve_approver(name)?.id));
            Ok((
                ids.collect::<wad_archive::store::TxResult<Vec<_>>>()?,
                Position::end_of(&reader.header()?),
            ))
        })?;
        if from.is_empty() || !from.iter().all(|id| id.is_person()) {
            let message = "`ask.from` must name at least one person, and no group or channel.";
            return Err(Error::new(Reason::WorkflowInvalid, message));
        }
        let asked = Asked {
            from: from.iter().map(ToString::to_string).collect(),
            yes: self.cx.call.yes,
            permissions: self.cx.call.permissions.clone(),
            follow_ups: Vec::new(),
            reminders: Vec::new(),
        };
        // Stored before the question leaves, so that the quickest answer finds its gate.
        let listen = |tx: &redb::WriteTransaction| cursors::begin(tx, answers::NAME, feed_end);
        self.stored.update_with(listen, |scope, _, _| {
            scope.fence(&self.ticket)?;
            if let Some(gate) = &mut scope.step_mut(&step).gate {
                gate.asked = Some(asked.clone());
            }
            Ok(())
        })?;
        self.cx.keep_feed_for_cursors()?;
        let args = json!({"chat": chat, "text": text}).as_object().cloned().unwrap_or_default();
        let command = rpc::MessagesSend::command();
        invoke(
            self.cx,
            &self.stored.scope,
            Invocation { step, command, args, operation: Some(operation), timeout: None },
            self.fence(),
        )
        .await
        .map(drop)
    }
}
