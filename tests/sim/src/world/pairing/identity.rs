//! The signatures on a device's identity, as whatsmeow makes and checks them.

use anyhow::{Context, Result, ensure};
use whatsapp_rust::wacore::libsignal::crypto::hmac_sha256;
use whatsapp_rust::wacore::libsignal::protocol::PublicKey;
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::buffa::Message as _;

use crate::stanza::{node, now};
use crate::wa::ADVEncryptionType::HOSTED;
use crate::world::{DeviceId, World};
use crate::{Hosted, Person, wa};

const ACCOUNT_PREFIX: &[u8] = &[6, 0];
/// A device signs with this whether or not its account is hosted.
const DEVICE_PREFIX: &[u8] = &[6, 1];
const KEY_INDEX_PREFIX: &[u8] = &[6, 2];
const HOSTED_PREFIX: &[u8] = &[6, 5];
/// Names the generation of an account's device list, which never changes here.
const DEVICE_LIST_ID: u32 = 1;

impl World {
    /// The device's identity, signed by the phone and sealed with the pairing secret.
    pub fn vouch(&mut self, device: DeviceId, identity: &[u8], secret: &[u8]) -> Result<Vec<u8>> {
        let hosted = self.faults.link.hosted.take();
        let is_account_hosted = matches!(hosted, Some(Hosted::Account | Hosted::Both));
        let is_device_hosted = matches!(hosted, Some(Hosted::Device | Hosted::Both));
        let is_forged = std::mem::take(&mut self.faults.link.is_forged);
        let phone = self.directory.phone(device.owner)?;
        let details = wa::ADVDeviceIdentity {
            raw_id: Some(DEVICE_LIST_ID),
            timestamp: Some(now().try_into()?),
            key_index: Some(device.index.into()),
            account_type: is_account_hosted.then_some(HOSTED),
            device_type: is_device_hosted.then_some(HOSTED),
        }
        .encode_to_vec();
        let prefix = if is_device_hosted { HOSTED_PREFIX } else { ACCOUNT_PREFIX };
        let signed_key = if is_forged { &[9; 32] } else { identity };
        let signed = wa::ADVSignedDeviceIdentity {
            account_signature: Some(phone.sign(&[prefix, &details, signed_key])?),
            account_signature_key: Some(phone.public_key().to_vec()),
            details: Some(details),
            device_signature: None,
        }
        .encode_to_vec();
        let prefix = if is_account_hosted { HOSTED_PREFIX } else { &[] };
        let sealed = wa::ADVSignedDeviceIdentityHMAC {
            hmac: Some(hmac_sha256(secret, &[prefix, &signed].concat()).to_vec()),
            details: Some(signed),
            account_type: is_account_hosted.then_some(HOSTED),
        };
        Ok(sealed.encode_to_vec())
    }

    /// Checks that the device signed what its phone had signed.
    pub(super) fn check_countersignature(
        &mut self,
        device: DeviceId,
        identity: &[u8],
        signed: &[u8],
    ) -> Result<()> {
        let phone_key = self.directory.phone(device.owner)?.public_key();
        let signed = wa::ADVSignedDeviceIdentity::decode_from_slice(signed)?;
        let details = signed.details.context("the identity has no details")?;
        let device_type = wa::ADVDeviceIdentity::decode_from_slice(&details)?.device_type;
        let prefix = if device_type == Some(HOSTED) { HOSTED_PREFIX } else { ACCOUNT_PREFIX };
        let by_phone = [prefix, &details, identity].concat();
        ensure!(
            is_signed(phone_key, &by_phone, signed.account_signature)?,
            "the device changed what the phone signed"
        );
        let by_device = [DEVICE_PREFIX, &details, identity, phone_key].concat();
        ensure!(
            is_signed(identity, &by_device, signed.device_signature)?,
            "the device's signature is wrong"
        );
        Ok(())
    }

    /// The phone's signed word on which of its devices are valid.
    pub fn key_index_list(&mut self, owner: Person) -> Result<Node> {
        let indexes = self.devices_of(owner).into_iter().map(|device| device.index.into());
        let valid_indexes: Vec<u32> = [0].into_iter().chain(indexes).collect();
        let details = wa::ADVKeyIndexList {
            raw_id: Some(DEVICE_LIST_ID),
            timestamp: Some(now().try_into()?),
            current_index: valid_indexes.last().copied(),
            valid_indexes,
            account_type: None,
        }
        .encode_to_vec();
        let signature = self.directory.phone(owner)?.sign(&[KEY_INDEX_PREFIX, &details])?;
        let signed = wa::ADVSignedKeyIndexList {
            details: Some(details),
            account_signature: Some(signature),
            account_signature_key: None,
        };
        Ok(node("key-index-list").attr("ts", now()).bytes(signed.encode_to_vec()).build())
    }
}

fn is_signed(key: &[u8], message: &[u8], signature: Option<Vec<u8>>) -> Result<bool> {
    let key = PublicKey::from_djb_public_key_bytes(key)?;
    Ok(key.verify_signature(message, &signature.unwrap_or_default()))
}
