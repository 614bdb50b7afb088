//! Gives the engine the secret of an archived message, with which it opens a comment on it.

use std::sync::Arc;

use wad_archive::Archive;
use wad_archive::ids::ChatId;
use whatsapp_rust::async_trait;
use whatsapp_rust::wacore::msg_secret::OriginalMessageResolver;

/// The engine itself knows only the secrets of messages that it has lately received live.
pub struct Secrets(pub Arc<Archive>);

#[async_trait]
impl OriginalMessageResolver for Secrets {
    async fn resolve_msg_secret(&self, chat: &str, sender: &str, id: &str) -> Option<[u8; 32]> {
        let chat = ChatId::parse(chat)?;
        let sender = ChatId::parse(sender)?;
        let found = self.0.read(|reader| {
            let (Some(chat), Some(sender)) = (reader.party_of(&chat)?, reader.party_of(&sender)?)
            else {
                return Ok(None);
            };
            for (_, row) in reader.rows_with_id(chat.no, id)? {
                if reader.party(row.sender)?.no == sender.no {
                    return Ok(row.content.secret);
                }
            }
            Ok(None)
        });
        found.ok()??.try_into().ok()
    }
}
