//! Linking by a code typed into the phone: the exchange that replaces the QR code's secret.

use anyhow::{Context, Result, bail, ensure};
use whatsapp_rust::wacore::crypto::hkdf_sha256;
use whatsapp_rust::wacore::libsignal::crypto::aes_256_gcm_decrypt;
use whatsapp_rust::wacore::libsignal::protocol::{KeyPair, PublicKey};
use whatsapp_rust::wacore::pair_code::PairCodeUtils;
use whatsapp_rust::wacore_binary::Node;

use super::iq::Refusal;
use super::{LinkId, World};
use crate::Person;
use crate::stanza::{NodeExt, leaf, new_id, node, notification, server_jid};

const TAG: &str = "link_code_companion_reg";
const REFERENCE: &str = "link_code_pairing_ref";

pub struct CodeExchange {
    /// Whose number the device gave. Nobody's phone is asked if it is not on WhatsApp.
    owner: Option<Person>,
    reference: String,
    /// The device's ephemeral key, encrypted with the code.
    wrapped_key: Vec<u8>,
    /// What the two ephemeral keys agree on, once a code was typed.
    shared: Option<[u8; 32]>,
}

impl World {
    pub(super) fn handle_code_request(&mut self, link: LinkId, iq: &Node) -> Result<()> {
        let request = iq.child(TAG)?;
        match &*request.text("stage")? {
            "companion_hello" => {
                let owner = self.directory.by_jid(&request.jid("jid")?);
                let key =
                    request.child_bytes("link_code_pairing_wrapped_companion_ephemeral_pub")?;
                let reference = format!("3@{}", new_id());
                let answer = stage("companion_hello", [leaf(REFERENCE, reference.as_str())]);
                self.pairing(link)?.code =
                    Some(CodeExchange { owner, reference, wrapped_key: key.into(), shared: None });
                self.reply(link, iq, Some(answer));
                Ok(())
            }
            "companion_finish" => self.finish_code_exchange(link, iq, request),
            other => bail!("unknown stage `{other}`"),
        }
    }

    /// The code is typed into the phone whose number the newest waiting device gave.
    pub fn enter_code(&mut self, typed: &str) -> Result<()> {
        let code = typed.trim().replace('-', "").to_ascii_uppercase();
        ensure!(PairCodeUtils::validate_code(&code), "a code has 8 letters and digits: ABCD-1234");
        let waiting =
            self.pairings().filter_map(|(link, pairing)| Some((link, pairing.code.as_mut()?)));
        let (link, exchange) =
            waiting.last().context("no connected device has asked for a code")?;
        let owner = exchange.owner.context("the device gave a number that is not on WhatsApp")?;
        // Both sides wrap their keys alike, so the client's routine for ours opens theirs.
        let theirs = PairCodeUtils::decrypt_primary_ephemeral_pub(&exchange.wrapped_key, &code)?;
        let ours = KeyPair::generate(&mut rand::rng());
        exchange.shared =
            Some(ours.calculate_agreement(&PublicKey::from_djb_public_key_bytes(&theirs)?)?);
        let wrapped = PairCodeUtils::encrypt_ephemeral_pub(
            ours.public_key.public_key_bytes().try_into()?,
            &code,
        );
        let children = [
            leaf(REFERENCE, exchange.reference.as_str()),
            leaf("link_code_pairing_wrapped_primary_ephemeral_pub", wrapped),
            leaf("primary_identity_pub", self.directory.phone(owner)?.public_key()),
        ];
        let hello = notification(TAG, server_jid()).children([stage("primary_hello", children)]);
        self.send(link, hello.build());
        Ok(())
    }

    pub(super) fn withdraw_codes(&mut self, is_manual: bool) {
        let shown: Vec<_> = self
            .pairings()
            .filter_map(|(link, pairing)| Some((link, pairing.code.take()?)))
            .collect();
        for (link, exchange) in shown {
            let refresh = node(TAG)
                .attr("stage", "refresh_code")
                .attr("force_manual_refresh", is_manual.to_string())
                .children([leaf(REFERENCE, exchange.reference)]);
            self.send(link, notification(TAG, server_jid()).children([refresh.build()]).build());
        }
    }

    fn finish_code_exchange(&mut self, link: LinkId, iq: &Node, request: &Node) -> Result<()> {
        if let Some(code) = self.faults.link.code_refusal.take() {
            bail!(Refusal(code));
        }
        let Some(CodeExchange { owner: Some(owner), shared: Some(shared), ref reference, .. }) =
            self.pairing(link)?.code
        else {
            bail!("no code was typed");
        };
        ensure!(request.child_bytes(REFERENCE)? == reference.as_bytes(), "another reference");
        let identity: [u8; 32] = request.child_bytes("companion_identity_public")?.try_into()?;
        let wrapped = request.child_bytes("link_code_pairing_wrapped_key_bundle")?;
        let (salt, rest) = wrapped.split_first_chunk::<32>().context("the key bundle is cut")?;
        let (iv, sealed) = rest.split_first_chunk::<12>().context("the key bundle is cut")?;
        let key =
            hkdf_sha256(&shared, 32, Some(salt), b"link_code_pairing_key_bundle_encryption_key")?;
        self.reply(link, iq, None);
        let mut bundle = Vec::new();
        if aes_256_gcm_decrypt(key[..].try_into()?, iv, &[], sealed, &mut bundle).is_err() {
            // A wrong code. Only the phone can tell, and the device goes on waiting.
            return Ok(());
        }
        let phone = self.directory.phone(owner)?;
        let random = bundle.strip_prefix(&[&identity, phone.public_key()].concat()[..]);
        let random = random.context("the key bundle names other keys")?;
        let agreed = phone.agree(&PublicKey::from_djb_public_key_bytes(&identity)?)?;
        let secret = hkdf_sha256(&[&shared, &agreed, random].concat(), 32, None, b"adv_secret")?;
        self.accept_device(link, owner, identity, &secret)
    }
}

fn stage(name: &str, children: impl IntoIterator<Item = Node>) -> Node {
    node(TAG).attr("stage", name).children(children).build()
}
