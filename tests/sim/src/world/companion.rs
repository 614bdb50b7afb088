//! A linked device, as the server and the phones know it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use whatsapp_rust::Jid;

use super::mailbox::Mailbox;
use super::{Bundle, LinkId, World};
use crate::{Addressing, Chat, Person, Post};

/// An account's device. The phone has index 0, so a linked one never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeviceId {
    pub owner: Person,
    pub index: u16,
}

impl DeviceId {
    pub fn pn(self) -> Jid {
        self.owner.pn().with_device(self.index)
    }

    pub fn lid(self) -> Jid {
        self.owner.lid().with_device(self.index)
    }
}

#[derive(Default)]
pub struct Companion {
    pub noise_key: Vec<u8>,
    pub link: Option<LinkId>,
    /// Until the device has uploaded this, nobody can encrypt for it.
    pub bundle: Option<Bundle>,
    pub mailbox: Mailbox,
    pub awaits_history: bool,
    /// Everything that was posted to it, by id, for its retry requests.
    pub posts: HashMap<String, Arc<Post>>,
    /// The sender and the sender's chat of each message from another device, by id.
    pub relayed: HashMap<String, (DeviceId, Chat)>,
    /// The device's identity with both signatures on it.
    pub identity: Vec<u8>,
    /// The addressing under which each person opened their session with it.
    pub sessions: HashMap<Person, Addressing>,
    /// Whose sender key for which chat it was given since then.
    pub sender_keys: HashSet<(Person, Chat)>,
}

impl World {
    pub fn next_device(&mut self, owner: Person) -> DeviceId {
        self.directory.add(owner);
        self.last_device_index += 1;
        DeviceId { owner, index: self.last_device_index }
    }

    /// Links a device, and has its phone send what a new device gets.
    pub fn enrol(
        &mut self,
        device: DeviceId,
        noise_key: &[u8],
        identity: &[u8],
        bundle: Option<Bundle>,
    ) -> Result<()> {
        let (noise_key, identity) = (noise_key.to_vec(), identity.to_vec());
        let companion = Companion { noise_key, identity, bundle, ..Default::default() };
        self.companions.insert(device, companion);
        self.share_app_state_keys(device)?;
        self.push_first_history(device)
    }

    pub fn devices_of(&self, owner: Person) -> Vec<DeviceId> {
        self.companions.keys().copied().filter(|device| device.owner == owner).collect()
    }

    /// The linked device that an id names, in either form.
    pub(super) fn device(&self, jid: &Jid) -> Option<DeviceId> {
        let device = DeviceId { owner: self.directory.by_jid(jid)?, index: jid.device };
        self.companions.contains_key(&device).then_some(device)
    }

    pub(super) fn companion(&mut self, device: DeviceId) -> Result<&mut Companion> {
        self.companions.get_mut(&device).context("the device is no longer linked")
    }
}
