//! Brings the engine's copy of a collection up to the archive's, so that it can be written to.

use std::collections::HashSet;

use wa_common::{Error, Result};
use whatsapp_rust::store::commands::DeviceCommand;
use whatsapp_rust::sync_task::MajorSyncTask;
use whatsapp_rust::wacore::appstate::Mutation;
use whatsapp_rust::wacore::appstate::patch_decode::WAPatchName;

use crate::Session;

impl Session {
    /// Tries the cheapest cure first, and does nothing where the engine is not behind.
    pub(crate) async fn align(&self, name: WAPatchName) -> Result<()> {
        let wanted = self.version_in_archive(name)?.unwrap_or(0);
        let is_level = async || Ok::<_, Error>(self.version_in_engine(name).await? >= wanted);
        if is_level().await? {
            return Ok(());
        }
        let _alone = self.shared.phone_state.mending.lock().await;
        self.let_engine_fetch(name).await;
        if is_level().await? || self.take_snapshot(name).await? {
            return Ok(());
        }
        self.recover_from_phone(name).await?;
        self.let_engine_fetch(name).await;
        Ok(())
    }

    async fn version_in_engine(&self, name: WAPatchName) -> Result<u64> {
        let store = self.client.persistence_manager().backend();
        Ok(store.get_version(name.as_str()).await.map_err(Error::bug)?.version)
    }

    async fn let_engine_fetch(&self, name: WAPatchName) {
        self.client.process_sync_task(MajorSyncTask::AppStateSync { name, full_sync: false }).await;
    }

    /// A snapshot can repeat an index. Its hash covers the last record of each, and the engine adds
    /// up all. Returns whether the snapshot holds without the others.
    async fn take_snapshot(&self, name: WAPatchName) -> Result<bool> {
        let mut list = self.fetch_collection(name, 0).await?;
        let Some(snapshot) = &mut list.snapshot else { return Ok(false) };
        let mut seen = HashSet::new();
        snapshot.records.reverse();
        snapshot.records.retain(|record| seen.insert(record.index.blob.clone()));
        let Ok((mutations, ..)) = self.state_processor().process_patch_list(list, true).await
        else {
            return Ok(false);
        };
        self.give_engine_its_settings(&mutations).await;
        Ok(true)
    }

    /// The engine keeps these two from the collections that it reads by itself. It needs the name
    /// to count a first read as done, and the salt to write to people who have not written first.
    pub(super) async fn give_engine_its_settings(&self, mutations: &[Mutation]) {
        let device = self.client.persistence_manager();
        for mutation in mutations {
            let Some(value) = &mutation.action_value else { continue };
            if let Some(name) = &value.push_name_setting.name {
                device.process_command(DeviceCommand::SetPushName(name.clone())).await;
            }
            if let Some(salt) = &value.nct_salt_sync_action.salt
                && !salt.is_empty()
            {
                device.process_command(DeviceCommand::SetNctSalt(Some(salt.clone()))).await;
            }
        }
    }
}
