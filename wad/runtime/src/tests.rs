//! Workers under a clock that only the test moves.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use wa_common::{Error, ProfileName, Reason, Result};
use wa_proto::v1::WorkerState;

use crate::{Clock, Supervision, Worker, Workers};

/// How one run goes.
#[derive(Clone, Copy)]
enum Run {
    Fails,
    Panics,
    AsksFor(u64),
    FailsAfter(u64),
}

/// Notes the second at which each run begins. After its script, it works for ever.
struct Scripted {
    name: &'static str,
    script: VecDeque<Run>,
    log: Arc<Mutex<Vec<String>>>,
}

impl Worker for Scripted {
    fn name(&self) -> &str {
        self.name
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        self.log.lock().unwrap().push(supervision.clock.now().as_secs().to_string());
        let error = Error::new(Reason::StoreFull, "");
        match self.script.pop_front() {
            Some(Run::Fails) => Err(error),
            Some(Run::Panics) => panic!("as the script says"),
            Some(Run::AsksFor(seconds)) => Err(error.retry_after(Duration::from_secs(seconds))),
            Some(Run::FailsAfter(seconds)) => {
                supervision.clock.sleep(Duration::from_secs(seconds)).await;
                Err(error)
            }
            None => std::future::pending().await,
        }
    }

    async fn clean_up(&mut self) {
        self.log.lock().unwrap().push(self.name.to_owned());
    }
}

struct Bench {
    workers: Workers,
    time: watch::Sender<Duration>,
    log: Arc<Mutex<Vec<String>>>,
}

impl Bench {
    fn new() -> Self {
        let time = watch::Sender::new(Duration::ZERO);
        let workers = Workers::new(ProfileName::parse("p").unwrap(), Clock::Manual(time.clone()));
        Self { workers, time, log: Arc::default() }
    }

    async fn start(&self, name: &'static str, script: &[Run]) {
        let script = script.iter().copied().collect();
        self.workers.start(Scripted { name, script, log: Arc::clone(&self.log) });
        tokio::task::yield_now().await;
    }

    /// The tests have one thread, so each yield lets every worker run until it waits again.
    async fn pass(&self, seconds: u64) {
        for _ in 0..seconds {
            self.time.send_modify(|now| *now += Duration::from_secs(1));
            tokio::task::yield_now().await;
        }
    }

    fn starts(&self) -> Vec<u64> {
        self.log.lock().unwrap().iter().filter_map(|line| line.parse().ok()).collect()
    }
}

#[tokio::test]
async fn the_pause_doubles_up_to_five_minutes() {
    let bench = Bench::new();
    bench.start("a", &[Run::Fails; 11]).await;
    bench.pass(2000).await;
    let pauses: Vec<_> = bench.starts().windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
}

#[tokio::test]
async fn a_stated_wait_is_kept_and_a_long_run_forgives_earlier_failures() {
    let bench = Bench::new();
    bench.start("a", &[Run::Fails, Run::AsksFor(7), Run::FailsAfter(60)]).await;
    bench.pass(100).await;
    assert_eq!(bench.starts(), [0, 1, 8, 69]);
}

#[tokio::test]
async fn a_panic_shows_and_costs_one_run() {
    let bench = Bench::new();
    bench.start("a", &[Run::Panics]).await;
    let failed = bench.workers.report().remove(0);
    assert_eq!((failed.state(), failed.reason()), (WorkerState::Retrying, "command.crashed"));
    bench.pass(1).await;
    let again = bench.workers.report().remove(0);
    assert_eq!((again.state(), again.restarts, again.reason), (WorkerState::Running, 1, None));
    assert_eq!(*bench.log.lock().unwrap(), ["0", "a", "1"]);
}

#[tokio::test]
async fn a_stop_ends_the_newest_first_and_waits_for_no_pause() {
    let bench = Bench::new();
    bench.start("first", &[]).await;
    bench.start("pausing", &[Run::Fails]).await;
    bench.start("last", &[]).await;
    bench.log.lock().unwrap().clear();
    bench.workers.stop().await;
    assert_eq!(*bench.log.lock().unwrap(), ["last", "first"]);
    assert!(bench.workers.report().iter().all(|worker| worker.state() == WorkerState::Stopped));
}
