//! Runs a step's command on this side, because it reads or writes a file.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{Call, Order, PathKind, ReportRequest, Ticket};
use wa_proto::{Command, Span};

use crate::console::Console;
use crate::drivers;
use crate::job::{Job, Request};

/// The command's write leaves only while the ticket holds.
pub async fn run(job: &Job, order: &Order, ticket: &Ticket) -> ReportRequest {
    let mut report = ReportRequest { step: order.step.clone(), ..Default::default() };
    match perform(job, order, ticket).await {
        Ok(envelope) => report.envelope = Some(envelope.into()),
        Err(error) => report.failure = Some(error.failure().clone()),
    }
    report
}

async fn perform(job: &Job, order: &Order, ticket: &Ticket) -> Result<Value> {
    let command = Command::by_path(&order.command).ok_or_else(|| {
        Error::new(
            Reason::UnknownCommand,
            format!("This wa has no `{}`. Install the daemon's version.", order.command),
        )
    })?;
    if !order.grant.is_empty() && !job.has_grant() && job.files.roots().is_none() {
        let message = format!(
            "The grant {} started this scope, and its step names a file. Only its holder can go on \
             from here, with their own files.",
            order.grant
        );
        return Err(Error::new(Reason::FileDenied, message));
    }
    let arguments = order.arguments.as_ref().and_then(|json| serde_json::from_str(&json.text).ok());
    let request = Request {
        command,
        profile: job.profile.clone(),
        arguments: arguments.unwrap_or_default(),
        call: Call {
            operation_id: order.operation_id.clone(),
            ticket: Some(ticket.clone()),
            ..job.call.clone()
        },
        token: job.token.clone(),
        timeout: order.timeout.map(Span::duration),
        all_pages: false,
        max_input_bytes: job.max_input_bytes,
    };
    let mut step = drivers::job(
        request,
        Arc::clone(&job.installation),
        Arc::new(Console::detached(None, None)),
    );
    step.files = job.files.clone();
    place_paths(&mut step, Path::new(&order.folder))?;
    drivers::complete_arguments(&mut step).await?;
    Ok(drivers::run(&mut step).await?.envelope.unwrap_or_default())
}

/// Starts each path at the scope's folder, and holds it to the caller's roots.
fn place_paths(step: &mut Job, folder: &Path) -> Result<()> {
    let paths = || step.command.args.iter().filter(|arg| arg.is_path());
    if !paths().any(|arg| step.arguments.contains_key(arg.field.name)) {
        // Otherwise files would go to the folder of whoever resumes the scope.
        let folders = paths().filter(|arg| arg.path == PathKind::Folder);
        step.arguments.extend(folders.map(|arg| (arg.field.name.to_owned(), ".".into())));
    }
    for arg in paths() {
        let values = match step.arguments.get_mut(arg.field.name) {
            Some(Value::Array(values)) => values.as_mut_slice(),
            value => value.map(std::slice::from_mut).unwrap_or_default(),
        };
        for value in values {
            if let Value::String(path) = value {
                *path = step.files.permit(folder.join(&path))?.to_string_lossy().into_owned();
            }
        }
    }
    Ok(())
}
