//! A command's time limit.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use wa_common::time::describe;
use wa_common::{Error, Reason};
use wa_proto::Span;
use wa_proto::v1::Lifetime;

const USUAL: Duration = Duration::from_secs(30);
const UNATTENDED_LINK: Duration = Duration::from_secs(5 * 60);

/// How long past the limit the daemon's verdict is awaited. Only it knows whether a write left.
const GRACE: Duration = Duration::from_secs(2);

pub struct TimeLimit {
    kind: Kind,
    state: watch::Sender<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    None,
    /// `--timeout`, which nothing extends.
    Given(Duration),
    /// The default, which does not count the time that a person takes to answer.
    Usual(Duration),
    /// So long without progress.
    Idle(Duration),
}

#[derive(Clone, Copy)]
struct State {
    /// `None` while the clock stands still.
    since: Option<Instant>,
    calls: u32,
}

impl TimeLimit {
    pub fn start(lifetime: Lifetime, timeout: Option<Duration>, is_attended: bool) -> Self {
        let kind = match (timeout, lifetime) {
            (Some(given), _) => Kind::Given(Span::from(given).duration()),
            (None, Lifetime::OneShot) => Kind::Usual(USUAL),
            (None, Lifetime::Long) => Kind::Idle(USUAL),
            (None, Lifetime::Link) if !is_attended => Kind::Usual(UNATTENDED_LINK),
            (None, Lifetime::Link | Lifetime::Persistent) => Kind::None,
        };
        Self { kind, state: watch::Sender::new(State { since: Some(Instant::now()), calls: 0 }) }
    }

    pub fn none() -> Self {
        Self::start(Lifetime::Persistent, None, false)
    }

    /// Whether the caller set the limit, with `--timeout`.
    pub fn is_given(&self) -> bool {
        matches!(self.kind, Kind::Given(_))
    }

    /// The time that the daemon may take, where the limit is a fixed one.
    pub fn left(&self) -> Option<Duration> {
        let (Kind::Given(length) | Kind::Usual(length)) = self.kind else { return None };
        Some(
            length.saturating_sub(
                self.state.borrow().since.map_or(Duration::ZERO, |it| it.elapsed()),
            ),
        )
    }

    /// Tells the clock that work has moved on.
    pub fn progressed(&self) {
        if matches!(self.kind, Kind::Idle(_)) {
            self.state.send_modify(|state| state.since = state.since.map(|_| Instant::now()));
        }
    }

    /// Moves a default limit, as the daemon has moved its own.
    pub fn extend(&self, extra: Duration) {
        if matches!(self.kind, Kind::Usual(_)) {
            self.state.send_modify(|state| state.since = state.since.map(|since| since + extra));
        }
    }

    /// Waits for something slow that is not `wa`'s work, such as a person. A default limit then starts anew.
    pub async fn paused<T>(&self, wait: impl Future<Output = T>) -> T {
        if self.is_given() {
            return wait.await;
        }
        self.state.send_modify(|state| state.since = None);
        let outcome = wait.await;
        self.state.send_modify(|state| state.since = Some(Instant::now()));
        outcome
    }

    /// Marks a call to the daemon as under way, until the turn is dropped.
    pub(crate) fn turn(self: &Arc<Self>) -> Turn {
        self.state.send_modify(|state| state.calls += 1);
        Turn(self.clone())
    }

    pub async fn expired(&self) -> Error {
        let mut changes = self.state.subscribe();
        loop {
            let state = *changes.borrow_and_update();
            let length = match self.kind {
                Kind::None => None,
                Kind::Idle(length) if state.calls > 0 => Some(length + GRACE),
                Kind::Idle(length) => Some(length),
                Kind::Given(length) | Kind::Usual(length) if state.calls > 0 => {
                    Some(length + GRACE)
                }
                Kind::Given(length) | Kind::Usual(length) => Some(length),
            };
            let deadline = state.since.zip(length).map(|(since, length)| since + length);
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    return self.error();
                }
            }
        }
    }

    pub fn error(&self) -> Error {
        let problem = match self.kind {
            Kind::Idle(length) => format!("Nothing moved for {}.", describe(length)),
            Kind::Given(length) | Kind::Usual(length) => {
                format!("The time limit of {} ran out.", describe(length))
            }
            Kind::None => "Time ran out.".to_owned(),
        };
        Error::new(Reason::TimedOut, format!("{problem} --timeout gives a command longer."))
    }
}

pub(crate) struct Turn(Arc<TimeLimit>);

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| state.calls -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lifetime_has_its_limit() {
        let limit = |lifetime, is_attended| TimeLimit::start(lifetime, None, is_attended).kind;
        assert!(limit(Lifetime::OneShot, true) == Kind::Usual(Duration::from_secs(30)));
        assert!(limit(Lifetime::Long, false) == Kind::Idle(Duration::from_secs(30)));
        assert!(limit(Lifetime::Link, false) == Kind::Usual(Duration::from_secs(300)));
        assert!(limit(Lifetime::Link, true) == Kind::None);
        assert!(limit(Lifetime::Persistent, false) == Kind::None);
    }

    #[tokio::test]
    async fn progress_gives_long_work_its_whole_time_again() {
        let length = Duration::from_millis(50);
        let clock =
            TimeLimit { kind: Kind::Idle(length), ..TimeLimit::start(Lifetime::Long, None, true) };
        clock.expired().await;
        let moved = Instant::now();
        clock.progressed();
        assert!(clock.expired().await.is(Reason::TimedOut) && moved.elapsed() >= length);
    }

    #[tokio::test]
    async fn only_a_default_limit_is_extended() {
        let length = Duration::from_millis(10);
        for (kind, expires) in [(Kind::Usual(length), false), (Kind::Given(length), true)] {
            let clock = TimeLimit { kind, ..TimeLimit::start(Lifetime::Link, None, false) };
            clock.extend(Duration::from_secs(600));
            let expiry = tokio::time::timeout(length * 10, clock.expired()).await;
            assert_eq!(expiry.is_ok(), expires);
        }
    }

    #[tokio::test]
    async fn neither_progress_nor_a_pause_extends_a_given_limit() {
        let clock = TimeLimit::start(Lifetime::Long, Some(Duration::from_millis(20)), true);
        let busy = clock.paused(async {
            loop {
                clock.progressed();
                tokio::task::yield_now().await;
            }
        });
        let error =
            tokio::select! { error = clock.expired() => error, () = busy => unreachable!() };
        assert!(error.is(Reason::TimedOut));
    }
}
