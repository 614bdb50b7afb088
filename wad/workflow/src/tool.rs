//! Calls of the tools that a waiting gate offers.

use jiff::Timestamp;
use serde_json::Value;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1;

use super::definition::{ActionKind, Definition, Tool};
use super::plan::{self, Invocation, Move};
use super::schema::Fields;
use super::scope::{Call, Scope};
use super::sight::Sight;
use super::store::StoredScope;
use super::{limits, order, record, view};

/// Records that a call begins, and says how it is to be carried out.
pub fn start(
    stored: &mut StoredScope,
    sight: &Sight,
    may_exec: &Result<()>,
    gate: Option<&str>,
    name: &str,
    given: &Fields,
) -> Result<(Call, Move)> {
    stored.update(|scope, definition, now| {
        let (gate, tool) = find(scope, definition, gate, name)?;
        sight.permit(scope, tool.bind.values().chain(tool.action.templates()))?;
        let args = arguments(scope, &gate, tool, given.clone())?;
        sight.note(scope, &tool.action);
        let call = begin(scope, &gate, tool, &args, now);
        let next = match tool.action.kind {
            ActionKind::Run { command, .. } => {
                let operation = command.is_write().then(|| scope.fresh_operation(&gate));
                order::for_command(
                    scope,
                    Invocation {
                        step: call.number.to_string(),
                        command,
                        args,
                        operation,
                        timeout: tool.action.timeout,
                    },
                )
            }
            ActionKind::Exec { .. } => {
                may_exec.clone()?;
                let context = plan::context(scope, Some(("args", args.into())));
                Move::Order(order::for_program(
                    scope,
                    &context,
                    &tool.action,
                    &call.number.to_string(),
                )?)
            }
        };
        Ok((call, next))
    })
}

/// Records how a tool's order ended.
pub fn reported(stored: StoredScope, report: &v1::ReportRequest) -> Result<v1::ToolCallAnswer> {
    let call = stored.scope.calls.iter().find(|call| call.number.to_string() == report.step);
    let tool = call.and_then(|call| {
        stored.definition.question(&call.gate)?.tools.iter().find(|tool| tool.name == call.tool)
    });
    let (call, tool) = call.zip(tool).ok_or_else(unawaited)?;
    let number = call.number;
    let outcome = order::outcome(&tool.action, report);
    conclude(stored, number, outcome)
}

/// Records how a call ended.
pub fn conclude(
    mut stored: StoredScope,
    number: u32,
    outcome: Result<Value>,
) -> Result<v1::ToolCallAnswer> {
    // The tool's own failure is recorded, so it must not undo the update.
    let call = stored.update(|scope, _, _| Ok(end(scope, number, outcome.clone())))??;
    Ok(v1::ToolCallAnswer { item: Some(view::tool_call(&call)), ..Default::default() })
}

fn unawaited() -> Error {
    Error::new(Reason::GateToolNotFound, "The scope no longer waits for the end of this call.")
}

/// The pending gate that offers a tool, and the tool.
fn find<'a>(
    scope: &Scope,
    definition: &'a Definition,
    gate: Option<&str>,
    name: &str,
) -> Result<(String, &'a Tool)> {
    scope.refuse_cancelled()?;
    let gates =
        scope.pending_names().into_iter().filter(|pending| gate.is_none_or(|gate| gate == pending));
    let tools_of = |gate: String| {
        let tools = definition.question(&gate).into_iter().flat_map(|question| &question.tools);
        tools.map(move |tool| (gate.clone(), tool))
    };
    let (mut fitting, others): (Vec<_>, Vec<_>) =
        gates.flat_map(tools_of).partition(|(_, tool)| tool.name == name);
    match (fitting.pop(), fitting.is_empty()) {
        (Some(only), true) => Ok(only),
        (Some(_), false) => Err(scope.about_gates(
            Reason::WorkflowAmbiguous,
            "Several gates offer that tool. Name one with --gate.",
        )),
        (None, _) => {
            let names: Vec<_> = others.iter().map(|(_, tool)| tool.name.as_str()).collect();
            let offered = if names.is_empty() {
                String::new()
            } else {
                format!(", only {}", names.join(" and "))
            };
            Err(scope.about_gates(
                Reason::GateToolNotFound,
                &format!("No waiting gate offers {}{offered}.", quoted(name)),
            ))
        }
    }
}

/// The arguments that the gate leaves to a caller.
pub fn free_arguments(tool: &Tool) -> Vec<String> {
    let all = match &tool.action.kind {
        ActionKind::Run { command, .. } => command.args.iter().map(|arg| arg.field.name).collect(),
        ActionKind::Exec { .. } => {
            tool.schema.as_ref().and_then(|it| it.names()).unwrap_or_default()
        }
    };
    all.into_iter().filter(|name| !tool.bind.contains_key(*name)).map(str::to_owned).collect()
}

/// The caller's arguments together with those that the gate fixed when it opened.
fn arguments(scope: &Scope, gate: &str, tool: &Tool, mut given: Fields) -> Result<Fields> {
    let free = free_arguments(tool);
    if let Some(name) = given.keys().find(|name| !free.contains(name)) {
        let (reason, problem) = if tool.bind.contains_key(name) {
            (Reason::GateBoundArgument, "is fixed by the gate")
        } else {
            (Reason::UnknownOption, "is no argument")
        };
        let takes = if free.is_empty() { "none".to_owned() } else { free.join(", ") };
        let message = format!(
            "{} {problem}, so leave it out. From a caller, `{}` takes {takes}.",
            quoted(name),
            tool.name
        );
        return Err(
            Error::new(reason, message).detail("argument", wa_common::error::shorten(name, 80))
        );
    }
    let bound =
        scope.step(gate).and_then(|step| step.gate.as_ref()?.bound.get(&tool.name)?.as_object());
    given.extend(bound.cloned().unwrap_or_default());
    let Some(schema) = &tool.schema else { return Ok(given) };
    let verdict = schema.judge(&given)?;
    if !verdict.is_valid() {
        let message = format!("The arguments do not fit `{}`: {}.", tool.name, verdict.describe());
        return Err(Error::new(Reason::InvalidValue, message));
    }
    Ok(schema.with_defaults(&given))
}

/// Records that a call begins.
fn begin(scope: &mut Scope, gate: &str, tool: &Tool, arguments: &Fields, now: Timestamp) -> Call {
    let call = Call {
        number: scope.calls.last().map_or(1, |last| last.number.saturating_add(1)),
        gate: gate.to_owned(),
        tool: tool.name.clone(),
        action: tool.action.label(),
        inputs: arguments.clone().into(),
        at: now,
        result: None,
        failure: None,
    };
    scope.calls.push(call.clone());
    trim(&mut scope.calls);
    call
}

/// Records how a call ended. A result that is too large to keep is a failure.
fn end(scope: &mut Scope, number: u32, outcome: Result<Value>) -> Result<Call> {
    let outcome = outcome.and_then(|result| {
        limits::within("The tool's result", result.to_string().len(), limits::STEP_BYTES)
            .map(|()| result)
    });
    let is_open =
        |call: &&mut Call| call.number == number && call.result.is_none() && call.failure.is_none();
    let call = scope.calls.iter_mut().find(is_open).ok_or_else(unawaited)?;
    call.failure = outcome.as_ref().err().map(|error| error.failure().clone());
    call.result = outcome.as_ref().ok().cloned();
    let call = call.clone();
    trim(&mut scope.calls);
    outcome.map(|_| call)
}

fn trim(calls: &mut Vec<Call>) {
    let bytes = |calls: &[Call]| calls.iter().map(record::size_of_call).sum::<usize>();
    while calls.len() > limits::TOOL_CALLS
        || (calls.len() > 1 && bytes(calls) > limits::TOOL_CALL_BYTES)
    {
        calls.remove(0);
    }
}
