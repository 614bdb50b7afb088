//! Makes sure that every change which the phone announces is fetched. The engine drops an
//! announcement that comes while it is fetching the one before.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use wa_common::{Error, Result};
use whatsapp_rust::sync_task::MajorSyncTask;
use whatsapp_rust::wacore::appstate::patch_decode::WAPatchName;
use whatsapp_rust::wacore_binary::NodeRef;

use super::Session;
use crate::locked;

/// Time for the engine's own fetch, which nearly always suffices.
const HEAD_START: Duration = Duration::from_secs(1);
const TRIES: usize = 3;

/// The newest announced version of each collection of the phone's state.
#[derive(Default)]
pub struct Announced {
    versions: Mutex<HashMap<String, u64>>,
    added: Notify,
}

impl Announced {
    pub fn note(&self, notification: &NodeRef<'_>) {
        for collection in notification.children().unwrap_or_default() {
            let mut attributes = collection.attrs();
            let Some(name) = attributes.optional_string("name") else { continue };
            let mut versions = locked(&self.versions);
            let newest = versions.entry(name.into_owned()).or_default();
            *newest = attributes.optional_u64("version").unwrap_or(0).max(*newest);
            self.added.notify_one();
        }
    }
}

pub async fn catch_up(session: Session) -> Result<()> {
    let (announced, store) =
        (&session.shared.announced, session.client.persistence_manager().backend());
    loop {
        announced.added.notified().await;
        tokio::time::sleep(HEAD_START).await;
        let versions = std::mem::take(&mut *locked(&announced.versions));
        for (name, version) in versions {
            let name = name.parse().unwrap_or(WAPatchName::Unknown);
            for _ in 0..TRIES {
                let stored = store.get_version(name.as_str()).await.map_err(Error::bug)?;
                if name == WAPatchName::Unknown || stored.version >= version {
                    break;
                }
                let fetch = MajorSyncTask::AppStateSync { name, full_sync: false };
                session.client.process_sync_task(fetch).await;
                tokio::time::sleep(HEAD_START).await;
            }
        }
    }
}
