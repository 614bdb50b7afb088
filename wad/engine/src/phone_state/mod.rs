//! The state that the account's devices share: contacts, settings, and the state of chats.
//!
//! It has two readers. The engine needs each collection's hash in order to write to it. The archive
//! has its own place in each collection, stored after what was read there, because the engine saves
//! its place first, drops removals, and shows nothing of a collection whose hash is off.

mod fetch;
mod recovery;
mod repair;

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Notify, broadcast};
use wa_common::{Result, locked};
use whatsapp_rust::wacore::appstate::patch_decode::WAPatchName;
use whatsapp_rust::wacore_binary::NodeRef;

use super::Session;

const COLLECTIONS: [WAPatchName; 5] = [
    WAPatchName::CriticalBlock,
    WAPatchName::CriticalUnblockLow,
    WAPatchName::RegularLow,
    WAPatchName::RegularHigh,
    WAPatchName::Regular,
];
/// Between tries of a read that fails. After the last, only a change or a new connection starts one.
const PAUSES: [Duration; 5] = [
    Duration::from_secs(1),
    Duration::from_secs(4),
    Duration::from_secs(15),
    Duration::from_secs(60),
    Duration::from_secs(300),
];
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
    names: Mutex<HashSet<&'static str>>,
    added: Notify,
}

impl Pending {
    fn add(&self, names: impl IntoIterator<Item = WAPatchName>) {
        locked(&self.names).extend(names.into_iter().map(|name| name.as_str()));
        self.added.notify_one();
    }

    /// Waits until there are some, and takes them out.
    async fn take(&self) -> Vec<WAPatchName> {
        self.added.notified().await;
        let added = std::mem::take(&mut *locked(&self.names));
        COLLECTIONS.into_iter().filter(|name| added.contains(name.as_str())).collect()
    }
}

/// Keeps the archive up with the phone, for as long as the connection lasts.
pub async fn follow(session: Session) -> Result<()> {
    let unread = &session.shared.phone_state.unread;
    unread.add(COLLECTIONS);
    let mut pauses = PAUSES.iter();
    loop {
        let mut failed = Vec::new();
        for name in unread.take().await {
            if let Err(error) = session.read_state(name).await {
                tracing::debug!(reason = error.reason(), "the phone's state was not read");
                failed.push(name);
            }
        }
        if failed.is_empty() {
            pauses = PAUSES.iter();
        } else if let Some(pause) = pauses.next() {
            // News ends the pause early.
            tokio::time::timeout(*pause, unread.added.notified()).await.ok();
            unread.add(failed);
        }
    }
}

/// Keeps the engine up with the archive. Where that fails, the next write tries again.
pub async fn keep_writable(session: Session) -> Result<()> {
    loop {
        let names = session.shared.phone_state.unchecked.take().await;
        tokio::time::sleep(HEAD_START).await;
        for name in names {
            if let Err(error) = session.align(name).await {
                tracing::warn!(reason = error.reason(), "the phone's state cannot be written to");
            }
        }
    }
}
