//! An account's app state: versioned collections of encrypted, authenticated records.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use whatsapp_rust::wacore::appstate::hash::{HashState, generate_patch_mac};
use whatsapp_rust::wacore::appstate::{
    ExpandedAppStateKeys, decode_record, encode_record, expand_app_state_keys,
};

use super::PhoneChange;
use crate::wa::message::{self, protocol_message::Type};
use crate::wa::syncd_mutation::SyncdOperation;
use crate::{MessageField, Patch, wa};

const COLLECTIONS: [&str; 5] =
    ["critical_block", "critical_unblock_low", "regular", "regular_high", "regular_low"];
const KEY_ID: [u8; 6] = [0, 0, 0, 0, 0x51, 0x4d];
const MAC_LEN: usize = 32;

pub struct AppState {
    secret: [u8; 32],
    keys: ExpandedAppStateKeys,
    collections: BTreeMap<&'static str, Collection>,
    pub snapshots: Snapshots,
}

/// What is wrong with the server's snapshots.
#[derive(Default)]
pub struct Snapshots {
    pub have_wrong_mac: bool,
    /// They list replaced records too, before those that count.
    pub repeat_indexes: bool,
    /// The server has dropped its patches, and answers a device that is behind with a snapshot.
    pub replace_patches: bool,
}

#[derive(Default)]
struct Collection {
    state: HashState,
    /// The current record under each index MAC.
    records: BTreeMap<Vec<u8>, wa::SyncdRecord>,
    /// The records that later ones have replaced.
    replaced: Vec<wa::SyncdRecord>,
    /// The patch at position `n` leads from version `n` to the next.
    patches: Vec<wa::SyncdPatch>,
}

impl AppState {
    pub fn new() -> Result<Self> {
        let secret: [u8; 32] = rand::random();
        let keys = expand_app_state_keys(&secret);
        let collections = COLLECTIONS.map(|name| (name, Collection::default())).into();
        let mut state = Self { secret, keys, collections, snapshots: Snapshots::default() };
        // Start past version 0, as an account in use does: a device at 0 only asks for snapshots.
        for name in COLLECTIONS {
            state.append(name, vec![])?;
        }
        Ok(state)
    }

    pub fn key_share(&self) -> message::ProtocolMessage {
        let fingerprint = message::AppStateSyncKeyFingerprint {
            raw_id: Some(1),
            current_index: Some(1),
            device_indexes: vec![0, 1],
        };
        let key = message::AppStateSyncKey {
            key_id: MessageField::some(message::AppStateSyncKeyId { key_id: Some(KEY_ID.into()) }),
            key_data: MessageField::some(message::AppStateSyncKeyData {
                key_data: Some(self.secret.into()),
                fingerprint: MessageField::some(fingerprint),
                timestamp: Some(whatsapp_rust::wacore::time::now_millis()),
            }),
        };
        let share = message::AppStateSyncKeyShare { keys: vec![key] };
        message::ProtocolMessage {
            r#type: Some(Type::APP_STATE_SYNC_KEY_SHARE),
            app_state_sync_key_share: MessageField::some(share),
            ..Default::default()
        }
    }

    /// Records the change as a patch, and returns the name of its collection.
    pub fn apply(&mut self, change: PhoneChange) -> Result<&'static str> {
        let mut change = change.mutation();
        change.arguments.insert(0, change.schema.name.to_owned());
        let (mutation, _) = encode_record(
            change.operation,
            &serde_json::to_vec(&change.arguments)?,
            &change.value,
            &self.keys,
            &KEY_ID,
            &rand::random(),
            change.schema.version.try_into()?,
        );
        let name = change.schema.collection.as_str();
        self.append(name, vec![mutation])?;
        Ok(name)
    }

    /// Checks a device's patch against the current version, records it, and returns its changes.
    pub fn accept(&mut self, name: &str, patch: wa::SyncdPatch, device: u16) -> Result<Vec<Patch>> {
        let mut changes = Vec::new();
        for mutation in &patch.mutations {
            ensure!(
                mutation.operation.is_some_and(|op| op == SyncdOperation::SET),
                "only SET is simulated"
            );
            let (read, _) =
                decode_record(SyncdOperation::SET, &mutation.record, &self.keys, &KEY_ID, true)?;
            changes.push(Patch { index: read.index, value: read.action_value.unwrap_or_default() });
        }
        let (state, mut ours) = self.seal(name, patch.mutations)?;
        ensure!(ours.snapshot_mac == patch.snapshot_mac, "the patch is for another state");
        ensure!(ours.patch_mac == patch.patch_mac, "the patch's MAC is wrong");
        ours.device_index = Some(device.into());
        self.commit(name, state, ours).map(|()| changes)
    }

    fn append(&mut self, name: &str, mutations: Vec<wa::SyncdMutation>) -> Result<()> {
        let (state, patch) = self.seal(name, mutations)?;
        self.commit(name, state, patch)
    }

    /// The patch that makes these mutations the next version, and the state that it leads to.
    fn seal(
        &self,
        name: &str,
        mutations: Vec<wa::SyncdMutation>,
    ) -> Result<(HashState, wa::SyncdPatch)> {
        let Collection { state, records, .. } = self.collection(name)?;
        let mut state = state.clone();
        let replaced = |index: &[u8], _| {
            let blob = records.get(index).and_then(|record| record.value.blob.as_ref());
            Ok(blob.map(|blob| blob[blob.len() - MAC_LEN..].to_vec()))
        };
        state.update_hash(&mutations, replaced).1?;
        state.version += 1;
        let mut patch = wa::SyncdPatch {
            version: version(&state),
            mutations,
            snapshot_mac: Some(state.generate_snapshot_mac(name, &self.keys.snapshot_mac)),
            key_id: key_id(),
            device_index: Some(0),
            ..Default::default()
        };
        patch.patch_mac =
            Some(generate_patch_mac(&patch, name, &self.keys.patch_mac, state.version));
        Ok((state, patch))
    }

    fn commit(&mut self, name: &str, state: HashState, patch: wa::SyncdPatch) -> Result<()> {
        let collection = self.collections.get_mut(name).context("unknown collection")?;
        for mutation in &patch.mutations {
            let record = mutation.record.as_option().context("a mutation has no record")?;
            let index = record.index.blob.clone().unwrap_or_default();
            if mutation.operation.is_some_and(|op| op == SyncdOperation::REMOVE) {
                collection.records.remove(&index);
            } else if let Some(replaced) = collection.records.insert(index, record.clone()) {
                collection.replaced.push(replaced);
            }
        }
        collection.state = state;
        collection.patches.push(patch);
        Ok(())
    }

    pub fn versions(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.collections.iter().map(|(name, collection)| (*name, collection.state.version))
    }

    pub fn version(&self, name: &str) -> Result<u64> {
        Ok(self.collection(name)?.state.version)
    }

    /// The collection as the server has it.
    pub fn snapshot(&self, name: &str) -> Result<wa::SyncdSnapshot> {
        let Collection { state, records, replaced, .. } = self.collection(name)?;
        let mut mac = state.generate_snapshot_mac(name, &self.keys.snapshot_mac);
        if self.snapshots.have_wrong_mac {
            mac[0] ^= 0xff;
        }
        let stale = if self.snapshots.repeat_indexes { &replaced[..] } else { &[] };
        Ok(wa::SyncdSnapshot {
            version: version(state),
            records: stale.iter().chain(records.values()).cloned().collect(),
            mac: Some(mac),
            key_id: key_id(),
        })
    }

    /// The collection as the phone has it, for a device that cannot use the server's.
    pub fn recovery(&self, name: &str) -> Result<wa::SyncdSnapshotRecovery> {
        let Collection { state, records, .. } = self.collection(name)?;
        let mut plain = Vec::new();
        for record in records.values() {
            let (read, macs) =
                decode_record(SyncdOperation::SET, record, &self.keys, &KEY_ID, true)?;
            let value = wa::SyncActionData {
                index: Some(serde_json::to_vec(&read.index)?),
                value: MessageField::some(read.action_value.unwrap_or_default()),
                ..Default::default()
            };
            plain.push(wa::SyncdPlainTextRecord {
                value: MessageField::some(value),
                key_id: Some(KEY_ID.into()),
                mac: Some(macs.value_mac),
            });
        }
        Ok(wa::SyncdSnapshotRecovery {
            version: version(state),
            collection_name: Some(name.to_owned()),
            mutation_records: plain,
            collection_lthash: Some(state.hash.into()),
        })
    }

    pub fn patches_after(&self, name: &str, version: usize) -> Result<&[wa::SyncdPatch]> {
        let patches = self.collection(name)?.patches.get(version..);
        patches.with_context(|| format!("`{name}` has not reached version {version}"))
    }

    fn collection(&self, name: &str) -> Result<&Collection> {
        self.collections.get(name).with_context(|| format!("unknown collection `{name}`"))
    }
}

fn version(state: &HashState) -> MessageField<wa::SyncdVersion> {
    MessageField::some(wa::SyncdVersion { version: Some(state.version) })
}

fn key_id() -> MessageField<wa::KeyId> {
    MessageField::some(wa::KeyId { id: Some(KEY_ID.into()) })
}
