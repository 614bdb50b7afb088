//! The runner: `workflows run`, `resume` and `gate-tool`. The daemon walks the graph; this side
//! holds the lease, starts programs and opens files. Every call carries the job's own permissions, so they
//! bind each step.

mod command;
mod dry_run;
mod file;
pub mod flags;
mod lease;
mod program;
pub mod serve;

use std::time::Duration;

use wa_client::{Answers, ScopeStage};
use wa_common::{Error, Exit, Reason, Result, details};
use wa_proto::rpc;
use wa_proto::v1::{
    Order, ReportRequest, ResumeScopeRequest, RunWorkflowRequest, ScopeState, Ticket,
    TicketRequest, WalkAnswer,
};

pub use self::dry_run::check;
pub use self::file::check_workflow_name;
use self::lease::Lease;
use super::Reply;
use crate::job::Job;

/// How often a runner that waits looks for a daemon that has stopped.
const POLL: Duration = Duration::from_millis(100);

fn run_request(job: &Job) -> Result<RunWorkflowRequest> {
    let mut request: RunWorkflowRequest = job.request()?;
    (request.file, request.source) = file::read(job, &request.file)?;
    request.folder = file::working_folder(job)?;
    request.runner = runner_name();
    Ok(request)
}

pub async fn run(job: &Job) -> Result<Reply> {
    let request = run_request(job)?;
    let wait = request.wait;
    let frames = job.client().reach().await?.stream(rpc::WorkflowsRun, request).await?;
    conclude(job, frames, wait).await
}

pub async fn resume(job: &Job) -> Result<Reply> {
    let request: ResumeScopeRequest = job.request()?;
    let wait = request.wait;
    conclude(job, send_resume(job, request).await?, wait).await
}

pub async fn gate_tool(job: &Job) -> Result<Reply> {
    // The daemon gives a tool's command its own time limit.
    let daemon = job.client().reach().await?;
    let mut answer = job.limit.paused(daemon.call(rpc::WorkflowsGateTool, job.request()?)).await?;
    if let Some(order) = answer.order.take() {
        let ticket = answer.ticket.unwrap_or_default();
        let report = job.limit.paused(carry_out(job, &order, &ticket)).await;
        answer = job.client().reach().await?.call(rpc::WorkflowsReportTool, report).await?;
    }
    Reply::of(&answer)
}

async fn conclude(job: &Job, frames: Answers<WalkAnswer>, wait: bool) -> Result<Reply> {
    let mut answer = walk(job, frames).await?;
    while wait && is_blocked(&answer) {
        let ticket = answer.ticket.clone().unwrap_or_default();
        if !job.console.is_machine() {
            job.console.warn(&format!(
                "{} is waiting for an answer. Ctrl-C stops only the waiting.",
                ticket.id
            ));
        }
        answer = wait_and_walk(job, &ticket).await.map_err(|error| naming(job, &ticket, error))?;
    }
    let exit = if is_blocked(&answer) { Exit::WorkflowBlocked } else { Exit::Ok };
    Ok(Reply { exit, ..Reply::of(&answer)? })
}

fn is_blocked(answer: &WalkAnswer) -> bool {
    answer.item.as_ref().is_none_or(|scope| scope.state() != ScopeState::Completed)
}

/// Follows a walk that the daemon has been asked for, up to where it stops.
async fn walk(job: &Job, mut frames: Answers<WalkAnswer>) -> Result<WalkAnswer> {
    let first = frames.next().await?.ok_or_else(|| Error::bug("a walk has no frames"))?;
    let Some(ticket) = first.ticket.clone().filter(|_| first.item.is_none()) else {
        return Ok(first);
    };
    job.trail.follow(&ticket.id, ScopeStage::Walking);
    let lease = Lease::new(job, ticket.clone());
    let steps = async {
        loop {
            let mut answer = frames.last().await?;
            let Some(order) = answer.order.take() else { return Ok(answer) };
            let report = carry_out(job, &order, &ticket).await;
            // The daemon may have been restarted while the program ran.
            frames = job.client().reach().await?.stream(rpc::WorkflowsReport, report).await?;
        }
    };
    // A step has its own time limit, and the renewals notice a daemon that hangs.
    job.limit.paused(lease.during(steps)).await.map_err(|error| naming(job, &ticket, error))
}

async fn carry_out(job: &Job, order: &Order, ticket: &Ticket) -> ReportRequest {
    let report = if order.command.is_empty() {
        program::run(job, order).await
    } else {
        command::run(job, order, ticket).await
    };
    ReportRequest { ticket: Some(ticket.clone()), ..report }
}

/// Holds no lease while it waits, so anyone else may resume the scope first.
async fn wait_and_walk(job: &Job, ticket: &Ticket) -> Result<WalkAnswer> {
    loop {
        job.trail.follow(&ticket.id, ScopeStage::Waiting);
        let waited = async {
            // Whoever stopped the daemon meant to, so it is not started from here.
            let Some(daemon) = job.client().running().await? else { return Ok(false) };
            match daemon.call(rpc::WorkflowsAwait, about(ticket)).await {
                Err(error) if error.is(Reason::DaemonUnavailable) => Ok(false),
                outcome => outcome.map(|_| true),
            }
        };
        if !job.limit.paused(waited).await? {
            job.limit.paused(tokio::time::sleep(POLL)).await;
            continue;
        }
        let request = ResumeScopeRequest { id: Some(ticket.id.clone()), ..Default::default() };
        match async { walk(job, send_resume(job, request).await?).await }.await {
            Err(error) if error.is(Reason::LeaseHeld) => {}
            outcome => return outcome,
        }
    }
}

/// Once a scope exists, the way on is to resume it: running the command again could start another.
fn naming(job: &Job, ticket: &Ticket, error: Error) -> Error {
    // A step that ran out of time names its own way on.
    if error.is(Reason::TimedOut) && error.step().is_none() {
        if job.limit.is_given() {
            return job.trail.timed_out(error);
        }
        return job.trail.cut_short(error);
    }
    error.with(details::SCOPE_ID, &ticket.id).unsafe_to_retry()
}

async fn send_resume(job: &Job, request: ResumeScopeRequest) -> Result<Answers<WalkAnswer>> {
    let request = ResumeScopeRequest { runner: runner_name(), ..request };
    job.client().reach().await?.stream(rpc::WorkflowsResume, request).await
}

fn about(ticket: &Ticket) -> TicketRequest {
    TicketRequest { call: None, ticket: Some(ticket.clone()) }
}

fn runner_name() -> String {
    format!("process {}", std::process::id())
}
