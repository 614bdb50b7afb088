//! Answers the phone of a hosted Business account in the engine's place.
//!
//! The engine picks the prefixes of both signatures by the account's type. The phone's depends on
//! the device's type, and the device's on nothing, as whatsmeow has it.

use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use tokio::runtime::Handle;
use whatsapp_rust::lid_pn_cache::LearningSource;
use whatsapp_rust::pair::PairUtils;
use whatsapp_rust::store::commands::DeviceCommand;
use whatsapp_rust::wacore::libsignal::crypto::hmac_sha256;
use whatsapp_rust::wacore::libsignal::protocol::{KeyPair, PublicKey};
use whatsapp_rust::wacore::types::events::{
    Event, EventHandler, EventInterest, EventKind, PairSuccess,
};
use whatsapp_rust::wacore_binary::{Node, NodeRef, SERVER_JID};
use whatsapp_rust::waproto::codec;
use whatsapp_rust::waproto::whatsapp::ADVEncryptionType::HOSTED;
use whatsapp_rust::waproto::whatsapp::ADVSignedDeviceIdentity;
use whatsapp_rust::{Client, Jid};

use crate::listener::Listener;

const ACCOUNT_PREFIX: &[u8] = &[6, 0];
const DEVICE_PREFIX: &[u8] = &[6, 1];
const HOSTED_PREFIX: &[u8] = &[6, 5];

pub struct HostedPairing {
    client: Weak<Client>,
    listener: Arc<Listener>,
}

/// A phone's offer that has checked out.
struct Accepted {
    phone_id: Jid,
    lid: Jid,
    is_lid_migrated: bool,
    identity: ADVSignedDeviceIdentity,
    answer: Node,
}

impl HostedPairing {
    pub fn new(client: &Arc<Client>, listener: Arc<Listener>) -> Self {
        Self { client: Arc::downgrade(client), listener }
    }
}

impl EventHandler for HostedPairing {
    fn interest(&self) -> EventInterest {
        EventInterest::of(&[EventKind::RawNode])
    }

    /// The engine handles the stanza when this returns, so nothing here may be put off.
    fn handle_event(&self, event: Arc<Event>) {
        let Event::RawNode(stanza) = &*event else { return };
        let iq = stanza.get();
        if iq.tag != "iq" || iq.get_optional_child("pair-success").is_none() {
            return;
        }
        let Some(client) = self.client.upgrade() else { return };
        // The engine answers any other offer, and refuses a wrong one.
        let Ok(accepted) = accept(&client, iq) else { return };
        let saved =
            tokio::task::block_in_place(|| Handle::current().block_on(save(&client, &accepted)));
        if saved.is_err() {
            // The keys have closed the socket, and the connection's worker hears of it.
            return;
        }
        // The answer has the offer's id. Sent as a request, it makes the engine take the offer for
        // its response and look no further. The first poll registers that id.
        let mut answering = async move { client.send_iq_node(accepted.answer, None).await }.boxed();
        if (&mut answering).now_or_never().is_none() {
            tokio::spawn(answering);
        }
        // The name stays empty, which makes the engine read the phone's state at the login.
        let paired = PairSuccess::builder().business_name(String::new()).platform(String::new());
        let paired = paired.id(accepted.phone_id).lid(accepted.lid).build();
        self.listener.handle_event(Arc::new(Event::PairSuccess(paired)));
    }
}

fn accept(client: &Client, iq: &NodeRef<'_>) -> Result<Accepted> {
    let device = client.persistence_manager().get_device_snapshot();
    ensure!(device.pn.is_none(), "the device is linked");
    ensure!(iq.get_attr("from").is_some_and(|from| from == SERVER_JID), "not the server");
    let offer = iq.get_optional_child("pair-success").context("no offer")?;
    let sealed = PairUtils::extract_device_identity_bytes(offer).context("no identity")?;
    let (identity, key_index) = countersign(sealed, &device.adv_secret_key, &device.identity_key)?;
    let mut ids = offer.get_optional_child("device").context("no device")?.attrs();
    // The phone knows its own key.
    let sent = ADVSignedDeviceIdentity { account_signature_key: None, ..identity.clone() };
    let sent = codec::adv_signed_device_identity_to_vec(&sent);
    let id = iq.get_attr("id").context("no id")?.as_str();
    let props = PairUtils::extract_pairing_props(offer);
    Ok(Accepted {
        phone_id: ids.optional_jid("jid").context("no number")?,
        lid: ids.optional_jid("lid").context("no LID")?,
        is_lid_migrated: props.and_then(|props| props.is_chat_db_lid_migrated).unwrap_or(false),
        identity,
        answer: PairUtils::build_pair_success_response(&id, sent, key_index),
    })
}

/// Checks the phone's seal and signature, and adds the device's. Returns the key's index too.
fn countersign(
    sealed: &[u8],
    secret: &[u8],
    own: &KeyPair,
) -> Result<(ADVSignedDeviceIdentity, u32)> {
    let sealed = codec::adv_signed_device_identity_hmac_decode(sealed)?;
    let signed = sealed.details.context("no identity")?;
    let mut identity = codec::adv_signed_device_identity_decode(&signed)?;
    let details = identity.details.as_deref().context("no details")?;
    let described = codec::adv_device_identity_decode(details)?;
    let is_account_hosted = sealed.account_type == Some(HOSTED);
    let is_device_hosted = described.device_type == Some(HOSTED);
    ensure!(is_account_hosted || is_device_hosted, "nothing is hosted");

    let prefix = if is_account_hosted { HOSTED_PREFIX } else { &[] };
    let seal = hmac_sha256(secret, &[prefix, &signed].concat());
    // A wrong seal ends the link, so the time that this takes gives nobody a second guess.
    ensure!(sealed.hmac.as_deref() == Some(&seal[..]), "the seal is wrong");

    let own_key = own.public_key.public_key_bytes();
    let phone_key = identity.account_signature_key.as_deref().context("no key")?;
    let signature = identity.account_signature.as_deref().context("no signature")?;
    let prefix = if is_device_hosted { HOSTED_PREFIX } else { ACCOUNT_PREFIX };
    let is_signed = PublicKey::from_djb_public_key_bytes(phone_key)?
        .verify_signature(&[prefix, details, own_key].concat(), signature);
    ensure!(is_signed, "the signature is wrong");

    let message = [DEVICE_PREFIX, details, own_key, phone_key].concat();
    let signature = own.private_key.calculate_signature(&message, &mut rand::rng())?;
    identity.device_signature = Some(signature.to_vec());
    Ok((identity, described.key_index.context("no key index")?))
}

async fn save(client: &Arc<Client>, accepted: &Accepted) -> Result<()> {
    let Accepted { phone_id, lid, .. } = accepted;
    let device = client.persistence_manager();
    for command in [
        DeviceCommand::SetAccount(Some(accepted.identity.clone())),
        DeviceCommand::SetLidMigrated(accepted.is_lid_migrated),
        DeviceCommand::SetLid(Some(lid.clone())),
        DeviceCommand::SetId(Some(phone_id.clone())),
    ] {
        device.process_command(command).await;
    }
    client.add_lid_pn_mapping(&lid.user, &phone_id.user, LearningSource::Pairing).await?;
    Ok(device.flush().await?)
}
