//! Sends several files in one write: photos and videos as an album, and others one after another.
//!
//! The journal knows only the last message, and each one leaves after the ack of the one before.
//! So the write is sent only when all are. The other ids follow from the last one, and a repeat
//! sends what is missing under the same ids.

use sha2::{Digest, Sha256};
use wa_common::{Error, Reason, Result};
use wad_archive::facts::{Fact, Source};
use wad_archive::ids::{ChatId, MessageId, Server};
use wad_archive::records::Draft;
use wad_media::{Attachment, Form};
use whatsapp_rust::waproto::whatsapp::message_association::AssociationType;
use whatsapp_rust::waproto::{codec, whatsapp as wa};

use super::compose::{Body, Composed, Outgoing};
use super::send::draft;
use super::{Notice, Session, publish_draft};
use crate::{Ack, Attempt};

/// The ids of the `count` files that go before the message `last`.
pub fn earlier_ids(last: &MessageId, count: usize) -> Vec<MessageId> {
    (1..=count).map(|number| derived_id(last, number)).collect()
}

/// Number 0 is the album itself.
fn derived_id(last: &MessageId, number: usize) -> MessageId {
    let hash = Sha256::digest(format!("{last} {number}"));
    MessageId::new(&format!("3EB0{}", hex::encode_upper(&hash[..9])))
}

struct Part {
    id: MessageId,
    composed: Composed,
}

impl Outgoing {
    pub(super) async fn send_series(mut self, attempt: &Attempt) -> Result<Ack> {
        let chat = &attempt.chat()?.id;
        let last_id = attempt.message_id()?;
        let album = if chat.server() == Server::Channel { None } else { self.album() };
        let album_id = derived_id(last_id, 0);
        let more_files = std::mem::take(&mut self.more_files);
        let ids = earlier_ids(last_id, more_files.len()).into_iter().chain([last_id.clone()]);
        let more = more_files.into_iter().map(|file| Body::File { file, caption: None }.into());
        let messages: Vec<(MessageId, Self)> = ids.zip([self].into_iter().chain(more)).collect();
        let total = messages.len();

        // Every upload comes before the first message, so that one which fails sends nothing.
        let archive = &attempt.engine.shared.wiring.archive;
        archive.flush().await?;
        let mut parts = Vec::new();
        for (id, message) in messages {
            if id != *last_id && archive.read(|it| it.sent_row(chat, id.as_str()))?.is_some() {
                continue;
            }
            let (_, mut composed) = message.ready(attempt, chat, &id).await?;
            if album.is_some() {
                put_in_album(&mut composed.message, chat, &album_id);
            }
            parts.push(Part { id, composed });
        }
        let mut sent = total - parts.len();
        if let Some(album) = album
            && sent == 0
        {
            let (_, composed) = Self::from(album).ready(attempt, chat, &album_id).await?;
            parts.insert(0, Part { id: album_id.clone(), composed });
        }

        let last = parts.pop().ok_or_else(|| Error::bug("a series has no file"))?;
        let draft_of = |part: &Part| draft(chat, codec::message_to_vec(&part.composed.message));
        let mut drafts = Vec::new();
        for part in &parts {
            let draft = Draft { precedes: Some(last_id.to_string()), ..draft_of(part) };
            drafts.push(Fact::Draft { id: part.id.clone(), draft: Some(draft) });
        }
        archive.submit(Source::Live, drafts).stored().await?;
        let session = attempt.session().await?;
        attempt.dispatcher.dispatch(Some(draft_of(&last))).await?;
        let outcome = async {
            for Part { id, composed } in parts {
                let stanza = session.stanza_for(chat, &id, composed).await?;
                let ack = session.transmit(attempt, stanza, || {}).await?;
                sent += usize::from(id != album_id);
                publish_draft(archive, &id, ack.time)?;
            }
            let stanza = session.stanza_for(chat, &last.id, last.composed).await?;
            session.transmit(attempt, stanza, || attempt.dispatcher.written()).await
        };
        let outcome = outcome.await;
        outcome.map_err(|error| if sent == 0 { error } else { session.partly(error, sent, total) })
    }

    fn album(&self) -> Option<Body> {
        let Body::File { file: first, .. } = &self.body else { return None };
        let mut photos = 0;
        let mut videos = 0;
        for Attachment { about, .. } in [first].into_iter().chain(&self.more_files) {
            match about.form {
                Form::Photo => photos += 1,
                Form::Video if !about.animated => videos += 1,
                _ => return None,
            }
        }
        Some(Body::Album { photos, videos })
    }
}

fn put_in_album(message: &mut wa::Message, chat: &ChatId, album: &MessageId) {
    let about = message.message_context_info.get_or_insert_default();
    let association = about.message_association.get_or_insert_default();
    association.association_type = Some(AssociationType::MEDIA_ALBUM);
    let key = association.parent_message_key.get_or_insert_default();
    key.remote_jid = Some(chat.to_string());
    key.from_me = Some(true);
    key.id = Some(album.to_string());
}

impl Session {
    /// Once a file has arrived, no failure may read as "nothing was sent".
    fn partly(&self, error: Error, sent: usize, total: usize) -> Error {
        // It may be a ban or a slow-down, which the journal must still hear of.
        self.shared.notify(Notice::Objection(error.clone()));
        let message = format!(
            "{sent} of {total} files were sent, and the next was not confirmed ({}). A repeat \
             sends the rest.",
            error.reason()
        );
        Error::new(Reason::OutcomeUnknown, message)
            .detail("files_sent", sent)
            .detail("cause", error.reason())
            .caused_by(error)
    }
}
