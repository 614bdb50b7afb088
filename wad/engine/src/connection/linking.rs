//! What the connection's worker does while its client has no account yet, or the wrong one.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use wa_common::{Error, ProfileName, Reason, Result};
use wad_archive::ids::ChatId;
use wad_runtime::clock;

use super::{Connection, Next, Watch, answer};
use crate::link::passkey::{self, Assertion, Challenge};
use crate::link::{self, LinkUpdate};
use crate::listener::Signal;
use crate::{LinkEvent, Status, status};

/// A pairing code is valid for 180 seconds. The rest is for a phone that took it at the last one.
const CODE_PATIENCE: Duration = Duration::from_secs(195);
/// WhatsApp limits how often a number may ask for one.
const MOST_CODES: u32 = 3;

/// How far a link has come. Each `until` is a time since the boot.
pub enum Stage {
    Dialling,
    ShowingQr,
    ShowingCode {
        until: Duration,
        codes: u32,
    },
    AwaitingPasskey {
        until: Duration,
        challenge: Challenge,
    },
    /// The passkey's result is on its way, and `done` waits for the code.
    AwaitingPhone {
        until: Duration,
        done: oneshot::Sender<Result<String>>,
    },
    AwaitingConfirmation {
        until: Duration,
    },
    Over,
}

impl Stage {
    /// The error for a stage that has lasted too long.
    pub(super) fn overdue(&self, profile: &ProfileName) -> Option<Error> {
        let has_passed = |until: &Duration| clock::elapsed() > *until;
        match self {
            Self::ShowingCode { until, .. } if has_passed(until) => Some(code_ran_out()),
            Self::AwaitingPasskey { until, .. } if has_passed(until) => {
                Some(passkey::not_given(profile))
            }
            Self::AwaitingPhone { until, .. } | Self::AwaitingConfirmation { until }
                if has_passed(until) =>
            {
                Some(passkey::phone_silent(profile))
            }
            _ => None,
        }
    }
}

impl Connection {
    pub(super) async fn on_link_signal(
        &mut self,
        watch: &mut Watch,
        signal: Signal,
    ) -> Option<Next> {
        let profile = &self.shared.wiring.profile;
        let failure = match signal {
            Signal::Paired(ids) => {
                self.on_paired(watch, ids).await;
                return None;
            }
            Signal::Dialling if watch.refusal.is_some() => {
                leave_account(watch).await;
                watch.refusal.clone()?
            }
            _ if watch.refusal.is_some() => return None,
            Signal::Link(event) => self.advance_link(watch, event).await.err()?,
            Signal::Dialling if watch.dialled_at.replace(Instant::now()).is_none() => return None,
            Signal::CodesRanOut | Signal::Down(_) | Signal::Dialling | Signal::GaveUp => {
                match (&watch.stage, signal) {
                    (Stage::Dialling, Signal::Down(cause)) => status::unreachable(profile, &cause),
                    (Stage::Dialling, _) => {
                        let cause = "The server could not prove that it is WhatsApp";
                        status::unreachable(profile, cause)
                    }
                    (Stage::ShowingQr, _) => return Some(Next::Dial),
                    (Stage::ShowingCode { .. }, _) => code_ran_out(),
                    _ => passkey::connection_lost(),
                }
            }
            Signal::SlowDown => status::slow_down(),
            _ => return None,
        };
        Some(self.abandon_link(watch, failure))
    }

    /// Tells those who wait why the link has failed, and has its keys deleted.
    pub(super) fn abandon_link(&mut self, watch: &mut Watch, failure: Error) -> Next {
        if let Stage::AwaitingPhone { done, .. } = std::mem::replace(&mut watch.stage, Stage::Over)
        {
            answer(done, Err(failure.clone()));
        }
        if let Some(link) = self.link.take() {
            link.tell(LinkUpdate::Ended(Err(failure)));
        }
        Next::Forget(oneshot::channel().0)
    }

    async fn on_paired(&mut self, watch: &mut Watch, ids: Vec<ChatId>) {
        // The phone lists the device from now on, and the engine saves it only in the background.
        // A failure closes the keys, which the connection's worker hears next.
        watch.running.listener.keys.device.flush().await.ok();
        watch.stage = Stage::Over;
        watch.is_paired = true;
        watch.refusal = watch.running.listener.admit(ids).err();
        self.shared.linked.store(watch.refusal.is_none(), Ordering::Relaxed);
        self.publish(if watch.refusal.is_none() { Status::Connecting } else { Status::Linking });
    }

    async fn advance_link(&self, watch: &mut Watch, event: LinkEvent) -> Result<()> {
        let Some(link) = &self.link else { return Ok(()) };
        let client = Arc::clone(&watch.running.client);
        let show_code = async |number: &ChatId, codes: u32| -> Result<Stage> {
            let code = link::pairing_code(&client, number).await?;
            // Before it is shown, so that the machine cannot sleep between the two.
            let until = clock::elapsed() + CODE_PATIENCE;
            link.tell(LinkUpdate::Code(code));
            Ok(Stage::ShowingCode { until, codes })
        };
        match (event, &watch.stage, &link.number) {
            (LinkEvent::Failed(error), ..) => return Err(error),
            (LinkEvent::Qr(_), Stage::Dialling, Some(number)) => {
                watch.stage = show_code(number, 1).await?;
            }
            (LinkEvent::Qr(text), Stage::Dialling | Stage::ShowingQr, None) => {
                watch.stage = Stage::ShowingQr;
                link.tell(LinkUpdate::Qr(text));
            }
            (
                LinkEvent::CodeWithdrawn { is_final },
                &Stage::ShowingCode { codes, .. },
                Some(number),
            ) => {
                if is_final || codes >= MOST_CODES {
                    return Err(code_ran_out());
                }
                watch.stage = show_code(number, codes + 1).await?;
            }
            (
                LinkEvent::PasskeyWanted(challenge),
                Stage::ShowingQr | Stage::ShowingCode { .. } | Stage::AwaitingPasskey { .. },
                _,
            ) => {
                link::outlast_qr_codes(&client, passkey::WHOLE_EXCHANGE).await;
                // A minute after a code was typed, its timer would replace the link's secret.
                client.cancel_pair_code().await;
                let until = clock::elapsed() + passkey::RESULT_PATIENCE;
                watch.stage = Stage::AwaitingPasskey { until, challenge: challenge.clone() };
                link.tell(LinkUpdate::Passkey(challenge));
            }
            (LinkEvent::PasskeyCode(code), Stage::AwaitingPhone { .. }, _) => {
                let until = clock::elapsed() + passkey::CONFIRMATION_PATIENCE;
                let before =
                    std::mem::replace(&mut watch.stage, Stage::AwaitingConfirmation { until });
                if let Stage::AwaitingPhone { done, .. } = before {
                    answer(done, Ok(code.clone()));
                }
                link.tell(LinkUpdate::PasskeyCode(code));
                watch.running.spawn_link_step(passkey::confirm(client));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn on_passkey(
        &self,
        watch: &mut Watch,
        assertion: Assertion,
        done: oneshot::Sender<Result<String>>,
    ) {
        let checked = match &watch.stage {
            Stage::AwaitingPasskey { challenge, .. } => assertion.check(challenge),
            _ => Err(passkey::not_requested(&self.shared.wiring.profile)),
        };
        if let Err(error) = checked {
            answer(done, Err(error));
            return;
        }
        let until = clock::elapsed() + passkey::PHONE_PATIENCE;
        watch.stage = Stage::AwaitingPhone { until, done };
        watch.running.spawn_link_step(assertion.send(Arc::clone(&watch.running.client)));
    }
}

/// Another account's phone lists the device by now, and only the device can take itself off.
async fn leave_account(watch: &Watch) {
    let client = &watch.running.client;
    let leave = async {
        while !client.is_logged_in() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        link::remove_device(client).await
    };
    // If it fails, the phone's owner can still remove the device.
    tokio::time::timeout(Duration::from_secs(10), leave).await.ok();
}

fn code_ran_out() -> Error {
    Error::new(Reason::TimedOut, "The pairing code ran out. Link again.")
}
