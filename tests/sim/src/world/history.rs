//! The messages that the account's phone holds, and how it pushes them to a device.

use std::collections::{HashMap, HashSet};

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::bufread::ZlibEncoder;
use whatsapp_rust::wacore::download::MediaType;
use whatsapp_rust::waproto::buffa::Enumeration;
use whatsapp_rust::waproto::codec;

use super::groups::Group;
use super::mailbox::Mail;

use super::{DeviceId, Step, World};
use crate::history::{self, Generated};
use crate::media::Shelf;
use crate::post::Form;
use crate::stanza::new_id;
use crate::wa::conversation::EndOfHistoryTransferType as End;
use crate::wa::history_sync::HistorySyncType;
use crate::wa::message::peer_data_operation_request_message::HistorySyncOnDemandRequest;
use crate::wa::message::{self, protocol_message::Type};
use crate::{ACCOUNT, ADDRESS_BOOK, Chat, Hold, MessageField, Person, Post, future, wa};

/// Before the generated chunks come the standard messages, the statuses and the push names. None
/// of these has a figure for the progress.
const FIXED_CHUNKS: usize = 3;
const DAY: i64 = 86_400;

pub struct PhoneHistory {
    /// When the standard messages start.
    start: i64,
    pub generated: Generated,
    /// What an on-demand request can reach, by chat, in order of arrival.
    chats: HashMap<Chat, Vec<Arc<Post>>>,
    pub ignored_anchors: HashSet<String>,
}

impl PhoneHistory {
    pub fn standard(now: i64) -> Self {
        let mut phone = Self {
            start: now - DAY,
            generated: Generated::default(),
            chats: HashMap::new(),
            ignored_anchors: HashSet::new(),
        };
        history::standard(phone.start).for_each(|post| phone.remember(post.into()));
        phone
    }

    pub fn first_push_chunks(&self) -> usize {
        FIXED_CHUNKS + self.generated.chunks().max(1)
    }

    pub fn remember(&mut self, post: Arc<Post>) {
        self.chats.entry(post.chat).or_default().push(post);
    }

    pub(super) fn posts(&self, chat: Chat) -> impl Iterator<Item = &Post> {
        self.chats.get(&chat).into_iter().flatten().map(Arc::as_ref)
    }

    pub(super) fn has_written(&self, person: Person) -> bool {
        self.posts(person.into()).any(|post| post.from == person)
    }

    /// The posts before a request's anchor, oldest first.
    fn before(&self, chat: Chat, request: &HistorySyncOnDemandRequest) -> Vec<&Post> {
        let mut seen = HashSet::new();
        let mut posts: Vec<_> = self.posts(chat).filter(|post| seen.insert(&post.id)).collect();
        posts.retain(|post| post.form != Form::ViewOnceStub);
        posts.sort_by_key(|post| post.time);
        let anchor = posts.iter().position(|post| Some(&post.id) == request.oldest_msg_id.as_ref());
        // In seconds, whatever its name says.
        let time = request.oldest_msg_timestamp_ms.unwrap_or(0);
        posts.truncate(anchor.unwrap_or_else(|| posts.partition_point(|post| post.time < time)));
        posts
    }
}

/// Compresses, encrypts and hosts a chunk, and returns the notice that points to it.
fn pack(shelf: &Shelf, chunk: &wa::HistorySync) -> Result<message::HistorySyncNotification> {
    let bytes = future::renumbered(codec::history_sync_to_vec(chunk));
    let blob = shelf.encrypt(ZlibEncoder::new(&*bytes, Compression::fast()), MediaType::History)?;
    Ok(message::HistorySyncNotification {
        sync_type: message::HistorySyncType::from_i32(chunk.sync_type.to_i32()),
        chunk_order: chunk.chunk_order,
        progress: chunk.progress,
        direct_path: blob.direct_path,
        media_key: blob.key,
        file_length: blob.length,
        file_sha256: blob.sha256,
        file_enc_sha256: blob.enc_sha256,
        ..Default::default()
    })
}

impl World {
    pub fn generate_history(&mut self, messages: usize) {
        let generated = Generated { messages, before: self.history.start };
        generated.people().for_each(|person| self.directory.add(person));
        for (id, subject, members) in generated.groups() {
            self.groups.insert(id, Group::existing(id, &subject, &members));
        }
        self.history.generated = generated;
    }

    pub fn push_history(&mut self, chunk: &wa::HistorySync) -> Result<()> {
        let mut devices = self.devices_of(ACCOUNT).into_iter();
        devices.try_for_each(|device| self.push(device, pack(&self.media.shelf, chunk)?, None))
    }

    pub(super) fn push_first_history(&mut self, device: DeviceId) -> Result<()> {
        let own = device.owner == ACCOUNT;
        let generated = if own { self.history.generated } else { Generated::default() };
        let mut bootstrap = history::chunk(history::standard(self.history.start).filter(|_| own));
        bootstrap.sync_type = HistorySyncType::INITIAL_BOOTSTRAP;
        bootstrap.chunk_order = Some(0);
        name_groups(&mut bootstrap, &self.group_subjects());
        let known = ADDRESS_BOOK.into_iter().filter(|_| own).chain(generated.people());
        // The owner's name is left out: a client that had it might skip its first app-state sync.
        let names = history::push_names(known);
        self.companion(device)?.awaits_history = true;
        self.push(device, pack(&self.media.shelf, &bootstrap)?, None)?;
        let statuses = empty_chunk(HistorySyncType::INITIAL_STATUS_V3, None);
        self.push(device, pack(&self.media.shelf, &statuses)?, None)?;
        let mut rest = push_generated(device, generated, HistorySyncType::RECENT, 0);
        if self.log.full_history_wishes.last() == Some(&true) {
            let full = push_generated(device, generated, HistorySyncType::FULL, 0);
            let recent = pack(&self.media.shelf, &empty_chunk(HistorySyncType::RECENT, Some(100)))?;
            rest = Box::new(move |world| world.push(device, recent, Some(full)));
        }
        self.push(device, pack(&self.media.shelf, &names)?, Some(rest))
    }

    fn group_subjects(&self) -> HashMap<String, String> {
        self.groups.iter().map(|(id, group)| (id.to_string(), group.subject.clone())).collect()
    }

    fn push(
        &mut self,
        device: DeviceId,
        notice: message::HistorySyncNotification,
        on_ack: Option<Step>,
    ) -> Result<()> {
        let protocol = message::ProtocolMessage {
            r#type: Some(Type::HISTORY_SYNC_NOTIFICATION),
            history_sync_notification: MessageField::some(notice),
            ..Default::default()
        };
        let mut post = Post::peer(device.owner, protocol);
        if std::mem::take(&mut self.faults.loses_pointer) {
            post.form = Form::PeerWithoutPointer;
        }
        let mail = Mail::Post { post: post.into(), retry: 0 };
        self.unless_held(Hold::History, move |world| world.mail(device, mail, on_ack))
    }

    /// Repeats the notice of a chunk that the device failed to fetch.
    pub(super) fn push_again(&mut self, device: DeviceId, notice_id: &str) -> Result<()> {
        let post = self.companion(device)?.posts.get(notice_id).context("no such history chunk")?;
        let mut post = Post::clone(post).with_id(new_id());
        let protocol = post.message.protocol_message.get_or_insert_default();
        protocol.history_sync_notification.get_or_insert_default().original_message_id =
            Some(notice_id.to_owned());
        self.unless_held(Hold::History, move |world| world.mail_post(device, post))
    }

    pub(super) fn answer_data_request(
        &mut self,
        device: DeviceId,
        id: &str,
        request: &message::PeerDataOperationRequestMessage,
    ) -> Result<()> {
        if let Some(request) = request.history_sync_on_demand_request.as_option() {
            self.answer_on_demand(device, id, request)
        } else if let Some(notice_id) =
            &request.history_sync_chunk_retry_request.chunk_notification_id
        {
            self.push_again(device, notice_id)
        } else if let Some(name) = &request.syncd_collection_fatal_recovery_request.collection_name
        {
            self.recover_app_state(device, id, name)
        } else if !request.placeholder_message_resend_request.is_empty() {
            // The phone stays silent, so a message's only second copy is its author's.
            Ok(())
        } else {
            bail!("unknown request to the phone: {:?}", request.peer_data_operation_request_type)
        }
    }

    fn answer_on_demand(
        &mut self,
        device: DeviceId,
        id: &str,
        request: &HistorySyncOnDemandRequest,
    ) -> Result<()> {
        let anchor = request.oldest_msg_id.as_ref().context("a history request has no anchor")?;
        if self.history.ignored_anchors.contains(anchor) {
            return Ok(());
        }
        let chat_id = request.chat_jid.as_deref().context("a history request names no chat")?;
        let older = self.history.before(self.chat(&chat_id.parse()?)?, request);
        let count = usize::try_from(request.on_demand_msg_count.unwrap_or(0))?;
        let (kept, batch) = older.split_at(older.len().saturating_sub(count));
        let mut chunk = history::chunk(batch.iter().copied().cloned());
        chunk.sync_type = HistorySyncType::ON_DEMAND;
        if batch.is_empty() {
            chunk.conversations.push(wa::Conversation { id: chat_id.into(), ..Default::default() });
        }
        for conversation in &mut chunk.conversations {
            conversation.unread_count = None;
            conversation.end_of_history_transfer_type = Some(if kept.is_empty() {
                End::COMPLETE_AND_NO_MORE_MESSAGE_REMAIN_ON_PRIMARY
            } else {
                End::COMPLETE_ON_DEMAND_SYNC_BUT_MORE_MSG_REMAIN_ON_PRIMARY
            });
        }
        let mut notice = pack(&self.media.shelf, &chunk)?;
        notice.peer_data_request_session_id = Some(id.to_owned());
        self.push(device, notice, None)
    }
}

/// Makes one generated chunk outside the world's lock. The next follows its acknowledgement.
fn push_generated(
    device: DeviceId,
    generated: Generated,
    part: HistorySyncType,
    index: usize,
) -> Step {
    Box::new(move |world| {
        // Even with nothing to send, a phone says that it has finished.
        let chunks = generated.chunks().max(1);
        if index == chunks {
            world.companion(device)?.awaits_history = false;
            return Ok(());
        }
        let (subjects, shelf) = (world.group_subjects(), world.media.shelf.clone());
        world.in_background(move || {
            let mut chunk = match generated.chunks() {
                0 => wa::HistorySync::default(),
                _ => history::chunk(generated.chunk(index)),
            };
            chunk.sync_type = part;
            chunk.chunk_order = Some(index as u32 + 1);
            chunk.progress = Some((100 * (index + 1) / chunks) as u32);
            name_groups(&mut chunk, &subjects);
            let (packed, next) =
                (pack(&shelf, &chunk), push_generated(device, generated, part, index + 1));
            Box::new(move |world| world.push(device, packed?, Some(next)))
        });
        Ok(())
    })
}

fn empty_chunk(sync_type: HistorySyncType, progress: Option<u32>) -> wa::HistorySync {
    wa::HistorySync { sync_type, progress, ..Default::default() }
}

fn name_groups(chunk: &mut wa::HistorySync, subjects: &HashMap<String, String>) {
    for conversation in &mut chunk.conversations {
        conversation.name = subjects.get(&conversation.id).cloned();
    }
}
