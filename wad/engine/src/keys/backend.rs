//! Passes each of the engine's calls to SQLite, through [`KeyStore::call`] unless it names
//! another way.
//!
//! A method that the traits give a default is listed too if SQLite has its own.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use whatsapp_rust::async_trait;
use whatsapp_rust::store::error::Result;
use whatsapp_rust::store::{
    AppStateSyncKey, AppSyncStore, DeviceListRecord, DeviceStore, LidPnMappingEntry,
    MsgSecretEntry, MsgSecretStore, PendingInboundKey, PendingInboundRow, ProtocolStore,
    SignalStore, SqliteStore, TcTokenEntry,
};
use whatsapp_rust::wacore::appstate::hash::HashState;
use whatsapp_rust::wacore::appstate::processor::AppStateMutationMAC;
use whatsapp_rust::wacore::store::Device;

use super::KeyStore;

/// With the current one and the engine's two, they last twelve weeks. A sender can open a session
/// with a key that it fetched that long ago.
const SPARED_SIGNED_PREKEYS: usize = 9;

macro_rules! way {
    ($store:ident, $work:ident) => {
        $store.call($work)
    };
    ($store:ident, $work:ident, $way:ident) => {
        $store.$way($work)
    };
}

macro_rules! pass_on {
    (
        $store:ident { $($method:ident($($argument:ident: $kind:ty),*) -> $value:ty $(, by $way:ident)?;)* }
        $($own:tt)*
    ) => {
        #[async_trait]
        impl $store for KeyStore {
            $(async fn $method(&self, $($argument: $kind),*) -> Result<$value> {
                let work = |sqlite: SqliteStore| async move { $store::$method(&sqlite, $($argument),*).await };
                way!(self, work $(, $way)?).await
            })*
            $($own)*
        }
    };
}

pass_on! {
    SignalStore {
        put_identity(address: &str, key: [u8; 32]) -> ();
        put_identities_batch(identities: &[(Arc<str>, [u8; 32])]) -> ();
        load_identity(address: &str) -> Option<[u8; 32]>;
        delete_identity(address: &str) -> ();
        get_session(address: &str) -> Option<Bytes>;
        put_session(address: &str, session: &[u8]) -> (), by save_keys;
        put_sessions_batch(sessions: &[(Arc<str>, Bytes)]) -> (), by save_keys;
        delete_session(address: &str) -> ();
        has_session(address: &str) -> bool;
        has_signal_state_for_user(user: &str) -> bool;
        store_prekey(id: u32, record: &[u8], uploaded: bool) -> ();
        store_prekeys_batch(keys: &[(u32, Bytes)], uploaded: bool) -> ();
        load_prekey(id: u32) -> Option<Bytes>;
        load_prekeys_batch(ids: &[u32]) -> Vec<(u32, Bytes)>;
        mark_prekeys_uploaded(ids: &[u32]) -> ();
        remove_prekey(id: u32) -> ();
        get_max_prekey_id() -> u32;
        store_signed_prekey(id: u32, record: &[u8]) -> ();
        load_signed_prekey(id: u32) -> Option<Vec<u8>>;
        remove_signed_prekey(id: u32) -> ();
        put_sender_key(address: &str, record: &[u8]) -> (), by save_keys;
        put_sender_keys_batch(sender_keys: &[(Arc<str>, Bytes)]) -> (), by save_keys;
        get_sender_key(address: &str) -> Option<Vec<u8>>;
        delete_sender_key(address: &str) -> ();
    }

    /// The engine asks only in order to delete all but two, so it is not shown the newest.
    async fn load_all_signed_prekeys(&self) -> Result<Vec<(u32, Vec<u8>)>> {
        let load = |sqlite| async move { SignalStore::load_all_signed_prekeys(&sqlite).await };
        let mut keys = self.call(load).await?;
        keys.sort_unstable_by_key(|(id, _)| *id);
        keys.truncate(keys.len().saturating_sub(SPARED_SIGNED_PREKEYS));
        Ok(keys)
    }
}

pass_on! {
    AppSyncStore {
        get_sync_key(key_id: &[u8]) -> Option<AppStateSyncKey>;
        set_sync_key(key_id: &[u8], key: AppStateSyncKey) -> ();
        get_version(name: &str) -> HashState;
        set_version(name: &str, state: HashState) -> ();
        put_mutation_macs(name: &str, version: u64, mutations: &[AppStateMutationMAC]) -> ();
        get_mutation_mac(name: &str, index_mac: &[u8]) -> Option<Vec<u8>>;
        get_mutation_macs(name: &str, index_macs: &[[u8; 32]]) -> HashMap<[u8; 32], Vec<u8>>;
        delete_mutation_macs(name: &str, index_macs: &[Vec<u8>]) -> ();
        clear_mutation_macs(name: &str) -> ();
        get_latest_sync_key_id() -> Option<Vec<u8>>;
    }
}

pass_on! {
    ProtocolStore {
        get_sender_key_devices(group_jid: &str) -> Vec<(String, bool)>;
        set_sender_key_status(group_jid: &str, entries: &[(&str, bool)]) -> ();
        clear_sender_key_devices(group_jid: &str) -> ();
        delete_sender_key_device_rows(device_jids: &[&str]) -> ();
        clear_all_sender_key_devices() -> ();
        get_lid_mapping(lid: &str) -> Option<LidPnMappingEntry>;
        get_pn_mapping(phone: &str) -> Option<LidPnMappingEntry>;
        put_lid_mapping(entry: &LidPnMappingEntry) -> ();
        put_lid_mappings(entries: &[LidPnMappingEntry]) -> ();
        get_all_lid_mappings() -> Vec<LidPnMappingEntry>;
        save_base_key(address: &str, message_id: &str, base_key: &[u8]) -> ();
        has_same_base_key(address: &str, message_id: &str, base_key: &[u8]) -> bool;
        delete_base_key(address: &str, message_id: &str) -> ();
        update_device_list(record: DeviceListRecord) -> ();
        update_device_lists(records: Vec<DeviceListRecord>) -> ();
        get_devices(user: &str) -> Option<DeviceListRecord>;
        delete_devices(user: &str) -> ();
        get_group_metadata(group_jid: &str) -> Option<Vec<u8>>;
        put_group_metadata(group_jid: &str, blob: &[u8]) -> ();
        delete_group_metadata(group_jid: &str) -> ();
        get_tc_token(jid: &str) -> Option<TcTokenEntry>;
        put_tc_token(jid: &str, entry: &TcTokenEntry) -> ();
        delete_tc_token(jid: &str) -> ();
        get_all_tc_token_jids() -> Vec<String>;
        delete_expired_tc_tokens(token_cutoff: i64, sender_cutoff: i64) -> u32;
        touch_tc_token_sender_timestamp(jid: &str, sender_at: i64) -> ();
        store_received_tc_token(jid: &str, token: &[u8], token_at: i64) -> ();
        // The guard of the socket syncs it before the message leaves.
        store_sent_message(chat_jid: &str, message_id: &str, payload: &[u8]) -> (), by call_lazily;
        take_sent_message(chat_jid: &str, message_id: &str) -> Option<Vec<u8>>;
        delete_expired_sent_messages(cutoff_at: i64) -> u32;
        delete_expired_pending_inbound(cutoff_at: i64) -> u32;
    }

    async fn store_pending_inbound(&self, chat: &str, sender: &str, id: &str, message: &[u8])
        -> Result<()>
    {
        self.store_pending_inbound_batch(&[PendingInboundRow { chat, sender, id, message }]).await
    }

    async fn store_pending_inbound_batch(&self, rows: &[PendingInboundRow<'_>]) -> Result<()> {
        self.keep_pending(rows);
        Ok(())
    }

    async fn get_pending_inbound(&self, chat: &str, sender: &str, id: &str)
        -> Result<Option<Vec<u8>>>
    {
        self.pending(chat, sender, id).await
    }

    async fn delete_pending_inbound(&self, chat: &str, sender: &str, id: &str) -> Result<()> {
        self.finish_pending(&[PendingInboundKey { chat, sender, id }]).await
    }

    async fn delete_pending_inbound_batch(&self, keys: &[PendingInboundKey<'_>]) -> Result<()> {
        self.finish_pending(keys).await
    }
}

pass_on! {
    DeviceStore {
        save(device: &Device) -> ();
        load() -> Option<Device>;
        exists() -> bool;
        create() -> i32;
    }
}

pass_on! {
    MsgSecretStore {
        // The archive has them too.
        put_msg_secrets(entries: Vec<MsgSecretEntry>) -> usize, by call_lazily;
        get_msg_secret(chat: &str, sender: &str, msg_id: &str) -> Option<Vec<u8>>;
        get_msg_secret_with_ts(chat: &str, sender: &str, msg_id: &str) -> Option<(Vec<u8>, i64)>;
        delete_expired_msg_secrets(cutoff_at: i64) -> u32;
    }
}
