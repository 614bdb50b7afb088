//! The one path that every request takes: validate, permit, the guards of its effects, the
//! handler, the run record. A handler checks no permission.

mod binding;
mod dispatch;
mod guards;
mod short_ids;
mod write;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use prost::Message;
use wa_common::{Error, ProfileName, Reason, Result, RunId, arguments};
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, Effect, Meta, Notes};
use wa_proto::{Command, Noted, rpc};
use wad_commands::Entry;
use wad_outbox::Run;
use wad_profile::{Caller, Context, Daemon};
use wad_workflow::store;

/// Runs an encoded request, and returns the encoded answer.
pub fn run(
    daemon: Arc<Daemon>,
    command: &'static Command,
    request: Bytes,
    caller: Caller,
) -> BoxFuture<'static, Result<Bytes>> {
    serve(daemon, command, request, caller).boxed()
}

async fn serve(
    daemon: Arc<Daemon>,
    command: &'static Command,
    request: Bytes,
    mut caller: Caller,
) -> Result<Bytes> {
    let Some(entry) = wad_commands::entry(command) else {
        let message = format!("`{}` runs in wa itself, not in the daemon.", command.path);
        return Err(Error::new(Reason::UnknownCommand, message));
    };
    let (mut call, given) = arguments::of_request(command, &request)?;
    let mut record = Record::begin(&daemon, command, &call);
    let outcome = async {
        identify(&daemon, &mut caller, &mut call)?;
        record.profile.clone_from(&call.profile);
        record.run.grant = caller.grant.as_ref().map(|grant| grant.stored.reference());
        let mut request = with_defaults(command, &given, request)?;
        let mut cx = Context::admit(Arc::clone(&daemon), command, call, given, caller)?;
        record.run.operation_id = cx.operation_id.as_ref().map(ToString::to_string);
        if short_ids::expand(&mut cx)? {
            let whole = (command.encode)(cx.arguments.clone(), cx.call.clone());
            request = whole.map_err(Error::bug)?.into();
        }
        let cx = Arc::new(cx);
        let answer = handle(&daemon, &cx, entry, request).await;
        let answer = answer.map_err(|error| with_way_on(&cx, error))?;
        Ok((answer, cx.take_notes()))
    };
    let outcome = AssertUnwindSafe(outcome).catch_unwind().await;
    let outcome = outcome.unwrap_or_else(|_| Err(Error::bug("a handler panicked")));
    let meta = record.finish(outcome.as_ref().err());
    let (mut answer, notes) = outcome?;
    // Protobuf reads messages that follow each other as one.
    answer.extend(Noted { notes: Some(Notes { meta: Some(meta), ..notes }) }.encode_to_vec());
    Ok(answer.into())
}

/// A step that a runner carries out is bound as its scope's starter is, whoever the runner is.
pub fn identify(daemon: &Daemon, caller: &mut Caller, call: &mut Call) -> Result<()> {
    caller.identify(daemon, call)?;
    let Some(ticket) = call.ticket.clone() else { return Ok(()) };
    if caller.grant.is_none() {
        let profile = daemon.profile(&ProfileName::parse(&call.profile)?)?;
        let starter = store::starter(&profile.outbox, &ticket)?;
        call.agent |= starter.is_agent;
        caller.grant = profile.grant_of(starter.grant.as_ref())?;
    }
    if caller.fence.is_none() {
        caller.fence = Some(store::fence(ticket));
    }
    Ok(())
}

/// Appends them, because a request may have fields that are no arguments.
fn with_defaults(command: &Command, given: &Arguments, request: Bytes) -> Result<Bytes> {
    let mut defaults = Arguments::new();
    arguments::fill_defaults(command, &mut defaults)?;
    defaults.retain(|name, _| !given.contains_key(name));
    if defaults.is_empty() {
        return Ok(request);
    }
    let defaults = (command.encode)(defaults, Call::default()).map_err(Error::bug)?;
    Ok([&request[..], &defaults].concat().into())
}

async fn handle(
    daemon: &Arc<Daemon>,
    cx: &Arc<Context>,
    entry: Entry,
    request: Bytes,
) -> Result<Vec<u8>> {
    match entry {
        Entry::Write(decode) => write::run(daemon, cx, decode(request)?).await,
        Entry::Handler(handler) => {
            cx.confirm("")?;
            if cx.command.has(Effect::RemoteRead) {
                cx.deadline.bounded(cx.pace()).await?;
            }
            let answer = cx.deadline.bounded(handler(cx, request)).await?;
            // Frames were held back from the moment at which the grant ended.
            cx.deadline.check_grant()?;
            Ok(answer)
        }
    }
}

fn with_way_on(cx: &Context, error: Error) -> Error {
    if error.is(Reason::ChatNotFound) && error.step().is_none() {
        return error.next(match cx.grant_ref() {
            Some(grant) => cx.step(rpc::GrantsShow, &[&grant.name], "To see the grant's chats"),
            None => cx.step(rpc::ChatsList, &[], "To see the chats and their ids"),
        });
    }
    error
}

/// A run that is under way.
struct Record {
    daemon: Arc<Daemon>,
    profile: String,
    began: Instant,
    run: Run,
    is_kept: bool,
}

impl Record {
    fn begin(daemon: &Arc<Daemon>, command: &Command, call: &Call) -> Self {
        let now = Timestamp::now();
        let id = RunId::generate(now).to_string();
        // It precedes each request to the gateway, also a stranger's.
        let is_kept = !command.is(rpc::GrantsCheck);
        let command = command.path.to_owned();
        Self {
            is_kept,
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
        let profile = ProfileName::parse(&self.profile).ok();
        if self.is_kept
            && let Some(profile) = profile.and_then(|name| self.daemon.opened(&name))
        {
            profile.outbox.record(run);
        }
        meta
    }
}
