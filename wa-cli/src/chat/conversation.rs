//! The open chat: a window onto its messages, and the place in it.

use wa_common::Result;
use wa_proto::rpc;
use wa_proto::v1::{Chat, ChatRequest, ListMessagesRequest, Message, MessageContextRequest};

use super::app::page;
use super::blocks::{Block, Key};
use super::link::Link;

/// More than a tall terminal shows. Around a message, so many on each side.
const WINDOW: u32 = 50;
/// The window moves once the selection is this near its edge.
const MARGIN: usize = 15;

pub struct Window {
    asked_for: (String, Option<String>),
    chat: Chat,
    messages: Vec<Message>,
}

#[derive(Default)]
pub struct Conversation {
    pub chat: Chat,
    /// The id under which it was opened. A number's chat gets a LID later.
    opened_as: String,
    pub messages: Vec<Message>,
    pub is_loaded: bool,
    /// The message that the window lies around; `None` at the chat's end.
    anchor: Option<String>,
    /// The anchor around which `messages` were read.
    read_around: Option<String>,
    pub selected: Option<Key>,
    /// The row of the pane in which the selected block starts. A tall one can start above it.
    row: isize,
    /// The messages as they were last laid out, with the width.
    pub laid_out: Option<(u16, Vec<Block>)>,
    /// Each block's key and height, and the pane's height, when they were last drawn.
    heights: Vec<(Key, isize)>,
    pane: isize,
}

impl Conversation {
    pub fn of(chat: Chat) -> Self {
        Self { opened_as: chat.id.clone(), chat, ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        !self.chat.id.is_empty()
    }

    pub fn is_of(&self, chat: &str) -> bool {
        chat == self.chat.id || chat == self.opened_as
    }

    pub fn fetch(&self, link: &Link) -> impl Future<Output = Result<Window>> + Send + use<> {
        let link = link.clone();
        let asked_for = (self.opened_as.clone(), self.anchor.clone());
        async move {
            let (chat, anchor) = asked_for.clone();
            let shown = link.read(rpc::ChatsShow, ChatRequest { chat: chat.clone(), call: None });
            let list = async {
                let Some(id) = anchor else {
                    let request =
                        ListMessagesRequest { chat, paging: page(WINDOW), ..Default::default() };
                    return link.read(rpc::MessagesList, request).await;
                };
                let (before, after) = (Some(WINDOW), Some(WINDOW));
                let request =
                    MessageContextRequest { chat, id, before, after, ..Default::default() };
                link.read(rpc::MessagesContext, request).await
            };
            let (shown, list) = tokio::try_join!(shown, list)?;
            Ok(Window { asked_for, chat: shown.item.unwrap_or_default(), messages: list.items })
        }
    }

    pub fn fill(&mut self, Window { asked_for, chat, messages }: Window) {
        if asked_for != (self.opened_as.clone(), self.anchor.clone()) {
            return;
        }
        if messages != self.messages {
            self.laid_out = None;
        }
        self.read_around = asked_for.1;
        self.chat = chat;
        self.messages = messages;
        self.is_loaded = true;
    }

    pub fn has_moved(&self) -> bool {
        self.anchor != self.read_around
    }

    /// The archive has no such chat, or no longer.
    pub fn empty(&mut self) {
        self.messages.clear();
        self.laid_out = None;
        self.is_loaded = true;
    }

    pub fn message(&self, id: &str) -> Option<&Message> {
        self.messages.iter().find(|message| message.id == id)
    }

    /// Whether the window holds the chat's last message.
    pub fn reaches_end(&self) -> bool {
        let anchor = self.anchor.as_ref();
        let index = self.messages.iter().position(|message| Some(&message.id) == anchor);
        anchor.is_none()
            || index.is_some_and(|index| self.messages.len() - index <= WINDOW as usize)
    }

    /// The last message, while it is in view.
    pub fn newest(&self) -> Option<&Message> {
        if self.selected.is_none() && self.is_loaded { self.messages.last() } else { None }
    }

    pub fn go_to(&mut self, id: String) {
        self.selected = Some(Key::Message(id.clone()));
        self.anchor = Some(id);
        self.is_loaded = false;
        self.row = 3;
    }

    pub fn go_to_end(&mut self) {
        self.selected = None;
        self.anchor = None;
    }

    fn index(&self) -> Option<usize> {
        self.heights.iter().position(|(key, _)| Some(key) == self.selected.as_ref())
    }

    /// Returns false if there is nothing to select.
    pub fn select_last(&mut self) -> bool {
        let Some((key, height)) = self.heights.last() else { return false };
        self.selected = Some(key.clone());
        self.row = self.pane - height;
        true
    }

    pub fn up(&mut self) {
        let Some(index) = self.index() else { return };
        if self.row < 0 {
            self.row = (self.row + self.pane / 2).min(0);
        } else if let Some((key, height)) = index.checked_sub(1).map(|index| &self.heights[index]) {
            self.selected = Some(key.clone());
            self.row = (self.row - height).max((self.pane - height).min(0));
        }
    }

    /// Returns false at the end.
    pub fn down(&mut self) -> bool {
        let Some(index) = self.index() else { return !self.is_loaded };
        let height = self.heights[index].1;
        if self.row + height > self.pane {
            self.row = (self.row - self.pane / 2).max(self.pane - height);
        } else if let Some((key, next_height)) = self.heights.get(index + 1) {
            self.selected = Some(key.clone());
            self.row = (self.row + height).min((self.pane - next_height).max(0));
        } else {
            return !self.reaches_end();
        }
        true
    }

    /// Moves the window along with the selection. Returns whether it has to be read again.
    pub fn follow_selection(&mut self) -> bool {
        let Some(Key::Message(id)) = &self.selected else { return false };
        let Some(index) = self.messages.iter().position(|message| message.id == *id) else {
            return false;
        };
        let is_at_edge =
            index < MARGIN || (index + MARGIN >= self.messages.len() && !self.reaches_end());
        let may_have_more = self.messages.len() >= WINDOW as usize;
        // New messages must not push the selected one out of the window either.
        let moves = (is_at_edge && may_have_more) || self.anchor.is_none();
        if moves && self.anchor.as_ref() != Some(id) {
            self.anchor = Some(id.clone());
            return true;
        }
        false
    }

    /// Where the first of these blocks starts, in rows below the pane's top.
    pub fn place(&mut self, blocks: &[&Block], pane: u16) -> isize {
        self.pane = pane.try_into().unwrap_or(isize::MAX);
        self.heights = blocks.iter().map(|block| (block.key.clone(), block.height())).collect();
        let total: isize = self.heights.iter().map(|(_, height)| height).sum();
        let at_end = self.pane - total;
        let Some(index) = self.index() else { return at_end };
        let above: isize = self.heights[..index].iter().map(|(_, height)| height).sum();
        let height = self.heights[index].1;
        let row = self.row.clamp((self.pane - height).min(0), (self.pane - height).max(0));
        let start = (row - above).min(0).max(at_end);
        self.row = start + above;
        start
    }

    /// Whether what was selected is gone, as a message that has left the outbox.
    pub fn has_lost_selection(&self) -> bool {
        self.is_loaded && self.index().is_none()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn going_up_and_down_shows_every_row(heights in prop::collection::vec(1..30usize, 1..12), pane in 4..20u16) {
            let block = |(index, &height): (usize, &usize)| Block {
                key: Key::Message(index.to_string()),
                lines: vec![Default::default(); height],
                picture: None,
            };
            let blocks: Vec<_> = heights.iter().enumerate().map(block).collect();
            let blocks: Vec<_> = blocks.iter().collect();
            let total: usize = heights.iter().sum();
            let mut conversation = Conversation { is_loaded: true, ..Conversation::default() };
            conversation.place(&blocks, pane);
            conversation.select_last();
            for goes_up in [true, false] {
                let mut is_seen = vec![false; total];
                for _ in 0..=total {
                    let start = conversation.place(&blocks, pane);
                    for (row, is_seen) in (start..).zip(&mut is_seen) {
                        *is_seen |= (0..pane as isize).contains(&row);
                    }
                    if goes_up {
                        conversation.up();
                    } else {
                        conversation.down();
                    }
                }
                prop_assert!(is_seen.iter().all(|is_seen| *is_seen));
            }
            prop_assert!(!conversation.down());
        }
    }
}
