//! History that cannot be lost: each chunk's pointer is stored before its message is acknowledged,
//! and kept until the chunk itself is stored.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use tokio::task::block_in_place;
use wa_common::{Error, Reason, Result};
use wad_archive::Ticket;
use wad_archive::facts::{ChunkState, Fact, Source};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::Chunk;
use wad_runtime::clock::now_ms;
use whatsapp_rust::lid_pn_cache::LearningSource;
use whatsapp_rust::store::commands::DeviceCommand;
use whatsapp_rust::sync_task::MajorSyncTask;
use whatsapp_rust::wacore::history_sync::{
    HistorySyncStream, MAX_DECOMPRESSED, process_history_sync_bytes_filtered,
};
use whatsapp_rust::wacore::types::message::MessageInfo;
use whatsapp_rust::waproto::buffa::Message;
use whatsapp_rust::waproto::codec;
use whatsapp_rust::waproto::whatsapp::message::{HistorySyncNotification, HistorySyncType};
use whatsapp_rust::{Client, ErrorChainExt, Jid, NodeBuilder, async_channel};

use super::directory::jid;
use super::listener::{Listener, Signal};
use super::{Session, decode, errors, originals};

/// Large enough to spread the cost of a commit, small enough to let live messages in between.
const FACTS_PER_BATCH: usize = 4000;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// WhatsApp keeps a file for about a month.
const GIVE_UP_AFTER_MS: i64 = 30 * 24 * 3_600_000;
/// A fresh upload may not have reached every media host yet.
const GONE_AFTER_MS: i64 = 600_000;
/// What the phone's own apps ask for at a time.
const MESSAGES_PER_REQUEST: i32 = 50;

/// A stored chunk that the phone sent because it was asked.
pub struct Answer {
    request: Option<String>,
    chats: Vec<ChatId>,
    added: u64,
}

/// The message before which the phone is asked for more.
pub struct Anchor {
    pub id: MessageId,
    pub outgoing: bool,
    pub time: i64,
}

/// Takes the engine's sync tasks. It answers a drain once all earlier pointers are stored.
pub async fn take_pointers(
    client: Arc<Client>,
    listener: Arc<Listener>,
    tasks: async_channel::Receiver<MajorSyncTask>,
    mut drains: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
) {
    loop {
        let task = tokio::select! {
            biased;
            Ok(task) = tasks.recv() => task,
            Some(done) = drains.recv() => {
                done.send(()).ok();
                continue;
            }
            else => return,
        };
        let MajorSyncTask::HistorySync { message_id, notification, .. } = task else {
            let client = Arc::clone(&client);
            tokio::spawn(async move { client.process_sync_task(task).await });
            continue;
        };
        let mut pointer = notification.notification;
        pointer.initial_hist_bootstrap_inline_payload = notification.inline_payload.map(Vec::from);
        let state = ChunkState::Announced { pointer: pointer.encode_to_vec(), at: now_ms() };
        let fact = Fact::Chunk { id: MessageId::new(&message_id), state };
        let Some(ticket) = listener.store(false, vec![fact]) else { continue };
        if let Err(error) = ticket.stored().await {
            // Without this task every drain fails, so the message stays unacknowledged.
            return listener.signal(Signal::Fatal(error));
        }
        listener.shared.chunk_announced.notify_one();
        if let Some(own) = client.pn() {
            let receipt =
                NodeBuilder::new("receipt").attr("id", message_id).attr("type", "hist_sync");
            // Without the receipt, the phone only announces the chunk again.
            client.send_node(receipt.attr("to", own.to_non_ad()).build()).await.ok();
        }
    }
}

/// Has the phone send an announcement again, as for a message that could not be decrypted.
pub async fn ask_for_pointer(client: Arc<Client>, announcement: Arc<MessageInfo>) {
    let stanza = NodeBuilder::new("message").attr("id", &announcement.id).attr("category", "peer");
    let stanza = stanza.attr("from", &announcement.source.sender);
    let stanza = stanza.attr("t", announcement.timestamp.timestamp()).build();
    if client.request_message_retry(&stanza.as_node_ref(), Default::default()).await.is_err() {
        tracing::warn!("the phone could not be asked for a lost part of the history");
    }
}

/// Stores every announced chunk, trying again for as long as the connection lasts.
pub async fn fetch_chunks(session: Session) -> Result<()> {
    let wiring = &session.shared.wiring;
    let mut pause = FIRST_PAUSE;
    loop {
        let mut all_stored = true;
        for (id, chunk) in wiring.archive.read(|reader| reader.pending_chunks())? {
            if let Err(error) = session.fetch(id, &chunk).await {
                tracing::warn!(profile = %wiring.profile, reason = error.reason(), "history will be fetched again");
                all_stored = false;
            }
        }
        let announced = session.shared.chunk_announced.notified();
        if all_stored {
            pause = FIRST_PAUSE;
            announced.await;
        } else {
            // A new chunk ends the pause early.
            tokio::time::timeout(pause, announced).await.ok();
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

impl Session {
    async fn fetch(&self, id: MessageId, chunk: &Chunk) -> Result<()> {
        let wiring = &self.shared.wiring;
        wad_archive::spool::check_free_space(
            &wiring.folder,
            wiring.settings.of(&wiring.profile)?.min_free_megabytes,
        )?;
        let pointer = HistorySyncNotification::decode_from_slice(
            chunk.pointer.as_deref().unwrap_or_default(),
        );
        let mut pointer = pointer.map_err(Error::bug)?;
        let blob = match pointer.initial_hist_bootstrap_inline_payload.take() {
            Some(inline) => Some(inline),
            // Some notifications only report a state.
            None if pointer.direct_path.is_none() => Some(Vec::new()),
            None => match self.client.download(&pointer).await {
                Ok(blob) => Some(blob),
                Err(cause) => {
                    let is_gone =
                        matches!(errors::plain(&cause).http_status(), Some(403 | 404 | 410));
                    let patience_ms = if is_gone { GONE_AFTER_MS } else { GIVE_UP_AFTER_MS };
                    if now_ms() - chunk.announced_at < patience_ms {
                        return Err(errors::of_request(errors::plain(&cause)));
                    }
                    // Asks the phone to upload it again, which it then announces anew.
                    let key = pointer.media_key.as_deref().unwrap_or_default();
                    let asking =
                        self.client.send_history_sync_server_error_receipt(id.as_str(), key);
                    if asking.await.is_err() {
                        tracing::warn!("the phone was not asked for a lost chunk of history");
                    }
                    None
                }
            },
        };
        let stored = match blob {
            Some(blob) => self.store_chunk(blob.into()).await?,
            None => None,
        };
        let progress_of =
            |part| if pointer.sync_type == Some(part) { pointer.progress } else { None };
        let state = stored.as_ref().map_or(ChunkState::Lost, |(messages, _)| ChunkState::Stored {
            messages: *messages,
            progress: progress_of(HistorySyncType::RECENT),
            full_progress: progress_of(HistorySyncType::FULL),
        });
        self.learn(vec![Fact::Chunk { id, state }]).await?;
        if let Some((_, answer)) =
            stored.filter(|_| pointer.sync_type == Some(HistorySyncType::ON_DEMAND))
        {
            let request = pointer.peer_data_request_session_id;
            // Whoever asked may have stopped waiting.
            self.shared.history_answers.send(Arc::new(Answer { request, ..answer })).ok();
        }
        Ok(())
    }

    /// Returns how many messages it held, or `None` if it cannot be read to its end.
    async fn store_chunk(&self, blob: Bytes) -> Result<Option<(u64, Answer)>> {
        let mut answer = Answer { request: None, chats: Vec::new(), added: 0 };
        if blob.is_empty() {
            return Ok(Some((0, answer)));
        }
        let archive = &self.shared.wiring.archive;
        // The mappings come last in the chunk. Stored first, they spare a merge for each person.
        let mut facts = self.teach_engine(blob.clone()).await;
        let mut stream = HistorySyncStream::new(&blob, MAX_DECOMPRESSED);
        let (mut messages, mut storing): (u64, Option<Ticket>) = (0, None);
        let mut has_gap = false;
        let is_whole = loop {
            let read = block_in_place(|| {
                while facts.len() < FACTS_PER_BATCH {
                    let Some(bytes) = stream.next_conversation_bytes()? else { return Ok(false) };
                    let Ok(conversation) = codec::conversation_decode(bytes) else {
                        has_gap = true;
                        continue;
                    };
                    messages += conversation.messages.len() as u64;
                    answer.chats.extend(ChatId::parse(&conversation.id));
                    let first = facts.len();
                    decode::history::conversation(conversation, &mut facts);
                    originals::add_to_history(bytes, &mut facts[first..]);
                    self.shared.unknowns.note_messages(&facts[first..]);
                }
                anyhow::Ok(true)
            });
            // One batch is stored while the next is decoded.
            while !facts.is_empty() {
                let rest = facts.split_off(facts.len().min(2 * FACTS_PER_BATCH));
                if let Some(ticket) = storing.take() {
                    answer.added += ticket.stored().await?;
                }
                storing =
                    Some(archive.submit(Source::History, std::mem::replace(&mut facts, rest)));
            }
            match read {
                Ok(true) => {}
                ended => break ended.is_ok() && !has_gap,
            }
        };
        if let Some(ticket) = storing {
            answer.added += ticket.stored().await?;
        }
        let Ok(rest) = block_in_place(|| stream.remainder()) else { return Ok(None) };
        let own = [self.client.pn(), self.client.lid()];
        let own: Vec<_> = own.iter().flatten().filter_map(decode::chat_id).collect();
        self.learn(decode::history::remainder(rest, &own)).await?;
        Ok(is_whole.then_some((messages, answer)))
    }

    /// Gives the engine what it would have taken from the chunk, and returns the id mappings.
    async fn teach_engine(&self, blob: Bytes) -> Vec<Fact> {
        let own = self.client.pn().map(|own| own.user.to_string());
        let found = block_in_place(|| {
            process_history_sync_bytes_filtered(blob, own.as_deref(), false, |_| false)
        });
        let Ok(found) = found else { return Vec::new() };
        let keys = self.client.persistence_manager();
        if let Some(name) = found.own_pushname.filter(|_| self.client.push_name().is_empty()) {
            keys.process_command(DeviceCommand::SetPushName(name)).await;
        }
        if let Some(salt) = found.nct_salt {
            keys.process_command(DeviceCommand::SetNctSaltFromHistorySync(salt)).await;
        }
        let pairs: Vec<_> =
            found.lid_mappings.into_iter().map(|it| (it.lid, it.phone_number)).collect();
        let same =
            |(lid, phone): &(String, String)| decode::same_person(&Jid::lid(lid), &Jid::pn(phone));
        let facts = pairs.iter().filter_map(same).collect();
        // Here and below, a failed write closes the keys, which the connection's worker hears.
        self.client.add_lid_pn_mappings(pairs, LearningSource::Other).await.ok();
        // Without these tokens, WhatsApp counts a message to an old contact as one to a stranger.
        for token in found.tc_token_candidates {
            let Ok(chat) = token.id.parse::<Jid>() else { continue };
            let entry = self.client.get_lid_pn_entry(&chat).await.ok().flatten();
            let user = entry.as_ref().map_or(chat.user.as_str(), |entry| &entry.lid);
            let store = keys.backend();
            let time = token.tc_token_timestamp.cast_signed();
            store.store_received_tc_token(user, &token.tc_token, time).await.ok();
            if let Some(sent) = token.tc_token_sender_timestamp {
                store.touch_tc_token_sender_timestamp(user, sent.cast_signed()).await.ok();
            }
        }
        facts
    }

    /// Asks the phone for the messages before `anchor`. Returns how many were new, once they are
    /// stored. The phone may never answer.
    pub async fn older_messages(&self, chat: &ChatId, anchor: &Anchor) -> Result<u64> {
        let mut answers = self.shared.history_answers.subscribe();
        // The field is named for milliseconds, and phones read seconds in it.
        let id = anchor.id.as_str();
        let time = anchor.time;
        let to = jid(chat)?;
        let asked =
            self.client.fetch_message_history(&to, id, anchor.outgoing, time, MESSAGES_PER_REQUEST);
        let request = self.lost.run_until_cancelled(asked).await.ok_or_else(errors::lost)?;
        let request = request.map_err(|cause| errors::of_request(errors::plain(&cause)))?;
        loop {
            let answer =
                self.lost.run_until_cancelled(answers.recv()).await.ok_or_else(errors::lost)?;
            let answer = answer
                .map_err(|_| Error::new(Reason::PhoneSilent, "An answer was missed. Try again."))?;
            let is_about_chat = self.shared.wiring.archive.read(|reader| {
                answer
                    .chats
                    .iter()
                    .try_fold(false, |found, other| Ok(found || reader.is_same(chat, other)?))
            })?;
            if is_about_chat || answer.request.as_ref() == Some(&request) {
                return Ok(answer.added);
            }
        }
    }
}
