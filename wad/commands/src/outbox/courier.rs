//! Hands the outbox's own messages to the pipeline.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use tokio::task::block_in_place;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{Call, UploadHints};
use wa_proto::{Rpc, rpc};
use wad_archive::ids::ChatId;
use wad_outbox::queue::{self, Entry, EntryKind};
use wad_profile::{Caller, Daemon, Origin, Profile};

use super::content::{Content, Contents, FileForm, StoredFile};

#[derive(Clone)]
pub struct Courier {
    pub daemon: Arc<Daemon>,
    pub profile: Arc<Profile>,
}

/// One call of `messages send`.
pub struct Parcel<'a> {
    pub operation: String,
    pub chat: String,
    pub content: Content,
    /// The entry that holds the content's file.
    pub file_of: Option<&'a Entry>,
}

impl Courier {
    pub fn contents(&self) -> Contents {
        Contents::of(&self.profile.folder)
    }

    /// One attempt at a message that is due, on the terms on which it was accepted.
    pub async fn send(&self, entry: &Entry) -> Result<()> {
        let mut content = self.contents().content(entry)?;
        if let Some(quoted) = &content.reply_to
            && !self.holds_message(&entry.chat_id(), quoted)?
        {
            // It was deleted or pruned meanwhile. The answer is still wanted.
            content.reply_to = None;
        }
        let call = Call {
            yes: entry.yes || entry.kind() == EntryKind::Draft,
            permissions: entry.permissions.clone(),
            agent: entry.by_agent,
            ..Call::default()
        };
        let caller = Caller {
            grant: self.profile.grant_of(entry.grant.as_ref())?,
            fence: Some(queue::fence(entry.operation.clone())),
            origin: Origin::Outbox(entry.kind()),
            ..Caller::default()
        };
        let operation = entry.operation.clone();
        let parcel = Parcel { operation, chat: entry.chat.clone(), content, file_of: Some(entry) };
        self.hand_over(parcel, call, caller).await
    }

    /// Queues a message to the owner. A second time adds nothing.
    pub async fn notify(&self, parcel: Parcel<'_>) -> Result<()> {
        let call = Call { yes: true, ..Call::default() };
        let caller = Caller { origin: Origin::Notice, ..Caller::default() };
        match self.hand_over(parcel, call, caller).await {
            Err(error) if error.is(Reason::OutboxEnded) => Ok(()),
            outcome => outcome,
        }
    }

    pub fn holds_message(&self, chat: &ChatId, id: &str) -> Result<bool> {
        self.profile.archive.read(|reader| {
            let Some(chat) = reader.party_of(chat)? else { return Ok(false) };
            Ok(reader.rows_with_id(chat.no, id)?.first().is_some_and(|(_, row)| !row.deleted))
        })
    }

    async fn hand_over(&self, parcel: Parcel<'_>, call: Call, caller: Caller) -> Result<()> {
        let Parcel { operation, chat, content, file_of } = parcel;
        let mut arguments = json!({
            "chat": chat,
            "text": content.text,
            "reply_to": content.reply_to,
            "mention": content.mentions,
            "contact": content.contacts,
            "location": content.location,
            "mention_all": content.mentions_all,
            "preview": content.preview,
        });
        let mut files = Vec::new();
        for (index, stored) in content.file.iter().chain(&content.more_files).enumerate() {
            let entry = file_of.ok_or_else(|| Error::bug("a file has no entry"))?;
            files.push((block_in_place(|| self.contents().file(entry, index, stored))?, stored));
        }
        let mut tokens = Vec::new();
        for (file, stored) in files {
            // No upload has such a token, and nobody else can foresee it.
            let token = format!("{operation} {} {}", content.salt, tokens.len());
            self.profile.spool.keep(token.clone(), file, stored.size, hints(stored)?);
            tokens.push(token);
        }
        if let Some(stored) = &content.file {
            arguments["file"] = tokens[0].as_str().into();
            arguments["more_files"] = tokens[1..].into();
            arguments["as_file"] = (stored.form == FileForm::Document).into();
            arguments["voice"] = (stored.form == FileForm::Voice).into();
            arguments["sticker"] = (stored.form == FileForm::Sticker).into();
        }
        let mut arguments = arguments.as_object().cloned().unwrap_or_default();
        arguments.retain(|_, value| !value.is_null());
        let call = Call { profile: self.profile.name.to_string(), operation_id: operation, ..call };
        let send = rpc::MessagesSend::command();
        let outcome = Arc::clone(&self.daemon).invoke(send, arguments, call, caller).await;
        for token in &tokens {
            self.profile.spool.discard(token);
        }
        outcome.map(drop)
    }
}

fn hints(file: &StoredFile) -> Result<UploadHints> {
    let poster = BASE64_STANDARD.decode(file.poster.as_deref().unwrap_or_default());
    let name = Some(file.name.clone());
    Ok(UploadHints { name, poster: poster.map_err(Error::bug)?, gif: file.gif, conversion: None })
}

/// Whether the same request may work once the daemon or the disk is back.
pub fn is_passing(error: &Error) -> bool {
    error.is_disk_fault()
        || error.is_any(&[
            Reason::DaemonUnavailable,
            Reason::ConfigInvalid,
            Reason::StoreFull,
            Reason::TimedOut,
            Reason::QueueBusy,
        ])
}
