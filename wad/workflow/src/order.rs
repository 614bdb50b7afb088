//! What the daemon leaves to the runner, since it starts no program and opens no file, and what
//! the runner's report means.

use prost::Message;
use serde_json::{Value, json};
use wa_common::error::{quoted, shorten};
use wa_common::{Error, Exit, Reason, Result};
use wa_proto::v1::{Order, ReportRequest};

use super::definition::{Action, ActionKind};
use super::limits;
use super::plan::{Invocation, Move, fill, texts};
use super::schema::as_text;
use super::scope::Scope;
use super::template::Context;

/// An error travels in gRPC's trailers, and gets more details on its way.
const MAX_FAILURE_BYTES: usize = 4 << 10;

/// Runs a command in the daemon, unless it involves a file.
pub fn for_command(scope: &Scope, invocation: Invocation) -> Move {
    let is_given = |name| invocation.args.contains_key(name);
    if !invocation
        .command
        .args
        .iter()
        .any(|arg| arg.client || (arg.is_path() && is_given(arg.field.name)))
    {
        return Move::Run(invocation);
    }
    Move::Order(Order {
        step: invocation.step,
        folder: scope.folder.clone(),
        timeout: invocation.timeout.map(Into::into),
        command: invocation.command.path.to_owned(),
        arguments: Some(Value::Object(invocation.args).into()),
        operation_id: invocation.operation.unwrap_or_default(),
        grant: scope.starter.grant.as_ref().map(|grant| grant.name.clone()).unwrap_or_default(),
        ..Order::default()
    })
}

/// A command's result: its envelope without the notes.
pub fn command_result(mut envelope: Value) -> Value {
    if let Some(fields) = envelope.as_object_mut() {
        fields.retain(|key, _| ["item", "items", "page"].contains(&key.as_str()));
    }
    envelope
}

fn command_outcome(report: &ReportRequest) -> Result<Value> {
    let envelope =
        report.envelope.as_ref().and_then(|json| json.value().ok()).filter(limits::is_shallow);
    let failure =
        report.failure.clone().filter(|failure| failure.encoded_len() <= MAX_FAILURE_BYTES);
    let failure = failure.filter(|failure| {
        failure.details.iter().all(|it| it.value().is_ok_and(|it| limits::is_shallow(&it)))
    });
    let unusable =
        || Error::new(Reason::InvalidValue, "The runner's report holds no result and no error.");
    envelope.map(command_result).ok_or_else(|| failure.map_or_else(unusable, Error::from))
}

/// The order for a program. A word that gives a list stands for each of its values.
pub fn for_program(scope: &Scope, context: &Context, action: &Action, step: &str) -> Result<Order> {
    let ActionKind::Exec { argv, stdin, .. } = &action.kind else {
        return Err(Error::bug("no program"));
    };
    let stdin = stdin.as_ref().map(|stdin| fill(context, "stdin", stdin)).transpose()?;
    let filled = argv.iter().map(|word| fill(context, "exec", word)).collect::<Result<Vec<_>>>()?;
    Ok(Order {
        step: step.to_owned(),
        argv: filled.iter().flat_map(texts).collect(),
        folder: scope.folder.clone(),
        stdin: stdin.as_ref().map(as_text).unwrap_or_default(),
        timeout: action.timeout.map(Into::into),
        max_stdout_bytes: limits::STDOUT_BYTES,
        ..Order::default()
    })
}

/// A program's result. Like a shell's `$(…)`, it drops the newlines at the end.
pub fn program_result(exit_code: u32, stdout: &str) -> Value {
    let mut result =
        json!({"stdout": stdout.trim_end_matches(['\r', '\n']), "exit_code": exit_code});
    if let Some(parsed) = serde_json::from_str(stdout).ok().filter(limits::is_shallow) {
        result["json"] = parsed;
    }
    result
}

/// What a runner's report means for the action.
pub fn outcome(action: &Action, report: &ReportRequest) -> Result<Value> {
    let ActionKind::Exec { allow_failure, .. } = action.kind else {
        return command_outcome(report);
    };
    let error = match (report.exit_code, &report.failure) {
        (Some(code), _) if code == 0 || allow_failure => {
            return Ok(program_result(code, &report.stdout));
        }
        (Some(code), _) => {
            let message = format!("The program {} exited with {code}.", quoted(&action.label()));
            let mut failure = Error::new(Reason::ProgramFailed, message).failure().clone();
            // A script that loops while a workflow is blocked must not loop on a failure.
            if code != u32::from(Exit::WorkflowBlocked.code()) {
                failure.exit_code = code;
            }
            Error::from(failure).detail("exit_code", code)
        }
        (None, failure) => {
            let reason = failure.as_ref().and_then(|it| Reason::from_id(&it.reason));
            let message =
                failure.as_ref().map_or("The program has no exit code.", |it| &it.message);
            Error::new(reason.unwrap_or(Reason::ProgramFailed), message).unsafe_to_retry()
        }
    };
    Err(if report.stderr.is_empty() {
        error
    } else {
        error.detail("stderr", shorten(&report.stderr, 500))
    })
}
