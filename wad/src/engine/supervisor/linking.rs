//! What the supervisor does while its client has no account yet, or the wrong one.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use wa_common::{Error, Reason};

use super::{Next, Supervisor, Watch};
use crate::engine::link::{self, LinkEvent, LinkOrder};
use crate::engine::listener::Signal;
use crate::engine::{Status, status};

impl Supervisor {
    pub(super) async fn on_link_signal(
        &mut self,
        watch: &mut Watch,
        signal: Signal,
    ) -> Option<Next> {
        let profile = &self.shared.wiring.profile;
        let client = &watch.running.client;
        let failure = match (signal, &self.link) {
            (Signal::Paired(ids), _) => {
                watch.is_paired = true;
                watch.refusal = watch.running.listener.admit(ids).err();
                self.shared.linked.store(watch.refusal.is_none(), Ordering::Relaxed);
                self.publish(if watch.refusal.is_none() {
                    Status::Connecting
                } else {
                    Status::Linking
                });
                return None;
            }
            (Signal::Dialling, _) if watch.refusal.is_some() => {
                // Its phone lists the device by now, and only the device can take itself off.
                let leave = async {
                    while !client.is_logged_in() {
                        tokio::time::sleep(Duration::from_millis(20)).await;
                    }
                    link::remove_device(client).await
                };
                drop(tokio::time::timeout(Duration::from_secs(10), leave).await);
                watch.refusal.clone()?
            }
            _ if watch.refusal.is_some() => return None,
            (
                Signal::Link(LinkEvent::Qr(_)),
                Some(link @ LinkOrder { number: Some(number), .. }),
            ) => {
                if std::mem::replace(&mut watch.has_code, true) {
                    return None;
                }
                match link::pairing_code(client, number).await {
                    Ok(code) => {
                        link.tell(LinkEvent::Code(code));
                        return None;
                    }
                    Err(error) => error,
                }
            }
            (Signal::Link(LinkEvent::Ended(Err(error))), _) => error,
            (Signal::Link(event), Some(link)) => {
                watch.has_code = true;
                link.tell(event);
                return None;
            }
            (Signal::Dialling, _) if watch.dialled_at.replace(Instant::now()).is_none() => {
                return None;
            }
            (
                Signal::CodesRanOut | Signal::Down(_) | Signal::Dialling | Signal::GaveUp,
                Some(link),
            ) if watch.has_code => match link.number {
                None => return Some(Next::Dial),
                Some(_) => Error::new(Reason::TimedOut, "The pairing code ran out. Link again."),
            },
            (Signal::Down(cause), _) => status::unreachable(profile, &cause),
            (Signal::Dialling | Signal::GaveUp, _) => {
                status::unreachable(profile, "The server could not prove that it is WhatsApp")
            }
            (Signal::SlowDown, _) => status::slow_down(),
            _ => return None,
        };
        if let Some(link) = self.link.take() {
            link.tell(LinkEvent::Ended(Err(failure)));
        }
        Some(Next::Forget(oneshot::channel().0))
    }
}
