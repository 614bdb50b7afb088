//! The one path that every request takes: validate, permit, the guards of its effects, the
//! handler, the run record. A handler checks no permission.

mod attempt;
mod context;
mod guards;
pub mod paging;
mod write;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

pub use attempt::Attempt;
use bytes::Bytes;
pub use context::{Caller, Context};
use futures::FutureExt;
use futures::future::BoxFuture;
pub use guards::pace;
use jiff::Timestamp;
use prost::Message;
use serde_json::Value;
use wa_common::{Error, Reason, Result, RunId, arguments};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Meta};
use wa_proto::{Answer, Command, Request, Rpc, rpc};
pub use write::{Done, Repeat, Write};

use crate::daemon::Daemon;
use crate::outbox::Run;

/// What a command does once it is admitted. A write implements [`Write`] instead.
pub trait Handler: Rpc {
    /// The request has its defaults. The future is dropped at the caller's deadline.
    fn handle(
        cx: &Arc<Context>,
        request: Self::Request,
    ) -> impl Future<Output = Result<Self::Response>> + Send;
}

/// Runs an encoded request, and returns the encoded answer.
pub fn run(
    daemon: Arc<Daemon>,
    command: &'static Command,
    request: Bytes,
    caller: Caller,
) -> BoxFuture<'static, Result<Bytes>> {
    macro_rules! dispatch {
        ($($name:ident)*) => {
            $(if std::ptr::eq(command, rpc::$name::command()) {
                return serve::<rpc::$name>(daemon, request, caller).boxed();
            })*
        };
    }
    wa_proto::served_rpcs!(dispatch);
    let message = format!("`{}` runs in wa itself, not in the daemon.", command.path);
    futures::future::err(Error::new(Reason::UnknownCommand, message)).boxed()
}

/// Runs a command from within the daemon, under all the rules, and returns its JSON envelope.
pub async fn invoke(
    daemon: Arc<Daemon>,
    command: &'static Command,
    arguments: Arguments,
    call: Call,
    caller: Caller,
) -> Result<Value> {
    let request = (command.encode)(arguments, call).map_err(|cause| {
        Error::new(Reason::InvalidValue, format!("An argument has the wrong type: {cause}."))
    })?;
    (command.decode)(&run(daemon, command, request.into(), caller).await?).map_err(Error::bug)
}

async fn serve<H: Handler>(daemon: Arc<Daemon>, request: Bytes, caller: Caller) -> Result<Bytes> {
    let mut request = H::Request::decode(request).map_err(|cause| {
        Error::new(Reason::InvalidValue, format!("The request cannot be decoded: {cause}."))
    })?;
    let call = std::mem::take(request.call_mut());
    let arguments = arguments::of_request(H::command(), &request)?;
    let given: Vec<_> = arguments.keys().cloned().collect();
    let mut record = Record::begin(&daemon, H::command(), &call);
    let outcome = async {
        let cx = Context::admit(daemon, H::command(), call, arguments, caller)?;
        record.run.operation_id = cx.operation_id.as_ref().map(ToString::to_string);
        // Merged in, because a request may have fields that are no arguments.
        let defaults = cx.arguments.iter().filter(|(name, _)| !given.contains(name));
        let defaults = defaults.map(|(name, value)| (name.clone(), value.clone())).collect();
        let defaults: H::Request =
            serde_json::from_value(Value::Object(defaults)).map_err(Error::bug)?;
        request.merge(defaults.encode_to_vec().as_slice()).map_err(Error::bug)?;
        let mut answer = guards::around(&cx, H::handle(&cx, request)).await?;
        *answer.notes_mut() = cx.take_notes();
        Ok(answer)
    };
    let outcome = AssertUnwindSafe(outcome).catch_unwind().await;
    let outcome = outcome.unwrap_or_else(|_| Err(Error::bug("a handler panicked")));
    let meta = record.finish(outcome.as_ref().err());
    let mut answer: H::Response = outcome?;
    answer.notes_mut().meta = Some(meta);
    Ok(answer.encode_to_vec().into())
}

/// A run that is under way.
struct Record {
    daemon: Arc<Daemon>,
    profile: String,
    began: Instant,
    run: Run,
}

impl Record {
    fn begin(daemon: &Arc<Daemon>, command: &Command, call: &Call) -> Self {
        let now = Timestamp::now();
        let (id, command) = (RunId::generate(now).to_string(), command.path.to_owned());
        Self {
            daemon: Arc::clone(daemon),
            profile: call.profile.clone(),
            began: Instant::now(),
            run: Run { id, at: now.as_second(), command, ..Run::default() },
        }
    }

    fn finish(self, error: Option<&Error>) -> Meta {
        let run = Run {
            duration_ms: self.began.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
            exit_code: error.map_or(0, |error| error.exit().code().into()),
            reason: error.map(|error| error.reason().to_owned()),
            ..self.run
        };
        // An error's message may quote the caller's text, so only its reason is logged.
        tracing::debug!(
            run = run.id,
            command = run.command,
            reason = run.reason,
            ms = run.duration_ms
        );
        let meta = Meta { run_id: run.id.clone(), duration_ms: run.duration_ms };
        let profile = wa_common::ProfileName::parse(&self.profile).ok();
        if let Some(profile) = profile.and_then(|name| self.daemon.opened(&name)) {
            profile.outbox.record(run);
        }
        meta
    }
}
