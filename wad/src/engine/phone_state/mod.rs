//! The state that the account's devices share: contacts, settings, and the state of chats.
//!
//! It has two readers. The engine needs each collection's hash in order to write to it. The archive
//! has its own place in each collection, stored after what was read there, because the engine saves
//! its place first, drops removals, and shows nothing of a collection whose hash is off.

mod fetch;
mod mend;
mod recovery;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Notify, broadcast};
use wa_common::Result;
use whatsapp_rust::wacore::appstate::patch_decode::WAPatchName;
use whatsapp_rust::wacore_binary::NodeRef;

use super::Session;
use crate::locked;

const COLLECTIONS: [WAPatchName; 4] = [
    WAPatchName::CriticalBlock,
    WAPatchName::CriticalUnblockLow,
    WAPatchName::RegularLow,
    WAPatchName::RegularHigh,
];
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// Time for the engine's own fetch, which nearly always suffices.
const HEAD_START: Duration = Duration::from_secs(1);

pub struct PhoneState {
    /// Collections that the archive has yet to fetch.
    unread: Pending,
    /// Collections that the archive has fetched, and that the engine may still be behind in.
    unchecked: Pending,
    /// The whole collections that the phone sends when it is asked.
    recoveries: broadcast::Sender<recovery::Answer>,
    /// Held while the engine's state is being repaired.
    mending: tokio::sync::Mutex<()>,
}

impl Default for PhoneState {
    fn default() -> Self {
        Self {
            unread: Pending::default(),
            unchecked: Pending::default(),
            recoveries: broadcast::Sender::new(COLLECTIONS.len()),
            mending: tokio::sync::Mutex::default(),
        }
    }
}

impl PhoneState {
    /// Takes the server's notice that some collections have changed.
    pub fn note_change(&self, notification: &NodeRef<'_>) {
        for collection in notification.get_children_by_tag("collection") {
            let named = collection.attrs().optional_string("name");
            let known = COLLECTIONS.into_iter().find(|it| named.as_deref() == Some(it.as_str()));
            self.unread.add(known);
        }
    }

    /// What could not be decrypted before may be now.
    pub fn note_keys(&self) {
        self.unread.add(COLLECTIONS);
    }
}

/// A set of collections that wakes the task which works it off.
#[derive(Default)]
struct Pending {
    names: Mutex<HashMap<&'static str, WAPatchName>>,
    added: Notify,
}

impl Pending {
    fn add(&self, names: impl IntoIterator<Item = WAPatchName>) {
        locked(&self.names).extend(names.into_iter().map(|name| (name.as_str(), name)));
        self.added.notify_one();
    }

    /// Does `work` on each name as it is added, and again after growing pauses while it fails.
    async fn work_off<F>(&self, delay: Duration, work: impl Fn(WAPatchName) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let mut pause = FIRST_PAUSE;
        let mut failed = Vec::new();
        loop {
            if failed.is_empty() {
                pause = FIRST_PAUSE;
                self.added.notified().await;
            } else if tokio::time::timeout(pause, self.added.notified()).await.is_err() {
                pause = LONGEST_PAUSE.min(pause * 4);
            }
            tokio::time::sleep(delay).await;
            let added = std::mem::take(&mut *locked(&self.names));
            let mut due = COLLECTIONS.to_vec();
            due.retain(|name| added.contains_key(name.as_str()) || failed.contains(name));
            failed.clear();
            for name in due {
                if let Err(error) = work(name).await {
                    let (collection, reason) = (name.as_str(), error.reason());
                    tracing::debug!(collection, reason, "the phone's state will be tried again");
                    failed.push(name);
                }
            }
        }
    }
}

/// Keeps the archive up with the phone, for as long as the connection lasts.
pub async fn follow(session: Session) -> Result<()> {
    let unread = &session.shared.phone_state.unread;
    unread.add(COLLECTIONS);
    unread.work_off(Duration::ZERO, |name| session.read_state(name)).await
}

/// Keeps the engine up with the archive.
pub async fn keep_writable(session: Session) -> Result<()> {
    session.shared.phone_state.unchecked.work_off(HEAD_START, |name| session.align(name)).await
}
