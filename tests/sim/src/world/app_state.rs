//! App state on the wire: the key share, notices of change, snapshots and patches.

use std::collections::hash_map::Entry;

use anyhow::{Result, ensure};
use whatsapp_rust::wacore::download::MediaType;
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::buffa::Message as _;
use whatsapp_rust::waproto::codec;

use super::media::Blob;
use super::{DeviceId, World};
use crate::phone::AppState;
use crate::stanza::{NodeExt, leaf, node, notification, parent, server_jid};
use crate::{ACCOUNT, ADDRESS_BOOK, Hold, Person, PhoneChange, Post, wa};

impl World {
    fn app_state(&mut self, owner: Person) -> Result<&mut AppState> {
        let place = match self.app_states.entry(owner) {
            Entry::Occupied(state) => return Ok(state.into_mut()),
            Entry::Vacant(place) => place,
        };
        let mut state = AppState::new()?;
        state.apply(PhoneChange::PushName(owner.name))?;
        for contact in ADDRESS_BOOK.into_iter().filter(|_| owner == ACCOUNT) {
            state.apply(PhoneChange::Contact(contact, contact.name))?;
        }
        Ok(place.insert(state))
    }

    pub(super) fn share_app_state_keys(&mut self, device: DeviceId) -> Result<()> {
        let late = self.is_held(Hold::AppStateKeys);
        self.unless_held(Hold::AppStateKeys, move |world| {
            let state = world.app_state(device.owner)?;
            let (share, notice) = (state.key_share(), sync_notice(state.versions()));
            world.mail_post(device, Post::peer(device.owner, share))?;
            // By now the device may have given up on its first sync.
            if late { world.mail_stanza(device, notice) } else { Ok(()) }
        })
    }

    pub fn change_on_phone(&mut self, change: PhoneChange) -> Result<()> {
        if let PhoneChange::Contact(person, _) = change {
            self.directory.add(person);
        }
        let state = self.app_state(ACCOUNT)?;
        let name = state.apply(change)?;
        let notice = sync_notice([(name, state.version(name)?)]);
        self.announce(&notice)
    }

    pub(super) fn sync_app_state(&mut self, device: DeviceId, iq: &Node) -> Result<Node> {
        let requests = iq.child("sync")?.nodes().iter();
        let answers = requests.map(|request| self.sync_collection(device.owner, request));
        Ok(parent("sync", answers.collect::<Result<Vec<_>>>()?))
    }

    fn sync_collection(&mut self, owner: Person, request: &Node) -> Result<Node> {
        ensure!(request.nodes().is_empty(), "patches from a device are not simulated");
        let (name, state) = (request.text("name")?, self.app_state(owner)?);
        let answer = node("collection").attr("name", &*name).attr("version", state.version(&name)?);
        if !request.is("return_snapshot", "true") {
            let patches = state.patches_after(&name, request.text("version")?.parse()?)?.iter();
            let patches = patches.map(|patch| leaf("patch", codec::syncd_patch_to_vec(patch)));
            return Ok(answer.children([parent("patches", patches)]).build());
        }
        let blob = Blob::encrypt(&state.snapshot(&name)?.encode_to_vec(), MediaType::AppState)?;
        let reference = wa::ExternalBlobReference {
            direct_path: Some(self.media.store(blob.ciphertext)),
            media_key: blob.key,
            file_size_bytes: blob.length,
            file_sha256: blob.sha256,
            file_enc_sha256: blob.enc_sha256,
            handle: None,
        };
        Ok(answer.children([leaf("snapshot", reference.encode_to_vec())]).build())
    }
}

fn sync_notice(versions: impl IntoIterator<Item = (&'static str, u64)>) -> Node {
    let collection =
        |(name, version)| node("collection").attr("name", name).attr("version", version).build();
    notification("server_sync", server_jid()).children(versions.into_iter().map(collection)).build()
}
