//! What the connection's worker does about the keys, and about a store that fails.

use std::sync::atomic::Ordering;
use std::time::Duration;

use wa_common::{Error, Result, locked};
use wad_archive::store::disk;

use super::{Connection, Next, Watch};
use crate::Status;
use crate::keys::{self, Keys};

/// A nearly full disk can pass each probe and fail each message. After this many connections that
/// ended so, the pause between them grows, lest the logins look like abuse.
const FREE_SETBACKS: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

impl Connection {
    /// Keys that have just been written. After a failure they are read anew, which forgets every
    /// ratchet step that was not saved.
    pub(super) async fn working_keys(&mut self) -> Result<Keys> {
        let keys = self.open_keys().await;
        *locked(&self.shared.keys_trouble) = keys.as_ref().err().cloned();
        keys
    }

    async fn open_keys(&mut self) -> Result<Keys> {
        if self.keys.as_ref().is_some_and(|keys| keys.store.failure().is_some()) {
            self.close_keys().await;
        }
        let wiring = &self.shared.wiring;
        let keys = match self.keys.take() {
            Some(keys) => keys,
            None => Keys::open(&wiring.folder, &wiring.profile).await?,
        };
        keys.store.probe().await?;
        self.keys = Some(keys.clone());
        Ok(keys)
    }

    pub(super) async fn close_keys(&mut self) {
        if let Some(keys) = self.keys.take() {
            keys.store.close().await;
        }
    }

    pub(super) fn halt_for_keys(&mut self, error: Error) -> Next {
        *locked(&self.shared.keys_trouble) = Some(error.clone());
        self.halt(error)
    }

    pub(super) fn keys_are_damaged(&self) -> bool {
        locked(&self.shared.keys_trouble).as_ref().is_some_and(disk::is_damage)
    }

    pub(super) async fn forget(&mut self) -> Result<()> {
        self.close_keys().await;
        let folder = &self.shared.wiring.folder;
        if self.keys_are_damaged() {
            keys::keep_damaged(folder)?;
        } else {
            keys::delete(folder)?;
        }
        self.keys_are_dead = false;
        self.shared.linked.store(false, Ordering::Relaxed);
        *locked(&self.shared.keys_trouble) = None;
        Ok(())
    }

    /// Lengthens the rest that follows a client, if a store has ended it and those before it.
    pub(super) fn back_off_from_stores(&mut self, watch: &Watch, next: &mut Next) {
        let has_worked = watch.running.listener.keys.store.take_progress() || watch.has_lasted();
        match next {
            Next::Rest(Status::Stopped(error), Some(pause))
                if error.is_disk_fault() && !has_worked =>
            {
                self.setbacks += 1;
                let doublings = self.setbacks.saturating_sub(FREE_SETBACKS).min(16);
                *pause = (*pause * (1 << doublings)).min(LONGEST_PAUSE);
                *error = error.clone().retry_after(*pause);
            }
            _ => self.setbacks = 0,
        }
    }

    pub(super) fn is_backing_off(&self) -> bool {
        self.setbacks > FREE_SETBACKS
    }
}
