//! `workflows serve`: the runner of detached scopes whose next step needs a program or a file.

use std::time::Duration;

use serde_json::json;
use wa_common::{Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{
    Assignment, Call, ResumeScopeRequest, ScopeSummary, ServeScopesRequest, ShowScopeRequest,
};

use super::{POLL, send_resume, walk};
use crate::console::Counted;
use crate::drivers::Reply;
use crate::job::{Files, Job};

/// A scope that could not even be claimed would otherwise be offered again at once.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

pub async fn run(job: &Job) -> Result<Reply> {
    let request: ServeScopesRequest = job.request()?;
    let files_of_agents = Files::under(&request.root, job.paths())?;
    job.client().reach().await?;
    loop {
        let mut was_refused = false;
        for assignment in assignments(job).await? {
            let mut runner = job.clone();
            if assignment.agent {
                runner.files = files_of_agents.clone();
            }
            runner.call = Call {
                yes: assignment.yes,
                allow_dangerous: assignment.allow_dangerous,
                permissions: assignment.permissions,
                time_zone: assignment.time_zone,
                agent: assignment.agent,
                ..job.call.clone()
            };
            let request = ResumeScopeRequest {
                id: Some(assignment.id.clone()),
                only_if_ready: true,
                ..Default::default()
            };
            match async { walk(&runner, send_resume(&runner, request).await?).await }.await {
                Err(error) if error.is(Reason::LeaseHeld) => continue,
                Err(error) => {
                    job.console.warn(&format!("{}: {}", assignment.id, error.message()));
                    was_refused = true;
                }
                Ok(_) => {}
            }
            if let Some(summary) = summary(job, assignment.id).await {
                job.console.lines(job.command, &[json!(summary)], Counted::EachAlone).await?;
            }
        }
        if was_refused {
            tokio::time::sleep(PAUSE_AFTER_REFUSAL).await;
        }
    }
}

/// Outlasts the daemon's stops and a failing disk. Whoever stopped it meant to, so it starts none.
async fn assignments(job: &Job) -> Result<Vec<Assignment>> {
    loop {
        let Some(daemon) = job.client().running().await? else {
            tokio::time::sleep(POLL).await;
            continue;
        };
        match daemon.call(rpc::WorkflowsNext, Default::default()).await {
            Ok(list) => return Ok(list.items),
            Err(error) if error.is(Reason::DaemonUnavailable) => tokio::time::sleep(POLL).await,
            Err(error) if error.is_any(Reason::FIXABLE_HERE) => {
                job.console.warn(error.message());
                tokio::time::sleep(PAUSE_AFTER_REFUSAL).await;
            }
            Err(error) => return Err(error),
        }
    }
}

/// How the scope stands after its walk, unless it or the daemon is gone.
async fn summary(job: &Job, id: String) -> Option<ScopeSummary> {
    let request = ShowScopeRequest { id: Some(id), ..Default::default() };
    let daemon = job.client().running().await.ok()??;
    let scope = daemon.call(rpc::WorkflowsShow, request).await.ok()?.item?;
    Some(ScopeSummary {
        gates: scope.gates.into_iter().map(|gate| gate.name).collect(),
        id: scope.id,
        workflow: scope.workflow,
        state: scope.state,
        status: scope.status,
        created_at: scope.created_at,
        grant: scope.grant,
        detached: scope.detached,
    })
}
