//! Keeps the socket from running ahead of the keys on disk.

use std::sync::{Arc, OnceLock, Weak};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use tokio_util::task::TaskTracker;
use whatsapp_rust::transport::Transport;
use whatsapp_rust::{Client, async_trait};

use crate::keys::KeyStore;

#[derive(Clone)]
pub struct KeyGuard {
    pub keys: Arc<KeyStore>,
    pub unwritten_sends: TaskTracker,
    /// Set once the client is built, which is before it dials.
    pub client: Arc<OnceLock<Weak<Client>>>,
}

struct Guarded {
    socket: Arc<dyn Transport>,
    guard: KeyGuard,
}

impl KeyGuard {
    pub fn around(self, socket: Arc<dyn Transport>) -> Arc<dyn Transport> {
        Arc::new(Guarded { socket, guard: self })
    }

    /// An incoming message gives its session a new key for our answer, which the engine would use
    /// at once and save later. A kill in between would fork the session. Only here is it certain
    /// that the answer has been encrypted and has not left.
    async fn save_keys(&self) -> Result<()> {
        let client = self.client.get().and_then(Weak::upgrade).context("the client is gone")?;
        client.flush_pending_signal_state().await?;
        Ok(self.keys.sync().await?)
    }
}

#[async_trait]
impl Transport for Guarded {
    async fn send(&self, frame: Bytes) -> Result<()> {
        // The frame is encrypted, so any may be the message.
        if !self.guard.unwritten_sends.is_empty() {
            self.guard.save_keys().await?;
        }
        // No ack leaves for a message that could not be read, and nothing that is encrypted with a
        // ratchet step that was not saved.
        ensure!(!self.guard.keys.failed.is_cancelled(), "the keys cannot be stored");
        self.socket.send(frame).await
    }

    async fn disconnect(&self) {
        self.socket.disconnect().await;
    }
}
