//! What the people who were asked are told later: replies, reminders, and that a question is closed.

use super::gate::Asked;
use super::reply;
use super::scope::{Fate, Scope};

/// Two programs that answer each other must not use up the hourly limit.
const MAX_FOLLOW_UPS: usize = 10;
pub const MAX_REMINDERS: usize = 5;

/// A message to the chat of a question. It is stored with the change that calls for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub operation: String,
    /// The question's operation, which gives the chat and the message to quote.
    pub question: String,
    pub text: String,
    /// The asking runner's terms.
    pub yes: bool,
    pub permissions: Vec<String>,
}

impl Scope {
    /// Replies to someone's answer.
    pub fn follow_up(&mut self, step: &str, text: String) {
        let operation = self.fresh_operation(step);
        if let Some(asked) = self.asked_mut(step).filter(|it| it.follow_ups.len() < MAX_FOLLOW_UPS)
        {
            asked.follow_ups.push(operation.clone());
            self.add_notice(step, operation, text);
        }
    }

    /// Puts the question again, so that an answer to the reminder counts too.
    pub fn remind(&mut self, step: &str) {
        let Some(gate) = self.step(step).and_then(|step| step.gate.as_ref()) else { return };
        let how = reply::instructions(&gate.schema);
        let text = format!("{}\n\nThis is still open. {how}", gate.question);
        let operation = self.fresh_operation(step);
        if self.was_asked(step)
            && let Some(asked) = self.asked_mut(step)
        {
            asked.reminders.push(operation.clone());
            self.add_notice(step, operation, text);
        }
    }

    pub fn tell_closed(&mut self, step: &str, text: &str) {
        if self.was_asked(step) {
            self.add_notice(step, self.fresh_operation(step), text.to_owned());
        }
    }

    fn was_asked(&self, step: &str) -> bool {
        self.step(step).is_some_and(|step| step.write.fate != Fate::NeverLeft)
    }

    fn asked_mut(&mut self, step: &str) -> Option<&mut Asked> {
        self.step_mut(step).gate.as_mut()?.asked.as_mut()
    }

    fn add_notice(&mut self, step: &str, operation: String, text: String) {
        let question = self.step_mut(step).operation.clone();
        if let Some(question) = question
            && let Some(Asked { yes, permissions, .. }) = self.asked_mut(step).cloned()
        {
            self.notices.push(Notice { operation, question, text, yes, permissions });
        }
    }
}
