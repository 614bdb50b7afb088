//! The handle with which tests and the sandbox steer a simulator.

mod awkward;
mod linking;
mod server;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::media::Shelf;
use crate::world::{Shared, World};
use crate::{
    ACCOUNT, Fault, GroupId, Hold, Person, PhoneChange, Post, Receipt, Received, Stanza, Status,
    net, seed, wa,
};

/// Generous, because a wait only ever lasts this long in a test that fails.
const DEADLINE: Duration = Duration::from_secs(60);
/// A wait looks again this often, for conditions outside the simulator.
const POLL: Duration = Duration::from_millis(20);

/// A running simulator, which stops when dropped.
///
/// Every method is synchronous. One that is misused, as by naming a group that does not exist,
/// panics; what the *client* does wrong goes to [`problems`](Self::problems).
pub struct Sim {
    shared: Arc<Shared>,
    address: SocketAddr,
    runtime: Option<Runtime>,
    /// Holds the media host's files, and is removed on drop.
    _folder: TempDir,
}

/// Starting.
impl Sim {
    #[track_caller]
    pub fn start() -> Self {
        Self::try_start().expect("the simulator needs a loopback port and a temporary folder")
    }

    pub fn try_start() -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let context = runtime.enter();
        let folder = TempDir::with_prefix("wa-sim-")?;
        let shared =
            Shared::start(Shelf { host: address.to_string(), folder: folder.path().into() });
        runtime.spawn(net::serve(listener.try_into()?, Arc::clone(&shared)));
        drop(context);
        Ok(Self { shared, address, runtime: Some(runtime), _folder: folder })
    }

    /// The WebSocket URL for clients.
    pub fn endpoint(&self) -> String {
        format!("ws://{}{}", self.address, net::SOCKET_PATH)
    }

    /// The value of `WA_SIM` by which the `wa-sim` command finds this simulator.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The key that signed the server's certificates, for a client that can be told to trust it.
    pub fn root_key(&self) -> &[u8] {
        self.shared.keys.root_key()
    }

    /// Creates a whatsapp-rust key store at `path`, linked as a new device of the account.
    pub fn seed_linked_store(&self, path: &Path) -> Result<()> {
        self.seed_linked_store_as(ACCOUNT, path)
    }

    pub fn seed_linked_store_as(&self, owner: Person, path: &Path) -> Result<()> {
        let (shared, path) = (Arc::clone(&self.shared), path.to_owned());
        let runtime = self.runtime.as_ref().expect("only `drop` takes the runtime");
        let task = runtime.spawn(async move { seed::linked_store(&shared, &path, owner).await });
        futures::executor::block_on(task)?
    }

    #[track_caller]
    fn act<T>(&self, act: impl FnOnce(&mut World) -> Result<T>) -> T {
        expect(self.shared.change(act))
    }
}

#[track_caller]
fn expect<T>(outcome: Result<T>) -> T {
    match outcome {
        Ok(value) => value,
        Err(error) => panic!("wa-sim: {error:#}"),
    }
}

/// What people do.
impl Sim {
    /// `from` writes to the account. Returns the message's id.
    #[track_caller]
    pub fn say(&self, from: Person, text: &str) -> String {
        self.deliver(&Post::text(from, text))
    }

    /// Sends a post to every linked device of the account, and returns its id. It waits while a
    /// device is offline, and comes again until acknowledged.
    #[track_caller]
    pub fn deliver(&self, post: &Post) -> String {
        self.act(|world| world.deliver(post.clone()));
        post.id.clone()
    }

    /// The phone that decrypted `copy` sends a receipt. Delivery receipts go out by themselves,
    /// unless [`Hold::Receipts`] is on.
    #[track_caller]
    pub fn receipt(&self, copy: &Received, receipt: Receipt) {
        self.act(|world| world.send_receipt(&copy.id, &copy.route, receipt));
    }

    /// The phones that decrypted these copies of a group's messages say so in one receipt.
    #[track_caller]
    pub fn read_together(&self, copies: &[Received]) {
        self.act(|world| world.send_grouped_receipt(copies));
    }

    /// `from` gives the account a privacy token, as a phone does when it first writes.
    #[track_caller]
    pub fn grant_token(&self, from: Person, token: &[u8]) {
        self.act(|world| world.grant_token(from, token));
    }

    /// `from` calls a group. Returns the call's id.
    #[track_caller]
    pub fn call_group(&self, from: Person, group: GroupId) -> String {
        self.act(|world| world.notify_group_call(from, group))
    }

    /// `from` rings the account. Returns the call's id.
    #[track_caller]
    pub fn call(&self, from: Person, video: bool) -> String {
        self.act(|world| world.offer_call(from, video))
    }

    /// The caller gives up.
    #[track_caller]
    pub fn end_call(&self, from: Person, call_id: &str) {
        self.act(|world| world.end_call(from, call_id));
    }

    /// Puts someone on WhatsApp. Writing a post does that too.
    pub fn add_person(&self, person: Person) {
        self.shared.change(|world| world.directory.add(person));
    }

    /// The same for a business, whose lookup gives its verified name.
    pub fn add_business(&self, business: Person) {
        self.add_person(business);
        let name = Some(business.name.to_owned());
        self.shared.change(|world| world.account(business).verified_name = name);
    }

    /// Makes a lookup of `number` answer with `person`, whose id has other digits.
    pub fn alias_number(&self, number: u64, person: Person) {
        self.shared.change(|world| world.directory.add_alias(number, person));
    }
}

/// What the account's own phone does. It writes with a [`Post`] from [`ACCOUNT`].
impl Sim {
    #[track_caller]
    pub fn change_on_phone(&self, change: PhoneChange) {
        self.act(|world| world.change_on_phone(change));
    }

    /// The owner reads these posts. Devices get `read-self` receipts.
    #[track_caller]
    pub fn read_on_phone(&self, posts: &[&Post]) {
        self.act(|world| world.read_on_phone(posts, "read-self"));
    }

    /// The same for an owner whose read receipts are on: devices get `read` from their own phone.
    #[track_caller]
    pub fn read_on_phone_openly(&self, posts: &[&Post]) {
        self.act(|world| world.read_on_phone(posts, "read"));
    }

    /// Adds this many made-up messages to the first push of devices that are linked from now on.
    pub fn generate_history(&self, messages: usize) {
        self.shared.change(|world| world.generate_history(messages));
    }

    /// The number of chunks in the first push.
    pub fn history_chunks(&self) -> usize {
        self.shared.read(|world| world.history.first_push_chunks())
    }

    /// Pushes a chunk, such as one from [`history::chunk`](crate::history::chunk).
    #[track_caller]
    pub fn push_history(&self, chunk: &wa::HistorySync) {
        self.act(|world| world.push_history(chunk));
    }

    /// Gives the phone posts that it hands over only when a device asks for older history.
    pub fn keep_on_phone(&self, posts: impl IntoIterator<Item = Post>) {
        for post in posts {
            self.shared.change(|world| world.history.remember(post.into()));
        }
    }

    /// The phone stays silent on history requests that start from this message.
    pub fn ignore_history_anchor(&self, message_id: &str) {
        self.shared.change(|world| world.history.ignored_anchors.insert(message_id.to_owned()));
    }
}

/// What goes wrong.
impl Sim {
    pub fn fault(&self, fault: Fault) {
        self.shared.change(|world| world.fault(fault));
    }

    pub fn hold(&self, hold: Hold) {
        self.shared.change(|world| world.hold(hold));
    }

    /// How many things a hold has stopped since it began.
    pub fn held(&self, hold: Hold) -> usize {
        self.shared.read(|world| world.held(hold))
    }

    /// Ends a hold, and does in order all that it stopped.
    pub fn release(&self, hold: Hold) {
        self.shared.change(|world| world.release(hold));
    }
}

/// What happened.
impl Sim {
    pub fn status(&self) -> Status {
        self.shared.read(World::status)
    }

    /// Every copy that another person's phone decrypted, repeats included.
    pub fn received(&self) -> Vec<Received> {
        self.shared.read(|world| world.log.received.clone())
    }

    /// Every copy that the sender's own phone decrypted.
    pub fn own_copies(&self) -> Vec<Received> {
        self.shared.read(|world| world.log.own_copies.clone())
    }

    /// What devices asked of their own phone, such as older history.
    pub fn phone_requests(&self) -> Vec<Received> {
        self.shared.read(|world| world.log.phone_requests.clone())
    }

    pub fn wire(&self) -> Vec<Stanza> {
        let wire = self.shared.read(|world| world.log.wire.clone());
        wire.into_iter().map(|(from, node)| Stanza::new(from, node)).collect()
    }

    /// Everything from a client that the simulator did not know or found wrong.
    pub fn problems(&self) -> Vec<String> {
        self.shared.read(|world| world.log.problems.clone())
    }

    /// Returns the problems and forgets them, for a test that causes one on purpose.
    pub fn take_problems(&self) -> Vec<String> {
        self.shared.change(|world| std::mem::take(&mut world.log.problems))
    }

    /// Calls `report` with each problem as it arises.
    pub fn on_problem(&self, report: fn(&str)) {
        self.shared.change(|world| world.log.on_problem = Some(report));
    }

    /// Waits for `find` to return something. Panics after a minute, naming `what`.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut find: impl FnMut(&Self) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = find(self) {
                return found;
            }
            assert!(
                start.elapsed() < DEADLINE,
                "gave up waiting for {what}; {:?}; problems: {:#?}",
                self.status(),
                self.problems()
            );
            self.shared.await_change(POLL);
        }
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        self.wait_for(what, |sim| holds(sim).then_some(()));
    }

    /// Waits until every linked device has acknowledged all that there is for it, history
    /// included. A client may acknowledge a chunk or a patch before it fetches it.
    #[track_caller]
    pub fn wait_delivered(&self) {
        self.wait_until("everything to be acknowledged", |sim| sim.shared.read(World::is_drained));
    }

    /// Waits until other people's phones have decrypted `count` copies, and returns them all.
    #[track_caller]
    pub fn wait_received(&self, count: usize) -> Vec<Received> {
        let enough = |sim: &Self| sim.shared.read(|world| world.log.received.len() >= count);
        self.wait_until(&format!("{count} received copies"), enough);
        self.received()
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        // Unlike a plain drop, this is allowed inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
