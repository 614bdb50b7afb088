//! Checks the installation and a profile, and says what to run.

use std::sync::Arc;
use std::time::Duration;

use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, Effect, Outcome, ScopeState, Step, Verdict};
use wa_proto::{Command, Rpc, rpc};
use wad_archive::search::Task;
use wad_archive::spool::check_free_space;
use wad_engine::Status;
use wad_outbox::HoldKind;
use wad_outbox::queue::EntryKind;
use wad_profile::{Context, Profile};
use wad_runtime::clock::now_ms;

use crate::{Handler, outbox, webhooks, workflows};

const DIAL_PATIENCE: Duration = Duration::from_secs(10);
/// An index that takes longer is being built, which is no failure.
const INDEX_PATIENCE: Duration = Duration::from_secs(2);
const LATE_AFTER_MS: i64 = 10 * 60_000;
const OVERRUN_SHOWS_FOR_MS: i64 = 7 * 24 * 3_600_000;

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
        // The checks say why a profile cannot be had.
        let workers =
            cx.whole_profile().map(|profile| profile.workers.report()).unwrap_or_default();
        let item = v1::Diagnosis { healthy, checks, workers };
        Ok(v1::DiagnosisAnswer { item: Some(item), notes: None })
    }
}

pub async fn checks(cx: &Context, online: bool) -> Result<Vec<v1::Check>> {
    let daemon = format!("wad {} runs as process {}.", wa_common::VERSION, std::process::id());
    let settings =
        cx.whole_daemon()?.settings.current().map(|_| "The settings are valid.".to_owned());
    let mut checks = vec![check("daemon", Ok(daemon)), check("settings", settings)];
    match cx.whole_profile() {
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
            !error.is_any(Reason::FIXABLE_HERE) && !error.is(Reason::LoggedOut)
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
    let patience = cx.deadline.patience(DIAL_PATIENCE);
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
    // A worker that waits for a store says nothing that the store's own check does not.
    for worker in profile.workers.report() {
        if worker.reason() == Reason::Crashed.id() {
            let message = format!("The worker {} hit a bug, and is started again.", worker.name);
            checks.push(warning("workers", message, cx.step(rpc::DaemonLogs, &[], "To see where")));
        }
    }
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
        checks.push(warning(
            "ingest",
            message,
            cx.step(rpc::StoreCheck, &[], "To look for damage"),
        ));
    }
    checks.extend(file_warnings(cx, profile)?);
    let account = profile.account()?;
    if !account.linked {
        checks.push(check("link", Err(wad_engine::not_linked(&profile.name))));
        return Ok(());
    }
    checks.push(check("link", Ok(format!("The device is linked to {}.", account.id()))));
    checks.push(connection(cx, profile, online));

    for hold in profile.outbox.holds()? {
        checks.push(check(
            "holds",
            Err(hold.error().next(cx.step(rpc::FloodShow, &[], "To see the hold"))),
        ));
    }
    if !cx.journal()?.operations(None, Some(Outcome::OutcomeUnknown), 1)?.is_empty() {
        let list = cx.step(rpc::SendsList, &["--outcome", "outcome_unknown"], "To see them");
        checks.push(warning("journal", "Some writes have an unknown outcome.".to_owned(), list));
    }
    checks.extend(outbox_warnings(cx, profile)?);
    checks.extend(scope_warnings(cx)?);
    for (message, step) in webhooks::concerns(cx, profile)? {
        checks.push(warning("webhooks", message, step));
    }
    let mut cursors = profile.outbox.cursors()?;
    cursors.retain(|cursor| !cursor.name.starts_with(wad_outbox::webhooks::PREFIX));
    for cursor in cursors {
        if cursor.overrun_at_ms.is_some_and(|at_ms| now_ms() - at_ms < OVERRUN_SHOWS_FOR_MS) {
            let message = format!(
                "The worker {} fell so far behind that the feed dropped lines before it read them.",
                cursor.name
            );
            checks.push(warning(
                "workers",
                message,
                cx.step(rpc::DaemonLogs, &[], "To see how many"),
            ));
        }
    }
    let history = account.history.unwrap_or_default();
    if history.lost > 0 {
        let message = format!("{} parts of the phone's history could not be had.", history.lost);
        checks.push(warning(
            "history",
            message,
            cx.step(rpc::MessagesSync, &["CHAT"], "To fetch a chat's part"),
        ));
    } else if history.pending > 0 {
        let message = format!("{} parts of the phone's history are on their way.", history.pending);
        checks.push(warning("history", message, cx.step(rpc::Setup, &[], "To wait for them")));
    }
    Ok(())
}

fn outbox_warnings(cx: &Context, profile: &Profile) -> Result<Vec<v1::Check>> {
    let entries = profile.outbox.entries()?;
    let now_ms = now_ms();
    let (mut unsent, mut late, mut unasked) = (0, 0, 0);
    for (entry, operation) in entries.iter().filter(|(it, _)| it.kind() != EntryKind::Notice) {
        unsent +=
            usize::from(entry.has_ended() && outbox::is_bad(operation) && !entry.is_dismissed);
        late += usize::from(entry.is_due(now_ms) && now_ms - entry.order_ms > LATE_AFTER_MS);
        unasked += usize::from(entry.unasked_because().is_some());
    }
    let mut warnings = Vec::new();
    for (count, problem) in [
        (
            unsent,
            "Messages that left the outbox without being sent, until `outbox cancel` dismisses them",
        ),
        (late, "Messages that have been due for over ten minutes"),
        (unasked, "Drafts whose question did not reach your phone"),
    ] {
        if count > 0 {
            let list = cx.step(rpc::OutboxList, &[], "To see them");
            warnings.push(warning("outbox", format!("{problem}: {count}."), list));
        }
    }
    Ok(warnings)
}

/// Nobody watches a detached scope.
fn scope_warnings(cx: &Context) -> Result<Vec<v1::Check>> {
    let mut warnings = Vec::new();
    if let Some(scope) = workflows::detached_in(
        cx,
        &[ScopeState::Failed, ScopeState::Stalled, ScopeState::Abandoned],
    )?
    .first()
    {
        let show = cx.step(rpc::WorkflowsShow, &[&scope.id], "To see why");
        warnings.push(warning(
            "workflows",
            format!("The detached scope {} has stopped.", scope.id),
            show,
        ));
    }
    if let Some(scope) =
        workflows::detached_in(cx, &[ScopeState::Ready])?.iter().find(|it| it.needs_runner())
    {
        let message = format!("The detached scope {} needs a program or a file.", scope.id);
        warnings.push(warning(
            "workflows",
            message,
            cx.step(rpc::WorkflowsServe, &[], "To run it"),
        ));
    }
    Ok(warnings)
}

fn connection(cx: &Context, profile: &Profile, online: bool) -> v1::Check {
    let status = profile.engine.status();
    if !online && matches!(status, Status::Connecting) {
        let wait = cx.step(rpc::Doctor, &["--online"], "To wait for it");
        return warning("connection", "The connection is coming up.".to_owned(), wait);
    }
    check("connection", status.problem(&profile.name).map_or(Ok("Connected.".to_owned()), Err))
}

fn file_warnings(cx: &Context, profile: &Profile) -> Result<Vec<v1::Check>> {
    let mut checks = Vec::new();
    let rules = &cx.limits().keep_files;
    let kept_bytes = profile.archive.read(|reader| Ok(reader.header()?.kept_bytes))?;
    if !rules.kinds.is_empty() && kept_bytes >= rules.total_bytes() / 10 * 9 {
        let message = format!(
            "The kept files take {} of {} MB, and one that does not fit is not kept.",
            kept_bytes / 1_000_000,
            rules.total_megabytes
        );
        let raise =
            cx.step(rpc::ConfigSet, &["keep_files_total_megabytes", "NUMBER"], "To make room");
        checks.push(warning("files", message, raise));
    }
    if !rules.kinds.is_empty() && profile.permit(rpc::MessagesDownload::command()).is_err() {
        let message =
            "No file is kept while the permissions refuse `messages download`.".to_owned();
        checks.push(warning("files", message, cx.step(rpc::ConfigShow, &[], "To see them")));
    }
    Ok(checks)
}
