//! The connection to WhatsApp, and the only crate of the daemon that names whatsapp-rust. It takes
//! plain values and an [`Attempt`], and gives facts to the archive and outcomes to its caller.

mod account;
mod addon;
mod attempt;
mod backlog;
mod change;
mod channel_upload;
mod channels;
mod client;
mod communities;
mod compose;
mod connection;
mod crowds;
mod decode;
mod dial;
mod directory;
mod download;
mod drafts;
mod errors;
mod groups;
mod history;
mod hosted;
mod http;
mod keys;
pub mod link;
mod listener;
mod meter;
mod missed_statuses;
mod newcomers;
mod originals;
mod phone_state;
mod profiles;
mod redelivery;
mod reupload;
mod secrets;
mod send;
mod series;
mod state;
mod status;
mod status_deletion;
mod statuses;
mod stored;
mod unknowns;
mod upkeep;
mod upload;
mod wanted;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use account::audiences;
pub use addon::Addon;
pub use attempt::{Ack, Attempt, Dispatcher, Transfer};
pub use channels::ChannelName;
pub use compose::{Body, Card, LinkPreview, Outgoing};
use connection::{Connection, Order};
pub use decode::{Button, facts_of_draft, unseal};
pub use download::MediaPointer;
pub use drafts::publish_draft;
pub use groups::{GroupSetting, MemberChange};
pub use history::Anchor;
pub use hosted::encode_hosted;
pub use link::{LinkEvent, LinkOrder};
pub use send::new_message_id;
pub use series::earlier_ids;
pub use state::{Activity, ChatChange, StateChange};
pub use status::{Status, not_linked};
pub use stored::StoredMessage;
use tokio::sync::{Notify, OnceCell, broadcast, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wa_common::settings::{Endpoint, SettingsFile};
use wa_common::{Error, ProfileName, Result};
use wa_proto::v1::{Delivery, Unknown};
use wad_archive::Archive;
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::spool::Spool;
use wad_runtime::Workers;
use whatsapp_rust::Client;

pub const VERSION: &str = "whatsapp-rust 0.7.0";

/// How often a caller who waits for the connection asks for a dial.
const REDIAL_EVERY: Duration = Duration::from_secs(1);

/// How long the phone has to answer a request, which it does only while it is online.
const PHONE_PATIENCE: Duration = Duration::from_secs(20);

const LOOKUP_HOLDS_FOR: Duration = Duration::from_secs(6 * 3600);

/// What an engine is connected to on our side.
pub struct Wiring {
    pub profile: ProfileName,
    pub folder: PathBuf,
    pub archive: Arc<Archive>,
    pub spool: Arc<Spool>,
    pub settings: Arc<SettingsFile>,
    pub notices: mpsc::UnboundedSender<Notice>,
}

/// What the server says of writes that have ended, or of all writes.
pub enum Notice {
    /// WhatsApp banned the account, or asked it to slow down.
    Objection(Error),
    /// How far a message of ours has come, or why it was rejected.
    Fate { message: MessageId, news: Result<Delivery> },
}

/// What the handle, the connection's worker and each client's tasks share.
struct Shared {
    wiring: Wiring,
    status: watch::Sender<Status>,
    linked: AtomicBool,
    /// Its worker has ended, or waits for its restart, and takes no orders.
    is_down: AtomicBool,
    /// The sends that wait for the server's ack, which gives its time.
    awaited_acks: Mutex<HashMap<MessageId, oneshot::Sender<Result<Option<i64>>>>>,
    /// The messages that whatsapp-rust has been given and has not yet put on the socket.
    unwritten_sends: TaskTracker,
    chunk_announced: Notify,
    wanted: wanted::Wanted,
    unknowns: unknowns::Unknowns,
    outdated_groups: crowds::OutdatedGroups,
    phone_state: phone_state::PhoneState,
    /// When each number was last looked up, as the time since the boot.
    looked_up: Mutex<HashMap<ChatId, Duration>>,
    missed_statuses: missed_statuses::MissedStatuses,
    /// The server's time in seconds at the last login, and the time since the boot then.
    login_time: Mutex<Option<(u64, Duration)>>,
    /// Why the keys could not be used at the last try.
    keys_trouble: Mutex<Option<Error>>,
    /// The chats of each stored chunk of history that was asked for.
    history_answers: broadcast::Sender<Arc<history::Answer>>,
}

impl Shared {
    fn notify(&self, notice: Notice) {
        // Its receiver is stopped only after the connection.
        self.wiring.notices.send(notice).ok();
    }

    fn min_free_megabytes(&self) -> Result<u32> {
        Ok(self.wiring.settings.of(&self.wiring.profile)?.min_free_megabytes)
    }

    /// The time of day in seconds by the server's clock, since this machine's may be wrong.
    fn server_time(&self) -> u64 {
        match *wa_common::locked(&self.login_time) {
            Some((seconds, at)) => {
                seconds.saturating_add(wad_runtime::clock::elapsed().saturating_sub(at).as_secs())
            }
            None => wad_runtime::clock::now_ms().unsigned_abs() / 1000,
        }
    }
}

/// One profile's connection.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    orders: mpsc::UnboundedSender<Order>,
}

/// One logged-in connection. It is not reused once it is lost.
#[derive(Clone)]
pub struct Session {
    client: Arc<Client>,
    shared: Arc<Shared>,
    endpoint: Endpoint,
    lost: CancellationToken,
    has_switches: Arc<OnceCell<()>>,
}

impl Engine {
    /// Connects in the background, if the profile is linked.
    pub fn start(wiring: Wiring, workers: &Workers) -> Self {
        originals::watch_plaintexts();
        let linked = keys::path(&wiring.folder).exists();
        let shared = Arc::new(Shared {
            wiring,
            status: watch::Sender::new(if linked { Status::Connecting } else { Status::Unlinked }),
            linked: linked.into(),
            is_down: AtomicBool::new(false),
            awaited_acks: Mutex::default(),
            unwritten_sends: TaskTracker::new(),
            chunk_announced: Notify::new(),
            wanted: wanted::Wanted::default(),
            unknowns: unknowns::Unknowns::default(),
            outdated_groups: crowds::OutdatedGroups::default(),
            phone_state: phone_state::PhoneState::default(),
            looked_up: Mutex::default(),
            missed_statuses: missed_statuses::MissedStatuses::default(),
            login_time: Mutex::default(),
            keys_trouble: Mutex::default(),
            history_answers: broadcast::Sender::new(16),
        });
        let (orders, inbox) = mpsc::unbounded_channel();
        workers.start(Connection::new(Arc::clone(&shared), inbox));
        Self { shared, orders }
    }

    pub fn status(&self) -> Status {
        self.shared.status.borrow().clone()
    }

    pub fn changes(&self) -> watch::Receiver<Status> {
        self.shared.status.subscribe()
    }

    /// Waits for the connection without hurrying it, for work that nobody waits for.
    pub async fn idle_until_connected(&self) -> Result<Session> {
        let mut changes = self.shared.status.subscribe();
        loop {
            if let Status::Connected(session) = changes.borrow_and_update().clone()
                && !session.lost.is_cancelled()
            {
                return Ok(session);
            }
            changes.changed().await.map_err(Error::bug)?;
        }
    }

    /// Whether it holds a linked device's keys.
    pub fn is_linked(&self) -> bool {
        self.shared.linked.load(Ordering::Relaxed)
    }

    /// What has not been understood since the daemon started.
    pub fn unknowns(&self) -> Vec<Unknown> {
        self.shared.unknowns.list()
    }

    /// The version of WhatsApp Web that the connection claims to be.
    pub fn web_version(&self) -> Option<String> {
        let Status::Connected(session) = self.status() else { return None };
        let device = session.client.persistence_manager().get_device_snapshot();
        let major = device.app_version_primary;
        let minor = device.app_version_secondary;
        Some(format!("{major}.{minor}.{}", device.app_version_tertiary))
    }

    /// Whether WhatsApp has lately said who has this number. Numbers change hands.
    pub fn knows_number(&self, number: &ChatId) -> bool {
        let mut looked_up = wa_common::locked(&self.shared.looked_up);
        looked_up.retain(|_, at| wad_runtime::clock::elapsed() - *at < LOOKUP_HOLDS_FOR);
        looked_up.contains_key(number)
    }

    /// Waits for the connection. It fails where waiting cannot help.
    pub async fn session(&self) -> Result<Session> {
        let Wiring { profile, settings, .. } = &self.shared.wiring;
        let mut changes = self.shared.status.subscribe();
        let mut rechecked = false;
        loop {
            let status = changes.borrow_and_update().clone();
            match status {
                Status::Connected(session)
                    if session.endpoint != settings.of(profile)?.endpoint =>
                {
                    self.order(|done| Order::Recheck { done }).await?;
                }
                Status::Connected(session) if !session.lost.is_cancelled() => return Ok(session),
                Status::Unlinked | Status::Linking => return Err(not_linked(profile)),
                Status::Stopped(error) if rechecked => return Err(error),
                // The settings or the disk may have been fixed a moment ago.
                Status::Stopped(_) => {
                    self.order(|done| Order::Recheck { done }).await?;
                    rechecked = true;
                    continue;
                }
                Status::Offline(_) => self.send(Order::Hurry)?,
                Status::Connecting | Status::Connected(_) => {}
            }
            // With or without a change, the status is looked at again.
            tokio::time::timeout(REDIAL_EVERY, changes.changed()).await.ok();
        }
    }

    /// Proves that the keys can be written, or says why not.
    pub async fn probe_keys(&self) -> Result<()> {
        self.order(|done| Order::Recheck { done }).await?;
        wa_common::locked(&self.shared.keys_trouble).clone().map_or(Ok(()), Err)
    }

    /// Dials again after a stop that a person had to look at, such as a ban.
    pub async fn resume(&self) -> Result<()> {
        self.order(|done| Order::Resume { done }).await
    }

    /// Starts linking, unless a working link exists.
    pub fn link(&self, order: LinkOrder) -> Result<()> {
        self.send(Order::Link(order))
    }

    /// Disconnects, and deletes the keys. Damaged ones are kept under another name.
    pub async fn forget(&self) -> Result<()> {
        self.order(|done| Order::Forget { done }).await?
    }

    async fn order<T>(&self, order: impl FnOnce(oneshot::Sender<T>) -> Order) -> Result<T> {
        let (done, reply) = oneshot::channel();
        self.send(order(done))?;
        reply.await.map_err(|_| status::engine_stopped())
    }

    fn send(&self, order: Order) -> Result<()> {
        if self.shared.is_down.load(Ordering::Relaxed) {
            return Err(status::engine_stopped());
        }
        self.orders.send(order).map_err(|_| status::engine_stopped())
    }
}
