//! Stops on writing, set when WhatsApp objects. They outlive the daemon.

use std::time::Duration;

use redb::{ReadableTable, TableDefinition};
use wa_common::time::describe;
use wa_common::{Error, Reason, Result};
use wa_proto::{Time, v1};

use super::{Now, Outbox};

const SLOW_DOWN_FOR: Duration = Duration::from_secs(15 * 60);

/// When each hold began and when it ends in the journal's time, by its reason.
pub const HOLDS: TableDefinition<&str, (i64, Option<i64>)> = TableDefinition::new("holds");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldKind {
    /// Holds every write.
    Ban,
    /// Holds counted writes.
    SlowDown,
    /// Holds counted writes to people who have not written to the account.
    Reachout,
}

impl HoldKind {
    pub const ALL: [Self; 3] = [Self::Ban, Self::SlowDown, Self::Reachout];

    fn reason(self) -> Reason {
        match self {
            Self::Ban => Reason::Banned,
            Self::SlowDown => Reason::SlowDown,
            Self::Reachout => Reason::ReachoutRestricted,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Hold {
    pub kind: HoldKind,
    /// Both as the time of day.
    since_ms: i64,
    until_ms: Option<i64>,
    left: Option<Duration>,
}

impl Hold {
    fn new(kind: HoldKind, (since_ms, until_ms): (i64, Option<i64>), now: &Now) -> Self {
        let left_ms = until_ms.map(|until| until.saturating_sub(now.steady_ms()).max(0));
        Self {
            kind,
            since_ms: since_ms.saturating_add(now.skew_ms()),
            until_ms: until_ms.map(|until| until.saturating_add(now.skew_ms())),
            left: left_ms.map(|left| Duration::from_millis(left.unsigned_abs())),
        }
    }

    pub fn error(&self) -> Error {
        let cause = match self.kind {
            HoldKind::Ban => "WhatsApp banned or locked the account, so every write is held",
            HoldKind::SlowDown => "WhatsApp asked the account to slow down, so sends are held",
            HoldKind::Reachout => "WhatsApp bars messages to people who have not written first",
        };
        let error = |end: &str| Error::new(self.kind.reason(), format!("{cause} {end}."));
        match self.left {
            Some(left) => error(&format!("for {}", describe(left))).retry_after(left),
            None => error("until `flood clear` lifts the hold"),
        }
    }

    pub fn shown(&self) -> v1::Hold {
        v1::Hold {
            reason: self.kind.reason().id().to_owned(),
            since: Some(Time::from_seconds(self.since_ms / 1000)),
            until: self.until_ms.map(|until| Time::from_seconds(until / 1000)),
        }
    }
}

impl Outbox {
    /// The holds in force, the widest first.
    pub fn holds(&self) -> Result<Vec<Hold>> {
        self.store.read(|tx| {
            let table = tx.open_table(HOLDS)?;
            let mut holds = Vec::new();
            for kind in HoldKind::ALL {
                let Some(times) = table.get(kind.reason().id())? else { continue };
                let hold = Hold::new(kind, times.value(), &Now::read(tx)?);
                if hold.left != Some(Duration::ZERO) {
                    holds.push(hold);
                }
            }
            Ok(holds)
        })
    }

    /// Sets the hold that WhatsApp's `objection` calls for, if any, and returns it.
    pub fn heed(&self, objection: &Error) -> Result<Option<Hold>> {
        let Some(kind) = HoldKind::ALL.into_iter().find(|kind| objection.is(kind.reason())) else {
            return Ok(None);
        };
        let least = (kind == HoldKind::SlowDown).then_some(SLOW_DOWN_FOR);
        let length = objection.stated_wait().max(least);
        let length_ms = length.map(|length| length.as_millis().try_into().unwrap_or(i64::MAX));
        self.store.write(|tx| {
            let now = Now::mark(tx)?;
            let since_ms = now.steady_ms();
            let times = (since_ms, length_ms.map(|length| since_ms.saturating_add(length)));
            tx.open_table(HOLDS)?.insert(kind.reason().id(), times)?;
            Ok(Some(Hold::new(kind, times, &now)))
        })
    }

    pub fn lift(&self, kinds: &[HoldKind]) -> Result<()> {
        self.store.write(|tx| {
            let mut table = tx.open_table(HOLDS)?;
            kinds.iter().try_for_each(|kind| Ok(table.remove(kind.reason().id()).map(drop)?))
        })
    }
}
