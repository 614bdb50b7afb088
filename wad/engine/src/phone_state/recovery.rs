//! Asks the phone for a collection whose snapshot on the server does not match its hash.

use std::io::Read;
use std::sync::Arc;

use flate2::read::GzDecoder;
use wa_common::{Error, Reason, Result};
use wad_archive::facts::Source;
use wad_runtime::clock::now_ms;
use whatsapp_rust::NodeBuilder;
use whatsapp_rust::wacore::appstate::Mutation;
use whatsapp_rust::wacore::appstate::hash::{HashState, generate_index_mac};
use whatsapp_rust::wacore::appstate::patch_decode::WAPatchName;
use whatsapp_rust::wacore::appstate::processor::AppStateMutationMAC;
use whatsapp_rust::wacore::messages::MessageUtils;
use whatsapp_rust::wacore::types::events::InboundMessage;
use whatsapp_rust::waproto::buffa::Message;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::message::{PeerDataOperationRequestType, protocol_message};
use whatsapp_rust::waproto::whatsapp::syncd_mutation::SyncdOperation;

use super::PhoneState;
use super::fetch::unreadable;
use crate::{PHONE_PATIENCE, Session, errors, new_message_id};

const MAX_COLLECTION_BYTES: u64 = 64 << 20;

pub type Answer = Arc<wa::SyncdSnapshotRecovery>;

impl PhoneState {
    /// Takes what a message holds of the phone's state. Only the account's own phone is believed.
    pub fn note_message(&self, inbound: &InboundMessage) {
        let source = &inbound.info.source;
        let protocol = &inbound.message.protocol_message;
        if !source.is_from_me || source.sender.device != 0 {
            return;
        }
        if protocol.app_state_sync_key_share.is_set() {
            self.note_keys();
        }
        let results = &protocol.peer_data_operation_request_response_message;
        for result in &results.peer_data_operation_result {
            let response = &result.syncd_snapshot_fatal_recovery_response;
            let Some(bytes) = &response.collection_snapshot else { continue };
            match unpack(bytes, response.is_compressed == Some(true)) {
                Ok(collection) => {
                    // Whoever asked may have stopped waiting.
                    self.recoveries.send(collection.into()).ok();
                }
                Err(_) => tracing::warn!("the phone's copy of its state cannot be read"),
            }
        }
    }
}

fn unpack(bytes: &[u8], is_compressed: bool) -> anyhow::Result<wa::SyncdSnapshotRecovery> {
    if !is_compressed {
        return Ok(wa::SyncdSnapshotRecovery::decode_from_slice(bytes)?);
    }
    let mut plain = Vec::new();
    GzDecoder::new(bytes).take(MAX_COLLECTION_BYTES).read_to_end(&mut plain)?;
    Ok(wa::SyncdSnapshotRecovery::decode_from_slice(&plain)?)
}

impl Session {
    pub(super) async fn recover_from_phone(&self, name: WAPatchName) -> Result<()> {
        let mut answers = self.shared.phone_state.recoveries.subscribe();
        self.tell_phone(&request(name)).await?;
        let answer = async {
            loop {
                let answer = answers.recv().await.ok()?;
                if answer.collection_name.as_deref() == Some(name.as_str()) {
                    return Some(answer);
                }
            }
        };
        let answer = self.lost.run_until_cancelled(tokio::time::timeout(PHONE_PATIENCE, answer));
        let Ok(Some(answer)) = answer.await.ok_or_else(errors::lost)? else {
            let message = "WhatsApp's copy of the account's state is damaged, and the phone did not \
                           send its own, so nothing was changed. Open WhatsApp on it, and try again.";
            return Err(Error::new(Reason::StateSilent, message));
        };
        self.adopt(name, &answer).await
    }

    /// Makes the phone's copy the engine's.
    async fn adopt(&self, name: WAPatchName, copy: &wa::SyncdSnapshotRecovery) -> Result<()> {
        let hash = copy.collection_lthash.as_deref().unwrap_or_default().try_into();
        let hash = hash.map_err(unreadable)?;
        let version = copy.version.version.ok_or_else(|| unreadable("it has no version"))?;
        let device = self.client.persistence_manager();
        let processor = self.state_processor();
        let mut macs = Vec::new();
        let mut mutations = Vec::new();
        for record in &copy.mutation_records {
            let keys = processor.get_app_state_key(record.key_id.as_deref().unwrap_or_default());
            let keys = keys.await.map_err(unreadable)?;
            let index = record.value.index.as_deref().unwrap_or_default();
            macs.push(AppStateMutationMAC {
                index_mac: generate_index_mac(index, &keys.index),
                value_mac: record.mac.clone().unwrap_or_default(),
            });
            mutations.push(Mutation {
                action_value: record.value.value.as_option().cloned(),
                index: serde_json::from_slice(index).unwrap_or_default(),
                operation: SyncdOperation::SET,
            });
        }
        self.give_engine_its_settings(&mutations).await;
        self.store_mutations(Source::Live, &mutations).await?;
        let store = device.backend();
        let name = name.as_str();
        // In this order, a stop at any step leaves a collection that is simply fetched anew.
        store.set_version(name, HashState::default()).await.map_err(Error::bug)?;
        store.clear_mutation_macs(name).await.map_err(Error::bug)?;
        store.put_mutation_macs(name, version, &macs).await.map_err(Error::bug)?;
        let state = HashState { version, hash, ..HashState::default() };
        store.set_version(name, state).await.map_err(Error::bug)
    }

    /// The engine sends only its own kinds of request to the phone.
    async fn tell_phone(&self, message: &wa::Message) -> Result<()> {
        let phone = self.client.lid().or(self.client.pn()).ok_or_else(errors::lost)?.to_non_ad();
        let signal = self.client.signal();
        self.ask(signal.assert_sessions(std::slice::from_ref(&phone))).await?;
        let plain = MessageUtils::encode_and_pad(message);
        let (kind, cipher) = self.ask(signal.encrypt_message(&phone, &plain)).await?;
        let kind = kind.as_wire_str();
        let mut parts = vec![
            NodeBuilder::new("meta").attr("appdata", "default").build(),
            NodeBuilder::new("enc").attr("v", "2").attr("type", kind).bytes(cipher).build(),
        ];
        let device = self.client.persistence_manager().get_device_snapshot();
        if let ("pkmsg", Some(identity)) = (kind, &device.account) {
            parts.push(NodeBuilder::new("device-identity").bytes(identity.encode_to_vec()).build());
        }
        let stanza = NodeBuilder::new("message")
            .attr("to", phone)
            .attr("id", new_message_id().as_str())
            .attr("type", "text")
            .attr("category", "peer");
        self.ask(self.client.send_node(stanza.children(parts).build())).await
    }
}

fn request(name: WAPatchName) -> wa::Message {
    let mut message = wa::Message::default();
    let protocol = message.protocol_message.get_or_insert_default();
    protocol.r#type = Some(protocol_message::Type::PEER_DATA_OPERATION_REQUEST_MESSAGE);
    let request = protocol.peer_data_operation_request_message.get_or_insert_default();
    request.peer_data_operation_request_type =
        Some(PeerDataOperationRequestType::COMPANION_SYNCD_SNAPSHOT_FATAL_RECOVERY);
    let wanted = request.syncd_collection_fatal_recovery_request.get_or_insert_default();
    wanted.collection_name = Some(name.as_str().to_owned());
    wanted.timestamp = Some(now_ms() / 1000);
    message
}
