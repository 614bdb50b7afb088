//! The worker that owns a profile's client: it builds one, watches it, and decides what follows.

mod linking;
mod stores;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;
use wa_common::settings::{Endpoint, ProfileSettings};
use wa_common::{Error, Reason, Result};
use wad_archive::spool::check_free_space;
use wad_runtime::{Supervision, Worker};

use self::linking::Stage;
use super::client::Running;
use super::keys::Keys;
use super::link::passkey::{self, Assertion};
use super::link::{LinkOrder, LinkUpdate};
use super::listener::Signal;
use super::{Notice, Session, Shared, Status, keys, status, upkeep};

const PATROL_EVERY: Duration = Duration::from_secs(2);
/// The least time between dials that waiting callers ask for.
const HURRY_GAP: Duration = Duration::from_secs(3);
/// The engine's own pause between dials grows to 15 minutes.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// After a connection that lasted this long, the pause before a dial is the shortest again.
const HEALTHY_AFTER: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const SLOW_DOWN_PAUSE: Duration = Duration::from_secs(60);

pub enum Order {
    Link(LinkOrder),
    /// The answer is the code to compare with the phone's.
    Passkey {
        assertion: Assertion,
        done: oneshot::Sender<Result<String>>,
    },
    /// A caller waits for the connection.
    Hurry,
    /// Look at the settings and the disk now.
    Recheck {
        done: oneshot::Sender<()>,
    },
    Resume {
        done: oneshot::Sender<()>,
    },
    Forget {
        done: oneshot::Sender<Result<()>>,
    },
}

/// What follows a client.
enum Next {
    Dial,
    /// No client until the time is up or an order comes.
    Rest(Status, Option<Duration>),
    Forget(oneshot::Sender<Result<()>>),
    Stop,
}

pub struct Connection {
    shared: Arc<Shared>,
    orders: mpsc::UnboundedReceiver<Order>,
    keys: Option<Keys>,
    /// How many connections in a row a store has ended before they got anything done.
    setbacks: u32,
    link: Option<LinkOrder>,
    /// Cancelled when the current connection ends.
    session_lost: CancellationToken,
    hurried_at: Option<Instant>,
    /// WhatsApp has logged the device out, so only a new link helps.
    keys_are_dead: bool,
    once: upkeep::Once,
    /// Those who wait for the outcome of their order to show in the status.
    waiting: Vec<oneshot::Sender<()>>,
}

/// The worker's view of one client.
struct Watch {
    running: Running,
    endpoint: Endpoint,
    dialled_at: Option<Instant>,
    /// While it is connected.
    up_since: Option<Instant>,
    is_paired: bool,
    stage: Stage,
    /// Set when a phone of another account scanned the code.
    refusal: Option<Error>,
}

impl Watch {
    fn has_lasted(&self) -> bool {
        self.up_since.is_some_and(|since| since.elapsed() >= HEALTHY_AFTER)
    }
}

impl Worker for Connection {
    /// The client must store and acknowledge what it holds.
    const STOPS_ITSELF: bool = true;

    fn name(&self) -> &str {
        "connection"
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        self.shared.is_down.store(false, Ordering::Relaxed);
        let mut next = Next::Dial;
        while !supervision.stopping.is_cancelled() {
            next = match next {
                Next::Dial => match self.dial(&supervision.stopping).await {
                    Ok(next) => next,
                    Err(error) => self.halt(error),
                },
                Next::Rest(status, length) => self.rest(status, length, supervision).await,
                Next::Forget(done) => {
                    let forgotten = self.forget().await;
                    self.publish(Status::Unlinked);
                    answer(done, forgotten);
                    Next::Dial
                }
                Next::Stop => break,
            };
        }
        Ok(())
    }

    /// After a panic, the next run starts from the keys on the disk.
    async fn clean_up(&mut self) {
        self.shared.is_down.store(true, Ordering::Relaxed);
        self.session_lost.cancel();
        self.shared.status.send_replace(Status::Stopped(status::engine_stopped()));
        // Dropping their channels tells all who wait.
        self.link = None;
        self.waiting.clear();
        while self.orders.try_recv().is_ok() {}
        self.close_keys().await;
    }
}

/// Whoever gave an order may have stopped waiting.
fn answer<T>(done: oneshot::Sender<T>, outcome: T) {
    done.send(outcome).ok();
}

impl Connection {
    pub fn new(shared: Arc<Shared>, orders: mpsc::UnboundedReceiver<Order>) -> Self {
        Self {
            once: upkeep::Once::default(),
            shared,
            orders,
            keys: None,
            setbacks: 0,
            link: None,
            session_lost: CancellationToken::new(),
            hurried_at: None,
            keys_are_dead: false,
            waiting: Vec::new(),
        }
    }

    fn publish(&mut self, status: Status) {
        let profile = &self.shared.wiring.profile;
        if !matches!(status, Status::Connected(_)) {
            self.session_lost.cancel();
        }
        let reason =
            |status: &Status| status.problem(profile).map(|error| error.message().to_owned());
        let before = self.shared.status.send_replace(status.clone());
        match &status {
            Status::Connected(_) => tracing::info!(%profile, "connected"),
            Status::Offline(error) | Status::Stopped(error)
                if reason(&before) != reason(&status) =>
            {
                tracing::warn!(%profile, reason = error.reason(), "{error}");
            }
            _ => {}
        }
        for done in self.waiting.drain(..) {
            answer(done, ());
        }
    }

    /// The settings, if they and the disk allow a connection.
    fn clearance(&self) -> Result<ProfileSettings> {
        let wiring = &self.shared.wiring;
        let settings = wiring.settings.of(&wiring.profile)?;
        wiring.archive.keep_changes(settings.keep_events);
        check_free_space(&wiring.folder, settings.min_free_megabytes)?;
        Ok(settings)
    }

    /// Stops because of `error`, for as long as it calls for.
    fn halt(&mut self, error: Error) -> Next {
        if let Some(link) = self.link.take() {
            link.tell(LinkUpdate::Ended(Err(error.clone())));
            if !self.shared.linked.load(Ordering::Relaxed) {
                return Next::Dial;
            }
        }
        if error.is(Reason::Banned) {
            self.shared.notify(Notice::Objection(error.clone()));
        }
        let stated = error.stated_wait();
        let may_pass = error.is_any(Reason::FIXABLE_HERE);
        Next::Rest(Status::Stopped(error), stated.or(may_pass.then_some(PATROL_EVERY * 2)))
    }

    async fn rest(
        &mut self,
        status: Status,
        length: Option<Duration>,
        supervision: &Supervision,
    ) -> Next {
        self.publish(status.clone());
        let problem = status.problem(&self.shared.wiring.profile);
        let is = |reason| problem.as_ref().is_some_and(|error| error.is(reason));
        let is_fixable = problem.as_ref().is_some_and(|error| error.is_any(Reason::FIXABLE_HERE));
        let may_pass = is_fixable && !self.is_backing_off();
        let until = supervision.clock.now().saturating_add(length.unwrap_or_default());
        loop {
            let order = tokio::select! {
                biased;
                () = supervision.stopping.cancelled() => return Next::Stop,
                () = supervision.clock.sleep_until(until), if length.is_some() => return Next::Dial,
                order = self.orders.recv() => order,
            };
            match order {
                None => return Next::Stop,
                Some(Order::Forget { done }) => return Next::Forget(done),
                Some(Order::Hurry) => {}
                Some(Order::Passkey { done, .. }) => {
                    answer(done, Err(passkey::not_requested(&self.shared.wiring.profile)));
                }
                Some(Order::Recheck { done }) if !may_pass => answer(done, ()),
                // Dead keys would only be refused again.
                Some(Order::Resume { done }) if is(Reason::LoggedOut) => answer(done, ()),
                Some(Order::Recheck { done } | Order::Resume { done }) => {
                    self.waiting.push(done);
                    return Next::Dial;
                }
                Some(Order::Link(link)) => {
                    if self.keys_are_dead || self.keys_are_damaged() || is(Reason::SessionMissing) {
                        let forgotten = self.forget().await;
                        self.link = Some(link);
                        return match forgotten {
                            Ok(()) => Next::Dial,
                            Err(error) => self.halt(error),
                        };
                    }
                    link.tell(LinkUpdate::Ended(problem.clone().map_or(Ok(()), Err)));
                }
            }
        }
    }

    fn may_hurry(&mut self) -> bool {
        let may = self.hurried_at.is_none_or(|last| last.elapsed() >= HURRY_GAP);
        if may {
            self.hurried_at = Some(Instant::now());
        }
        may
    }

    /// Runs one client to its end.
    async fn dial(&mut self, stopping: &CancellationToken) -> Result<Next> {
        let folder = self.shared.wiring.folder.clone();
        if self.link.is_none() && !keys::path(&folder).exists() {
            return Ok(Next::Rest(Status::Unlinked, None));
        }
        let keys = self.working_keys().await?;
        let own = keys.own_ids();
        let is_paired = !own.is_empty();
        self.shared.linked.store(is_paired, Ordering::Relaxed);
        if !is_paired && self.link.is_none() {
            // A link that never finished.
            self.forget().await?;
            return Ok(Next::Rest(Status::Unlinked, None));
        }
        let endpoint = self.clearance()?.endpoint;
        if self.shared.wiring.archive.store().trouble().is_some() {
            self.shared.wiring.archive.probe().await?;
        }
        let running = Running::build(&self.shared, &keys, &endpoint).await?;
        // The engine has tried the store with a message of its own.
        keys.store.take_progress();
        let mut watch = Watch {
            running,
            endpoint,
            dialled_at: None,
            up_since: None,
            is_paired,
            stage: Stage::Dialling,
            refusal: None,
        };
        match &self.link {
            Some(link) if !is_paired => link.introduce(&watch.running.client).await,
            _ => {
                watch.refusal = watch.running.listener.admit(own).err();
                self.shared.wiring.archive.flush().await?;
            }
        }
        if let Some(error) = watch.refusal.take() {
            watch.running.stop().await;
            return Err(error);
        }
        self.publish(if is_paired { Status::Connecting } else { Status::Linking });
        watch.running.dial();
        let mut next = self.watch(&mut watch, stopping).await;
        self.back_off_from_stores(&watch, &mut next);
        let status = match &next {
            Next::Rest(status, _) => status.clone(),
            _ if watch.is_paired => Status::Connecting,
            _ => Status::Linking,
        };
        self.publish(status);
        watch.running.stop().await;
        if matches!(&next, Next::Rest(Status::Stopped(error), _) if error.is(Reason::ClientOutdated))
        {
            // Otherwise the engine would keep to the refused web version for a day.
            keys.device.modify_device(|device| device.app_version_last_fetched_ms = 0).await;
            // A failure closes the keys, and shows at the next dial.
            keys.device.flush().await.ok();
        }
        Ok(next)
    }

    async fn watch(&mut self, watch: &mut Watch, stopping: &CancellationToken) -> Next {
        let mut patrol = tokio::time::interval_at(Instant::now() + PATROL_EVERY, PATROL_EVERY);
        patrol.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let keys = Arc::clone(&watch.running.listener.keys.store);
        let archive = Arc::clone(&self.shared.wiring.archive);
        loop {
            let audience =
                self.link.as_ref().map(|link| link.events.clone()).filter(|_| !watch.is_paired);
            let next = tokio::select! {
                biased;
                error = keys.until_failure() => Some(self.halt_for_keys(error)),
                Some(signal) = watch.running.signals.recv() => self.on_signal(watch, signal).await,
                () = stopping.cancelled() => Some(Next::Stop),
                order = self.orders.recv() => self.on_order(watch, order).await,
                error = archive.store().until_trouble() => Some(self.halt(error)),
                Some(()) = OptionFuture::from(audience.as_ref().map(|events| events.closed())) => {
                    self.link = None;
                    Some(Next::Dial)
                }
                _ = patrol.tick() => self.patrol(watch),
            };
            if let Some(next) = next {
                return next;
            }
        }
    }

    fn patrol(&mut self, watch: &mut Watch) -> Option<Next> {
        if let Some(error) = watch.stage.overdue(&self.shared.wiring.profile) {
            return Some(self.abandon_link(watch, error));
        }
        let is_overdue = watch.dialled_at.is_some_and(|at| at.elapsed() > LONGEST_PAUSE);
        let is_stuck = is_overdue && !watch.running.client.is_connected();
        match self.clearance() {
            Ok(settings) => (is_stuck || settings.endpoint != watch.endpoint).then_some(Next::Dial),
            Err(error) => Some(self.halt(error)),
        }
    }

    async fn on_order(&mut self, watch: &mut Watch, order: Option<Order>) -> Option<Next> {
        let is_offline = matches!(*self.shared.status.borrow(), Status::Offline(_));
        match order {
            None => Some(Next::Stop),
            Some(Order::Forget { done }) => Some(Next::Forget(done)),
            Some(Order::Passkey { assertion, done }) => {
                self.on_passkey(watch, assertion, done);
                None
            }
            Some(Order::Hurry) => (is_offline && self.may_hurry()).then_some(Next::Dial),
            Some(Order::Recheck { done } | Order::Resume { done }) => {
                let next = match watch.running.listener.keys.store.probe().await {
                    Ok(()) => self.patrol(watch),
                    Err(error) => Some(self.halt_for_keys(error)),
                };
                match next {
                    Some(_) => self.waiting.push(done),
                    None => answer(done, ()),
                }
                next
            }
            Some(Order::Link(link)) if watch.is_paired => {
                link.tell(LinkUpdate::Ended(Ok(())));
                None
            }
            Some(Order::Link(link)) => {
                let taken =
                    Error::new(Reason::DeviceInUse, "Another command took over the linking.");
                self.link.replace(link)?.tell(LinkUpdate::Ended(Err(taken)));
                Some(Next::Dial)
            }
        }
    }

    async fn on_signal(&mut self, watch: &mut Watch, signal: Signal) -> Option<Next> {
        let profile = self.shared.wiring.profile.clone();
        let offline = |cause: &str| Status::Offline(status::unreachable(&profile, cause));
        match signal {
            Signal::Fatal(error) => return Some(self.halt(error)),
            Signal::LoggedOut(error) => {
                self.keys_are_dead = true;
                return Some(self.halt(error));
            }
            Signal::SlowDown if watch.is_paired => {
                self.shared.notify(Notice::Objection(status::slow_down()));
                return Some(Next::Rest(
                    Status::Offline(status::slow_down()),
                    Some(SLOW_DOWN_PAUSE),
                ));
            }
            signal if !watch.is_paired || watch.refusal.is_some() => {
                return self.on_link_signal(watch, signal).await;
            }
            // A new client, since this one would lengthen its pause until it has lasted 30 seconds.
            Signal::Down(cause) if watch.has_lasted() => {
                return Some(Next::Rest(offline(&cause), Some(SHORTEST_PAUSE)));
            }
            Signal::Dialling => {
                watch.up_since = None;
                watch.dialled_at = Some(Instant::now());
                self.publish(Status::Connecting);
            }
            Signal::Down(cause) => {
                watch.up_since = None;
                self.publish(offline(&cause));
            }
            Signal::Silent => return Some(Next::Dial),
            Signal::GaveUp => {
                return Some(Next::Rest(
                    offline("WhatsApp closed the connection"),
                    Some(LONGEST_PAUSE),
                ));
            }
            // Both can come for one login. A second session would cut off the writes of the first.
            Signal::Up | Signal::UpWithoutState if watch.up_since.is_some() => {}
            Signal::UpWithoutState if !watch.running.client.is_logged_in() => {}
            Signal::Up | Signal::UpWithoutState => self.on_connected(watch).await,
            Signal::SlowDown | Signal::Link(_) | Signal::Paired(_) | Signal::CodesRanOut => {}
        }
        None
    }

    fn session(&self, watch: &Watch) -> Session {
        Session {
            client: Arc::clone(&watch.running.client),
            shared: Arc::clone(&self.shared),
            endpoint: watch.endpoint.clone(),
            lost: self.session_lost.clone(),
            has_switches: Arc::default(),
        }
    }

    async fn on_connected(&mut self, watch: &mut Watch) {
        self.session_lost.cancel();
        self.session_lost = watch.running.listener.keys.store.failed.child_token();
        watch.up_since = Some(Instant::now());
        self.keys_are_dead = false;
        let session = self.session(watch);
        self.shared.missed_statuses.ask_again(&watch.running.listener.keys);
        upkeep::begin(&session, &watch.running.listener, &self.once);
        // So that whoever sees "connected" also sees what came with the login. A failure
        // shows as the archive's trouble, which ends this client.
        self.shared.wiring.archive.flush().await.ok();
        self.publish(Status::Connected(session));
        if let Some(link) = self.link.take() {
            link.tell(LinkUpdate::Ended(Ok(())));
        }
    }
}
