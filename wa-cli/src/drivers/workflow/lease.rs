//! Keeps a scope's lease while its runner works, and gives it up if the runner is cut short.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use wa_client::{Client, TimeLimit};
use wa_common::{Error, Reason, Result};
use wa_proto::v1::Ticket;
use wa_proto::{Span, rpc};

use super::about;
use crate::job::Job;

const RENEWAL_LIMIT: Duration = Duration::from_secs(30);
/// How long an interrupted runner tries to tell the daemon, before it lets the lease lapse.
const RELEASE_LIMIT: Duration = Duration::from_secs(2);

pub struct Lease {
    client: Client,
    /// `None` once the daemon has ended the walk.
    ticket: Option<Ticket>,
}

impl Lease {
    pub fn new(job: &Job, ticket: Ticket) -> Self {
        // The lease outlasts the job's time limit by the moment that it takes to release it.
        let client = Client { limit: Arc::new(TimeLimit::none()), ..job.client() };
        Self { client, ticket: Some(ticket) }
    }

    /// Renews the lease until `work` ends. If the lease is lost, the work is dropped.
    pub async fn during<T>(mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::pin!(work);
        let outcome = tokio::select! {
            biased;
            outcome = &mut work => outcome,
            lost = self.keep() => Err(lost),
        };
        if outcome.is_ok() {
            self.ticket = None;
        }
        outcome
    }

    async fn keep(&self) -> Error {
        let ticket = self.ticket.clone().unwrap_or_default();
        loop {
            sleep(ticket.renew_every.map_or(RENEWAL_LIMIT, Span::duration)).await;
            let renewed = async {
                let Some(daemon) = self.client.running().await? else { return Ok(()) };
                daemon.call(rpc::WorkflowsRenew, about(&ticket)).await.map(drop)
            };
            match timeout(RENEWAL_LIMIT, renewed).await {
                Ok(Err(error)) if error.is(Reason::LeaseLost) => return error,
                // A daemon that is being restarted may be back for the next renewal.
                Ok(_) => {}
                Err(_) => {
                    let message =
                        "The daemon did not renew the lease within 30s, so the runner stops.";
                    return Error::new(Reason::TimedOut, message);
                }
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(ticket) = self.ticket.take() else { return };
        let release = async {
            let daemon = self.client.running().await.ok()??;
            daemon.call(rpc::WorkflowsRelease, about(&ticket)).await.ok()
        };
        // The runtime that drops this cannot wait for anything, so another one does.
        thread::scope(|scope| {
            scope.spawn(|| {
                let runtime =
                    tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
                runtime.block_on(async { timeout(RELEASE_LIMIT, release).await.ok()? })
            });
        });
    }
}
