//! The stored form of a scope, as JSON. A field is never renamed, and a new one needs a default.
//!
//! It shares no type with the live scope or the API, so that those are free to change.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wa_common::Error;
use wa_proto::v1;
use wad_archive::store::{Abort, TxResult};
use wad_outbox::GrantRef;

use super::schema::Schema;
use super::{gate, notices, scope};

type Fields = Map<String, Value>;

#[derive(Serialize, Deserialize)]
struct Scope {
    id: String,
    workflow: String,
    incarnation: String,
    created_at: Timestamp,
    folder: String,
    input: Fields,
    status: Status,
    generation: u64,
    lease: Option<Lease>,
    steps: Vec<Step>,
    calls: Vec<Call>,
    fault: Option<Fault>,
    result: Option<Recorded>,
    #[serde(default)]
    read_through: Vec<String>,
    #[serde(default)]
    by_agent: bool,
    #[serde(default)]
    grant: Option<Grant>,
    #[serde(default)]
    detached: Option<Detached>,
    #[serde(default)]
    notices: Vec<Notice>,
}

#[derive(Serialize, Deserialize)]
struct Detached {
    yes: bool,
    allow_dangerous: bool,
    permissions: Vec<String>,
    time_zone: String,
    needs_runner: bool,
}

#[derive(Serialize, Deserialize)]
struct Notice {
    operation: String,
    question: String,
    text: String,
    yes: bool,
    permissions: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Grant {
    id: u64,
    name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Running,
    Blocked,
    Completed,
    Stalled,
    Failed,
    Cancelled,
}

#[derive(Serialize, Deserialize)]
struct Lease {
    runner: String,
    /// In the journal's time for leases.
    expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Step {
    name: String,
    attempts: u32,
    inputs: Option<Value>,
    operation: Option<String>,
    risk: Option<Risk>,
    gate: Option<Gate>,
    result: Option<Recorded>,
    chose: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Risk {
    UnderWay,
    Orphaned,
}

#[derive(Serialize, Deserialize)]
struct Gate {
    name: String,
    question: String,
    schema: Value,
    draft: Fields,
    answer: Option<Fields>,
    answered_by: Option<String>,
    asked: Option<Asked>,
    bound: Fields,
    #[serde(default)]
    given_by: BTreeMap<String, String>,
    #[serde(default)]
    deadline: Option<Timestamp>,
    #[serde(default)]
    has_expired: bool,
    #[serde(default)]
    next_reminder: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct Asked {
    from: Vec<String>,
    yes: bool,
    permissions: Vec<String>,
    follow_ups: Vec<String>,
    #[serde(default)]
    reminders: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Recorded {
    value: Value,
    at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Call {
    number: u32,
    gate: String,
    tool: String,
    action: String,
    inputs: Value,
    at: Timestamp,
    result: Option<Value>,
    failure: Option<Failure>,
}

#[derive(Serialize, Deserialize)]
struct Fault {
    step: String,
    failure: Failure,
    exit_code: u32,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    code: String,
    reason: String,
    message: String,
    details: Option<Value>,
    retry: Option<Retry>,
}

#[derive(Serialize, Deserialize)]
struct Retry {
    safe: bool,
    after_ms: Option<u64>,
}

/// `lease_skew` is the journal's, from [`wad_outbox::Now`].
pub fn encode(live: &scope::Scope, lease_skew: SignedDuration) -> TxResult<Vec<u8>> {
    let live = live.clone();
    let stored = Scope {
        id: live.id,
        workflow: live.workflow,
        incarnation: live.incarnation,
        created_at: live.created_at,
        folder: live.folder,
        input: live.input,
        status: match live.status {
            scope::Status::Running => Status::Running,
            scope::Status::Blocked => Status::Blocked,
            scope::Status::Completed => Status::Completed,
            scope::Status::Stalled => Status::Stalled,
            scope::Status::Failed => Status::Failed,
            scope::Status::Cancelled => Status::Cancelled,
        },
        generation: live.generation,
        lease: live.lease.map(|scope::Lease { runner, expires_at }| Lease {
            runner,
            expires_at: shifted(expires_at, -lease_skew),
        }),
        steps: live.steps.into_iter().map(Step::of).collect(),
        calls: live.calls.into_iter().map(Call::of).collect(),
        fault: live.fault.map(|scope::Fault { step, failure, exit_code }| Fault {
            step,
            failure: Failure::of(failure),
            exit_code,
        }),
        result: live.result.map(Recorded::of),
        read_through: live.read_through.into_iter().collect(),
        detached: live.detached.map(Detached::of),
        notices: live.notices.into_iter().map(Notice::of).collect(),
        by_agent: live.starter.is_agent,
        grant: live.starter.grant.map(|GrantRef { id, name }| Grant { id, name }),
    };
    Ok(serde_json::to_vec(&stored).map_err(Error::bug)?)
}

pub fn decode(json: &[u8], lease_skew: SignedDuration) -> TxResult<scope::Scope> {
    // serde's own words could quote the text of a message.
    let unreadable = |_| Abort::Corrupt("a scope cannot be read".to_owned());
    let stored: Scope = serde_json::from_slice(json).map_err(unreadable)?;
    Ok(scope::Scope {
        id: stored.id,
        workflow: stored.workflow,
        incarnation: stored.incarnation,
        created_at: stored.created_at,
        folder: stored.folder,
        input: stored.input,
        status: match stored.status {
            Status::Running => scope::Status::Running,
            Status::Blocked => scope::Status::Blocked,
            Status::Completed => scope::Status::Completed,
            Status::Stalled => scope::Status::Stalled,
            Status::Failed => scope::Status::Failed,
            Status::Cancelled => scope::Status::Cancelled,
        },
        generation: stored.generation,
        lease: stored.lease.map(|Lease { runner, expires_at }| scope::Lease {
            runner,
            expires_at: shifted(expires_at, lease_skew),
        }),
        steps: stored.steps.into_iter().map(Step::live).collect(),
        calls: stored.calls.into_iter().map(Call::live).collect(),
        fault: stored.fault.map(|Fault { step, failure, exit_code }| scope::Fault {
            step,
            failure: failure.live(),
            exit_code,
        }),
        result: stored.result.map(Recorded::live),
        read_through: stored.read_through.into_iter().collect(),
        detached: stored.detached.map(Detached::live),
        notices: stored.notices.into_iter().map(Notice::live).collect(),
        starter: scope::Starter {
            is_agent: stored.by_agent,
            grant: stored.grant.map(|Grant { id, name }| GrantRef { id, name }),
        },
    })
}

pub fn size_of_step(step: &scope::Step) -> usize {
    serde_json::to_vec(&Step::of(step.clone())).map_or(0, |json| json.len())
}

pub fn size_of_call(call: &scope::Call) -> usize {
    serde_json::to_vec(&Call::of(call.clone())).map_or(0, |json| json.len())
}

fn shifted(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(time)
}

impl Step {
    fn of(live: scope::Step) -> Self {
        let scope::Step { name, attempts, inputs, operation, write: _, risk, gate, result, chose } =
            live;
        let risk = risk.map(|risk| match risk {
            scope::Risk::UnderWay => Risk::UnderWay,
            scope::Risk::Orphaned => Risk::Orphaned,
        });
        let gate = gate.map(Gate::of);
        let result = result.map(Recorded::of);
        Self { name, attempts, inputs, operation, risk, gate, result, chose }
    }

    fn live(self) -> scope::Step {
        let Self { name, attempts, inputs, operation, risk, gate, result, chose } = self;
        let risk = risk.map(|risk| match risk {
            Risk::UnderWay => scope::Risk::UnderWay,
            Risk::Orphaned => scope::Risk::Orphaned,
        });
        let gate = gate.map(Gate::live);
        let result = result.map(Recorded::live);
        let write = scope::Write::default();
        scope::Step { name, attempts, inputs, operation, write, risk, gate, result, chose }
    }
}

impl Gate {
    fn of(live: gate::Gate) -> Self {
        Self {
            name: live.name,
            question: live.question,
            schema: live.schema.0,
            draft: live.draft,
            answer: live.answer,
            answered_by: live.answered_by,
            asked: live.asked.map(Asked::of),
            bound: live.bound,
            given_by: live.given_by,
            deadline: live.deadline,
            has_expired: live.has_expired,
            next_reminder: live.next_reminder,
        }
    }

    fn live(self) -> gate::Gate {
        gate::Gate {
            name: self.name,
            question: self.question,
            schema: Schema(self.schema),
            draft: self.draft,
            answer: self.answer,
            answered_by: self.answered_by,
            asked: self.asked.map(Asked::live),
            bound: self.bound,
            given_by: self.given_by,
            deadline: self.deadline,
            has_expired: self.has_expired,
            next_reminder: self.next_reminder,
        }
    }
}

impl Asked {
    fn of(live: gate::Asked) -> Self {
        let gate::Asked { from, yes, permissions, follow_ups, reminders } = live;
        Self { from, yes, permissions, follow_ups, reminders }
    }

    fn live(self) -> gate::Asked {
        let Self { from, yes, permissions, follow_ups, reminders } = self;
        gate::Asked { from, yes, permissions, follow_ups, reminders }
    }
}

impl Detached {
    fn of(live: scope::Detached) -> Self {
        let scope::Detached { yes, allow_dangerous, permissions, time_zone, needs_runner } = live;
        Self { yes, allow_dangerous, permissions, time_zone, needs_runner }
    }

    fn live(self) -> scope::Detached {
        let Self { yes, allow_dangerous, permissions, time_zone, needs_runner } = self;
        scope::Detached { yes, allow_dangerous, permissions, time_zone, needs_runner }
    }
}

impl Notice {
    fn of(live: notices::Notice) -> Self {
        let notices::Notice { operation, question, text, yes, permissions } = live;
        Self { operation, question, text, yes, permissions }
    }

    fn live(self) -> notices::Notice {
        let Self { operation, question, text, yes, permissions } = self;
        notices::Notice { operation, question, text, yes, permissions }
    }
}

impl Recorded {
    fn of(live: scope::Recorded) -> Self {
        Self { value: live.value, at: live.at }
    }

    fn live(self) -> scope::Recorded {
        scope::Recorded { value: self.value, at: self.at }
    }
}

impl Call {
    fn of(live: scope::Call) -> Self {
        let scope::Call { number, gate, tool, action, inputs, at, result, failure } = live;
        Self { number, gate, tool, action, inputs, at, result, failure: failure.map(Failure::of) }
    }

    fn live(self) -> scope::Call {
        let Self { number, gate, tool, action, inputs, at, result, failure } = self;
        let failure = failure.map(Failure::live);
        scope::Call { number, gate, tool, action, inputs, at, result, failure }
    }
}

impl Failure {
    fn of(live: v1::Failure) -> Self {
        Self {
            code: live.code,
            reason: live.reason,
            message: live.message,
            details: live.details.and_then(|details| details.value().ok()),
            retry: live.retry.map(|retry| Retry { safe: retry.safe, after_ms: retry.after_ms }),
        }
    }

    fn live(self) -> v1::Failure {
        v1::Failure {
            code: self.code,
            reason: self.reason,
            message: self.message,
            details: self.details.map(Into::into),
            retry: self.retry.map(|retry| v1::Retry { safe: retry.safe, after_ms: retry.after_ms }),
            ..v1::Failure::default()
        }
    }
}
