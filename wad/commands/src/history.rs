//! Fetching a chat's older messages from the phone.

use std::sync::Arc;
use std::time::Duration;

use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, MessageKind};
use wa_proto::{Time, rpc};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::tables::{ME, Place};
use wad_engine::{Anchor, Session};
use wad_profile::Context;

use crate::Handler;

/// The phone ignores a request whose anchor it does not know, so a few are tried.
const ANCHORS: u32 = 3;
const PHONE_PATIENCE: Duration = Duration::from_secs(24);

/// Where a chat's history in the archive starts.
struct Start {
    chat: ChatId,
    /// Its oldest messages, oldest first.
    anchors: Vec<Anchor>,
    complete: bool,
}

impl Handler for rpc::MessagesSync {
    async fn handle(cx: &Arc<Context>, request: v1::SyncMessagesRequest) -> Result<v1::SyncAnswer> {
        let mut start = Start::read(cx, &request.chat)?;
        let mut fetched = 0;
        let reaches =
            |start: &Start| request.since.is_some_and(|since| start.oldest() <= Some(since));
        while !start.complete && !reaches(&start) {
            let added = start
                .ask(cx, &cx.session().await?)
                .await
                .map_err(|it| it.detail("fetched", fetched))?;
            fetched += added;
            start = Start::read(cx, start.chat.as_str())?;
            let label = "Fetching older messages".to_owned();
            cx.progress(v1::Progress { label, done: fetched, total: None, bytes: false });
            if added == 0 && !start.complete {
                cx.missing(
                    "item",
                    "The phone sent nothing new, and did not say that there is no more.",
                    None,
                );
            }
            if added == 0 || request.since.is_none() {
                break;
            }
            cx.pace().await?;
        }
        let chat_id = start.chat.to_string();
        let oldest_at = start.oldest();
        let complete = start.complete;
        Ok(v1::SyncAnswer {
            item: Some(v1::Synced { chat_id, fetched, oldest_at, complete }),
            notes: None,
        })
    }
}

impl Start {
    fn read(cx: &Context, chat: &str) -> Result<Self> {
        cx.look(|reader| {
            let party = reader.resolve_chat(chat)?;
            let mut anchors = Vec::new();
            for entry in reader.rows(Place::all_in(party.no))? {
                let (place, row) = entry?;
                // The phone has other ids for these, or none.
                if !row.imported
                    && !matches!(row.content.kind(), MessageKind::Event | MessageKind::Call)
                {
                    let id = MessageId::new(&row.id);
                    let outgoing = row.sender == ME;
                    anchors.push(Anchor { id, outgoing, time: place.time.into() });
                }
                if anchors.len() == ANCHORS as usize {
                    break;
                }
            }
            Ok(Self { chat: party.chat_id(), anchors, complete: party.chat.history_complete })
        })
    }

    fn oldest(&self) -> Option<Time> {
        self.anchors.first().map(|anchor| Time::from_seconds(anchor.time))
    }

    /// Asks from one anchor after another. A late answer to an earlier one counts too.
    async fn ask(&self, cx: &Context, session: &Session) -> Result<u64> {
        if self.anchors.is_empty() {
            let message = "The phone sends what came before a known message, and the archive has none \
                           of this chat. Try again once a message has come or gone.";
            return Err(Error::new(Reason::MessageNotFound, message));
        }
        let patience = cx.deadline.patience(PHONE_PATIENCE);
        let share = patience / u32::try_from(self.anchors.len()).unwrap_or(ANCHORS);
        let tries = (0..).zip(&self.anchors).map(|(turn, anchor)| {
            Box::pin(async move {
                tokio::time::sleep(share * turn).await;
                session.older_messages(&self.chat, anchor).await
            })
        });
        let first = tokio::time::timeout(patience, futures::future::select_all(tries)).await;
        first.map(|(added, ..)| added).unwrap_or_else(|_| {
            let message = "The phone did not answer. Open WhatsApp on it, and try again.";
            Err(Error::new(Reason::PhoneSilent, message))
        })
    }
}
