//! A message from Enter until WhatsApp or the outbox has it.

use serde_json::{Value, json};
use wa_common::{Error, OperationId, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{Connection, Outcome, ShowSendRequest};

use super::app::{App, Focus};
use super::link::Order;
use super::typed::{Composer, Purpose, Typed};
use crate::job::Question;

#[derive(Clone, PartialEq)]
pub enum State {
    /// It waits for the one before it.
    Pending,
    UnderWay,
    /// Shown until the conversation has its message.
    Sent {
        id: String,
    },
    Unknown,
    Refused(String),
}

pub struct Attempt {
    pub typed: Typed,
    pub state: State,
    queues: bool,
    is_confirmed: bool,
    /// The hourly limit has stopped it.
    is_limited: bool,
    /// An earlier try may have worked, whatever becomes of this one.
    is_in_doubt: bool,
}

impl Attempt {
    /// From an earlier run, which ended before it knew. The journal is asked.
    pub fn left_over(typed: Typed) -> Self {
        Self {
            typed,
            state: State::Unknown,
            queues: false,
            is_confirmed: false,
            is_limited: false,
            is_in_doubt: false,
        }
    }

    pub fn id(&self) -> &str {
        self.typed.operation_id.as_deref().unwrap_or_default()
    }

    fn order(&self) -> Order {
        let Typed { chat, text, files, purpose, .. } = &self.typed;
        let text = Some(text).filter(|text| !text.trim().is_empty());
        let mut order = match purpose {
            Purpose::Edit { id, .. } => {
                Order::new(rpc::MessagesEdit, json!({ "chat": chat, "id": id, "text": text }))
            }
            Purpose::New | Purpose::Reply { .. } => Order::new(
                rpc::MessagesSend,
                json!({
                    "chat": chat,
                    "text": text,
                    "file": files.first(),
                    "more_files": files.get(1..).filter(|more| !more.is_empty()),
                    "queue": self.queues,
                }),
            ),
        };
        if let Purpose::Reply { id, .. } = purpose {
            order.arguments.insert("reply_to".to_owned(), json!(id));
        }
        self.id().clone_into(&mut order.call.operation_id);
        if self.is_confirmed { order.confirmed() } else { order }
    }

    pub fn can_queue(&self) -> bool {
        !matches!(self.typed.purpose, Purpose::Edit { .. })
    }
}

impl App {
    pub fn submit(&mut self) {
        if self.composer.typed().is_empty() {
            return;
        }
        let typed = Typed {
            operation_id: Some(OperationId::generate().to_string()),
            ..self.composer.take()
        };
        self.keep_attempt(&typed);
        let mut attempt = Attempt { state: State::Pending, ..Attempt::left_over(typed) };
        let is_offline =
            matches!(self.connection(), Some(Connection::Offline | Connection::Connecting));
        // It must not overtake what waits there.
        let has_queue = self.waiting.outbox.iter().any(|entry| {
            self.conversation.is_of(&entry.chat_id)
                && entry.state() == Outcome::Queued
                && entry.send_at.is_none()
        });
        attempt.queues = attempt.can_queue() && (is_offline || has_queue);
        self.attempts.push(attempt);
        self.go_to_end();
    }

    fn keep_attempt(&mut self, typed: &Typed) {
        if let Err(cause) = self.shelf.keep(typed) {
            self.complain(format!("The message cannot be saved, so do not quit yet: {cause}."));
        }
    }

    pub fn attempt(&mut self, id: &str) -> Option<&mut Attempt> {
        self.attempts.iter_mut().find(|attempt| attempt.id() == id)
    }

    /// One at a time in each chat, so that they keep their order.
    pub fn send_next(&mut self) {
        for index in 0..self.attempts.len() {
            let attempt = &self.attempts[index];
            let is_busy = |other: &Attempt| {
                other.state == State::UnderWay && other.typed.chat == attempt.typed.chat
            };
            if attempt.state != State::Pending || self.attempts.iter().any(is_busy) {
                continue;
            }
            let id = attempt.id().to_owned();
            let sending = self.link.perform(attempt.order());
            self.attempts[index].state = State::UnderWay;
            self.after(sending, move |app, outcome| app.conclude(&id, outcome));
        }
    }

    fn conclude(&mut self, id: &str, outcome: Result<Value>) {
        let Some(attempt) = self.attempt(id) else { return };
        let error = match outcome {
            Ok(envelope) => {
                let message = envelope["item"]["message"]["id"].as_str().unwrap_or_default();
                attempt.state = State::Sent { id: message.to_owned() };
                let typed = attempt.typed.clone();
                self.unshelve(&typed);
                self.forget_sent();
                self.conversation_refresh.want();
                return self.waiting.refresh.want();
            }
            Err(error) => error,
        };
        if attempt.is_in_doubt || is_in_doubt(&error) {
            attempt.state = State::Unknown;
            return self.waiting.refresh.want();
        }
        attempt.state = State::Refused(error.message().to_owned());
        let may_wait = attempt.can_queue() && !attempt.queues;
        let chat = attempt.typed.chat.clone();
        if let Some(question) = Question::of(&error) {
            let id = id.to_owned();
            self.offer(&question.text, "says yes", move |app| {
                if let Some(attempt) = app.attempt(&id) {
                    attempt.is_confirmed = true;
                    let queues = attempt.queues;
                    app.try_again(&id, queues);
                }
            });
        } else if error.is(Reason::HourlyLimit) && may_wait {
            let deed = "puts what it stopped into the outbox, which sends it as soon as it may";
            if let Some(attempt) = self.attempt(id) {
                attempt.is_limited = true;
            }
            self.offer("The hourly limit is reached.", deed, |app| {
                let limited = app.attempts.iter().filter(|attempt| attempt.is_limited);
                for id in limited.map(|attempt| attempt.id().to_owned()).collect::<Vec<_>>() {
                    app.try_again(&id, true);
                }
            });
        } else if !self.conversation.is_of(&chat) {
            self.complain(format!("A message in another chat was not sent. {}", error.message()));
        }
    }

    pub fn try_again(&mut self, id: &str, queues: bool) {
        if let Some(attempt) = self.attempt(id)
            && matches!(attempt.state, State::Unknown | State::Refused(_))
        {
            attempt.is_in_doubt = attempt.state == State::Unknown;
            attempt.is_limited = false;
            attempt.queues = queues && attempt.can_queue();
            attempt.state = State::Pending;
            self.go_to_end();
        }
    }

    pub fn discard(&mut self, id: &str) -> Option<Typed> {
        let is_idle =
            |it: &Attempt| it.id() == id && matches!(it.state, State::Unknown | State::Refused(_));
        let typed = self.attempts.remove(self.attempts.iter().position(is_idle)?).typed;
        self.unshelve(&typed);
        self.go_to_end();
        Some(typed)
    }

    /// Only what certainly did not leave, since it gets a new operation id.
    pub fn take_back(&mut self, id: &str) {
        if !self.attempt(id).is_some_and(|attempt| matches!(attempt.state, State::Refused(_))) {
            return self.complain(
                "It may have arrived, so it cannot be changed. Try again, or discard it.",
            );
        }
        if !self.composer.typed().is_empty() {
            return self.complain("The text box is not empty. Send or clear that first.");
        }
        if let Some(typed) = self.attempt(id).map(|attempt| attempt.typed.clone()) {
            self.composer = Composer::of(typed);
            self.keep_typed();
            self.discard(id);
            self.focus = Focus::TextBox;
        }
    }

    fn unshelve(&mut self, typed: &Typed) {
        // If it stays, the next run asks the journal about it.
        self.shelf.remove(typed).ok();
    }

    pub fn forget_sent(&mut self) {
        let conversation = &self.conversation;
        self.attempts.retain(|attempt| match &attempt.state {
            State::Sent { id } => {
                let is_shown =
                    conversation.message(id).is_some() || id.is_empty() || !attempt.can_queue();
                conversation.is_of(&attempt.typed.chat)
                    && conversation.selected.is_none()
                    && !is_shown
            }
            _ => true,
        });
    }

    /// A late receipt, or the journal alone, can tell what became of them.
    pub fn settle_unknown(&mut self) {
        let unknown = self.attempts.iter().filter(|attempt| attempt.state == State::Unknown);
        for id in unknown.map(|attempt| attempt.id().to_owned()).collect::<Vec<_>>() {
            let request = ShowSendRequest { id: id.clone(), call: None };
            self.after(self.link.read(rpc::SendsShow, request), move |app, answer| {
                let outcome = match answer {
                    Ok(answer) => answer.item.unwrap_or_default().outcome(),
                    Err(error) if error.is(Reason::OperationNotFound) => Outcome::Failed,
                    Err(_) => return,
                };
                let Some(attempt) = app.attempt(&id).filter(|it| it.state == State::Unknown) else {
                    return;
                };
                match outcome {
                    Outcome::Failed | Outcome::Refused => {
                        attempt.state = State::Refused("It never left.".to_owned())
                    }
                    Outcome::Unspecified | Outcome::Reserved | Outcome::OutcomeUnknown => {}
                    // WhatsApp has it, or the outbox.
                    _ => {
                        let typed = attempt.typed.clone();
                        app.unshelve(&typed);
                        app.attempts.retain(|attempt| attempt.id() != id);
                    }
                }
            });
        }
    }

    /// What to say of the messages that are not through, when the screen closes.
    pub fn farewell(&self) -> Option<String> {
        let open =
            self.attempts.iter().filter(|it| !matches!(it.state, State::Sent { .. })).count();
        (open > 0).then(|| {
            format!("Not known to be sent: {open}. `wa chat` shows each again, in its chat.")
        })
    }
}

/// A daemon that went, or time that ran out, says nothing about a write that it had been given.
fn is_in_doubt(error: &Error) -> bool {
    error.is_any(Reason::IN_DOUBT)
        || error.is_any(&[Reason::Crashed, Reason::QueueBusy])
        || error.details().contains_key("outcome")
}
