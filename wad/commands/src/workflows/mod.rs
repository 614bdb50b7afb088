//! The workflow verbs.

mod runners;
mod scheduler;
mod walk;

use std::sync::Arc;

use jiff::Timestamp;
use tokio::task::block_in_place;
use wa_common::error::quoted;
use wa_common::workflow::declared_name;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::ScopeState::{
    self, Abandoned, Cancelled, Completed, Failed, Ready, Running, Stalled, Waiting,
};
use wa_proto::{Named, Rpc, rpc, v1};
use wad_outbox::Journal;
use wad_profile::{Context, Profile};
use wad_workflow::gate::{self, Amendment};
use wad_workflow::plan::Move;
use wad_workflow::scope::{Detached, Scope, Starter, Status};
use wad_workflow::store::{self, Scopes, StoredScope};
use wad_workflow::{start, tool, view};

pub use self::scheduler::Scheduler;
use self::walk::Walk;
use crate::Handler;
use crate::paging::Pager;

const LIVE: [ScopeState; 4] = [Waiting, Ready, Running, Abandoned];
const FINISHED: [ScopeState; 4] = [Completed, Stalled, Failed, Cancelled];
const MAX_CANDIDATES: usize = 10;
const MAX_DETACHED: usize = 1000;
const MAX_PURGED_IDS: usize = 1000;

pub fn scopes_of(profile: &Profile) -> Scopes {
    Scopes {
        profile: profile.name.clone(),
        journal: Journal::new(Arc::clone(&profile.outbox), None),
    }
}

fn scopes(cx: &Context) -> Result<Scopes> {
    Ok(Scopes { profile: cx.name()?.clone(), journal: cx.journal()? })
}

/// The detached scopes in these states, oldest first.
pub fn detached_in(cx: &Context, states: &[ScopeState]) -> Result<Vec<Scope>> {
    let is_detached = |scope: &Scope| scope.detached.is_some();
    let found =
        store::select(&scopes(cx)?, states, None, MAX_DETACHED, Timestamp::now(), is_detached)?;
    Ok(found.into_iter().rev().map(|(_, scope)| scope).collect())
}

/// The terms on which the daemon is to go on, if the caller asks for that and may resume.
fn detached(cx: &Context, request: &v1::RunWorkflowRequest) -> Result<Option<Detached>> {
    if !request.detach {
        return Ok(None);
    }
    cx.require(rpc::WorkflowsResume::command())?;
    Ok(Some(Detached {
        yes: cx.call.yes,
        allow_dangerous: cx.call.allow_dangerous,
        permissions: cx.call.permissions.clone(),
        time_zone: cx.call.time_zone.clone(),
        needs_runner: false,
    }))
}

impl Handler for rpc::WorkflowsRun {
    async fn handle(cx: &Arc<Context>, request: v1::RunWorkflowRequest) -> Result<v1::WalkAnswer> {
        let scopes = scopes(cx)?;
        let id = request.wf_run_id.as_deref();
        let given = gate::given(request.input.as_ref(), &[])?;
        let detached = detached(cx, &request)?;
        let mut stored = loop {
            if let Some(stored) = id.map(|id| StoredScope::find(&scopes, id)).transpose()?.flatten()
            {
                break stored;
            }
            let (mut scope, definition) = block_in_place(|| start::new_scope(&request))?;
            scope.detached.clone_from(&detached);
            scope.starter = Starter { is_agent: cx.call.agent, grant: cx.grant_ref() };
            scope.claim(&request.runner, walk::lease_length(cx), Timestamp::now())?;
            if let Some(stored) = StoredScope::create(&scopes, scope, definition, &request.source)?
            {
                return Walk::begin(cx, stored).await;
            }
        };
        // Otherwise a grant could take an id first, and have its own file run in the owner's place.
        if stored.scope.starter.grant != cx.grant_ref() {
            return Err(store::taken(&stored.scope.id));
        }
        belongs(&stored.scope, declared_name(&request.source).as_deref().unwrap_or_default())?;
        if request.input.is_some()
            && stored.definition.input.with_defaults(&given) != stored.scope.input
        {
            let message = format!(
                "{} was started with another input. Give this run an id of its own.",
                stored.scope.id
            );
            return Err(Error::new(Reason::WorkflowConflict, message));
        }
        if detached.is_some() && stored.scope.detached.is_none() {
            stored.update(|scope, _, _| {
                scope.detached.clone_from(&detached);
                // An agent that detaches the owner's scope does not get the owner's runner by that.
                scope.starter.is_agent |= cx.call.agent;
                Ok(())
            })?;
        }
        // Walking past an answered gate is resuming, whatever the verb.
        if stored.scope.state(Timestamp::now()) == Ready {
            cx.require(rpc::WorkflowsResume::command())?;
        }
        resume(cx, stored, &v1::ResumeScopeRequest { runner: request.runner, ..Default::default() })
            .await
    }
}

impl Handler for rpc::WorkflowsResume {
    async fn handle(cx: &Arc<Context>, request: v1::ResumeScopeRequest) -> Result<v1::WalkAnswer> {
        if request.input.is_some() {
            cx.require(rpc::WorkflowsAnswer::command())?;
        }
        let states =
            [Waiting, Ready, Failed].into_iter().chain(request.retry_epilogue.then_some(Stalled));
        let stored = choose(
            cx,
            request.id.as_deref(),
            request.workflow.as_deref(),
            &[&states.collect::<Vec<_>>()],
        )?;
        resume(cx, stored, &request).await
    }
}

/// The answer and the claim are stored together, so a refused `resume` records nothing.
async fn resume(
    cx: &Context,
    mut stored: StoredScope,
    request: &v1::ResumeScopeRequest,
) -> Result<v1::WalkAnswer> {
    let input = request.input.as_ref().map(|input| gate::given(Some(input), &[])).transpose()?;
    let is_claimed = stored.update(|scope, definition, now| {
        scope.refuse_taken(now)?;
        if request.only_if_ready && scope.state(now) != Ready {
            return Err(Error::new(Reason::LeaseHeld, "Another runner came first."));
        }
        if let Some(fields) = input.clone() {
            let gate = request.gate.clone().map_or_else(|| scope.only_pending(), Ok)?;
            scope.amend(&gate, definition, &Amendment::of(fields))?;
        }
        let is_over = scope.status == Status::Completed
            || (scope.status == Status::Stalled && !request.retry_epilogue);
        if !is_over {
            scope.claim(&request.runner, walk::lease_length(cx), now)?;
        }
        Ok(!is_over)
    })?;
    if is_claimed { Walk::begin(cx, stored).await } else { walk::conclusion(cx, &stored) }
}

impl Handler for rpc::WorkflowsList {
    async fn handle(cx: &Arc<Context>, request: v1::ListScopesRequest) -> Result<v1::ScopeList> {
        let mut pager = Pager::new(request.paging.as_ref())?;
        let now = Timestamp::now();
        let states = match request.state() {
            ScopeState::Unspecified if request.finished => [LIVE, FINISHED].concat(),
            ScopeState::Unspecified => LIVE.to_vec(),
            one => vec![one],
        };
        let wanted = |scope: &Scope| {
            is_of(scope, request.workflow.as_deref())
                && request
                    .blocked_on
                    .as_ref()
                    .is_none_or(|name| scope.pending().any(|(_, gate)| gate.name == *name))
        };
        let found = store::select(
            &scopes(cx)?,
            &states,
            pager.after.as_ref(),
            pager.wanted(),
            now,
            wanted,
        )?;
        // A filter that found something is a name, so the next step may spell it.
        for (argument, name) in
            [("workflow", &request.workflow), ("blocked_on", &request.blocked_on)]
        {
            if let Some(name) = name {
                pager.resolved(argument, name);
            }
        }
        let rows = found.into_iter().map(|(place, scope)| (place, view::summary(&scope, now)));
        let (items, page) = pager.finish(cx, rows.collect());
        if items.is_empty() && states == LIVE {
            cx.suggest(cx.step(rpc::WorkflowsList, &["--finished"], "To see failed ones too"));
        }
        Ok(v1::ScopeList { items, page, notes: None })
    }
}

impl Handler for rpc::WorkflowsShow {
    async fn handle(cx: &Arc<Context>, request: v1::ShowScopeRequest) -> Result<v1::ScopeAnswer> {
        let stored =
            choose(cx, request.id.as_deref(), request.workflow.as_deref(), &[&LIVE, &FINISHED])?;
        Ok(v1::ScopeAnswer { item: Some(walk::shown(cx, &stored)?), notes: None })
    }
}

impl Handler for rpc::WorkflowsAnswer {
    async fn handle(cx: &Arc<Context>, request: v1::AnswerGateRequest) -> Result<v1::GateAnswer> {
        let amendment = amendment(&request)?;
        let mut stored = StoredScope::open(&scopes(cx)?, &request.id)?;
        let name = &request.gate;
        if let Some(amendment) = &amendment {
            stored.update(|scope, definition, _| scope.amend(name, definition, amendment))?;
        }
        let StoredScope { scope, definition, .. } = &stored;
        let (step, gate) = scope.reached(name, definition)?;
        cx.suggest_all(view::next_steps(cx.name()?, scope, Timestamp::now()));
        let withholds = walk::sight(cx, scope).withholds(scope);
        let item = view::gate(step, gate, definition, withholds)?;
        Ok(v1::GateAnswer { item: Some(item), notes: None })
    }
}

/// `None` for `--show`.
fn amendment(request: &v1::AnswerGateRequest) -> Result<Option<Amendment>> {
    let v1::AnswerGateRequest {
        input,
        set,
        unset,
        clear,
        replace,
        show,
        commit,
        no_commit,
        reopen,
        ..
    } = request;
    let edits = input.is_some() || !set.is_empty() || !unset.is_empty();
    let amendment = Amendment {
        reopen: *reopen,
        clear: *clear || *replace,
        set: gate::given(input.as_ref(), set)?,
        unset: unset.clone(),
        // On their own, these two take an answer away, and must not give one.
        commit: *commit || (!no_commit && (edits || !(*reopen || *clear))),
        by: None,
    };
    Ok((!show).then_some(amendment))
}

impl Handler for rpc::WorkflowsGateTool {
    async fn handle(cx: &Arc<Context>, request: v1::GateToolRequest) -> Result<v1::ToolCallAnswer> {
        let given = gate::given(request.input.as_ref(), &request.set)?;
        let mut stored = StoredScope::open(&scopes(cx)?, &request.id)?;
        let may_exec = walk::may_exec(cx, &stored.scope);
        let sight = walk::sight_of(cx);
        let gate = request.gate.as_deref();
        let (call, next) =
            tool::start(&mut stored, &sight, &may_exec, gate, &request.tool, &given)?;
        let ticket = v1::Ticket { gate: call.gate, ..walk::ticket(cx, &stored) };
        match next {
            Move::Run(invocation) => {
                let outcome =
                    walk::invoke(cx, &stored.scope, invocation, store::fence(ticket)).await;
                tool::conclude(stored, call.number, outcome)
            }
            Move::Order(order) => Ok(v1::ToolCallAnswer {
                ticket: Some(ticket),
                order: Some(order),
                ..Default::default()
            }),
            Move::Ask(_) | Move::Stop => Err(Error::bug("a tool neither runs nor executes")),
        }
    }
}

impl Handler for rpc::WorkflowsCancel {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::ScopeRequest,
    ) -> Result<v1::ScopeSummaryAnswer> {
        let mut stored = StoredScope::open(&scopes(cx)?, &request.id)?;
        stored.update(|scope, _, _| scope.cancel())?;
        summary(cx, &stored.scope)
    }
}

impl Handler for rpc::WorkflowsReclaim {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::ScopeRequest,
    ) -> Result<v1::ScopeSummaryAnswer> {
        let mut stored = StoredScope::open(&scopes(cx)?, &request.id)?;
        stored.update(|scope, _, now| scope.reclaim(now))?;
        summary(cx, &stored.scope)
    }
}

impl Handler for rpc::WorkflowsPurge {
    async fn handle(cx: &Arc<Context>, request: v1::PurgeScopesRequest) -> Result<v1::PurgeAnswer> {
        let states = match request.state() {
            ScopeState::Unspecified => FINISHED.to_vec(),
            one if FINISHED.contains(&one) => vec![one],
            live => {
                let message = format!(
                    "A scope that is {} is not finished, and is never purged. Cancel it first, or name completed, stalled, failed or cancelled.",
                    live.name()
                );
                return Err(Error::new(Reason::InvalidValue, message).detail("argument", "state"));
            }
        };
        let is_old = |scope: &Scope| {
            request.older_than.is_none_or(|limit| {
                scope.newest_result().is_some_and(|newest| newest < limit.timestamp())
            })
        };
        let mut ids = store::purge(&scopes(cx)?, &states, |scope| {
            is_of(scope, request.workflow.as_deref()) && is_old(scope)
        })?;
        let purged = ids.len() as u64;
        ids.truncate(MAX_PURGED_IDS);
        Ok(v1::PurgeAnswer { item: Some(v1::Purged { purged, ids }), notes: None })
    }
}

pub(super) fn summary(cx: &Context, scope: &Scope) -> Result<v1::ScopeSummaryAnswer> {
    let now = Timestamp::now();
    cx.suggest_all(view::next_steps(cx.name()?, scope, now));
    Ok(v1::ScopeSummaryAnswer { item: Some(view::summary(scope, now)), notes: None })
}

/// The scope with this id; without one, the only scope of the workflow in the first set of states
/// that has any. It never guesses between several.
fn choose(
    cx: &Context,
    id: Option<&str>,
    workflow: Option<&str>,
    sets: &[&[ScopeState]],
) -> Result<StoredScope> {
    let scopes = scopes(cx)?;
    let now = Timestamp::now();
    if let Some(id) = id {
        let stored = StoredScope::open(&scopes, id)?;
        return workflow.map_or(Ok(()), |name| belongs(&stored.scope, name)).map(|()| stored);
    }
    let name = workflow.unwrap_or_default();
    for states in sets {
        let found = store::select(&scopes, states, None, MAX_CANDIDATES, now, |scope| {
            scope.workflow == name
        })?;
        let candidates: Vec<_> = found.iter().map(|(_, scope)| view::summary(scope, now)).collect();
        match candidates.as_slice() {
            [] => {}
            [only] => return StoredScope::open(&scopes, &only.id),
            several => {
                let listed: Vec<_> =
                    several.iter().map(|it| format!("{} ({})", it.id, it.state().name())).collect();
                let message =
                    format!("Several scopes of {name} fit, so name one: {}.", listed.join(", "));
                let brief = several
                    .iter()
                    .map(|it| serde_json::json!({"id": it.id, "state": it.state().name()}));
                return Err(Error::new(Reason::WorkflowAmbiguous, message)
                    .detail("candidates", brief.collect::<Vec<_>>()));
            }
        }
    }
    let message = format!(
        "{} has no scope to {}. --wf-status lists its scopes.",
        quoted(name),
        cx.command.path.trim_start_matches("workflows ")
    );
    Err(Error::new(Reason::WorkflowNotFound, message))
}

fn belongs(scope: &Scope, workflow: &str) -> Result<()> {
    if scope.workflow == workflow {
        return Ok(());
    }
    let message = format!(
        "{} is a scope of {}, not of {}. Use another id.",
        scope.id,
        scope.workflow,
        quoted(workflow)
    );
    Err(Error::new(Reason::WorkflowConflict, message))
}

fn is_of(scope: &Scope, workflow: Option<&str>) -> bool {
    workflow.is_none_or(|name| scope.workflow == name)
}
