//! A device asks its phone to upload a file that the media host no longer has.

use anyhow::{Context, Result, ensure};
use whatsapp_rust::wacore::crypto::hkdf_sha256;
use whatsapp_rust::wacore::libsignal::crypto::{aes_256_gcm_decrypt, aes_256_gcm_encrypt};
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::waproto::buffa::Message as _;

use super::{DeviceId, World};
use crate::media::{Shelf, attachment};
use crate::stanza::{NodeExt, leaf, node, notification, parent};
use crate::wa::media_retry_notification::ResultType;
use crate::{Hold, Reupload, wa};

/// The code of the unencrypted answer for a file that the phone does not have.
const NOT_ON_PHONE: u16 = 2;

impl World {
    pub(super) fn handle_reupload_request(
        &mut self,
        device: DeviceId,
        receipt: &Node,
    ) -> Result<()> {
        let (id, place) = (receipt.text("id")?.into_owned(), receipt.child("rmr")?.clone());
        let to = receipt.jid("to")?;
        ensure!(
            self.directory.by_jid(&to) == Some(device.owner) && to.device == 0,
            "not to its phone"
        );
        let chat = self.chat(&place.jid("jid")?)?;
        if let Some(post) = self.history.posts(chat).find(|post| post.id == id) {
            let own = post.from == device.owner;
            ensure!(place.is("from_me", &own.to_string()), "`from_me` is wrong");
            let author = place.jid("participant").ok().and_then(|jid| self.directory.by_jid(&jid));
            ensure!(!chat.has_participants() || author == Some(post.from), "wrong author");
        }
        let file = self.requested_file(&id, receipt.child("encrypt")?)?;
        self.log.reupload_requests.push(id.clone());
        self.unless_held(Hold::Reuploads, move |world| {
            let answer = world.reupload(&id, file)?;
            let notice = notification("mediaretry", device.owner.pn()).attr("id", id);
            world.mail_stanza(device, notice.children([answer, place]).build())
        })
    }

    /// The key that opens the request, with the direct path of the file that it belongs to.
    fn requested_file(&self, id: &str, sealed: &Node) -> Result<Option<([u8; 32], String)>> {
        let (iv, payload) =
            (sealed.child_bytes("enc_iv")?.try_into()?, sealed.child_bytes("enc_p")?);
        for file in self.media.on_phone.iter().filter_map(attachment) {
            let secret = file.media_key().unwrap_or_default();
            let key = hkdf_sha256(secret, 32, None, b"WhatsApp Media Retry Notification")?;
            let key = key[..].try_into()?;
            if aes_256_gcm_decrypt(&key, iv, id.as_bytes(), payload, &mut Vec::new()).is_ok() {
                return Ok(Some((key, file.direct_path().context("no direct path")?.to_owned())));
            }
        }
        Ok(None)
    }

    fn reupload(&mut self, id: &str, file: Option<([u8; 32], String)>) -> Result<Node> {
        let missing = node("error").attr("code", NOT_ON_PHONE).build();
        let Some((mut key, old_path)) = file else { return Ok(missing) };
        let (result, direct_path) = match self.faults.reuploads.pop_front() {
            None => {
                let (shelf, path) = (&self.media.shelf, Shelf::new_path());
                std::fs::hard_link(shelf.file(&old_path)?, shelf.file(&path)?)?;
                (ResultType::SUCCESS, Some(path))
            }
            Some(Reupload::DeadLink) => (ResultType::SUCCESS, Some(Shelf::new_path())),
            Some(Reupload::NotOnPhone) => return Ok(missing),
            Some(Reupload::NotFound) => (ResultType::NOT_FOUND, None),
            Some(Reupload::CannotDecrypt) => (ResultType::DECRYPTION_ERROR, None),
            Some(Reupload::Failed) => (ResultType::GENERAL_ERROR, None),
            Some(Reupload::Unreadable) => {
                key = rand::random();
                (ResultType::GENERAL_ERROR, None)
            }
        };
        let answer = wa::MediaRetryNotification {
            stanza_id: Some(id.to_owned()),
            direct_path,
            result: Some(result),
            message_secret: None,
        };
        let (iv, mut payload) = (rand::random(), Vec::new());
        aes_256_gcm_encrypt(&key, &iv, id.as_bytes(), &answer.encode_to_vec(), &mut payload)?;
        Ok(parent("encrypt", [leaf("enc_p", payload), leaf("enc_iv", iv)]))
    }
}
