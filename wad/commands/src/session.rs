//! Linking a profile to a phone, and unlinking it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{self, HistoryDepth, LinkMethod};
use wad_engine::LinkOrder;
use wad_engine::link::{LinkUpdate, passkey};
use wad_outbox::HoldKind;
use wad_profile::{Context, Profile};

use crate::Handler;

/// After this much silence from the phone, `setup` stops waiting. The daemon does not.
const HISTORY_PATIENCE: Duration = Duration::from_secs(120);
/// Chunks without a figure for the progress, such as names, may follow the last one that has one.
const HISTORY_LULL: Duration = Duration::from_millis(1500);

const MAY_NEED_A_LINK: [Reason; 4] =
    [Reason::SessionMissing, Reason::LoggedOut, Reason::Banned, Reason::StoreDamaged];

/// Returns whether a new link was made.
async fn link(cx: &Context, request: &v1::LinkRequest) -> Result<(Arc<Profile>, bool)> {
    let number = request.number.as_deref().map(super::contacts::number).transpose()?;
    let lacks_number = request.method() == LinkMethod::Phone && number.is_none();
    let no_number =
        || Error::new(Reason::MissingArgument, "A pairing code needs the account's --number.");
    let profile = if lacks_number {
        cx.whole_profile().map_err(|_| no_number())?
    } else {
        cx.whole_daemon()?.profile_or_new(cx.name()?)?
    };
    profile.engine.resume().await?;
    match cx.session().await {
        Ok(_) => return Ok((profile, false)),
        Err(error) if !MAY_NEED_A_LINK.into_iter().any(|reason| error.is(reason)) => {
            return Err(error);
        }
        Err(_) if lacks_number => return Err(no_number()),
        Err(_) => {}
    }
    let (events, mut heard) = mpsc::unbounded_channel();
    profile.engine.link(LinkOrder {
        full_history: request.history() == HistoryDepth::Full,
        number,
        events,
    })?;
    loop {
        let frame = match heard.recv().await {
            Some(LinkUpdate::Qr(text)) => v1::LinkAnswer { qr: Some(text), ..Default::default() },
            Some(LinkUpdate::Code(code)) => {
                v1::LinkAnswer { pairing_code: Some(code), ..Default::default() }
            }
            Some(LinkUpdate::Passkey(challenge)) => {
                cx.deadline.extend_default(passkey::WHOLE_EXCHANGE);
                let challenge = v1::PasskeyChallenge {
                    options: challenge.options(),
                    script: challenge.script(),
                    expires_in: Some(passkey::RESULT_PATIENCE.into()),
                    extra_time: Some(passkey::WHOLE_EXCHANGE.into()),
                };
                v1::LinkAnswer { passkey: Some(challenge), ..Default::default() }
            }
            Some(LinkUpdate::PasskeyCode(code)) => {
                v1::LinkAnswer { passkey_code: Some(code), ..Default::default() }
            }
            Some(LinkUpdate::Ended(outcome)) => {
                outcome?;
                // A banned account cannot link. A damaged journal's holds go with it.
                if !profile.outbox.store().is_damaged() {
                    profile.outbox.lift(&[HoldKind::Ban])?;
                }
                return Ok((profile, true));
            }
            None => {
                return Err(Error::new(Reason::EngineStopped, "Linking was cut off. Try again."));
            }
        };
        cx.emit(&frame).await;
    }
}

fn linked(cx: &Context, profile: &Profile) -> Result<v1::LinkAnswer> {
    cx.suggest(cx.step(rpc::ChatsList, &[], "To see the chats"));
    cx.suggest(cx.step(rpc::MessagesSend, &["me", "hello"], "To send yourself a note"));
    cx.suggest(cx.step(rpc::Watch, &[], "To follow new messages"));
    Ok(v1::LinkAnswer { item: Some(profile.account()?), ..Default::default() })
}

impl Handler for rpc::SessionStart {
    async fn handle(cx: &Arc<Context>, request: v1::LinkRequest) -> Result<v1::LinkAnswer> {
        linked(cx, &link(cx, &request).await?.0)
    }
}

impl Handler for rpc::SessionPasskey {
    async fn handle(cx: &Arc<Context>, request: v1::PasskeyRequest) -> Result<v1::PasskeyAnswer> {
        let assertion = passkey::Assertion::find_in(&request.result)?;
        let code = cx.whole_profile()?.engine.give_passkey(assertion).await?;
        Ok(v1::PasskeyAnswer { item: Some(v1::PasskeyAccepted { code }), notes: None })
    }
}

impl Handler for rpc::Setup {
    async fn handle(cx: &Arc<Context>, request: v1::LinkRequest) -> Result<v1::LinkAnswer> {
        let (profile, is_new) = link(cx, &request).await?;
        let mut commits = profile.archive.commits();
        let totals =
            || profile.archive.read(|reader| Ok((reader.header()?.history, reader.row_count()?)));
        loop {
            let (history, messages) = totals()?;
            let label = format!("History from the phone: {messages} messages");
            let done = history.percent().unwrap_or(0).into();
            let progress = v1::Progress { label, done, total: Some(100), bytes: false };
            cx.progress(progress);
            if !is_new && history.pending == 0 {
                break;
            }
            let is_whole = history.is_whole(request.history() == HistoryDepth::Full);
            let patience = if is_whole { HISTORY_LULL } else { HISTORY_PATIENCE };
            let grown = async {
                while commits.changed().await.is_ok() && totals().is_ok_and(|now| now.0 == history)
                {
                }
            };
            let patience = cx.deadline.patience(patience);
            if tokio::time::timeout(patience, grown).await.is_err() {
                if !is_whole {
                    let why = "The phone has more history to send. It keeps arriving while WhatsApp is open there.";
                    cx.missing(
                        "history",
                        why,
                        Some(cx.step(rpc::AccountShow, &[], "To see how far it has come")),
                    );
                }
                break;
            }
        }
        linked(cx, &profile)
    }
}

impl Handler for rpc::SessionEnd {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::EndSessionRequest,
    ) -> Result<v1::AccountAnswer> {
        let profile = cx.whole_profile()?;
        if !request.local {
            let unlinked = async { cx.session().await?.unlink().await }.await;
            // WhatsApp may end the connection instead of answering.
            let unlinked = match unlinked {
                Err(lost) if lost.is(Reason::Unreachable) => cx.session().await.and(Err(lost)),
                unlinked => unlinked,
            };
            match unlinked {
                Err(error) if error.is(Reason::SessionMissing) => return Err(error),
                Err(error) if !error.is(Reason::LoggedOut) => {
                    let local = cx.step(
                        rpc::SessionEnd,
                        &["--local"],
                        "To delete the keys without WhatsApp",
                    );
                    return Err(error.next(local));
                }
                _ => {}
            }
        }
        profile.engine.forget().await?;
        cx.suggest(cx.step(rpc::SessionStart, &[], "To link again"));
        Ok(v1::AccountAnswer { item: Some(profile.account()?), notes: None })
    }
}
