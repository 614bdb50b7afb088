//! The screen's calls to the daemon.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, stream};
use serde_json::Value;
use wa_client::Answers;
use wa_common::settings::ProfileSettings;
use wa_common::{ProfileName, Result};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, StirAnswer, StirsRequest};
use wa_proto::{Command, Rpc, rpc};

use crate::console::Console;
use crate::drivers;
use crate::job::{Job, Request};

/// How often a daemon that has stopped is looked for.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub struct Link(Job);

/// A command as a person could have typed it.
#[derive(Clone)]
pub struct Order {
    pub command: &'static Command,
    pub arguments: Arguments,
    pub call: Call,
}

impl Order {
    /// What is null or empty in `arguments` is left out.
    pub fn new<R: Rpc>(_: R, arguments: Value) -> Self {
        let mut arguments = arguments.as_object().cloned().unwrap_or_default();
        arguments.retain(|_, value| !value.is_null() && *value != false);
        Self { command: R::command(), arguments, call: Call::default() }
    }

    /// The person has said yes on the screen.
    pub fn confirmed(mut self) -> Self {
        self.call.allow_dangerous = true;
        self
    }
}

impl Link {
    pub fn of(job: &Job) -> Self {
        Self(job.clone())
    }

    pub fn profile(&self) -> &str {
        &self.0.call.profile
    }

    pub fn folder(&self) -> Result<PathBuf> {
        Ok(self.0.paths().profile(&ProfileName::parse(self.profile())?))
    }

    pub fn settings(&self) -> Result<ProfileSettings> {
        Ok(self.0.settings()?.of(Some(self.profile())).clone())
    }

    fn job(&self, Order { command, arguments, call }: Order) -> Job {
        let request = Request {
            command,
            arguments,
            call: Call { yes: self.0.call.yes, ..call },
            profile: self.0.profile.clone(),
            token: None,
            timeout: None,
            all_pages: false,
            max_input_bytes: None,
        };
        let console = Arc::new(Console::detached(None, None));
        drivers::job(request, Arc::clone(&self.0.installation), console)
    }

    pub fn read<R: Rpc>(
        &self,
        command: R,
        request: R::Request,
    ) -> impl Future<Output = Result<R::Response>> + Send + use<R> {
        let job = self.job(Order {
            command: R::command(),
            arguments: Arguments::new(),
            call: Call::default(),
        });
        async move {
            job.in_time(async { job.client().reach().await?.call(command, request).await }).await
        }
    }

    /// Gives the envelope.
    pub fn perform(&self, order: Order) -> impl Future<Output = Result<Value>> + Send + use<> {
        let mut job = self.job(order);
        async move {
            drivers::complete_arguments(&mut job).await?;
            Ok(drivers::run(&mut job).await?.envelope.unwrap_or_default())
        }
    }

    /// `None` says that the daemon has stopped. Whoever stopped it meant to, so this does not start it.
    pub fn stirs(&self) -> impl Stream<Item = Option<StirAnswer>> + Send + use<> {
        stream::unfold((self.clone(), None, true), async |(link, mut frames, was_running)| {
            loop {
                if frames.is_none() {
                    frames = link.subscribe().await;
                }
                if let Some(answers) = &mut frames
                    && let Ok(Some(stir)) = answers.next().await
                {
                    return Some((Some(stir), (link, frames, true)));
                }
                if was_running {
                    return Some((None, (link, None, false)));
                }
                frames = None;
                tokio::time::sleep(LOOK_AGAIN_AFTER).await;
            }
        })
    }

    async fn subscribe(&self) -> Option<Answers<StirAnswer>> {
        let job = self.job(Order::new(rpc::ChatStirs, Value::Null));
        let daemon = job.client().running().await.ok()??;
        daemon.stream(rpc::ChatStirs, StirsRequest::default()).await.ok()
    }
}
