//! The one kind of background task: it has a name, starts again after a failure, and stops with
//! its profile.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wa_common::{Error, ProfileName, Result, locked};
use wa_proto::v1::{self, WorkerState};

use crate::Clock;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// After a run that lasted this long, the pause is the first one again.
const HEALTHY_AFTER: Duration = Duration::from_secs(60);

/// Counts what waits for a worker. It is called from outside, so it also counts for one that hangs.
pub type Lag = Box<dyn Fn() -> Option<u64> + Send + Sync>;

pub trait Worker: Send + 'static {
    /// Whether `run` watches [`Supervision::stopping`] and returns. Otherwise a stop drops it.
    const STOPS_ITSELF: bool = false;

    fn name(&self) -> &str;

    /// Works until there is nothing more to wait for. After an error or a panic it is called again:
    /// after the error's stated wait, or else after a pause that doubles each time.
    fn run(&mut self, supervision: &Supervision) -> impl Future<Output = Result<()>> + Send;

    /// Follows every run, however that ended.
    fn clean_up(&mut self) -> impl Future<Output = ()> + Send {
        async {}
    }

    fn lag(&self) -> Lag {
        Box::new(|| None)
    }
}

/// A worker's side of its supervisor.
pub struct Supervision {
    pub clock: Clock,
    pub stopping: CancellationToken,
    profile: ProfileName,
    name: String,
    health: Mutex<Health>,
    lag: Lag,
    task: TaskTracker,
}

#[derive(Default)]
struct Health {
    failure: Option<Error>,
    restarts: u32,
    has_ended: bool,
    is_retired: bool,
}

/// The workers of one profile.
pub struct Workers {
    profile: ProfileName,
    clock: Clock,
    started: Mutex<Vec<Arc<Supervision>>>,
}

impl Workers {
    pub fn new(profile: ProfileName, clock: Clock) -> Self {
        Self { profile, clock, started: Mutex::default() }
    }

    /// Starts a worker, unless there is one of its name.
    pub fn start(&self, worker: impl Worker) {
        let mut started = locked(&self.started);
        if started.iter().any(|supervision| supervision.name == worker.name()) {
            return;
        }
        let supervision = Arc::new(Supervision {
            clock: self.clock.clone(),
            stopping: CancellationToken::new(),
            profile: self.profile.clone(),
            name: worker.name().to_owned(),
            health: Mutex::default(),
            lag: worker.lag(),
            task: TaskTracker::new(),
        });
        supervision.task.spawn(supervise(worker, Arc::clone(&supervision)));
        supervision.task.close();
        started.push(supervision);
    }

    /// Stops a worker for good, without waiting for it.
    pub fn remove(&self, name: &str) {
        for supervision in locked(&self.started).extract_if(.., |it| it.name == name) {
            supervision.stopping.cancel();
        }
    }

    pub fn report(&self) -> Vec<v1::Worker> {
        let mut started = locked(&self.started).clone();
        started.retain(|supervision| !locked(&supervision.health).is_retired);
        started.iter().map(|supervision| supervision.report()).collect()
    }

    /// Stops them one by one, the newest first, so that each can still use those before it.
    pub async fn stop(&self) {
        let started = locked(&self.started).clone();
        for supervision in started.iter().rev() {
            supervision.stopping.cancel();
            supervision.task.wait().await;
        }
    }
}

impl Supervision {
    /// For a worker that must go on answering while its work fails, and so retries by itself.
    pub fn set_failure(&self, failure: Option<Error>) {
        locked(&self.health).failure = failure;
    }

    /// For a worker whose job is over: it is no longer reported.
    pub fn retire(&self) {
        locked(&self.health).is_retired = true;
    }

    fn report(&self) -> v1::Worker {
        let lag = (self.lag)();
        let health = locked(&self.health);
        let state = if health.has_ended {
            WorkerState::Stopped
        } else if health.failure.is_some() {
            WorkerState::Retrying
        } else {
            WorkerState::Running
        };
        v1::Worker {
            name: self.name.clone(),
            state: state.into(),
            lag,
            restarts: health.restarts,
            reason: health.failure.as_ref().map(|error| error.reason().to_owned()),
        }
    }
}

async fn supervise<W: Worker>(mut worker: W, supervision: Arc<Supervision>) {
    let Supervision { clock, stopping, profile, name, health, .. } = &*supervision;
    let mut pause = FIRST_PAUSE;
    let mut last_failure = None;
    loop {
        let began = clock.now();
        let run = caught(worker.run(&supervision).boxed());
        let outcome = if W::STOPS_ITSELF {
            run.await
        } else {
            stopping.run_until_cancelled(run).await.unwrap_or(Ok(()))
        };
        let cleaned = caught(worker.clean_up().map(Ok).boxed()).await;
        let Err(error) = outcome.and(cleaned) else { break };

        if clock.now().saturating_sub(began) >= HEALTHY_AFTER {
            pause = FIRST_PAUSE;
            last_failure = None;
        }
        let restart_at = clock.now().saturating_add(error.stated_wait().unwrap_or(pause));
        pause = (pause * 2).min(LONGEST_PAUSE);
        // Its message may quote a user's text, so only its reason is logged.
        if last_failure.as_ref() != Some(&error) {
            tracing::warn!(%profile, worker = name, reason = error.reason(), "a worker failed");
        }
        last_failure = Some(error.clone());
        supervision.set_failure(Some(error));
        if stopping.run_until_cancelled(clock.sleep_until(restart_at)).await.is_none() {
            break;
        }
        let mut health = locked(health);
        health.failure = None;
        health.restarts = health.restarts.saturating_add(1);
    }
    locked(health).has_ended = true;
}

async fn caught(work: BoxFuture<'_, Result<()>>) -> Result<()> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(Error::bug("a worker panicked")))
}
