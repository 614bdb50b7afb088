//! One write in the journal, and the rules by which its outcome changes.

use prost::Message;
use wa_common::{Error, OperationId, Reason};
use wa_proto::Time;
use wa_proto::v1::{self, Delivery, Outcome};
use wad_archive::ids::{ChatId, MessageId};

use crate::GrantRef;
use crate::queue::EntryKind;

/// What an operation id is bound to.
#[derive(Clone, Debug)]
pub struct Binding {
    pub id: OperationId,
    /// The command, with dots.
    pub kind: String,
    pub chats: Vec<ChatId>,
    /// A salted hash of the other arguments.
    pub fingerprint: Vec<u8>,
    /// The id for its message, should it not have one yet.
    pub message_id: Option<MessageId>,
    pub meant_message: Option<String>,
    pub grant: Option<GrantRef>,
}

/// The stored form: a tag is never reused. It holds no text.
#[derive(Clone, PartialEq, Message)]
pub struct Operation {
    #[prost(string, tag = "1")]
    pub id: String,
    /// Its place in the journal.
    #[prost(uint64, tag = "2")]
    pub seq: u64,
    #[prost(int64, tag = "3")]
    pub at_ms: i64,
    #[prost(string, tag = "4")]
    pub kind: String,
    #[prost(string, repeated, tag = "5")]
    pub chats: Vec<String>,
    #[prost(bytes = "vec", tag = "6")]
    pub fingerprint: Vec<u8>,
    #[prost(string, optional, tag = "7")]
    pub message_id: Option<String>,
    #[prost(enumeration = "Outcome", tag = "8")]
    pub outcome: i32,
    #[prost(string, optional, tag = "9")]
    pub reason: Option<String>,
    #[prost(enumeration = "Delivery", tag = "10")]
    pub delivery: i32,
    /// How often it was handed to the engine.
    #[prost(uint32, tag = "11")]
    pub attempts: u32,
    /// How many of those have had no answer. While there is one, it may have happened.
    #[prost(uint32, tag = "12")]
    pub unanswered: u32,
    /// When it took its slots of the hourly limit, in the journal's time.
    #[prost(int64, optional, tag = "13")]
    pub counted_at_ms: Option<i64>,
    /// What its handler needs to give the same answer again: ids and codes.
    #[prost(bytes = "vec", tag = "14")]
    pub memo: Vec<u8>,
    #[prost(message, optional, tag = "15")]
    pub grant: Option<GrantRef>,
    /// Set for good once the outbox has taken it.
    #[prost(enumeration = "EntryKind", optional, tag = "16")]
    pub queued_as: Option<i32>,
    /// It waits in the outbox, so a failed attempt is not its end.
    #[prost(bool, tag = "17")]
    pub is_waiting: bool,
    /// Other messages go ahead of the one with its id, and may have arrived though that is refused.
    #[prost(bool, tag = "18")]
    pub is_series: bool,
    /// The id that `last`, or an ending, stood for at the first try.
    #[prost(string, optional, tag = "19")]
    pub meant_message: Option<String>,
}

impl Operation {
    pub fn new(binding: &Binding, seq: u64, at_ms: i64) -> Self {
        Self {
            id: binding.id.to_string(),
            seq,
            at_ms,
            kind: binding.kind.clone(),
            chats: binding.chats.iter().map(ChatId::to_string).collect(),
            fingerprint: binding.fingerprint.clone(),
            message_id: binding.message_id.as_ref().map(MessageId::to_string),
            meant_message: binding.meant_message.clone(),
            grant: binding.grant.clone(),
            ..Self::default()
        }
    }

    /// The chat of a write that has exactly one, as a message does.
    pub fn chat_id(&self) -> ChatId {
        ChatId::stored(self.chats.first().map_or("", String::as_str))
    }

    pub fn is_sent(&self) -> bool {
        self.outcome() == Outcome::Sent
    }

    /// Whether it left, and nobody knows what became of it.
    pub fn is_in_doubt(&self) -> bool {
        self.unanswered > 0 && !self.is_sent()
    }

    /// Whether someone, or the clock, took it out of the outbox before it left.
    pub fn is_withdrawn(&self) -> bool {
        matches!(self.outcome(), Outcome::Cancelled | Outcome::Rejected | Outcome::Expired)
    }

    /// What may have reached one chat stays bound to that one.
    pub(super) fn rebind(&mut self, binding: &Binding) {
        if !self.is_in_doubt() && !self.is_sent() {
            self.grant.clone_from(&binding.grant);
            self.chats = binding.chats.iter().map(ChatId::to_string).collect();
        }
    }

    pub(super) fn enqueue(&mut self, kind: EntryKind) {
        self.queued_as = Some(kind.into());
        self.is_waiting = true;
        if !self.is_in_doubt() && !self.is_sent() {
            self.set_outcome(if kind == EntryKind::Draft {
                Outcome::Draft
            } else {
                Outcome::Queued
            });
            self.reason = None;
        }
    }

    pub(super) fn approve(&mut self) {
        if self.outcome() == Outcome::Draft {
            self.set_outcome(Outcome::Queued);
        }
    }

    pub(super) fn dequeue(&mut self, outcome: Outcome, reason: Option<&str>) {
        self.is_waiting = false;
        if self.is_sent() {
            return;
        }
        if self.is_in_doubt() {
            self.set_outcome(Outcome::OutcomeUnknown);
            self.reason.get_or_insert_with(|| Reason::OutcomeUnknown.id().to_owned());
        } else {
            self.set_outcome(outcome);
            self.reason = reason.map(str::to_owned);
        }
    }

    pub(super) fn reserve(&mut self) {
        if !self.is_sent() && !self.is_in_doubt() {
            self.set_outcome(Outcome::Reserved);
            self.reason = None;
        }
    }

    pub(super) fn dispatch(&mut self) {
        self.attempts += 1;
        self.unanswered += 1;
    }

    /// The server or a recipient confirmed it. Nothing undoes that.
    pub(super) fn confirm(&mut self, delivery: Delivery) {
        self.set_outcome(Outcome::Sent);
        self.reason = None;
        if self.message_id.is_some() {
            self.set_delivery(self.delivery().max(delivery));
        }
    }

    /// An attempt ended with `error`. If it had been dispatched, any error but an unknown outcome
    /// is the server's no.
    pub(super) fn fail(&mut self, error: &Error, dispatched: bool) {
        if self.is_sent() || self.is_withdrawn() {
            return;
        }
        let is_silence = error.is_any(Reason::IN_DOUBT) || error.is(Reason::Crashed);
        if dispatched && !is_silence {
            self.unanswered = self.unanswered.saturating_sub(1);
        }
        if self.is_in_doubt() {
            self.set_outcome(Outcome::OutcomeUnknown);
            if is_silence || self.reason.is_none() {
                self.reason = Some(error.reason().to_owned());
            }
            return;
        }
        let was_refused = error.is_any(Reason::FROM_GUARDS) && !dispatched;
        self.set_outcome(match (self.is_waiting, was_refused) {
            (true, _) if self.outcome() == Outcome::Draft => Outcome::Draft,
            (true, _) => Outcome::Queued,
            (false, true) => Outcome::Refused,
            (false, false) => Outcome::Failed,
        });
        self.reason = Some(error.reason().to_owned());
    }

    /// The daemon died while it was open, or its end could not be stored.
    pub(super) fn interrupt(&mut self) {
        let reason =
            if self.is_in_doubt() { Reason::StoppedMidWrite } else { Reason::EngineStopped };
        self.fail(&Error::new(reason, ""), false);
    }

    pub fn shown(&self) -> v1::Operation {
        v1::Operation {
            operation_id: self.id.clone(),
            at: Some(Time::from_seconds(self.at_ms / 1000)),
            kind: self.kind.clone(),
            chat_id: self.chats.first().cloned(),
            message_id: self.message_id.clone(),
            outcome: self.outcome,
            reason: self.reason.clone(),
            delivery: self.delivery,
            attempts: self.attempts,
            grant: self.grant.as_ref().map(|grant| grant.name.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// How one attempt goes.
    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Fate {
        Refused,
        Offline,
        KilledEarly,
        KilledLate,
        Nacked,
        AckLost,
        Acked,
    }

    fn attempt(operation: &mut Operation, fate: Fate) {
        let error = |reason| Error::new(reason, "");
        if fate == Fate::Refused {
            return operation.fail(&error(Reason::HourlyLimit), false);
        }
        operation.reserve();
        if !matches!(fate, Fate::Offline | Fate::KilledEarly) {
            operation.dispatch();
        }
        match fate {
            Fate::Refused | Fate::Offline => operation.fail(&error(Reason::Unreachable), false),
            Fate::KilledEarly | Fate::KilledLate => operation.interrupt(),
            Fate::Nacked => operation.fail(&error(Reason::MessageRejected), true),
            Fate::AckLost => operation.fail(&error(Reason::OutcomeUnknown), true),
            Fate::Acked => operation.confirm(Delivery::Accepted),
        }
    }

    proptest! {
        #![proptest_config(wa_seeded::config(512))]

        #[test]
        fn the_outcome_claims_no_more_than_is_known(fates in prop::collection::vec(
            prop::sample::select(vec![
                Fate::Refused, Fate::Offline, Fate::KilledEarly, Fate::KilledLate, Fate::Nacked,
                Fate::AckLost, Fate::Acked,
            ]),
            1..6,
        )) {
            let mut operation = Operation::default();
            for &fate in fates.iter() { attempt(&mut operation, fate); }
            let expected = if fates.contains(&Fate::Acked) {
                Outcome::Sent
            } else if fates.contains(&Fate::AckLost) || fates.contains(&Fate::KilledLate) {
                Outcome::OutcomeUnknown
            } else if fates.last() == Some(&Fate::Refused) {
                Outcome::Refused
            } else {
                Outcome::Failed
            };
            prop_assert_eq!(operation.outcome(), expected);

            // In the outbox a failure is no end, and a cancel cannot call back what left.
            let mut queued = Operation::default();
            queued.enqueue(EntryKind::Message);
            for &fate in fates.iter() { attempt(&mut queued, fate); }
            let may_have_left = matches!(expected, Outcome::Sent | Outcome::OutcomeUnknown);
            prop_assert_eq!(queued.outcome(), if may_have_left { expected } else { Outcome::Queued });
            queued.dequeue(Outcome::Cancelled, None);
            attempt(&mut queued, Fate::Refused);
            prop_assert_eq!(queued.outcome(), if may_have_left { expected } else { Outcome::Cancelled });
        }
    }
}
