//! The chores of a connection: staying invisible, noticing silence, and catching up on state.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use wa_common::Result;
use wad_archive::facts::{Fact, PartyChange};
use wad_runtime::clock::now_ms;
use whatsapp_rust::wacore::iq::keepalive::KeepaliveSpec;
use whatsapp_rust::{Client, ErrorChainExt, NodeFilter};

use super::listener::{Listener, Signal};
use super::{Session, history, phone_state};

/// What needs doing only once in a run of the daemon.
#[derive(Default)]
pub struct Once {
    knows_groups: Arc<AtomicBool>,
}

/// Starts the chores of a connection that has just come up.
pub fn begin(session: &Session, listener: &Arc<Listener>, once: &Once) {
    let name = session.client.push_name();
    if let Some(id) = listener.own_ids().and_then(<[_]>::first).filter(|_| !name.is_empty()) {
        let change = PartyChange::PushName(name);
        listener.store(false, vec![Fact::Party { id: id.clone(), at_ms: now_ms(), change }]);
    }
    let alarm = Arc::clone(listener);
    session.spawn(|session| async move {
        session.until_silent().await?;
        alarm.signal(Signal::Silent);
        Ok(())
    });
    session.spawn(history::fetch_chunks);
    session.spawn(super::wanted::fetch);
    session.spawn(phone_state::follow);
    session.spawn(phone_state::keep_writable);
    let knows_groups = Arc::clone(&once.knows_groups);
    session.spawn(|session| async move {
        if !knows_groups.load(Ordering::Relaxed) {
            session.describe_groups().await?;
            knows_groups.store(true, Ordering::Relaxed);
        }
        Ok(())
    });
}

impl Session {
    /// Runs a chore for as long as this connection lasts.
    pub(super) fn spawn<F>(&self, chore: impl FnOnce(Self) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let profile = self.shared.wiring.profile.clone();
        let chore = self.lost.clone().run_until_cancelled_owned(chore(self.clone()));
        tokio::spawn(async move {
            if let Some(Err(error)) = chore.await {
                tracing::warn!(%profile, reason = error.reason(), "a chore of the connection failed");
            }
        });
    }

    /// Returns when the server has been quiet and then ignored a ping.
    async fn until_silent(&self) -> Result<()> {
        const LOOKS_PER_PATIENCE: u32 = 4;
        let wiring = &self.shared.wiring;
        let mut quiet_looks = 0;
        loop {
            let patience =
                Duration::from_secs(wiring.settings.of(&wiring.profile)?.keepalive_seconds.into());
            // Bytes, since the engine's time of the last one is the time of day.
            let heard = || self.client.stats().bytes_received;
            let last_heard = heard();
            tokio::time::sleep(patience / LOOKS_PER_PATIENCE).await;
            quiet_looks = if heard() == last_heard { quiet_looks + 1 } else { 0 };
            if quiet_looks < LOOKS_PER_PATIENCE {
                continue;
            }
            quiet_looks = 0;
            let ping = self.client.execute(KeepaliveSpec::with_timeout(patience)).await;
            if ping.is_err_and(|cause| cause.server_rejection().is_none()) && heard() == last_heard
            {
                tracing::warn!(profile = %wiring.profile, "the connection went silent");
                return Ok(());
            }
        }
    }
}

/// The engine announces itself as available at every login, which silences the owner's phone.
pub fn stay_unavailable(client: Arc<Client>) -> impl Future<Output = ()> {
    let watch = |client: &Client| {
        client.wait_for_sent_node(NodeFilter::tag("presence").attr("type", "available"))
    };
    // Registered before the task first runs, so that no announcement is missed.
    let mut announced = watch(&client);
    async move {
        loop {
            let was_announced = announced.await.is_ok();
            announced = watch(&client);
            // The watcher fires just before the announcement is written, so the first try can
            // overtake it.
            if !was_announced {
                continue;
            }
            for pause in [0, 100] {
                tokio::time::sleep(Duration::from_millis(pause)).await;
                // It fails only with the connection, and the next login announces again.
                client.presence().set_unavailable().await.ok();
            }
        }
    }
}
