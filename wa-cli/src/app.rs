//! One run of `wa`, from its words to its exit code.

use std::backtrace::Backtrace;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::{env, future};

use futures::FutureExt;
use tokio::signal::unix::{SignalKind, signal};
use wa_common::{Error, Exit, Paths, Reason, Result, VERSION, preview};
use wa_proto::v1::{Lifetime, Missing, Notes, PreviewAnswer};
use wa_proto::{Rpc, rpc};

use crate::console::{Console, Options};
use crate::drivers::{self, Reply};
use crate::job::Job;
use crate::line::{self, Invocation, Line};
use crate::{chat, environment, http, mcp, views};

/// What a shell reports for a process that SIGTERM ended.
const TERMINATED: u8 = 143;

/// The message and stack of a panic, kept for the one error object.
static PANIC: Mutex<Option<(String, Backtrace)>> = Mutex::new(None);

pub async fn run() -> u8 {
    let words: Vec<_> = env::args_os().skip(1).collect();
    // Until the line is understood, a glance at it decides how an error is printed.
    let console = Console::new(Options::glance(&words));
    let started = async {
        let paths = Paths::from_env()?;
        match line::parse(&words, &paths, console.is_machine())? {
            Line::Version => console.write(format!("wa {VERSION}\n").as_bytes()).await?,
            Line::Help(topic) => console.page(|screen| views::help(screen, &topic)).await?,
            Line::Run(invocation) => return Ok(supervise(*invocation, paths).await),
        }
        Ok(Exit::Ok.code())
    };
    started.await.unwrap_or_else(|error| console.fail(&error, &[]))
}

/// Runs the command until it ends, crashes or is told to stop.
async fn supervise(invocation: Invocation, paths: Paths) -> u8 {
    panic::set_hook(Box::new(|panic| {
        if let Ok(mut slot) = PANIC.lock() {
            *slot = Some((panic.to_string(), Backtrace::force_capture()));
        }
    }));
    let console = Arc::new(Console::new(invocation.output.clone()));
    let installation = Arc::new(environment::installation(paths));
    let job = drivers::job(invocation.request.clone(), installation, console.clone());
    let persistent = job.lifetime == Lifetime::Persistent;
    let fail = |error: Error| console.fail(&error, &job.trail.steps());
    let stopped = |by: &str| job.trail.cut_short(Error::new(Reason::Cancelled, by));

    let work = AssertUnwindSafe(perform(job.clone(), &invocation)).catch_unwind();
    // Leaving the `select!` drops the work, which is how a driver learns that it must clean up.
    let ending = tokio::select! {
        biased;
        () = received(SignalKind::interrupt()) => Ending::Interrupted,
        () = received(SignalKind::terminate()) => Ending::Terminated,
        ended = work => ended.map_or(Ending::Crashed, Ending::Finished),
        () = console.reader_gone(), if persistent => Ending::Finished(Ok(Exit::Ok)),
    };
    match ending {
        Ending::Finished(Ok(exit)) => exit.code(),
        Ending::Finished(Err(error)) => fail(error),
        Ending::Interrupted if persistent => Exit::Ok.code(),
        Ending::Interrupted => fail(stopped("Interrupted.")),
        Ending::Terminated if persistent => TERMINATED,
        Ending::Terminated => {
            fail(stopped("Terminated."));
            TERMINATED
        }
        Ending::Crashed => {
            let panic = PANIC.lock().ok().and_then(|mut slot| slot.take());
            let (message, stack) = panic.unwrap_or((String::new(), Backtrace::disabled()));
            let stack: Vec<_> = stack.to_string().lines().map(str::to_owned).collect();
            console.fail(&job.trail.cut_short(Error::bug(message)), &stack)
        }
    }
}

enum Ending {
    Finished(Result<Exit>),
    Interrupted,
    Terminated,
    Crashed,
}

async fn received(kind: SignalKind) {
    match signal(kind) {
        Ok(mut signals) => {
            signals.recv().await;
        }
        // The signal then keeps its default action, which also ends the process.
        Err(_) => future::pending().await,
    }
}

async fn perform(mut job: Job, invocation: &Invocation) -> Result<Exit> {
    job.clone().in_time(drivers::complete_arguments(&mut job)).await?;
    if invocation.dry_run {
        let Job { command, profile, call, arguments, .. } = &job;
        let settings = job.settings()?;
        let item =
            preview::preview(command, profile.as_ref(), call, arguments.clone(), &settings, None)?;
        drivers::of(command).check(&job).await?;
        let mut notes = Notes::default();
        if job.has_grant() {
            let why = "A dry run does not ask the daemon, so the grant may still refuse it.";
            let field = "item.permission".to_owned();
            notes.missing.push(Missing { field, why: why.to_owned(), step: None });
        }
        let reply = Reply::of(&PreviewAnswer { item: Some(item), notes: Some(notes) })?;
        return print(&job, rpc::Preview::command(), reply).await;
    }
    // Front ends of their own, which run the drivers in their turn.
    let reply = if job.command.is(rpc::Mcp) {
        drivers::run_with(&mut job, |job| mcp::serve(job).boxed()).await?
    } else if job.command.is(rpc::Chat) {
        drivers::run_with(&mut job, |job| chat::run(job).boxed()).await?
    } else if job.command.is(rpc::Http) {
        drivers::run_with(&mut job, |job| http::serve(job).boxed()).await?
    } else {
        drivers::run(&mut job).await?
    };
    print(&job, job.command, reply).await
}

/// Printing is outside the time limit: the reader may be a person with a pager.
async fn print(job: &Job, command: &'static wa_proto::Command, reply: Reply) -> Result<Exit> {
    if let Some(envelope) = reply.envelope {
        let envelope = job.finish(envelope);
        let printed = match reply.items {
            Some(items) => job.console.answer_with(command, envelope, items).await,
            None => job.console.answer(command, envelope).await,
        };
        printed.map_err(|error| job.trail.after_success(error))?;
    }
    Ok(reply.exit)
}
