//! Sends a message under its journalled id, and takes the outcome from the server's ack.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::oneshot;
use wa_common::{Error, Reason, Result, locked};
use wad_archive::ids::{ChatId, MessageId, Server};
use wad_archive::records::{Draft, Party};
use wad_archive::tables::ME;
use wad_runtime::clock::now_ms;
use whatsapp_rust::wacore::types::message::AddressingMode;
use whatsapp_rust::waproto::{codec, whatsapp as wa};
use whatsapp_rust::{Jid, SendError, SendOptions};

use super::compose::{Composed, Outgoing};
use super::directory::jid;
use super::stored::Naming;
use super::{Session, errors};
use crate::{Ack, Attempt};

const SWITCHES_WAIT: Duration = Duration::from_secs(10);

/// An id of the form that WhatsApp Web makes.
pub fn new_message_id() -> MessageId {
    MessageId::new(&format!("3EB0{}", hex::encode_upper(rand::random::<[u8; 9]>())))
}

/// A connection that is ready to write to a chat, and what that chat asks of a message.
pub(super) struct Route {
    pub session: Session,
    pub account: Party,
    pub naming: Naming,
    pub timer: Option<u32>,
    /// When a private chat's timer was set, in seconds.
    pub timer_set_at: Option<i64>,
    /// A community's announcements take only encrypted reactions.
    pub seals_reactions: bool,
    /// Its files are not encrypted.
    pub is_channel: bool,
}

/// A stanza that leaves when `sending` is awaited.
pub(super) struct Stanza<'a> {
    /// The id that the server's ack will name.
    pub ack_id: MessageId,
    pub sending: BoxFuture<'a, Result<()>>,
}

impl Outgoing {
    /// Sends it to the write's first target.
    pub async fn send(self, attempt: &Attempt) -> Result<Ack> {
        if !self.more_files.is_empty() {
            return Box::pin(self.send_series(attempt)).await;
        }
        let chat = &attempt.chat()?.id;
        let id = attempt.message_id()?;
        let (session, composed) = self.ready(attempt, chat, id).await?;
        let raw = codec::message_to_vec(&composed.message);
        let stanza = session.stanza_for(chat, id, composed).await?;
        session.deliver(attempt, chat, raw, stanza).await
    }

    /// The message in its final form, and a connection to send it on.
    pub(super) async fn ready(
        self,
        attempt: &Attempt,
        chat: &ChatId,
        id: &MessageId,
    ) -> Result<(Session, Composed)> {
        let mut route = Route::open(attempt, chat).await?;
        // Phones keep the first copy of an id. So a repeat must be that very message again, with
        // the same poll secret and the same upload. A channel's post has no secret, and needs the
        // id of a fresh upload.
        let message = match route.session.shared.wiring.archive.read(|reader| reader.draft(id))? {
            Some(draft) if !route.is_channel => {
                codec::message_decode(&draft.raw).map_err(Error::bug)?.into()
            }
            _ => Box::pin(self.compose(attempt, &route)).await?,
        };
        // An upload can outlast a connection.
        if route.session.lost.is_cancelled() {
            route = Route::open(attempt, chat).await?;
        }
        Ok((route.session, message))
    }
}

impl Route {
    async fn open(attempt: &Attempt, chat: &ChatId) -> Result<Self> {
        loop {
            let session = attempt.session().await?;
            match session.route(chat).await {
                Ok(route) if !session.lost.is_cancelled() => return Ok(route),
                Err(error) if !error.is(Reason::Unreachable) => return Err(error),
                // Nothing has left, so the next connection will do.
                _ => {
                    tokio::time::timeout(Duration::from_secs(1), session.lost.cancelled())
                        .await
                        .ok();
                }
            }
        }
    }
}

impl Session {
    /// Does ahead of dispatch the lookups that a send would do after it. If one of them hangs,
    /// the caller then knows that nothing left.
    async fn route(&self, chat: &ChatId) -> Result<Route> {
        let (naming, seals_reactions) = self.addressing(chat).await?;
        if chat.is_person() {
            self.await_switches().await;
            self.check_reachable(chat, &self.open_sessions(vec![jid(chat)?], naming).await?)
                .await?;
        }
        self.shared.wiring.archive.read(|reader| {
            let account = Party::clone(&*reader.party(ME)?);
            let party = reader.party_of(chat)?;
            let timer = party.as_ref().and_then(|party| party.timer());
            let set_at = party.map_or(0, |party| party.chat.timer.at_ms / 1000);
            let timer_set_at =
                (timer.is_some() && chat.is_person() && set_at > 0).then_some(set_at);
            Ok(Route {
                session: self.clone(),
                account,
                naming,
                timer,
                timer_set_at,
                seals_reactions,
                is_channel: chat.server() == Server::Channel,
            })
        })
    }

    /// The engine attaches a person's privacy token only once the server's feature switches say
    /// so, and does not wait for them. Without the token, WhatsApp takes us for a stranger.
    pub(super) async fn await_switches(&self) {
        let fetch = || tokio::time::timeout(SWITCHES_WAIT, self.client.fetch_props()).map(drop);
        self.lost.run_until_cancelled(self.has_switches.get_or_init(|| fetch().boxed())).await;
    }

    /// How a chat names people, and whether it takes only encrypted reactions.
    async fn addressing(&self, chat: &ChatId) -> Result<(Naming, bool)> {
        if chat.server() != Server::Group {
            return Ok((if chat.phone().is_some() { Naming::Phone } else { Naming::Lid }, false));
        }
        let group = self.ask(self.client.groups().query_info(&jid(chat)?)).await;
        let group = group.map_err(super::groups::explain)?;
        let by_lid = group.addressing_mode == AddressingMode::Lid;
        let naming = if by_lid { Naming::Lid } else { Naming::Phone };
        Ok((naming, group.is_community_announce == Some(true)))
    }

    /// For a write that also works in a group that the account has left.
    pub(super) async fn naming(&self, chat: &ChatId) -> Naming {
        self.addressing(chat).await.map_or(Naming::Lid, |(naming, _)| naming)
    }

    /// Fetches the devices and keys of these people, and of the account itself.
    pub(super) async fn open_sessions(
        &self,
        mut people: Vec<Jid>,
        naming: Naming,
    ) -> Result<Vec<Jid>> {
        let own = if naming == Naming::Lid { self.client.lid() } else { self.client.pn() };
        people.extend(own.iter().map(|own| own.to_non_ad()));
        people.dedup();
        let signal = self.client.signal();
        let mut devices = self.ask(signal.get_user_devices(&people)).await?;
        devices.retain(|device| Some(device) != own.as_ref());
        // One device without keys must not stop the others.
        match self.ask(signal.assert_sessions(&devices)).await {
            Err(error) if error.is_safe_to_retry() => Err(error),
            _ => Ok(devices),
        }
    }

    /// The engine would send with a copy for our own phone alone, and the server would ack that.
    async fn check_reachable(&self, person: &ChatId, devices: &[Jid]) -> Result<()> {
        let own = [self.client.pn(), self.client.lid()];
        let is_own = |device: &Jid| own.iter().flatten().any(|own| own.user == device.user);
        let is_note = is_own(&jid(person)?);
        let Some(phone) = devices.iter().find(|it| it.device == 0 && is_own(it) == is_note) else {
            let message = format!("WhatsApp knows no phone for {person}. Check the id.");
            return Err(Error::new(Reason::NotOnWhatsapp, message));
        };
        if self.ask(self.client.signal().validate_session(phone)).await? {
            return Ok(());
        }
        let message = format!("WhatsApp has no keys for {person}, so nothing was sent. Try later.");
        Err(Error::new(Reason::ProviderRefused, message))
    }

    pub(super) async fn stanza_for(
        &self,
        chat: &ChatId,
        id: &MessageId,
        composed: Composed,
    ) -> Result<Stanza<'_>> {
        match chat.server() {
            Server::Channel => self.channel_stanza(chat, id, composed).await,
            _ => Ok(self.stanza(jid(chat)?, id, *composed.message)),
        }
    }

    pub(super) fn stanza(&self, to: Jid, id: &MessageId, message: wa::Message) -> Stanza<'_> {
        if to.server == whatsapp_rust::Server::Group {
            let sending = self.send_to_group(to, id.clone(), message).boxed();
            return Stanza { ack_id: id.clone(), sending };
        }
        let options = SendOptions::default().with_message_id(id.as_str());
        let sending = self.client.send_message_with_options(to, message, options);
        Stanza { ack_id: id.clone(), sending: sending.map(sent).boxed() }
    }

    /// Dispatches the stanza. `raw` is the message, for its draft.
    pub(super) async fn deliver(
        &self,
        attempt: &Attempt,
        chat: &ChatId,
        raw: Vec<u8>,
        stanza: Stanza<'_>,
    ) -> Result<Ack> {
        // Changes to one channel post are all acknowledged under the post's id.
        if locked(&self.shared.awaited_acks).contains_key(&stanza.ack_id) {
            let message = "Another change to this message is under way. Try again.";
            return Err(Error::new(Reason::QueueBusy, message));
        }
        attempt.dispatcher.dispatch(Some(draft(chat, raw))).await?;
        self.transmit(attempt, stanza, || attempt.dispatcher.written()).await
    }

    /// Calls `written` once the stanza is on the socket.
    pub(super) async fn transmit(
        &self,
        attempt: &Attempt,
        stanza: Stanza<'_>,
        written: impl FnOnce(),
    ) -> Result<Ack> {
        let Stanza { ack_id, sending } = stanza;
        // The ack can come before the engine's call returns.
        let (waiter, mut ack) = oneshot::channel();
        locked(&self.shared.awaited_acks).insert(ack_id.clone(), waiter);
        let sending = self.shared.unwritten_sends.track_future(sending);
        let outcome = async {
            // Left alone, a send would wait for the next connection and go out then.
            self.lost.run_until_cancelled(sending).await.transpose()?;
            written();
            tokio::select! {
                biased;
                Ok(verdict) = &mut ack => verdict,
                () = self.lost.cancelled() => Err(errors::unknown("The connection broke after the message left")),
                () = attempt.dispatcher.out_of_patience() => Err(errors::unknown("WhatsApp did not acknowledge the message")),
            }
        };
        let outcome = outcome.await;
        locked(&self.shared.awaited_acks).remove(&ack_id);
        match ack.try_recv().unwrap_or(outcome) {
            Err(error) if error.is(Reason::ReachoutRestricted) => Err(self.examine(error).await),
            outcome => Ok(Ack { time: outcome? }),
        }
    }

    /// Adds the end of the restriction, if WhatsApp names one promptly.
    async fn examine(&self, restriction: Error) -> Error {
        let mex = self.client.mex();
        let asking = tokio::time::timeout(Duration::from_secs(2), mex.fetch_reachout_timelock());
        let Ok(Ok(timelock)) = asking.await else { return restriction };
        let end = timelock.time_enforcement_ends.and_then(|end| end.parse::<u64>().ok());
        match end.and_then(|end| end.checked_sub(self.shared.server_time())) {
            Some(left) => restriction.retry_after(Duration::from_secs(left)),
            None => restriction,
        }
    }
}

pub(super) fn draft(chat: &ChatId, raw: Vec<u8>) -> Draft {
    Draft { chat: chat.to_string(), raw, at: now_ms() / 1000, precedes: None }
}

/// What the end of the engine's send says, ahead of the ack.
pub(super) fn sent<T>(outcome: Result<T, SendError>) -> Result<()> {
    match outcome {
        Ok(_) => Ok(()),
        Err(SendError::InvalidRequest(cause)) => {
            let message = "WhatsApp does not take such a message in this chat.";
            Err(Error::new(Reason::MessageRejected, message).caused_by(cause))
        }
        Err(cause) => Err(errors::of_write(&cause)),
    }
}
