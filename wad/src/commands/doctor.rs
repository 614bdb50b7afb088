//! Checks the installation and a profile, and says what to run.

use std::sync::Arc;
use std::time::Duration;

use wa_common::{Error, Exit, Reason, Result};
use wa_proto::v1::{self, Effect, Outcome, Step, Verdict};
use wa_proto::{Command, Rpc, rpc};

use crate::engine::Status;
use crate::outbox::HoldKind;
use crate::pipeline::{Context, Handler};
use crate::profile::Profile;
use crate::search::Task;
use crate::spool::check_free_space;

const DIAL_PATIENCE: Duration = Duration::from_secs(10);
/// An index that takes longer is being built, which is no failure.
const INDEX_PATIENCE: Duration = Duration::from_secs(2);

fn check(name: &str, found: Result<String>) -> v1::Check {
    let (status, message, reason, step) = match found {
        Ok(message) => (Verdict::Ok, message, None, None),
        Err(error) => (
            Verdict::Failed,
            error.message().to_owned(),
            Some(error.reason().to_owned()),
            error.step(),
        ),
    };
    v1::Check { name: name.to_owned(), status: status.into(), message, reason, step }
}

fn warning(name: &str, message: String, step: Step) -> v1::Check {
    v1::Check { status: Verdict::Warning.into(), step: Some(step), ..check(name, Ok(message)) }
}

impl Handler for rpc::Doctor {
    async fn handle(cx: &Arc<Context>, request: v1::DoctorRequest) -> Result<v1::DiagnosisAnswer> {
        let checks = checks(cx, request.online).await?;
        let mut steps: Vec<_> = checks.iter().filter_map(|check| check.step.clone()).collect();
        steps.dedup();
        for step in steps {
            cx.suggest(step);
        }
        let healthy = checks.iter().all(|check| check.status() != Verdict::Failed);
        Ok(v1::DiagnosisAnswer { item: Some(v1::Diagnosis { healthy, checks }), notes: None })
    }
}

pub async fn checks(cx: &Context, online: bool) -> Result<Vec<v1::Check>> {
    let daemon = format!("wad {} runs as process {}.", wa_common::VERSION, std::process::id());
    let settings = cx.daemon.settings.current().map(|_| "The settings are valid.".to_owned());
    let mut checks = vec![check("daemon", Ok(daemon)), check("settings", settings)];
    match cx.profile() {
        Ok(profile) => {
            if online {
                connect(cx, &profile).await?;
            }
            examine(cx, &profile, online, &mut checks).await;
        }
        Err(error) if error.is(Reason::SessionMissing) => checks.push(check("link", Err(error))),
        Err(error) => checks.push(check("stores", Err(error))),
    }
    Ok(checks)
}

/// Tries to connect. It fails only where that needs a permission that the caller lacks.
async fn connect(cx: &Context, profile: &Profile) -> Result<()> {
    // A journal that cannot be read is reported with the other stores.
    let holds = profile.outbox.holds().unwrap_or_default();
    let is_banned = holds.iter().any(|hold| hold.kind == HoldKind::Ban);
    let was_told_to_stay_away = match profile.engine.status() {
        Status::Stopped(error) => {
            error.exit() != Exit::Configuration && !error.is(Reason::LoggedOut)
        }
        Status::Offline(error) => error.is(Reason::SlowDown),
        _ => false,
    };
    let changing = Command { effects: &[Effect::LocalWrite], ..*cx.command };
    match cx.require(&changing).and_then(|()| cx.require(rpc::FloodClear::command())) {
        Ok(()) => profile.engine.resume().await?,
        Err(refusal) if is_banned || was_told_to_stay_away => return Err(refusal),
        Err(_) => {}
    }
    let patience = cx.time_left().unwrap_or(DIAL_PATIENCE).min(DIAL_PATIENCE);
    let connected = tokio::time::timeout(patience, profile.engine.session()).await;
    if is_banned && connected.is_ok_and(|session| session.is_ok()) {
        // If this fails, the checks show both the journal and the hold.
        profile.outbox.lift(&[HoldKind::Ban]).ok();
    }
    Ok(())
}

async fn examine(cx: &Context, profile: &Profile, online: bool, checks: &mut Vec<v1::Check>) {
    let mut failures = failing_stores(profile).await;
    let mut others = Vec::new();
    if let Err(error) = examine_rest(cx, profile, online, &mut others)
        && failures.is_empty()
    {
        failures.push(error);
    }
    if failures.is_empty() {
        let held = profile.account().map(|account| account.messages);
        checks
            .push(check("stores", held.map(|held| format!("The archive holds {held} messages."))));
    }
    checks.extend(failures.into_iter().map(|error| check("stores", Err(error))));
    checks.extend(others);
}

/// Writes to each store, since only that shows whether it can be done.
async fn failing_stores(profile: &Profile) -> Vec<Error> {
    let archive = profile.archive.probe().await;
    let journal = profile.outbox.recover();
    let keys = profile.engine.probe_keys().await;
    let mut failures: Vec<_> =
        [archive, journal, keys].into_iter().filter_map(Result::err).collect();
    let index = tokio::time::timeout(INDEX_PATIENCE, profile.search.order(Task::CatchUp)).await;
    if let Ok(Err(error)) = index
        && !failures.contains(&error)
    {
        failures.push(error);
    }
    failures
}

fn examine_rest(
    cx: &Context,
    profile: &Profile,
    online: bool,
    checks: &mut Vec<v1::Check>,
) -> Result<()> {
    let room = check_free_space(&profile.folder, cx.limits().min_free_megabytes);
    checks.push(check("disk", room.map(|()| "The disk has room.".to_owned())));
    let set_aside = profile.archive.read(|reader| reader.set_aside_count())?;
    if set_aside > 0 {
        let message = format!(
            "Messages or changes that could not be stored are set aside: {set_aside}. They are tried \
             again at each start, and after a restore."
        );
        checks.push(warning("ingest", message, cx.step("store check", &[], "To look for damage")));
    }
    let account = profile.account()?;
    if !account.linked {
        checks.push(check("link", Err(crate::engine::not_linked(&profile.name))));
        return Ok(());
    }
    checks.push(check("link", Ok(format!("The device is linked to {}.", account.id()))));
    checks.push(connection(cx, profile, online));

    for hold in profile.outbox.holds()? {
        checks.push(check(
            "holds",
            Err(hold.error().next(cx.step("flood show", &[], "To see the hold"))),
        ));
    }
    if !profile.outbox.operations(None, Some(Outcome::OutcomeUnknown), 1)?.is_empty() {
        let list = cx.step("sends list", &["--outcome", "outcome_unknown"], "To see them");
        checks.push(warning("journal", "Some writes have an unknown outcome.".to_owned(), list));
    }
    let history = account.history.unwrap_or_default();
    if history.lost > 0 {
        let message = format!("{} parts of the phone's history could not be had.", history.lost);
        checks.push(warning(
            "history",
            message,
            cx.step("messages sync", &["CHAT"], "To fetch a chat's part"),
        ));
    } else if history.pending > 0 {
        let message = format!("{} parts of the phone's history are on their way.", history.pending);
        checks.push(warning("history", message, cx.step("setup", &[], "To wait for them")));
    }
    Ok(())
}

fn connection(cx: &Context, profile: &Profile, online: bool) -> v1::Check {
    let status = profile.engine.status();
    if !online && matches!(status, Status::Connecting) {
        let wait = cx.step("doctor", &["--online"], "To wait for it");
        return warning("connection", "The connection is coming up.".to_owned(), wait);
    }
    check("connection", status.problem(&profile.name).map_or(Ok("Connected.".to_owned()), Err))
}
