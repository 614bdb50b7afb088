//! Hears everything from one client, in order, and passes it to the archive, the outbox or the
//! supervisor.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio_util::task::TaskTracker;
use wa_common::{Error, Result, locked};
use wa_proto::v1::Delivery;
use wad_archive::Ticket;
use wad_archive::facts::{ChunkState, Fact, Source};
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::spool::check_free_space;
use wad_runtime::clock;
use whatsapp_rust::wacore::types::events::{
    Event, EventHandler, InboundMessage, Receipt, ServerAck,
};
use whatsapp_rust::wacore_binary::JidExt;
use whatsapp_rust::{Client, InboundDurabilityHook, OwnedNodeRef, async_trait};

use super::decode::{self, receipts};
use super::keys::Keys;
use super::link::LinkEvent;
use super::{Notice, Shared, errors, history, originals, redelivery, status};

const STATE_PATIENCE: Duration = Duration::from_secs(8);

/// What the connection's worker must hear.
pub enum Signal {
    Dialling,
    Up,
    /// The engine says `Up` only after its first read of the phone's state, which has failed or is
    /// taking long.
    UpWithoutState,
    /// The engine dials again by itself.
    Down(String),
    /// The connection is no use, though the engine thinks that it is.
    Silent,
    /// Dialling again would not help, or would do harm.
    Fatal(Error),
    /// The same, and the keys are void.
    LoggedOut(Error),
    SlowDown,
    /// The engine's loop ended.
    GaveUp,
    Link(LinkEvent),
    Paired(Vec<ChatId>),
    CodesRanOut,
}

pub struct Listener {
    pub shared: Arc<Shared>,
    pub keys: Keys,
    signals: mpsc::UnboundedSender<Signal>,
    drain: mpsc::UnboundedSender<oneshot::Sender<()>>,
    /// The account's ids, set once it is known to be the archive's. Nothing is stored before.
    own: OnceLock<Vec<ChatId>>,
    closed: OnceLock<()>,
    /// Requests for a history chunk's pointer that have yet to leave. Closed before a disconnect.
    pub pointer_requests: TaskTracker,
}

impl Listener {
    pub fn new(
        shared: Arc<Shared>,
        keys: Keys,
        signals: mpsc::UnboundedSender<Signal>,
        drain: mpsc::UnboundedSender<oneshot::Sender<()>>,
    ) -> Self {
        Self {
            shared,
            keys,
            signals,
            drain,
            own: OnceLock::new(),
            closed: OnceLock::new(),
            pointer_requests: TaskTracker::new(),
        }
    }

    pub fn signal(&self, signal: Signal) {
        // Nobody listens to a client that is being stopped.
        self.signals.send(signal).ok();
    }

    /// Lets in what the account with these ids receives, unless the archive is another's.
    pub fn admit(&self, ids: Vec<ChatId>) -> Result<()> {
        let wiring = &self.shared.wiring;
        let owner = wiring.archive.read(|reader| {
            Ok(reader
                .account()?
                .map(|me| (me.chat_id(), me.phone_id.as_deref().map(ChatId::stored))))
        })?;
        if let Some((id, phone)) = owner
            && !ids.iter().any(|own| *own == id || Some(own) == phone.as_ref())
        {
            return Err(super::link::other_account(&wiring.profile, &phone.unwrap_or(id)));
        }
        wiring.archive.submit(Source::History, ids.iter().cloned().map(Fact::OwnId).collect());
        self.own.get_or_init(|| ids);
        Ok(())
    }

    pub fn own_ids(&self) -> Option<&[ChatId]> {
        self.own.get().filter(|_| self.closed.get().is_none()).map(Vec::as_slice)
    }

    /// A stopped client's stragglers must neither store nor acknowledge anything.
    pub fn close(&self) {
        self.closed.get_or_init(|| ());
    }

    pub fn store(&self, is_backlog: bool, facts: Vec<Fact>) -> Option<Ticket> {
        let source = if is_backlog { Source::Backlog } else { Source::Live };
        self.own_ids().map(|_| self.shared.wiring.archive.submit(source, facts))
    }

    fn store_messages(&self, batch: &[InboundMessage]) -> Vec<Ticket> {
        let runs = batch.chunk_by(|one, next| one.info.is_offline == next.info.is_offline);
        let store = |run: &[InboundMessage]| {
            let mut facts = Vec::new();
            for inbound @ InboundMessage { message, info, .. } in run {
                self.shared.phone_state.note_message(inbound);
                decode::live::message(info, message, &mut facts);
                if info.source.is_from_me {
                    self.fate(MessageId::new(&info.id), Ok(Delivery::Accepted));
                }
                let chat = decode::chat_id(&info.source.chat).filter(|chat| !chat.is_person());
                if let Some(chat) = chat {
                    self.shared.wanted.met(chat);
                }
            }
            // A channel's posts pass no cipher.
            if run.iter().any(|it| !it.info.source.chat.is_newsletter()) {
                originals::add_to_live(&mut facts);
            }
            self.shared.unknowns.note_messages(&facts);
            let ticket = self.store(run.iter().any(|it| it.info.is_offline), facts)?;
            for inbound in run {
                self.shared.missed_statuses.forget(&inbound.info.id);
            }
            Some(ticket)
        };
        runs.filter_map(store).collect()
    }

    /// The engine acknowledges a batch only if this succeeds.
    async fn commit(&self, client: &Arc<Client>, batch: &[InboundMessage]) -> Result<()> {
        let wiring = &self.shared.wiring;
        let from_phone = batch.iter().filter(|inbound| inbound.info.source.is_from_me);
        let announcements: Vec<_> =
            from_phone.filter(|it| decode::announces_history(&it.message)).collect();
        if !announcements.is_empty() {
            // The pointers travel apart from their messages, and must be stored before these are.
            let (done, drained) = oneshot::channel();
            self.drain.send(done).map_err(Error::bug)?;
            drained.await.map_err(Error::bug)?;
        }
        for inbound in announcements {
            // After a crash the engine replays a message without its pointer.
            let id = MessageId::new(&inbound.info.id);
            if wiring.archive.read(|reader| reader.chunk(&id))?.is_none_or(|chunk| chunk.lost) {
                let request =
                    history::ask_for_pointer(Arc::clone(client), Arc::clone(&inbound.info));
                // Before the check, so that a stop which begins after it waits for this request.
                let request = self.pointer_requests.track_future(request);
                // The engine also drops pointers while it disconnects, when the phone cannot be
                // asked. Without its ack, the message comes again on the next connection.
                if self.pointer_requests.is_closed() {
                    return Err(errors::lost());
                }
                self.store(false, vec![Fact::Chunk { id, state: ChunkState::Lost }]);
                // Not awaited: sending may need a lock that the engine holds around this call.
                tokio::spawn(request);
            }
        }
        for ticket in self.store_messages(batch) {
            ticket.stored().await?;
        }
        // A backlog can fill the disk faster than the connection's worker looks at it.
        let least = wiring.settings.of(&wiring.profile)?.min_free_megabytes;
        if let Err(full) = check_free_space(&wiring.folder, least) {
            self.signal(Signal::Fatal(full));
        }
        Ok(())
    }

    fn fate(&self, message: MessageId, news: Result<Delivery>) {
        self.shared.notify(Notice::Fate { message, news });
    }

    fn ack(&self, ack: &ServerAck) {
        if ack.class.as_deref().is_some_and(|class| class != "message" && class != "status") {
            return;
        }
        let id = MessageId::new(&ack.id);
        let verdict = match &ack.error {
            None => Ok(ack.timestamp.map(|time| time.timestamp())),
            Some(code) => Err(errors::nack(code)),
        };
        let waiter = locked(&self.shared.awaited_acks).remove(&id);
        let unheard = match waiter {
            Some(waiter) => waiter.send(verdict).err(),
            None => Some(verdict),
        };
        if let Some(verdict) = unheard {
            self.fate(id, verdict.map(|_| Delivery::Accepted));
        }
    }

    fn receipt(&self, receipt: &Receipt) {
        let Some(own) = self.own_ids() else { return };
        let (facts, delivery) = receipts::receipt(receipt, own);
        self.store(receipt.offline, facts);
        for (id, delivery) in receipt.message_ids.iter().zip(std::iter::from_fn(|| delivery)) {
            self.fate(MessageId::new(id), Ok(delivery));
        }
    }

    fn happening(&self, event: &Event) {
        let Some(own) = self.own_ids() else { return };
        let (facts, source) = decode::live::event(event, own);
        if let Event::GroupUpdate(update) = event
            && let Some(group) = decode::chat_id(&update.group_jid)
        {
            self.shared.wanted.changed(group);
        }
        if !facts.is_empty() {
            self.shared.wiring.archive.submit(source, facts);
        }
    }

    /// The engine raises no event when a snapshot of the phone's state fails its check.
    fn limit_wait_for_state(&self) {
        let shared = Arc::clone(&self.shared);
        let signals = self.signals.clone();
        let login = *locked(&shared.login_time);
        tokio::spawn(async move {
            tokio::time::sleep(STATE_PATIENCE).await;
            if *locked(&shared.login_time) == login {
                // The client may have been stopped meanwhile.
                signals.send(Signal::UpWithoutState).ok();
            }
        });
    }

    /// What the engine's events leave out.
    fn stanza(&self, stanza: &Arc<OwnedNodeRef>) {
        let node = stanza.get();
        self.shared.unknowns.note_stanza(node);
        let store = |facts: Vec<Fact>| {
            if !facts.is_empty() {
                self.store(node.get_attr("offline").is_some(), facts);
            }
        };
        match &*node.tag {
            "stream:error" if node.attrs().optional_string("code").as_deref() == Some("429") => {
                self.signal(Signal::SlowDown);
            }
            "success" => {
                let seconds = node.attrs().optional_u64("t");
                *locked(&self.shared.login_time) = seconds.map(|it| (it, clock::elapsed()));
                self.shared.missed_statuses.note_login();
            }
            "message" => {
                redelivery::note(&self.keys, stanza);
                self.shared.missed_statuses.note(&self.keys, stanza);
                store(decode::live::channel_deletion(node).into_iter().collect());
            }
            "call" => store(decode::live::group_call(node).into_iter().collect()),
            "notification"
                if node.get_attr("type").is_some_and(|it| it.as_str() == "server_sync") =>
            {
                self.shared.phone_state.note_change(node);
            }
            "receipt" => {
                for it in receipts::beyond_the_first(node).iter() {
                    self.receipt(it);
                }
                store(receipts::read_elsewhere(node, self.own_ids().unwrap_or_default()));
            }
            _ => {}
        }
    }
}

#[async_trait]
impl InboundDurabilityHook for Listener {
    async fn on_messages(
        &self,
        client: Arc<Client>,
        batch: &[InboundMessage],
    ) -> anyhow::Result<()> {
        anyhow::ensure!(self.own_ids().is_some(), "the archive is not this account's");
        let stored = self.commit(&client, batch).await;
        // The server sends the batch again only on a new connection.
        stored.clone().unwrap_or_else(|error| self.signal(Signal::Fatal(error)));
        anyhow::ensure!(self.own_ids().is_some(), "the client has stopped");
        Ok(stored?)
    }
}

impl EventHandler for Listener {
    fn handle_event(&self, event: Arc<Event>) {
        let profile = &self.shared.wiring.profile;
        let signal = match &*event {
            Event::RawNode(stanza) => return self.stanza(stanza),
            Event::Notification(it) => return self.shared.unknowns.note_notification(it.get()),
            Event::ServerAck(ack) => return self.ack(ack),
            Event::Receipt(receipt) => return self.receipt(receipt),
            Event::Messages(batch) if batch.hook_committed => return,
            // Channel posts and recovered placeholders pass the hook by.
            Event::Messages(batch) => {
                self.store_messages(&batch.messages);
                return;
            }
            // It comes again, or is asked for, once the keys work.
            Event::UndecryptableMessage(_) if self.keys.store.failed.is_cancelled() => return,
            // The engine asks for it by itself. That can fail, so a status still counts as missed.
            Event::UndecryptableMessage(_) => return self.happening(&event),
            Event::Connected(_) => Signal::Up,
            Event::Disconnected(_) => {
                Signal::Down("The connection to WhatsApp was lost".to_owned())
            }
            Event::LoggedOut(out) => Signal::LoggedOut(match out.reason.code() {
                403 | 406 => status::locked_out(profile),
                _ => status::logged_out(profile),
            }),
            Event::TemporaryBan(ban) => {
                let length = ban.expire.to_std().ok().filter(|length| *length > Duration::ZERO);
                Signal::Fatal(status::banned(profile, length))
            }
            Event::StreamReplaced(_) => Signal::Fatal(status::replaced(profile)),
            Event::ClientOutdated(_) => Signal::Fatal(status::outdated()),
            Event::ConnectFailure(failure) => match failure.reason.code() {
                402 => Signal::Fatal(status::banned(profile, None)),
                429 => Signal::SlowDown,
                409 => Signal::Fatal(status::outdated()),
                code @ (500 | 503) => Signal::Down(format!("WhatsApp is out of order ({code})")),
                code => Signal::Fatal(status::login_refused(profile, code)),
            },
            Event::AppStateSyncFailed(sync) if !sync.connected => Signal::UpWithoutState,
            Event::OfflineSyncCompleted(_) => return self.limit_wait_for_state(),
            Event::PairSuccess(paired) => {
                let ids: Vec<_> =
                    [&paired.id, &paired.lid].into_iter().filter_map(decode::chat_id).collect();
                // Here and not in the connection's worker, so that it precedes the first message.
                if self.admit(ids.clone()).is_ok() {
                    self.store(true, vec![Fact::Linked]);
                }
                Signal::Paired(ids)
            }
            other => match super::link::signal(other) {
                Some(signal) => signal,
                None => return self.happening(other),
            },
        };
        self.signal(signal);
    }
}
