//! Binds each command to the code that runs it on this side.
//!
//! A command that only calls the daemon needs no entry. One that opens files, runs programs or
//! makes several calls gets a file in this folder and a line in [`of`]. A driver is dropped on a
//! signal or when its time is up, so it cleans up in `Drop`.
//!
//! MCP runs the same drivers. It confines an argument that is declared as a path to its roots; a
//! driver that comes by a path in any other way asks `job.files`.

pub mod attach;
pub mod catalogue;
mod complete;
mod config;
mod doctor;
mod documents;
pub mod download;
mod import;
mod lifecycle;
mod link;
mod logs;
mod mark_read;
mod open;
mod passkey;
mod picture;
mod qr;
mod remote;
mod serve;
mod store;
mod units;
mod watch;
mod workflow;

use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use wa_client::Installation;
use wa_common::{Error, Exit, Reason, Result, Settings, grant, permissions};
use wa_proto::table::Arguments;
use wa_proto::v1::Lifetime;
use wa_proto::{Arg, Command, Rpc, rpc};

pub use self::workflow::check_workflow_name;
use crate::console::{Console, JsonItems};
use crate::job::{Job, Question, Request, input};

/// Makes a [`Driver`] of an `async fn(&Job) -> Result<Reply>`.
macro_rules! driver {
    ($run:path) => {
        Driver {
            run: |job| Box::pin($run(job)),
            check: |_| Box::pin(async { Ok(()) }),
            lifetime: |_| None,
            wants_stdin: |_| true,
        }
    };
    ($run:path, checked by $check:path) => {
        Driver { check: |job| Box::pin($check(job)), ..driver!($run) }
    };
}

pub fn of(command: &Command) -> Driver {
    match wa_proto::COMMANDS.element_offset(command).unwrap_or(usize::MAX) {
        rpc::ChatsList::INDEX => driver!(remote::list_chats),
        rpc::ChatsMarkRead::INDEX => driver!(mark_read::run),
        rpc::Commands::INDEX => driver!(catalogue::list),
        rpc::CommandsInfo::INDEX => driver!(catalogue::info),
        rpc::Complete::INDEX => driver!(complete::run),
        rpc::ConfigShow::INDEX => driver!(config::show),
        rpc::ConfigSet::INDEX => driver!(config::set),
        rpc::ConfigUnset::INDEX => driver!(config::unset),
        rpc::DaemonStatus::INDEX => driver!(lifecycle::status),
        rpc::DaemonStart::INDEX => driver!(lifecycle::start),
        rpc::DaemonStop::INDEX => driver!(lifecycle::stop),
        rpc::DaemonRestart::INDEX => driver!(lifecycle::restart),
        rpc::DaemonLogs::INDEX => Driver { lifetime: logs::lifetime, ..driver!(logs::run) },
        rpc::DaemonInstall::INDEX => driver!(units::install),
        rpc::DaemonUninstall::INDEX => driver!(units::uninstall),
        rpc::Doctor::INDEX => driver!(doctor::run),
        rpc::Manual::INDEX => driver!(documents::manual),
        rpc::McpConfig::INDEX => driver!(documents::mcp_config),
        rpc::MessagesDownload::INDEX => driver!(download::run, checked by download::check),
        rpc::MessagesList::INDEX => driver!(remote::run_backwards),
        rpc::MessagesOpen::INDEX => driver!(open::run),
        rpc::MessagesSend::INDEX | rpc::StatusesPost::INDEX => Driver {
            lifetime: attach::lifetime,
            wants_stdin: attach::wants_stdin,
            ..driver!(attach::run, checked by attach::check)
        },
        rpc::PicturesGet::INDEX => driver!(picture::run),
        rpc::PicturesSet::INDEX => driver!(attach::run, checked by attach::check),
        rpc::Serve::INDEX => driver!(serve::run),
        rpc::SessionPasskey::INDEX => {
            Driver { wants_stdin: passkey::wants_stdin, ..driver!(passkey::run) }
        }
        rpc::SessionStart::INDEX | rpc::Setup::INDEX => driver!(link::run),
        rpc::SkillInstall::INDEX => driver!(documents::install_skill),
        rpc::SkillShow::INDEX => driver!(documents::skill),
        rpc::StoreBackup::INDEX => driver!(store::backup),
        rpc::StoreExport::INDEX => driver!(store::export),
        rpc::StoreImport::INDEX => driver!(import::run, checked by import::check),
        rpc::StoreRestore::INDEX => driver!(store::restore, checked by store::check_restore),
        rpc::Watch::INDEX => Driver { lifetime: watch::lifetime, ..driver!(watch::run) },
        rpc::WorkflowsRun::INDEX => driver!(workflow::run, checked by workflow::check),
        rpc::WorkflowsResume::INDEX => driver!(workflow::resume),
        rpc::WorkflowsServe::INDEX => driver!(workflow::serve::run),
        rpc::WorkflowsGateTool::INDEX => driver!(workflow::gate_tool),
        _ => driver!(remote::run),
    }
}

pub type Run = for<'j> fn(&'j Job) -> BoxFuture<'j, Result<Reply>>;

/// The hooks see the arguments as they were typed.
pub struct Driver {
    run: Run,
    /// For a dry run: refuses the files that `run` would refuse, without a daemon.
    check: for<'j> fn(&'j Job) -> BoxFuture<'j, Result<()>>,
    /// The lifetime, where the arguments change the declared one.
    lifetime: fn(&Arguments) -> Option<Lifetime>,
    /// Whether the command's `stdin` argument is read when it is left out.
    wants_stdin: fn(&Arguments) -> bool,
}

impl Driver {
    pub async fn check(&self, job: &Job) -> Result<()> {
        job.in_time((self.check)(job)).await
    }
}

/// How a command ends, unless with an error.
pub struct Reply {
    /// `None` if the driver has printed all there is.
    pub envelope: Option<Value>,
    /// The envelope's items, if they are too many to keep as values.
    pub items: Option<JsonItems>,
    pub exit: Exit,
}

impl Reply {
    pub const PRINTED: Self = Self { envelope: None, items: None, exit: Exit::Ok };

    /// `answer` is of the command's response type.
    pub fn of(answer: &impl Serialize) -> Result<Self> {
        serde_json::to_value(answer).map(Self::from).map_err(Error::bug)
    }
}

impl From<Value> for Reply {
    fn from(envelope: Value) -> Self {
        Self { envelope: Some(envelope), items: None, exit: Exit::Ok }
    }
}

pub fn job(request: Request, installation: Arc<Installation>, console: Arc<Console>) -> Job {
    let lifetime = (of(request.command).lifetime)(&request.arguments);
    let lifetime = lifetime.unwrap_or(request.command.lifetime);
    Job::new(request, lifetime, installation, console)
}

/// Completes the job's arguments from stdin, and checks them.
pub async fn complete_arguments(job: &mut Job) -> Result<()> {
    let command = job.command;
    // What is wrong already must not wait for stdin, or start a daemon.
    permissions::permit(command, job.profile.as_ref(), &job.call, &Settings::default())?;
    if job.has_grant() {
        grant::refuse_whole_profile(command)?;
    }
    if mark_read::is_for_all(job) {
        return mark_read::check_alone(job);
    }
    if job.console.has_streams()
        && let Some(arg) = from_stdin(command, &job.arguments)
    {
        check_typed(command, job.arguments.clone())?;
        let text = input::read(job, arg).await?;
        job.arguments.insert(arg.field.name.to_owned(), text.into());
    }
    job.arguments = input::normalise(command, std::mem::take(&mut job.arguments))?;
    workflow::flags::rewrite(job)
}

/// Checks all that can be checked before stdin is read.
pub fn check_typed(command: &Command, mut typed: Arguments) -> Result<()> {
    if let Some(arg) = from_stdin(command, &typed) {
        typed.insert(arg.field.name.to_owned(), "-".into());
    }
    input::normalise(command, typed)?;
    Ok(())
}

fn from_stdin(command: &Command, typed: &Arguments) -> Option<&'static Arg> {
    let arg = command.args.iter().find(|arg| arg.stdin)?;
    let is_wanted = match typed.get(arg.field.name) {
        Some(given) => given == "-",
        None => (of(command).wants_stdin)(typed),
    };
    is_wanted.then_some(arg)
}

/// Runs the job with its command's driver.
pub async fn run(job: &mut Job) -> Result<Reply> {
    run_with(job, |job| (of(job.command).run)(job)).await
}

/// Where the job needs a yes and a person is there, it asks them and runs again.
pub async fn run_with(job: &mut Job, run: Run) -> Result<Reply> {
    let refusal = match attempt(job, run).await {
        Err(error) if error.is(Reason::ConfirmationRequired) => error,
        outcome => return outcome,
    };
    job.trail.withdraw();
    let Some(question) = Question::of(&refusal).filter(|_| job.console.is_interactive()) else {
        return Err(refusal);
    };
    let text = question.spelled_out(job.command, &job.arguments);
    let answer = job.limit.paused(job.console.confirm(&text));
    let is_yes = job.in_time(async { Ok(answer.await) }).await?;
    question.redirect(&mut job.command, &mut job.arguments);
    question.apply_answer(is_yes, &mut job.call)?;
    attempt(job, run).await
}

async fn attempt(job: &Job, run: Run) -> Result<Reply> {
    let Job { command, call, .. } = job;
    job.trail.enter(format!("running `{}`", command.path));
    // The daemon guards the commands that it serves.
    if command.local {
        permissions::permit(command, job.profile.as_ref(), call, &job.settings()?)?
            .confirm(command, call, "")?;
    }
    job.in_time(run(job)).await
}
