//! Making a key store that is already linked.
//!
//! A client that checks the server's certificate cannot link to the simulator. It can log in,
//! though, because Noise IK trusts the server key that the store has cached.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use whatsapp_rust::store::SqliteStore;
use whatsapp_rust::store::commands::DeviceCommand;
use whatsapp_rust::store::persistence_manager::PersistenceManager;
use whatsapp_rust::wacore::pair::{DeviceState, PairUtils};
use whatsapp_rust::waproto::codec;

use crate::world::{Bundle, Shared};
use crate::{Hold, Person};

pub async fn linked_store(shared: &Shared, path: &Path, owner: Person) -> Result<()> {
    // Never an existing file: it might hold the link to a real account.
    let created = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    created.with_context(|| format!("cannot create the key store {}", path.display()))?;
    let store = SqliteStore::new(path.to_str().context("the path is not UTF-8")?).await?;
    let store = PersistenceManager::new(Arc::new(store)).await?;
    let keys = store.get_device_snapshot();
    let state = DeviceState {
        identity_key: keys.identity_key.clone(),
        noise_key: keys.noise_key.clone(),
        adv_secret_key: keys.adv_secret_key,
    };
    let device = shared.change(|world| world.next_device(owner));
    let identity = state.identity_key.public_key.public_key_bytes();
    let vouched = shared.change(|world| world.vouch(device, identity, &state.adv_secret_key))?;
    let (account, _) = PairUtils::do_pair_crypto(&state, &vouched)?;
    for command in [
        DeviceCommand::SetId(Some(device.pn())),
        DeviceCommand::SetLid(Some(device.lid())),
        DeviceCommand::SetAccount(Some(codec::adv_signed_device_identity_decode(&account)?)),
        DeviceCommand::SetLidMigrated(shared.change(|world| world.account(owner).is_lid_migrated)),
        DeviceCommand::SetServerCertChain(shared.keys.cached_chain()?),
    ] {
        store.process_command(command).await;
    }
    // Without a push name, the client would not call itself connected until the keys came.
    if shared.read(|world| world.is_held(Hold::AppStateKeys)) {
        store.process_command(DeviceCommand::SetPushName(owner.name.to_owned())).await;
    }
    store.flush().await?;
    let noise_key = state.noise_key.public_key.public_key_bytes();
    shared.change(|world| world.enrol(device, noise_key, &account, Some(Bundle::of(&keys))))
}
