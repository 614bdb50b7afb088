//! Keeps the sends that wait for one chat in the order in which they came.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::watch;
use wad_archive::ids::ChatId;

#[derive(Default)]
pub struct Lines {
    /// Each waiting send's number and chat.
    waiting: watch::Sender<Vec<(u64, ChatId)>>,
    next_number: AtomicU64,
}

/// A send's place in its chat's line. Dropping it leaves the line.
pub struct PlaceInLine {
    waiting: watch::Sender<Vec<(u64, ChatId)>>,
    number: u64,
    chat: ChatId,
}

impl Lines {
    pub fn is_empty(&self, chat: &ChatId) -> bool {
        self.waiting.borrow().iter().all(|(_, other)| other != chat)
    }

    pub fn join(&self, chat: &ChatId) -> PlaceInLine {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        self.waiting.send_modify(|waiting| waiting.push((number, chat.clone())));
        PlaceInLine { waiting: self.waiting.clone(), number, chat: chat.clone() }
    }
}

impl PlaceInLine {
    /// Completes when all who came earlier have left the line.
    pub async fn turn(&self) {
        let is_first = |waiting: &Vec<(u64, ChatId)>| {
            let first = waiting.iter().find(|(_, chat)| *chat == self.chat);
            first.is_none_or(|(number, _)| *number == self.number)
        };
        // It fails only without a sender, and `self` has one.
        self.waiting.subscribe().wait_for(is_first).await.ok();
    }

    pub fn leave(&self) {
        self.waiting.send_modify(|waiting| waiting.retain(|(number, _)| *number != self.number));
    }
}

impl Drop for PlaceInLine {
    fn drop(&mut self) {
        self.leave();
    }
}
