//! Scopes as callers see them, and what is worth running next.

use jiff::Timestamp;
use serde_json::Value;
use wa_common::step::step_of;
use wa_common::{Error, ProfileName, Reason, Result, details};
use wa_proto::v1::{self, Detachment, NodeKind, ScopeState, ScopeStatus, StepStatus};
use wa_proto::{Command, Json, Rpc, rpc};

use super::definition::{Action, ActionKind, Definition, Node, Tool, Work};
use super::gate::Gate;
use super::scope::{Call, Scope, Status, Step};
use super::sight::{self, Sight, WITHHELD};
use super::{plan, tool};

pub fn summary(scope: &Scope, now: Timestamp) -> v1::ScopeSummary {
    let status = match scope.status {
        Status::Running => ScopeStatus::Running,
        Status::Blocked => ScopeStatus::Blocked,
        Status::Completed | Status::Stalled => ScopeStatus::Completed,
        Status::Failed => ScopeStatus::Failed,
        Status::Cancelled => ScopeStatus::Cancelled,
    };
    v1::ScopeSummary {
        id: scope.id.clone(),
        workflow: scope.workflow.clone(),
        state: scope.state(now).into(),
        status: status.into(),
        gates: scope.pending_names(),
        created_at: Some(scope.created_at.into()),
        grant: scope.starter.grant.as_ref().map(|grant| grant.name.clone()),
        detached: match &scope.detached {
            None => Detachment::Unspecified,
            Some(detached) if detached.needs_runner => Detachment::NeedsRunner,
            Some(_) => Detachment::Daemon,
        }
        .into(),
    }
}

/// The whole scope, as far as the caller's sight goes.
pub fn full(
    scope: &Scope,
    definition: &Definition,
    now: Timestamp,
    sight: &Sight,
) -> Result<v1::Scope> {
    let withholds = sight.withholds(scope);
    let withholds_result =
        |action: Option<&Action>| withholds || action.is_some_and(|it| sight.withholds_result(it));
    let record = |step: &Step| {
        let mut record = step_record(scope, step);
        if withholds {
            record.inputs = None;
        }
        if withholds_result(definition.action(&step.name)) {
            record.result = None;
        }
        record
    };
    let call = |call: &Call| {
        let tool = tools(definition, &call.gate).iter().find(|tool| tool.name == call.tool);
        let mut shown = tool_call(call);
        if withholds {
            shown.inputs = None;
        }
        if withholds_result(tool.map(|tool| &tool.action)) {
            shown.result = None;
        }
        shown.error = shown.error.map(|failure| sight.failure(scope, &failure));
        shown
    };
    let result = if withholds { None } else { scope.result.as_ref() };
    let v1::ScopeSummary { id, workflow, state, status, created_at, grant, detached, .. } =
        summary(scope, now);
    Ok(v1::Scope {
        id,
        workflow,
        state,
        status,
        created_at,
        grant,
        detached,
        position: plan::position(scope, definition).iter().map(|node| node.name.clone()).collect(),
        gates: scope
            .pending()
            .map(|(step, pending)| gate(step, pending, definition, withholds))
            .collect::<Result<_>>()?,
        input: json(scope.input.clone()),
        graph: definition.in_order().into_iter().map(graph_node).collect(),
        steps: scope.steps.iter().map(record).collect(),
        tool_calls: scope.calls.iter().map(call).collect(),
        result: result.and_then(|result| json(result.value.clone())),
        error: scope.fault.as_ref().map(|fault| sight.failure(scope, fault.error().failure())),
        generation: scope.generation,
        lease: scope.lease.as_ref().map(|lease| v1::Lease {
            runner: lease.runner.clone(),
            expires_at: Some(lease.expires_at.into()),
        }),
    })
}

/// With `withholds`, it leaves out what may hold the text of messages.
pub fn gate(
    step: &Step,
    gate: &Gate,
    definition: &Definition,
    withholds: bool,
) -> Result<v1::Gate> {
    let verdict = gate.schema.judge(gate.answer.as_ref().unwrap_or(&gate.draft))?;
    let offered = |tool: &Tool| v1::GateTool {
        name: tool.name.clone(),
        description: tool.description.clone(),
        action: tool.action.label(),
        bound: gate.bound.get(&tool.name).cloned().and_then(json),
        arguments: tool::free_arguments(tool),
    };
    let mut shown = v1::Gate {
        name: gate.name.clone(),
        question: gate.question.clone(),
        schema: json(gate.schema.0.clone()),
        answered: gate.answer.is_some(),
        draft: json(gate.draft.clone()),
        answer: gate.answer.clone().and_then(json),
        problems: verdict.problem_texts(),
        missing_fields: verdict.missing,
        tools: tools(definition, &gate.name).iter().map(offered).collect(),
        chat_id: step.write.chat_id.clone(),
        message_id: step.write.message_id.clone(),
        deadline: gate.deadline.map(Into::into),
    };
    if let Some(declared) = definition.question(&gate.name)
        && withholds
    {
        if sight::reads_results(&declared.text) {
            shown.question = WITHHELD.to_owned();
        }
        for (shown, declared) in shown.tools.iter_mut().zip(&declared.tools) {
            if declared.bind.values().any(sight::reads_results) {
                shown.bound = None;
            }
        }
    }
    // The answer about a step in doubt holds what its program printed.
    if withholds && (gate.asked.is_some() || step.risk.is_some()) {
        shown.draft = None;
        shown.answer = None;
    }
    Ok(shown)
}

pub fn tool_call(call: &Call) -> v1::ToolCall {
    v1::ToolCall {
        number: call.number,
        gate: call.gate.clone(),
        tool: call.tool.clone(),
        action: call.action.clone(),
        inputs: json(call.inputs.clone()),
        result: call.result.clone().and_then(json),
        error: call.failure.clone(),
        at: Some(call.at.into()),
    }
}

fn tools<'a>(definition: &'a Definition, gate: &str) -> &'a [Tool] {
    definition.question(gate).map_or(&[], |question| &question.tools)
}

fn json(value: impl Into<Value>) -> Option<Json> {
    Some(value.into().into())
}

fn graph_node(node: &Node) -> v1::GraphNode {
    let (kind, action) = match &node.work {
        Work::Gate(_) => (NodeKind::Gate, None),
        Work::Action(action @ Action { kind: ActionKind::Run { .. }, .. }) => {
            (NodeKind::Run, Some(action.label()))
        }
        Work::Action(action) => (NodeKind::Exec, Some(action.label())),
    };
    let branches = node.branches.iter().map(|branch| (Some(branch.when.clone()), &branch.to));
    let mut edges: Vec<_> =
        branches.map(|(when, to)| v1::GraphEdge { when, to: to.clone() }).collect();
    if !node.on_deadline().is_empty() {
        edges.push(v1::GraphEdge {
            when: Some("deadline".to_owned()),
            to: node.on_deadline().to_vec(),
        });
    }
    edges.push(v1::GraphEdge { when: None, to: node.next.clone() });
    v1::GraphNode { name: node.name.clone(), kind: kind.into(), action, edges }
}

fn step_record(scope: &Scope, step: &Step) -> v1::StepRecord {
    let answer =
        step.open_gate().filter(|_| step.risk.is_none()).and_then(|gate| gate.answer.clone());
    let status = match step.open_gate() {
        _ if step.is_in_doubt() => StepStatus::InDoubt,
        _ if scope.fault.as_ref().is_some_and(|fault| fault.step == step.name) => {
            StepStatus::Failed
        }
        _ if step.gate.as_ref().is_some_and(|gate| gate.has_expired) => StepStatus::Expired,
        Some(_) if answer.is_some() => StepStatus::Answered,
        Some(_) => StepStatus::Waiting,
        None if step.result.is_some() => StepStatus::Done,
        None => StepStatus::Started,
    };
    v1::StepRecord {
        name: step.name.clone(),
        status: status.into(),
        inputs: step.inputs.clone().and_then(json),
        result: step
            .result
            .as_ref()
            .map(|result| result.value.clone())
            .or(answer.map(Value::Object))
            .and_then(json),
        chose: step.chose.clone().unwrap_or_default(),
        attempts: step.attempts,
        operation_id: step.operation.clone(),
        answered_by: step.gate.as_ref().and_then(|gate| gate.answered_by.clone()),
        finished_at: step.result.as_ref().map(|result| result.at.into()),
    }
}

/// What moves the scope on from where it stands.
pub fn next_steps(profile: &ProfileName, scope: &Scope, now: Timestamp) -> Vec<v1::Step> {
    let id = scope.id.as_str();
    let verb = |command: &Command, args: &[&str], why: &str| {
        step_of(Some(profile), command, &[&[id], args].concat(), why)
    };
    match scope.state(now) {
        ScopeState::Waiting => {
            let answer = |(step, gate): (&Step, &Gate)| match step.risk {
                Some(_) => verb(
                    rpc::WorkflowsAnswer::command(),
                    &[&gate.name, "--set", "outcome=ran|repeat"],
                    "To say what became of the step",
                ),
                None => verb(
                    rpc::WorkflowsAnswer::command(),
                    &[&gate.name, "--set", "KEY=VALUE"],
                    "To answer the gate",
                ),
            };
            let mut steps: Vec<_> = scope.pending().take(2).map(answer).collect();
            if scope.detached.is_none() {
                let resume = rpc::WorkflowsResume::command();
                steps.push(verb(resume, &[], "To go on once it is answered"));
            }
            steps
        }
        ScopeState::Ready if scope.needs_runner() => {
            let serve = rpc::WorkflowsServe::command();
            vec![step_of(Some(profile), serve, &[], "To run its programs and open its files")]
        }
        ScopeState::Ready if scope.detached.is_some() => {
            vec![verb(rpc::WorkflowsShow::command(), &[], "The daemon goes on. To see how far")]
        }
        ScopeState::Ready => vec![verb(rpc::WorkflowsResume::command(), &[], "To go on")],
        ScopeState::Failed if has_lost_its_grant(scope) => {
            vec![verb(
                rpc::WorkflowsCancel::command(),
                &[],
                "No step of it can run again. To end it",
            )]
        }
        ScopeState::Failed => {
            vec![verb(rpc::WorkflowsResume::command(), &[], "To try the step again")]
        }
        ScopeState::Stalled => {
            vec![verb(
                rpc::WorkflowsResume::command(),
                &["--retry-epilogue"],
                "To try the epilogue again",
            )]
        }
        ScopeState::Abandoned => {
            vec![verb(
                rpc::WorkflowsReclaim::command(),
                &[],
                "To take it, once you know that its runner is gone",
            )]
        }
        _ => Vec::new(),
    }
}

fn has_lost_its_grant(scope: &Scope) -> bool {
    let ends = [Reason::GrantInvalid, Reason::GrantExpired];
    scope.fault.as_ref().is_some_and(|fault| fault.error().is_any(&ends))
}

/// A refusal that concerns a scope, with the scope's id and the way on.
pub fn refusal(profile: &ProfileName, scope: &Scope, now: Timestamp, error: Error) -> Error {
    let error = error.with(details::SCOPE_ID, &scope.id);
    if error.is_any(&[Reason::WorkflowAbandoned, Reason::WorkflowNotAbandoned])
        && let Some(way_on) = next_steps(profile, scope, now).into_iter().next()
    {
        return error.next(way_on);
    }
    error
}

/// The error of a walk that stopped at a failed step, if it did.
pub fn fault(profile: &ProfileName, scope: &Scope, now: Timestamp, sight: &Sight) -> Option<Error> {
    let fault = scope.fault.as_ref()?;
    let mut failure = sight.failure(scope, fault.error().failure());
    failure.message = format!("{} stopped at `{}`: {}", scope.id, fault.step, failure.message);
    let state = wa_proto::Named::name(scope.state(now));
    let mut error = Error::from(failure)
        .with(details::SCOPE_ID, &scope.id)
        .detail("step", &fault.step)
        .detail("state", state);
    // The yes goes to the whole walk, so the question must say that.
    if let Some(question) = error.get(details::QUESTION) {
        let question = format!("{question} A yes also covers the later steps of {}.", scope.id);
        error = error.with(details::QUESTION, question);
    }
    for step in next_steps(profile, scope, now) {
        error = error.next(step);
    }
    Some(error)
}
