//! Keeps status posts from their arrival until the archive has them.
//!
//! The engine acknowledges a status before it decrypts it. If the connection ends in between, the
//! server does not deliver it again, so its sender is asked for it on the next one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use wa_common::locked;
use whatsapp_rust::OwnedNodeRef;
use whatsapp_rust::wacore_binary::JidExt;

use super::keys::Keys;
use super::redelivery;

#[derive(Default)]
pub struct MissedStatuses(Mutex<Stanzas>);

/// By message id.
#[derive(Default)]
struct Stanzas {
    /// Since the last login.
    arrived: HashMap<String, Arc<OwnedNodeRef>>,
    /// Before it, and not yet asked for.
    missed: HashMap<String, Arc<OwnedNodeRef>>,
}

impl MissedStatuses {
    pub fn note(&self, keys: &Keys, stanza: &Arc<OwnedNodeRef>) {
        let from = stanza.get().attrs().optional_jid("from");
        if from.is_some_and(|from| from.is_status_broadcast())
            && let Some(info) = redelivery::info(keys, stanza.get())
            && !info.is_expired_status()
        {
            locked(&self.0).arrived.insert(info.id, Arc::clone(stanza));
        }
    }

    /// The archive has it.
    pub fn forget(&self, id: &str) {
        let mut stanzas = locked(&self.0);
        stanzas.arrived.remove(id);
        stanzas.missed.remove(id);
    }

    pub fn note_login(&self) {
        let mut stanzas = locked(&self.0);
        let arrived = std::mem::take(&mut stanzas.arrived);
        stanzas.missed.extend(arrived);
    }

    pub fn ask_again(&self, keys: &Keys) {
        for stanza in locked(&self.0).missed.values() {
            keys.store.redeliveries.ask_for(Arc::clone(stanza));
        }
    }

    /// The answer is kept from its arrival, like any other status.
    pub fn note_asked(&self, id: &str) {
        locked(&self.0).missed.remove(id);
    }
}
