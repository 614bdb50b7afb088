//! The journal of writes, and the record of runs.

use std::sync::Arc;

use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{self, Outcome};
use wad_outbox::Operation;
use wad_profile::Context;

use crate::Handler;
use crate::paging::Pager;

impl Handler for rpc::SendsList {
    async fn handle(cx: &Arc<Context>, request: v1::ListSendsRequest) -> Result<v1::OperationList> {
        let pager = Pager::new(request.paging.as_ref())?;
        let outcome = Some(request.outcome()).filter(|&outcome| outcome != Outcome::Unspecified);
        let found = cx.journal()?.operations(pager.after, outcome, pager.wanted())?;
        let found = found.into_iter().map(|it| (it.seq, with_receipts(cx, it).shown()));
        let (items, page) = pager.finish(cx, found.collect());
        Ok(v1::OperationList { items, page, notes: None })
    }
}

impl Handler for rpc::SendsShow {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::ShowSendRequest,
    ) -> Result<v1::OperationAnswer> {
        let operation = cx.journal()?.operation(&request.id)?.ok_or_else(|| {
            let message = format!(
                "The journal holds no operation {}, so nothing was sent under it.",
                quoted(&request.id)
            );
            Error::new(Reason::OperationNotFound, message).next(cx.step(
                rpc::SendsList,
                &[],
                "To see the journal",
            ))
        })?;
        Ok(v1::OperationAnswer { item: Some(with_receipts(cx, operation).shown()), notes: None })
    }
}

/// A power cut can take a receipt from the journal, and not from the archive.
pub fn with_receipts(cx: &Context, mut operation: Operation) -> Operation {
    if operation.is_sent() && operation.message_id.is_some() {
        let row = cx.look(|reader| reader.sent_row(&operation.chat_id(), operation.message_id()));
        if let Ok(Some((_, row))) = row {
            operation.delivery = operation.delivery.max(row.delivery);
        }
    }
    operation
}

impl Handler for rpc::RunsList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::RunList> {
        let pager = Pager::<String>::new(request.paging.as_ref())?;
        cx.store_runs()?;
        let found = cx.journal()?.runs(pager.after.as_deref(), pager.wanted())?;
        let (items, page) =
            pager.finish(cx, found.into_iter().map(|run| (run.id.clone(), run.shown())).collect());
        Ok(v1::RunList { items, page, notes: None })
    }
}

impl Handler for rpc::RunsShow {
    async fn handle(cx: &Arc<Context>, request: v1::ShowRunRequest) -> Result<v1::RunAnswer> {
        cx.store_runs()?;
        let run = cx.journal()?.run(request.id.trim())?.ok_or_else(|| {
            let message = format!("No run {} is recorded for this profile.", quoted(&request.id));
            Error::new(Reason::RunNotFound, message).next(cx.step(
                rpc::RunsList,
                &[],
                "To see recent runs",
            ))
        })?;
        Ok(v1::RunAnswer { item: Some(run.shown()), notes: None })
    }
}
