//! Keeps scopes in the journal's file. An index by standing keeps finished scopes out of a scheduler's way.

use std::ops::Bound;
use std::sync::Arc;

use jiff::Timestamp;
use redb::{ReadTransaction, ReadableTable, WriteTransaction};
use tokio::task::block_in_place;
use wa_common::error::quoted;
use wa_common::step::step;
use wa_common::{Error, ProfileName, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{ScopeState, Ticket};
use wad_archive::store::{TxResult, decoded};
use wad_outbox::scopes::{AGENDA, SCOPES, SHELVES, SOURCES};
use wad_outbox::{Fence, Journal, Now, OPERATIONS, Operation, Outbox};

use super::definition::Definition;
use super::lease::lease_lost;
use super::scope::{Fate, Scope, Starter, Status, Write};
use super::{record, view};

/// How many scopes one transaction purges. Sends wait for no more than that.
const PURGE_BATCH: usize = 64;

type Bytes = &'static [u8];
/// The start in microseconds, and the id: the order of a list.
pub type ListKey = (i64, String);

/// The scopes of one profile that a caller sees.
#[derive(Clone)]
pub struct Scopes {
    pub profile: ProfileName,
    pub journal: Journal,
}

impl Scopes {
    fn shows(&self, scope: &Scope) -> bool {
        self.journal.shows(scope.starter.grant.as_ref())
    }
}

/// The shelf of a scope whose state can change without a write to it: by the clock, or by a receipt.
const UNSETTLED: ScopeState = ScopeState::Unspecified;

fn shelf_key(scope: &Scope) -> (u8, i64, &str) {
    let is_live = matches!(scope.status, Status::Running | Status::Blocked);
    let is_unsettled = scope.lease.is_some() || scope.steps.iter().any(|step| step.risk.is_some());
    let shelf = if is_live && is_unsettled { UNSETTLED } else { scope.state(scope.created_at) };
    (shelf as u8, scope.created_at.as_microsecond(), &scope.id)
}

/// A scope together with what the journal now says of its unfinished writes.
fn load(
    scopes: &impl ReadableTable<&'static str, Bytes>,
    operations: &impl ReadableTable<&'static str, Bytes>,
    id: &str,
    now: &Now,
) -> TxResult<Option<Scope>> {
    let Some(stored) = scopes.get(id)? else { return Ok(None) };
    let mut scope = record::decode(stored.value(), now.lease_skew())?;
    for step in scope.steps.iter_mut().filter(|step| step.result.is_none()) {
        let Some(id) = &step.operation else { continue };
        let Some(operation) = decoded::<Operation>(operations.get(id.as_str())?)? else { continue };
        let fate = if operation.is_sent() {
            Fate::Sent
        } else if operation.is_in_doubt() {
            Fate::Unknown
        } else {
            continue;
        };
        step.write = Write {
            fate,
            chat_id: operation.chats.into_iter().next(),
            message_id: operation.message_id,
        };
    }
    Ok(Some(scope))
}

fn load_for_reading(tx: &ReadTransaction, id: &str, now: &Now) -> TxResult<Option<Scope>> {
    load(&tx.open_table(SCOPES)?, &tx.open_table(OPERATIONS)?, id, now)
}

fn load_for_writing(tx: &WriteTransaction, id: &str, now: &Now) -> TxResult<Option<Scope>> {
    load(&tx.open_table(SCOPES)?, &tx.open_table(OPERATIONS)?, id, now)
}

fn save(tx: &WriteTransaction, scope: &Scope, now: &Now) -> TxResult<()> {
    let json = record::encode(scope, now.lease_skew())?;
    tx.open_table(SCOPES)?.insert(scope.id.as_str(), json.as_slice())?;
    tx.open_table(SHELVES)?.insert(shelf_key(scope), ())?;
    let mut agenda = tx.open_table(AGENDA)?;
    match scope.next_visit() {
        Some(time) => agenda.insert(scope.id.as_str(), time.as_millisecond())?,
        None => agenda.remove(scope.id.as_str())?,
    };
    Ok(())
}

/// The scopes that the daemon must look at, each with the time of day in milliseconds.
pub fn agenda(scopes: &Scopes) -> Result<Vec<(String, i64)>> {
    scopes.journal.scope_store().read(|tx| {
        let mut visits = Vec::new();
        for visit in tx.open_table(AGENDA)?.iter()? {
            let (id, at_ms) = visit?;
            visits.push((id.value().to_owned(), at_ms.value()));
        }
        Ok(visits)
    })
}

/// Up to `most` scopes in these states that `wanted` takes, newest first, from behind `after`.
pub fn select(
    scopes: &Scopes,
    states: &[ScopeState],
    after: Option<&ListKey>,
    most: usize,
    now: Timestamp,
    wanted: impl Fn(&Scope) -> bool,
) -> Result<Vec<(ListKey, Scope)>> {
    scopes.journal.scope_store().read(|tx| {
        let records = tx.open_table(SCOPES)?;
        let operations = tx.open_table(OPERATIONS)?;
        let shelves = tx.open_table(SHELVES)?;
        let (time, id) = after.map_or((i64::MAX, ""), |(time, id)| (*time, id));
        let clock = Now::read(tx)?;
        let mut found = Vec::new();
        for shelf in states.iter().chain([&UNSETTLED]).map(|&shelf| shelf as u8) {
            let enough = found.len() + most;
            let earlier =
                (Bound::Included((shelf, i64::MIN, "")), Bound::Excluded((shelf, time, id)));
            for entry in shelves.range(earlier)?.rev() {
                let (key, _) = entry?;
                let (_, time, id) = key.value();
                let scope = load(&records, &operations, id, &clock)?
                    .filter(|it| scopes.shows(it) && states.contains(&it.state(now)) && wanted(it));
                found.extend(scope.map(|scope| ((time, id.to_owned()), scope)));
                if found.len() == enough {
                    break;
                }
            }
        }
        found.sort_by(|(one, _), (other, _)| other.cmp(one));
        found.truncate(most);
        Ok(found)
    })
}

/// Deletes the scopes in these finished states that `wanted` takes, and gives their ids.
pub fn purge(
    scopes: &Scopes,
    states: &[ScopeState],
    wanted: impl Fn(&Scope) -> bool,
) -> Result<Vec<String>> {
    let journal = scopes.journal.scope_store();
    let mut finished = Vec::new();
    journal.read(|tx| {
        let shelves = tx.open_table(SHELVES)?;
        for shelf in states.iter().map(|&shelf| shelf as u8) {
            for entry in shelves.range((shelf, i64::MIN, "")..(shelf, i64::MAX, ""))? {
                finished.push(entry?.0.value().2.to_owned());
            }
        }
        Ok(())
    })?;
    let mut purged = Vec::new();
    for batch in finished.chunks(PURGE_BATCH) {
        journal.write(|tx| {
            let now = Now::mark(tx)?;
            for id in batch {
                let Some(scope) = load_for_writing(tx, id, &now)? else { continue };
                // It may have been resumed since.
                if scopes.shows(&scope)
                    && states.contains(&scope.state(now.wall()))
                    && wanted(&scope)
                {
                    tx.open_table(SHELVES)?.remove(shelf_key(&scope))?;
                    tx.open_table(SCOPES)?.remove(id.as_str())?;
                    tx.open_table(AGENDA)?.remove(id.as_str())?;
                    tx.open_table(SOURCES)?.remove(id.as_str())?;
                    purged.push(id.clone());
                }
            }
            Ok(())
        })?;
        scopes.journal.wake();
    }
    Ok(purged)
}

/// One scope, and the definition that it was started with.
pub struct StoredScope {
    pub scopes: Scopes,
    pub definition: Definition,
    /// As it was at the last read or write.
    pub scope: Scope,
}

impl StoredScope {
    pub fn find(scopes: &Scopes, id: &str) -> Result<Option<Self>> {
        scopes.journal.scope_store().read(|tx| {
            let scope = load_for_reading(tx, id, &Now::read(tx)?)?.filter(|it| scopes.shows(it));
            let sources = tx.open_table(SOURCES)?;
            let Some((scope, source)) = scope.zip(sources.get(id)?) else { return Ok(None) };
            Ok(Some(Self {
                scopes: scopes.clone(),
                definition: Definition::stored(source.value())?,
                scope,
            }))
        })
    }

    pub fn open(scopes: &Scopes, id: &str) -> Result<Self> {
        Self::find(scopes, id)?.ok_or_else(|| not_found(scopes, id))
    }

    /// Stores a new scope. `None` means that someone else has just taken its id.
    pub fn create(
        scopes: &Scopes,
        scope: Scope,
        definition: Definition,
        source: &str,
    ) -> Result<Option<Self>> {
        scopes.journal.scope_store().write(|tx| {
            let now = Now::mark(tx)?;
            if let Some(other) = load_for_writing(tx, &scope.id, &now)? {
                return if scopes.shows(&other) { Ok(None) } else { Err(taken(&scope.id).into()) };
            }
            tx.open_table(SOURCES)?.insert(scope.id.as_str(), source)?;
            save(tx, &scope, &now)?;
            Ok(Some(Self { scopes: scopes.clone(), definition, scope }))
        })
    }

    /// Changes the scope, all at once. If `change` fails, nothing is stored.
    ///
    /// `change` runs outside any transaction, since templates take their time. It runs again if
    /// someone else has changed the scope meanwhile, so it must have no other effect.
    pub fn update<T>(
        &mut self,
        change: impl Fn(&mut Scope, &Definition, Timestamp) -> Result<T>,
    ) -> Result<T> {
        self.update_with(|_| Ok(()), change)
    }

    /// The same, together with a write to another table.
    pub fn update_with<T>(
        &mut self,
        also: impl Fn(&WriteTransaction) -> TxResult<()>,
        change: impl Fn(&mut Scope, &Definition, Timestamp) -> Result<T>,
    ) -> Result<T> {
        let scopes = &self.scopes;
        let journal = scopes.journal.scope_store();
        loop {
            let (found, now) = journal.read(|tx| {
                let now = Now::read(tx)?;
                Ok((load_for_reading(tx, &self.scope.id, &now)?, now))
            })?;
            let before = found.filter(|found| found.incarnation == self.scope.incarnation);
            let before = before.ok_or_else(|| not_found(scopes, &self.scope.id))?;
            let mut scope = before.clone();
            let value = block_in_place(|| change(&mut scope, &self.definition, now.wall()))
                .map_err(|error| view::refusal(&scopes.profile, &scope, now.wall(), error))?;
            let is_stored = journal.write(|tx| {
                let current = load_for_writing(tx, &before.id, &now)?;
                let Some(current) = current.filter(|current| current.is_renewal_of(&before)) else {
                    return Ok(false);
                };
                if current.lease != before.lease && scope.lease.is_some() {
                    scope.lease.clone_from(&current.lease);
                }
                tx.open_table(SHELVES)?.remove(shelf_key(&current))?;
                save(tx, &scope, &now)?;
                Now::mark(tx)?;
                also(tx)?;
                Ok(true)
            })?;
            if is_stored {
                self.scope = scope;
                scopes.journal.wake();
                return Ok(value);
            }
        }
    }
}

/// Lets a write leave only while its ticket holds: as the current claim, or for a waiting gate.
pub fn fence(ticket: Ticket) -> Fence {
    Arc::new(move |tx| {
        let scope = load_for_writing(tx, &ticket.id, &Now::mark(tx)?)?
            .filter(|scope| scope.incarnation == ticket.incarnation)
            .ok_or_else(|| lease_lost(&quoted(&ticket.id), "purged"))?;
        if ticket.gate.is_empty() {
            scope.fence(&ticket)?;
        } else if !scope.pending_names().contains(&ticket.gate) {
            let problem = "The gate closed before its tool could write.";
            return Err(scope.about_gates(Reason::GateNotWaiting, problem).into());
        }
        Ok(())
    })
}

/// Who started the scope of a ticket.
pub fn starter(outbox: &Outbox, ticket: &Ticket) -> Result<Starter> {
    let scope = outbox.store().read(|tx| load_for_reading(tx, &ticket.id, &Now::read(tx)?))?;
    let scope = scope.filter(|scope| scope.incarnation == ticket.incarnation);
    Ok(scope.ok_or_else(|| lease_lost(&quoted(&ticket.id), "purged"))?.starter)
}

pub fn taken(id: &str) -> Error {
    let message = format!("Another caller has a scope named {id}. Give this run an id of its own.");
    Error::new(Reason::WorkflowConflict, message)
}

pub fn not_found(scopes: &Scopes, id: &str) -> Error {
    let list =
        step(Some(&scopes.profile), rpc::WorkflowsList, &["--finished"], "To see the scopes");
    Error::new(Reason::WorkflowNotFound, format!("There is no scope {}.", quoted(id))).next(list)
}
