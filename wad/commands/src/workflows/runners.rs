//! What the runner of a workflow calls while it walks or waits.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use wa_common::{Error, Result};
use wa_proto::rpc;
use wa_proto::v1::{self, ScopeState};
use wad_archive::store::disk;
use wad_profile::Context;
use wad_workflow::store::{self, StoredScope};
use wad_workflow::{tool, view};

use super::walk::{self, Walk};
use super::{detached_in, scopes, summary};
use crate::Handler;

impl Handler for rpc::WorkflowsRenew {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::TicketRequest,
    ) -> Result<v1::ScopeSummaryAnswer> {
        let ticket = request.ticket.unwrap_or_default();
        let mut stored = walk::held(cx, &ticket)?;
        stored.update(|scope, _, now| {
            // A renewal may cross the end of its own walk, and that is no loss.
            if scope.generation != ticket.generation {
                scope.fence(&ticket)?;
            }
            scope.renew(walk::lease_length(cx), now);
            Ok(())
        })?;
        summary(cx, &stored.scope)
    }
}

impl Handler for rpc::WorkflowsRelease {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::TicketRequest,
    ) -> Result<v1::ScopeSummaryAnswer> {
        let ticket = request.ticket.unwrap_or_default();
        let mut stored = walk::held(cx, &ticket)?;
        stored.update(|scope, _, _| scope.fence(&ticket).map(|()| scope.release()))?;
        summary(cx, &stored.scope)
    }
}

impl Handler for rpc::WorkflowsReport {
    async fn handle(cx: &Arc<Context>, request: v1::ReportRequest) -> Result<v1::WalkAnswer> {
        Walk::after(cx, request).await
    }
}

impl Handler for rpc::WorkflowsReportTool {
    async fn handle(cx: &Arc<Context>, request: v1::ReportRequest) -> Result<v1::ToolCallAnswer> {
        tool::reported(walk::held(cx, &request.ticket.clone().unwrap_or_default())?, &request)
    }
}

impl Handler for rpc::WorkflowsAwait {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::TicketRequest,
    ) -> Result<v1::ScopeSummaryAnswer> {
        let scopes = scopes(cx)?;
        let ticket = request.ticket.unwrap_or_default();
        let mut changes = scopes.journal.progress();
        loop {
            changes.mark_unchanged();
            let found = StoredScope::find(&scopes, &ticket.id);
            if found.as_ref().is_err_and(Error::is_disk_fault) {
                tokio::time::sleep(disk::RETRY_AFTER).await;
                continue;
            }
            let found = found?.filter(|it| it.scope.incarnation == ticket.incarnation);
            let scope = found.ok_or_else(|| store::not_found(&scopes, &ticket.id))?.scope;
            let now = Timestamp::now();
            // Someone else resumed it, and a step failed. A waiter must not run that again unasked.
            if scope.state(now) == ScopeState::Failed
                && let Some(fault) = view::fault(cx.name()?, &scope, now, &walk::sight_of(cx))
            {
                return Err(fault);
            }
            if ![ScopeState::Waiting, ScopeState::Running].contains(&scope.state(now)) {
                return summary(cx, &scope);
            }
            let lapse = scope
                .lease
                .map_or(Duration::MAX, |lease| now.duration_until(lease.expires_at).unsigned_abs());
            // A change and the end of the lease both call for another look.
            tokio::time::timeout(lapse, changes.changed()).await.ok();
        }
    }
}

impl Handler for rpc::WorkflowsNext {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::AssignmentList> {
        let mut changes = cx.journal()?.progress();
        loop {
            changes.mark_unchanged();
            let mut items = Vec::new();
            for scope in detached_in(cx, &[ScopeState::Ready])? {
                if let Some(terms) = scope.detached.filter(|terms| terms.needs_runner) {
                    items.push(v1::Assignment {
                        id: scope.id,
                        yes: terms.yes,
                        allow_dangerous: terms.allow_dangerous,
                        permissions: terms.permissions,
                        time_zone: terms.time_zone,
                        agent: scope.starter.is_agent,
                    });
                }
            }
            if !items.is_empty() {
                let limit = items.len().try_into().unwrap_or(u32::MAX);
                let page = Some(v1::Page { limit, ..Default::default() });
                return Ok(v1::AssignmentList { items, page, notes: None });
            }
            changes.changed().await.map_err(wa_common::Error::bug)?;
        }
    }
}
