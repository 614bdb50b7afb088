//! Asks the phone to upload a file that WhatsApp no longer keeps.

use wa_common::{Error, Reason, Result};
use wa_proto::v1::Progress;
use wad_archive::ids::{ChatId, Server};
use whatsapp_rust::wacore::media_retry::{
    build_media_retry_receipt, encrypt_media_retry_receipt, parse_media_retry_notification,
};
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::{MediaRetryResult, NodeFilter};

use super::directory::jid;
use super::stored::StoredMessage;
use super::{PHONE_PATIENCE, Session, errors};
use crate::Transfer;

impl Session {
    /// Returns the path of the new upload.
    pub(super) async fn ask_phone(
        &self,
        transfer: &Transfer,
        message: &StoredMessage,
        media_key: Option<&[u8]>,
    ) -> Result<String> {
        let (Some(key), false) = (media_key, message.chat.server() == Server::Channel) else {
            return Err(gone());
        };
        let request = self.reupload_request(message, key).await?;
        let label = "Asking the phone for the file".to_owned();
        (transfer.progress)(Progress { label, ..Progress::default() });
        let answer = NodeFilter::tag("notification").attr("type", "mediaretry");
        let answer = self.client.wait_for_node(answer.attr("id", message.file_id()));
        self.ask(self.client.send_node(request)).await?;
        let patience = transfer.patience(PHONE_PATIENCE);
        let answer =
            match self.lost.run_until_cancelled(tokio::time::timeout(patience, answer)).await {
                None | Some(Ok(Err(_))) => return Err(errors::lost()),
                Some(Err(_)) => {
                    return Err(failed(Reason::ReuploadSilent, "did not upload it in time"));
                }
                Some(Ok(Ok(answer))) => answer,
            };
        match parse_media_retry_notification(answer.get(), key) {
            // The path is put behind the host's name, so without the slash it could change that.
            Ok(MediaRetryResult::Success { direct_path }) if direct_path.starts_with('/') => {
                Ok(direct_path)
            }
            Ok(MediaRetryResult::NotFound) => Err(gone()),
            Ok(MediaRetryResult::DecryptionError) => {
                Err(failed(Reason::PhoneCannotDecrypt, "could not read the request for it"))
            }
            Ok(_) => Err(failed(Reason::PhoneFailed, "answered the request for it with an error")),
            Err(_) => Err(failed(Reason::PhoneUnreadable, "gave an answer that cannot be read")),
        }
    }

    /// The engine's own request goes to this device, where whatsmeow's and Baileys' go to the phone.
    async fn reupload_request(&self, message: &StoredMessage, key: &[u8]) -> Result<Node> {
        let phone = self.client.pn().ok_or_else(errors::lost)?.to_non_ad();
        let author = ChatId::stored(&message.author(self.naming(&message.chat).await));
        let names_author = !message.chat.is_person() && author.is_person();
        let author = if names_author { Some(jid(&author)?) } else { None };
        let id = message.file_id();
        let chat = jid(&ChatId::stored(&self.name_on_phone(&message.chat).await?))?;
        let (sealed, iv) = encrypt_media_retry_receipt(key, id).map_err(Error::bug)?;
        Ok(build_media_retry_receipt(
            &phone,
            id,
            &chat,
            message.is_own(),
            author.as_ref(),
            &sealed,
            &iv,
        ))
    }
}

fn gone() -> Error {
    let message = "Neither WhatsApp nor the phone keeps the file. Ask its sender for it.";
    Error::new(Reason::NotOnPhone, message)
}

fn failed(reason: Reason, problem: &str) -> Error {
    let message = format!(
        "WhatsApp no longer keeps the file, and the phone {problem}. Open the message on the phone, \
         and try again."
    );
    Error::new(reason, message)
}
