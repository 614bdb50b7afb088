//! App state on the wire: the key share, notices of change, snapshots and patches.

use std::collections::hash_map::Entry;
use std::io::Read;

use anyhow::{Result, ensure};
use flate2::Compression;
use flate2::bufread::GzEncoder;
use whatsapp_rust::wacore::download::MediaType;
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::buffa::Message as _;
use whatsapp_rust::waproto::codec;

use super::iq::{Refusal, error};
use super::{DeviceId, World};
use crate::phone::AppState;
use crate::stanza::{NodeExt, leaf, node, notification, parent, server_jid};
use crate::wa::message::peer_data_operation_request_response_message::PeerDataOperationResult;
use crate::wa::message::protocol_message::Type;
use crate::wa::message::{PeerDataOperationRequestType, ProtocolMessage};
use crate::{ACCOUNT, ADDRESS_BOOK, Hold, Person, PhoneChange, Post, wa};

impl World {
    pub fn app_state(&mut self, owner: Person) -> Result<&mut AppState> {
        let place = match self.app_states.entry(owner) {
            Entry::Occupied(state) => return Ok(state.into_mut()),
            Entry::Vacant(place) => place,
        };
        let mut state = AppState::new()?;
        state.apply(PhoneChange::PushName(owner.name))?;
        if owner == ACCOUNT {
            for contact in ADDRESS_BOOK.into_iter().chain(self.history.generated.contacts()) {
                state.apply(PhoneChange::Contact(contact, contact.name))?;
            }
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
        match change {
            PhoneChange::Contact(person, _) | PhoneChange::ContactByNumber(person, _) => {
                self.directory.add(person);
            }
            PhoneChange::PushName(name) => name.clone_into(&mut self.account(ACCOUNT).name),
            _ => {}
        }
        let state = self.app_state(ACCOUNT)?;
        let name = state.apply(change)?;
        let notice = sync_notice([(name, state.version(name)?)]);
        self.announce(&notice)
    }

    pub(super) fn sync_app_state(&mut self, device: DeviceId, iq: &Node) -> Result<Node> {
        ensure!(!self.turns_away(Hold::AppState), Refusal(500));
        let requests = iq.child("sync")?.nodes().iter();
        let answers = requests.map(|request| self.sync_collection(device, request));
        Ok(parent("sync", answers.collect::<Result<Vec<_>>>()?))
    }

    fn sync_collection(&mut self, device: DeviceId, request: &Node) -> Result<Node> {
        let (name, state) = (request.text("name")?, self.app_state(device.owner)?);
        let version = state.version(&name)?;
        let answer = node("collection").attr("name", &*name).attr("version", version);
        let is_behind = !request.is("version", &version.to_string());
        let lacks_patches =
            state.snapshots.replace_patches && is_behind && request.topic() != "patch";
        if !request.is("return_snapshot", "true") && !lacks_patches {
            let missed = state.patches_after(&name, request.text("version")?.parse()?)?;
            let encoded =
                missed.iter().map(|patch| leaf("patch", codec::syncd_patch_to_vec(patch)));
            let patches = parent("patches", encoded);
            return Ok(match request.child_bytes("patch") {
                Err(_) => answer.children([patches]).build(),
                Ok(patch) if missed.is_empty() => {
                    self.take_patch(device, &name, patch)?;
                    answer.attr("version", version + 1).build()
                }
                // The device has to catch up, and then build its patch anew.
                Ok(_) => answer.attr("type", "error").children([error(409), patches]).build(),
            });
        }
        let snapshot = state.snapshot(&name)?.encode_to_vec();
        let blob = self.media.shelf.encrypt(&*snapshot, MediaType::AppState)?;
        let reference = wa::ExternalBlobReference {
            direct_path: blob.direct_path,
            media_key: blob.key,
            file_size_bytes: blob.length,
            file_sha256: blob.sha256,
            file_enc_sha256: blob.enc_sha256,
            handle: None,
        };
        Ok(answer.children([leaf("snapshot", reference.encode_to_vec())]).build())
    }

    /// The phone sends its own copy of a collection.
    pub(super) fn recover_app_state(
        &mut self,
        device: DeviceId,
        id: &str,
        name: &str,
    ) -> Result<()> {
        let copy = self.app_state(device.owner)?.recovery(name)?.encode_to_vec();
        let mut packed = Vec::new();
        GzEncoder::new(&*copy, Compression::fast()).read_to_end(&mut packed)?;
        let mut result = PeerDataOperationResult::default();
        let snapshot = result.syncd_snapshot_fatal_recovery_response.get_or_insert_default();
        (snapshot.collection_snapshot, snapshot.is_compressed) = (Some(packed), Some(true));
        let mut protocol = ProtocolMessage {
            r#type: Some(Type::PEER_DATA_OPERATION_REQUEST_RESPONSE_MESSAGE),
            ..Default::default()
        };
        let response =
            protocol.peer_data_operation_request_response_message.get_or_insert_default();
        response.peer_data_operation_request_type =
            Some(PeerDataOperationRequestType::COMPANION_SYNCD_SNAPSHOT_FATAL_RECOVERY);
        response.stanza_id = Some(id.to_owned());
        response.peer_data_operation_result.push(result);
        let answer = Post::peer(device.owner, protocol);
        self.unless_held(Hold::AppStateKeys, move |world| world.mail_post(device, answer))
    }

    /// The phone reads a device's patch, and the account's other devices hear of it.
    fn take_patch(&mut self, device: DeviceId, name: &str, patch: &[u8]) -> Result<()> {
        let state = self.app_state(device.owner)?;
        let changes =
            state.accept(name, wa::SyncdPatch::decode_from_slice(patch)?, device.index)?;
        let notice = sync_notice([(name, state.version(name)?)]);
        for change in changes {
            if let Some(name) = &change.value.push_name_setting.name {
                self.account(device.owner).name.clone_from(name);
            }
            self.log.patches.push(change);
        }
        let mut others = self.devices_of(device.owner).into_iter().filter(|other| *other != device);
        others.try_for_each(|other| self.mail_stanza(other, notice.clone()))
    }
}

fn sync_notice<'a>(versions: impl IntoIterator<Item = (&'a str, u64)>) -> Node {
    let collection =
        |(name, version)| node("collection").attr("name", name).attr("version", version).build();
    notification("server_sync", server_jid()).children(versions.into_iter().map(collection)).build()
}
