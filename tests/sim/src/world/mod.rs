//! Everything beyond the client's socket, as one synchronous state machine.
//!
//! Each module here adds the methods of one topic to [`World`]. A handler returns an error for
//! whatever it does not know or finds malformed, and that becomes a recorded problem.

mod account;
mod app_state;
mod channels;
mod companion;
mod deliver;
mod directory;
mod faults;
mod groups;
mod history;
mod iq;
mod link;
mod mailbox;
mod pair_code;
mod pairing;
mod prekeys;
mod profiles;
mod receipts;
mod relay;
mod reupload;
mod send;
mod shared;
mod usync;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use account::{Account, StatusPrivacy};
use anyhow::Result;
pub use channels::{Channel, ChannelWrite};
pub use companion::DeviceId;
pub use groups::{Group, GroupChange};
pub use link::{LinkId, Outgoing};
pub use prekeys::Bundle;
pub use shared::Shared;
use tokio::sync::mpsc::UnboundedSender;
use whatsapp_rust::wacore_binary::Node;

use crate::media::{MediaHost, Shelf};
use crate::phone::AppState;
use crate::stanza::now;
use crate::{Chat, ChatState, GroupId, Page, Patch, Person, ReadReceipt, Received, Side, Status};

/// Something for the world to do later.
type Step = Box<dyn FnOnce(&mut World) -> Result<()> + Send>;
/// Slow work that runs outside the world's lock, and then takes a step.
type Job = Box<dyn FnOnce() -> Step + Send>;

pub struct World {
    pub directory: directory::Directory,
    pub media: MediaHost,
    pub pages: HashMap<String, Page>,
    pub history: history::PhoneHistory,
    pub log: Log,
    pub groups: BTreeMap<GroupId, Group>,
    pub keys: prekeys::KeyServer,
    /// The privacy token that each person gave the account.
    tokens: HashMap<Person, Vec<u8>>,
    channels: BTreeMap<Chat, Channel>,
    accounts: HashMap<Person, Account>,
    app_states: HashMap<Person, AppState>,
    companions: BTreeMap<DeviceId, companion::Companion>,
    last_device_index: u16,
    links: BTreeMap<LinkId, link::Link>,
    pub faults: faults::Faults,
    jobs: UnboundedSender<Job>,
}

#[derive(Default)]
pub struct Log {
    connections: u64,
    pub wire: Vec<(Side, Arc<Node>)>,
    pub received: Vec<Received>,
    pub own_copies: Vec<Received>,
    pub phone_requests: Vec<Received>,
    pub reupload_requests: Vec<String>,
    pub channel_writes: Vec<ChannelWrite>,
    pub patches: Vec<Patch>,
    pub read_receipts: Vec<ReadReceipt>,
    pub chat_states: Vec<(Chat, ChatState)>,
    pub full_history_wishes: Vec<bool>,
    pub page_requests: usize,
    pub problems: Vec<String>,
    pub on_problem: Option<fn(&str)>,
}

impl World {
    fn new(shelf: Shelf, jobs: UnboundedSender<Job>) -> Self {
        Self {
            directory: directory::Directory::standard(),
            media: MediaHost::new(shelf),
            pages: HashMap::new(),
            history: history::PhoneHistory::standard(now()),
            log: Log::default(),
            groups: groups::standard(),
            keys: prekeys::KeyServer::default(),
            tokens: HashMap::new(),
            channels: BTreeMap::new(),
            accounts: HashMap::new(),
            app_states: HashMap::new(),
            companions: BTreeMap::new(),
            last_device_index: 0,
            links: BTreeMap::new(),
            faults: faults::Faults::default(),
            jobs,
        }
    }

    pub fn status(&self) -> Status {
        Status {
            connected: self.companions.values().any(|companion| companion.link.is_some()),
            connections: self.log.connections,
            queued: self.companions.values().map(|companion| companion.mailbox.messages()).sum(),
        }
    }

    /// Whether every device has acknowledged everything, with no history still to come.
    pub fn is_drained(&self) -> bool {
        self.companions.values().all(|device| device.mailbox.is_empty() && !device.awaits_history)
    }

    /// Records a failure as a problem.
    fn note(&mut self, outcome: Result<()>) {
        let Err(error) = outcome else { return };
        let problem = format!("{error:#}");
        if let Some(report) = self.log.on_problem {
            report(&problem);
        }
        self.log.problems.push(problem);
    }

    fn in_background(&self, job: impl FnOnce() -> Step + Send + 'static) {
        // Nobody listens only while the simulator is stopping.
        drop(self.jobs.send(Box::new(job)));
    }
}
