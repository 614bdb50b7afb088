//! When a request ends, and what happens around that moment. No other code keeps a request's time.
//!
//! A request ends when its time is up, its caller goes away, its grant ends or the daemon stops.
//!
//! | When | What | Through |
//! |---|---|---|
//! | 25 ms before the limit | A wait with an error of its own ends, so that this error is given. | [`Deadline::patience`] |
//! | The end | A read is dropped, and so is a write that has not been dispatched. | [`Deadline::bounded`] |
//! | The limit, or 2 s after another end | A dispatched write stops waiting for the server, and records an unknown outcome. | [`Deadline::out_of_patience`] |
//! | 50 ms after the limit | If a slow disk holds up that record, the caller is answered without it. | [`Deadline::overdue`] |

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use wa_common::{Error, Reason, Result, locked};
use wa_proto::v1::{Call, Lifetime};
use wa_proto::{Command, Span};

use crate::{ActiveGrant, Caller};

pub(crate) const ONE_SHOT_LIMIT: Duration = Duration::from_secs(30);
const HEAD_START: Duration = Duration::from_millis(25);
const ACK_GRACE: Duration = Duration::from_secs(2);
const LAST_WORD: Duration = Duration::from_millis(50);

pub struct Deadline {
    limit: Mutex<Option<Instant>>,
    origin: Origin,
    is_write: bool,
    caller_gone: CancellationToken,
    grant: Option<Arc<ActiveGrant>>,
    daemon_stopping: CancellationToken,
}

/// Who chose the limit.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// Progress starts it anew.
    Daemon,
    /// The client's default, which does not count a person's work.
    Client,
    /// `--timeout`, which nothing moves.
    User,
}

impl Deadline {
    pub fn start(
        command: &Command,
        call: &Call,
        caller: &Caller,
        daemon_stopping: CancellationToken,
    ) -> Self {
        let origin = match call.timeout {
            None => Origin::Daemon,
            Some(_) if call.timeout_is_default => Origin::Client,
            Some(_) => Origin::User,
        };
        let standard = (command.lifetime == Lifetime::OneShot).then_some(ONE_SHOT_LIMIT);
        let length = call.timeout.map(Span::duration).or(standard);
        Self {
            limit: Mutex::new(length.map(|length| Instant::now() + length)),
            origin,
            is_write: command.is_write(),
            caller_gone: caller.gone.clone(),
            grant: caller.grant.clone(),
            daemon_stopping,
        }
    }

    /// How long a wait may last and still leave time for an answer.
    pub fn time_left(&self) -> Option<Duration> {
        Some(self.limit()?.saturating_duration_since(Instant::now() + HEAD_START))
    }

    /// The same, for a wait of at most `usual`.
    pub fn patience(&self, usual: Duration) -> Duration {
        usual.min(self.time_left().unwrap_or(usual))
    }

    /// When a transfer's waits must end, unless its progress moves the limit.
    pub fn of_transfer(&self) -> Option<Instant> {
        let left = self.time_left().filter(|_| self.origin != Origin::Daemon)?;
        Some(Instant::now() + left)
    }

    pub fn note_progress(&self) {
        if self.origin == Origin::Daemon
            && let Some(limit) = &mut *locked(&self.limit)
        {
            *limit = Instant::now() + ONE_SHOT_LIMIT;
        }
    }

    /// Allows for a person's work, unless the user chose the limit.
    pub fn extend_default(&self, extra: Duration) {
        if self.origin != Origin::User
            && let Some(limit) = &mut *locked(&self.limit)
        {
            *limit += extra;
        }
    }

    pub fn check_grant(&self) -> Result<()> {
        self.grant.as_ref().map_or(Ok(()), |grant| grant.check())
    }

    /// Fails if the request has ended.
    pub fn check(&self) -> Result<()> {
        self.check_grant()?;
        if self.caller_gone.is_cancelled() {
            return Err(Error::new(Reason::Cancelled, "The caller went away."));
        }
        if self.daemon_stopping.is_cancelled() {
            return Err(Error::daemon_stopping());
        }
        if self.limit().is_none_or(|limit| Instant::now() < limit) {
            return Ok(());
        }
        let message = if self.is_write {
            "The time limit ran out, and nothing was sent. Try again, or raise --timeout."
        } else {
            "The time limit ran out. Raise --timeout."
        };
        Err(Error::new(Reason::TimedOut, message))
    }

    /// Completes at the end of the request.
    pub async fn ended(&self) -> Error {
        loop {
            tokio::select! {
                () = self.caller_gone.cancelled() => {}
                () = self.daemon_stopping.cancelled() => {}
                () = self.limit_passed() => {}
                () = self.grant_ended() => {}
            }
            if let Err(end) = self.check() {
                return end;
            }
        }
    }

    /// Runs `work` until the request ends.
    pub async fn bounded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = work => outcome,
            end = self.ended() => Err(end),
        }
    }

    /// Completes when a dispatched write has waited long enough for the server.
    pub async fn out_of_patience(&self) {
        let abandoned = async {
            self.ended().await;
            sleep(ACK_GRACE).await;
        };
        tokio::select! {
            () = sleep(self.time_left().unwrap_or(ONE_SHOT_LIMIT)) => {}
            () = abandoned => {}
        }
    }

    /// Completes when a write that may have happened is late with its own answer. One that has not
    /// left by the limit never will, and its task is about to say so.
    pub async fn overdue(&self, may_have_happened: impl Fn() -> bool) {
        self.limit_passed().await;
        loop {
            sleep(LAST_WORD).await;
            if may_have_happened() {
                return;
            }
        }
    }

    fn limit(&self) -> Option<Instant> {
        *locked(&self.limit)
    }

    async fn grant_ended(&self) {
        match &self.grant {
            Some(grant) => grant.ended().await,
            None => std::future::pending().await,
        }
    }

    async fn limit_passed(&self) {
        // It can move meanwhile.
        while let Some(limit) = self.limit() {
            if limit <= Instant::now() {
                return;
            }
            sleep_until(limit).await;
        }
        std::future::pending().await
    }
}
