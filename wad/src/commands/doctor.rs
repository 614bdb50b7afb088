//! Checks the installation and a profile, and says what to run.

use std::sync::Arc;
use std::time::Duration;

use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{self, Outcome, Step, Verdict};

use crate::engine::Status;
use crate::outbox::HoldKind;
use crate::pipeline::{Context, Handler};
use crate::profile::Profile;
use crate::spool::check_free_space;

const DIAL_PATIENCE: Duration = Duration::from_secs(10);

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
        let daemon = format!("wad {} runs as process {}.", wa_common::VERSION, std::process::id());
        let settings = cx.daemon.settings.current().map(|_| "The settings are valid.".to_owned());
        let mut checks = vec![check("daemon", Ok(daemon)), check("settings", settings)];
        let examined = async { examine(cx, &*cx.profile()?, request.online, &mut checks).await };
        if let Err(error) = examined.await {
            checks.push(check(
                if error.is(Reason::SessionMissing) { "link" } else { "stores" },
                Err(error),
            ));
        }
        checks.iter().filter_map(|check| check.step.clone()).for_each(|step| cx.suggest(step));
        let healthy = checks.iter().all(|check| check.status() != Verdict::Failed);
        Ok(v1::DiagnosisAnswer { item: Some(v1::Diagnosis { healthy, checks }), notes: None })
    }
}

async fn examine(
    cx: &Context,
    profile: &Profile,
    online: bool,
    checks: &mut Vec<v1::Check>,
) -> Result<()> {
    let account = profile.account()?;
    checks.push(check("stores", Ok(format!("The archive holds {} messages.", account.messages))));
    let room = check_free_space(&profile.folder, cx.limits().min_free_megabytes);
    checks.push(check("disk", room.map(|()| "The disk has room.".to_owned())));
    if !account.linked {
        return Err(crate::engine::not_linked(&profile.name));
    }
    checks.push(check("link", Ok(format!("The device is linked to {}.", account.id()))));
    checks.push(connection(cx, profile, online).await?);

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

async fn connection(cx: &Context, profile: &Profile, online: bool) -> Result<v1::Check> {
    if online {
        profile.engine.resume().await?;
        let patience = cx.time_left().unwrap_or(DIAL_PATIENCE).min(DIAL_PATIENCE);
        let connected = tokio::time::timeout(patience, profile.engine.session()).await;
        let is_banned = profile.outbox.holds()?.iter().any(|hold| hold.kind == HoldKind::Ban);
        if is_banned && connected.is_ok_and(|session| session.is_ok()) {
            profile.outbox.lift(&[HoldKind::Ban])?;
        }
    }
    let status = profile.engine.status();
    if !online && matches!(status, Status::Connecting) {
        let wait = cx.step("doctor", &["--online"], "To wait for it");
        return Ok(warning("connection", "The connection is coming up.".to_owned(), wait));
    }
    let found: Result<_, Error> =
        status.problem(&profile.name).map_or(Ok("Connected.".to_owned()), Err);
    Ok(check("connection", found))
}
