//! Access to the world from sockets and from the caller's thread, and waiting for it to change.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc::unbounded_channel;

use super::{Job, World};
use crate::media::Shelf;
use crate::net::ServerKeys;
use crate::visits::Visits;

pub struct Shared {
    pub keys: ServerKeys,
    pub shelf: Shelf,
    visits: Mutex<Visits>,
    world: Mutex<World>,
    changed: Condvar,
}

impl Shared {
    /// A new world whose background jobs run on the current Tokio runtime.
    pub fn start(shelf: Shelf) -> Arc<Self> {
        let (sender, mut jobs) = unbounded_channel::<Job>();
        let world = Mutex::new(World::new(shelf.clone(), sender));
        let shared = Arc::new(Self {
            keys: ServerKeys::generate(),
            shelf,
            visits: Mutex::default(),
            world,
            changed: Condvar::new(),
        });
        let owner = Arc::clone(&shared);
        tokio::spawn(async move {
            while let Some(job) = jobs.recv().await {
                let shared = Arc::clone(&owner);
                tokio::task::spawn_blocking(move || shared.run(job()));
            }
        });
        shared
    }

    pub fn read<T>(&self, look: impl FnOnce(&World) -> T) -> T {
        look(&self.lock())
    }

    pub fn change<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        let result = act(&mut self.lock());
        self.changed.notify_all();
        result
    }

    /// Like [`change`](Self::change), with a failure recorded as a problem.
    pub fn run(&self, act: impl FnOnce(&mut World) -> Result<()>) {
        self.change(|world| {
            let outcome = act(world);
            world.note(outcome);
        });
    }

    pub fn visits(&self) -> MutexGuard<'_, Visits> {
        self.visits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns after the next change, or after `limit`.
    pub fn await_change(&self, limit: Duration) {
        drop(self.changed.wait_timeout(self.lock(), limit));
    }

    /// A test that panicked must still be able to print what happened.
    fn lock(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
