//! The task that owns a profile's client: it builds one, watches it, and decides what follows.

mod linking;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;
use wa_common::settings::{Endpoint, ProfileSettings};
use wa_common::{Error, Reason, Result};
use whatsapp_rust::store::persistence_manager::PersistenceManager;

use super::client::Running;
use super::link::{LinkEvent, LinkOrder};
use super::listener::Signal;
use super::upkeep::{self, CleanStop};
use super::{Notice, Session, Shared, Status, keys, status};
use crate::spool::check_free_space;

const PATROL_EVERY: Duration = Duration::from_secs(2);
/// The least time between dials that waiting callers ask for.
const HURRY_GAP: Duration = Duration::from_secs(3);
/// The engine's own pause between dials grows to 15 minutes.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const SLOW_DOWN_PAUSE: Duration = Duration::from_secs(60);

pub enum Order {
    Link(LinkOrder),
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
    Stop {
        done: oneshot::Sender<()>,
    },
}

/// What follows a client.
enum Next {
    Dial,
    /// No client until the time is up or an order comes.
    Rest(Status, Option<Duration>),
    Forget(oneshot::Sender<Result<()>>),
    Stop(Option<oneshot::Sender<()>>),
}

pub struct Supervisor {
    shared: Arc<Shared>,
    orders: mpsc::UnboundedReceiver<Order>,
    keys: Option<Arc<PersistenceManager>>,
    link: Option<LinkOrder>,
    /// Cancelled when the current connection ends.
    session_lost: CancellationToken,
    hurried_at: Option<Instant>,
    /// WhatsApp has logged the device out, so only a new link helps.
    keys_are_dead: bool,
    clean_stop: CleanStop,
    /// Those who wait for the outcome of their order to show in the status.
    waiting: Vec<oneshot::Sender<()>>,
}

/// The supervisor's view of one client.
struct Watch {
    running: Running,
    endpoint: Endpoint,
    dialled_at: Option<Instant>,
    is_paired: bool,
    has_code: bool,
    /// Set when a phone of another account scanned the code.
    refusal: Option<Error>,
}

impl Supervisor {
    pub fn new(shared: Arc<Shared>, orders: mpsc::UnboundedReceiver<Order>) -> Self {
        Self {
            clean_stop: CleanStop::check(&shared.wiring.folder),
            shared,
            orders,
            keys: None,
            link: None,
            session_lost: CancellationToken::new(),
            hurried_at: None,
            keys_are_dead: false,
            waiting: Vec::new(),
        }
    }

    pub async fn run(mut self) {
        let mut next = Next::Dial;
        loop {
            next = match next {
                Next::Dial => self.dial().await.unwrap_or_else(|error| self.halt(error)),
                Next::Rest(status, length) => self.rest(status, length).await,
                Next::Forget(done) => {
                    let forgotten = self.forget();
                    self.publish(Status::Unlinked);
                    drop(done.send(forgotten));
                    Next::Dial
                }
                Next::Stop(done) => {
                    if self.shared.wiring.archive.flush().await.is_ok() {
                        self.clean_stop.stopped();
                    }
                    return done.map_or((), |done| done.send(()).unwrap_or(()));
                }
            };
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
            done.send(()).ok();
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

    fn forget(&mut self) -> Result<()> {
        self.keys = None;
        self.keys_are_dead = false;
        self.shared.linked.store(false, Ordering::Relaxed);
        keys::delete(&self.shared.wiring.folder)
    }

    /// Stops because of `error`, for as long as it calls for.
    fn halt(&mut self, error: Error) -> Next {
        if let Some(link) = self.link.take() {
            link.tell(LinkEvent::Ended(Err(error.clone())));
            if !self.shared.linked.load(Ordering::Relaxed) {
                return Next::Dial;
            }
        }
        if error.is(Reason::Banned) {
            self.shared.notify(Notice::Objection(error.clone()));
        }
        let stated = error.stated_wait();
        let may_pass = error.exit() == wa_common::Exit::Configuration;
        Next::Rest(Status::Stopped(error), stated.or(may_pass.then_some(PATROL_EVERY * 2)))
    }

    async fn rest(&mut self, status: Status, length: Option<Duration>) -> Next {
        self.publish(status.clone());
        let problem = status.problem(&self.shared.wiring.profile);
        let is = |reason| problem.as_ref().is_some_and(|error| error.is(reason));
        let may_pass =
            problem.as_ref().is_some_and(|error| error.exit() == wa_common::Exit::Configuration);
        let until = length.map(|length| Instant::now() + length.min(Duration::from_secs(1 << 25)));
        loop {
            let order = match until {
                Some(until) => tokio::time::timeout_at(until, self.orders.recv()).await,
                None => Ok(self.orders.recv().await),
            };
            match order {
                Err(_) => return Next::Dial,
                Ok(None) => return Next::Stop(None),
                Ok(Some(Order::Stop { done })) => return Next::Stop(Some(done)),
                Ok(Some(Order::Forget { done })) => return Next::Forget(done),

                Ok(Some(Order::Hurry)) => {}
                Ok(Some(Order::Recheck { done })) if !may_pass => done.send(()).unwrap_or(()),
                // Dead keys would only be refused again.
                Ok(Some(Order::Resume { done })) if is(Reason::LoggedOut) => {
                    done.send(()).unwrap_or(())
                }
                Ok(Some(Order::Recheck { done } | Order::Resume { done })) => {
                    self.waiting.push(done);
                    return Next::Dial;
                }
                Ok(Some(Order::Link(link))) => {
                    if self.keys_are_dead || is(Reason::SessionMissing) {
                        let forgotten = self.forget();
                        self.link = Some(link);
                        return forgotten.map_or_else(|error| self.halt(error), |()| Next::Dial);
                    }
                    link.tell(LinkEvent::Ended(problem.clone().map_or(Ok(()), Err)));
                }
            }
        }
    }

    fn may_hurry(&mut self) -> bool {
        let may = self.hurried_at.is_none_or(|last| last.elapsed() >= HURRY_GAP);
        self.hurried_at = if may { Some(Instant::now()) } else { self.hurried_at };
        may
    }

    /// Runs one client to its end.
    async fn dial(&mut self) -> Result<Next> {
        let folder = self.shared.wiring.folder.clone();
        if self.link.is_none() && !keys::path(&folder).exists() {
            return Ok(Next::Rest(Status::Unlinked, None));
        }
        let keys = match self.keys.clone() {
            Some(keys) => keys,
            None => Arc::clone(self.keys.insert(keys::open(&folder).await?)),
        };
        let own = keys::own_ids(&keys);
        let is_paired = !own.is_empty();
        self.shared.linked.store(is_paired, Ordering::Relaxed);
        if !is_paired && self.link.is_none() {
            // A link that never finished.
            self.forget()?;
            return Ok(Next::Rest(Status::Unlinked, None));
        }
        let endpoint = self.clearance()?.endpoint;
        let running = Running::build(&self.shared, &keys, &endpoint).await?;
        let mut watch = Watch {
            running,
            endpoint,
            dialled_at: None,
            is_paired,
            has_code: false,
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
        let next = self.watch(&mut watch).await;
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
            keys.modify_device(|device| device.app_version_last_fetched_ms = 0).await;
            drop(keys.flush().await);
        }
        Ok(next)
    }

    async fn watch(&mut self, watch: &mut Watch) -> Next {
        let mut patrol = tokio::time::interval_at(Instant::now() + PATROL_EVERY, PATROL_EVERY);
        patrol.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let audience =
                self.link.as_ref().map(|link| link.events.clone()).filter(|_| !watch.is_paired);
            let next = tokio::select! {
                biased;
                Some(signal) = watch.running.signals.recv() => self.on_signal(watch, signal).await,
                order = self.orders.recv() => self.on_order(watch, order),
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

    fn patrol(&mut self, watch: &Watch) -> Option<Next> {
        let is_overdue = watch.dialled_at.is_some_and(|at| at.elapsed() > LONGEST_PAUSE);
        let is_stuck = is_overdue && !watch.running.client.is_connected();
        match self.clearance() {
            Ok(settings) => (is_stuck || settings.endpoint != watch.endpoint).then_some(Next::Dial),
            Err(error) => Some(self.halt(error)),
        }
    }

    fn on_order(&mut self, watch: &Watch, order: Option<Order>) -> Option<Next> {
        let is_offline = matches!(*self.shared.status.borrow(), Status::Offline(_));
        match order {
            None => Some(Next::Stop(None)),
            Some(Order::Stop { done }) => Some(Next::Stop(Some(done))),
            Some(Order::Forget { done }) => Some(Next::Forget(done)),
            Some(Order::Hurry) => (is_offline && self.may_hurry()).then_some(Next::Dial),
            Some(Order::Recheck { done } | Order::Resume { done }) => {
                let next = self.patrol(watch);
                match next {
                    Some(_) => self.waiting.push(done),
                    None => done.send(()).unwrap_or(()),
                }
                next
            }
            Some(Order::Link(link)) if watch.is_paired => {
                link.tell(LinkEvent::Ended(Ok(())));
                None
            }
            Some(Order::Link(link)) => {
                let taken =
                    Error::new(Reason::DeviceInUse, "Another command took over the linking.");
                self.link.replace(link)?.tell(LinkEvent::Ended(Err(taken)));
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
            Signal::Dialling => {
                watch.dialled_at = Some(Instant::now());
                self.publish(Status::Connecting);
            }
            Signal::Down(cause) => self.publish(offline(&cause)),
            Signal::Silent => return Some(Next::Dial),
            Signal::GaveUp => {
                return Some(Next::Rest(
                    offline("WhatsApp closed the connection"),
                    Some(LONGEST_PAUSE),
                ));
            }
            Signal::Up => self.on_connected(watch).await,
            Signal::UpWithoutState => {
                let is_up = matches!(*self.shared.status.borrow(), Status::Connected(_));
                if !is_up && watch.running.client.is_logged_in() {
                    self.on_connected(watch).await;
                }
            }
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

    async fn on_connected(&mut self, watch: &Watch) {
        std::mem::take(&mut self.session_lost).cancel();
        self.keys_are_dead = false;
        let session = self.session(watch);
        upkeep::begin(&session, &watch.running.listener, &mut self.clean_stop);
        // So that whoever sees "connected" also sees what came with the login.
        drop(self.shared.wiring.archive.flush().await);
        self.publish(Status::Connected(session));
        if let Some(link) = self.link.take() {
            link.tell(LinkEvent::Ended(Ok(())));
        }
    }
}
