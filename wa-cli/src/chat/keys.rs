//! What each key does, and how the screen says so.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde_json::json;
use wa_proto::rpc;
use wa_proto::v1::Outcome;

use super::app::{App, Errand, Focus};
use super::blocks::Key;
use super::dialog::{self, Dialog};
use super::link::Order;
use super::typed::Purpose;

/// How many messages, or chats, a page key passes.
const PAGE: isize = 8;

const HELP: &str = "\
Everywhere                       In the text box
  Ctrl-K  go to a chat             Enter   send
  Ctrl-N  next unread chat         Ctrl-J  new line
  Ctrl-F  search                   Ctrl-O  attach a file
  Ctrl-T  drafts and gates         Ctrl-G  write in $EDITOR
  Ctrl-R  mark the chat as read    ↑       select a message
  Tab     chats or text box        Esc     drop reply and files
  Ctrl-Z  suspend                  Ctrl-A E W U  as in a shell
  Ctrl-C  quit; your text is kept  Ctrl-_  undo

On a message
  r reply   + react   e edit   d delete   f forward
  c copy    o open    t transcribe        Esc back

… sending   ✓ sent   ✓✓ delivered   ◷ in the outbox
? unknown: it may have arrived      ✗ not sent";

impl App {
    /// The keys that matter now, each with what it does. The last ones go where there is no room.
    pub fn hints(&self) -> Vec<(String, &'static str)> {
        let hints: &[_] = match (&self.dialog, self.focus, &self.conversation.selected) {
            (Some(Dialog::Question { choices, .. }), ..) => {
                let own = choices.iter().map(|choice| (choice.key.to_string(), choice.label));
                return own.chain([("Esc".to_owned(), "back")]).collect();
            }
            (Some(Dialog::Picker(_)), ..) => {
                &[("↑↓", "move"), ("Enter", "choose"), ("Esc", "back")]
            }
            (Some(Dialog::Prompt(_)), ..) => &[("Enter", "done"), ("Esc", "back")],
            (None, Focus::Chats, _) => &[
                ("F1", "keys"),
                ("↑↓", "chats"),
                ("Enter", "write"),
                ("^K", "go to"),
                ("^N", "unread"),
                ("^F", "search"),
                ("^C", "quit"),
            ],
            (None, Focus::TextBox, _) => &[
                ("F1", "keys"),
                ("Enter", "send"),
                ("↑", "select"),
                ("Tab", "chats"),
                ("^K", "go to"),
                ("^N", "unread"),
                ("^C", "quit"),
                ("^F", "search"),
                ("^O", "attach"),
                ("^J", "new line"),
            ],
            (None, Focus::Messages, Some(Key::Attempt(_))) => &[
                ("Enter", "try again"),
                ("q", "to the outbox"),
                ("e", "edit"),
                ("d", "discard"),
                ("Esc", "back"),
            ],
            (None, Focus::Messages, Some(Key::Outbox(_))) => {
                &[("Enter", "answer a draft"), ("d", "take it out"), ("Esc", "back")]
            }
            (None, Focus::Messages, _) => &[
                ("Esc", "back"),
                ("r", "reply"),
                ("+", "react"),
                ("e", "edit"),
                ("d", "delete"),
                ("f", "forward"),
                ("c", "copy"),
                ("o", "open"),
                ("t", "transcribe"),
            ],
        };
        hints.iter().map(|(key, does)| ((*key).to_owned(), *does)).collect()
    }

    pub fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        let control =
            if key.modifiers == KeyModifiers::CONTROL { key.code.as_char() } else { None };
        let is_open = self.conversation.is_open();
        match (control, key.code) {
            (Some('c' | 'q'), _) => self.errand = Some(Errand::Quit),
            (Some('z'), _) => self.errand = Some(Errand::Suspend),
            (Some('l'), _) => self.errand = Some(Errand::Redraw),
            _ if self.dialog.is_some() => self.press_in_dialog(key),
            (Some('y'), _) if let Some(offer) = self.offer.take() => (offer.accept)(self),
            (_, KeyCode::Esc) if self.offer.is_some() => self.offer = None,
            (Some('k'), _) => self.switch_chat(),
            (Some('n'), _) => self.open_next_unread(),
            (Some('f'), _) => self.search(),
            (Some('t'), _) => self.show_waiting(),
            (Some('r'), _) if is_open => {
                let order =
                    Order::new(rpc::ChatsMarkRead, json!({ "chat": self.conversation.chat.id }));
                self.order(order, "Marked as read.");
            }
            (Some('o'), _) if is_open => self.attach(),
            (_, KeyCode::F(1)) => self.show_help(),
            (_, KeyCode::Char('?')) if self.focus != Focus::TextBox => self.show_help(),
            (_, KeyCode::Tab | KeyCode::BackTab) if is_open => {
                self.go_to_end();
                self.focus = if self.focus == Focus::Chats { Focus::TextBox } else { Focus::Chats };
            }
            _ => match self.focus {
                Focus::Chats => self.press_in_chats(key),
                Focus::Messages => self.press_in_messages(key),
                Focus::TextBox => self.press_in_text_box(key),
            },
        }
    }

    pub fn paste(&mut self, text: &str) {
        if matches!(self.dialog, Some(Dialog::Picker(_) | Dialog::Prompt(_))) {
            return self.paste_in_dialog(text);
        }
        if self.conversation.is_open() {
            self.composer.area.insert_str(text);
            self.go_to_end();
            self.focus = Focus::TextBox;
        }
    }

    fn show_help(&mut self) {
        self.dialog = Some(Dialog::question(HELP.to_owned(), Vec::new()));
    }

    fn press_in_chats(&mut self, key: KeyEvent) {
        match key.code {
            KeyCode::Up | KeyCode::Char('k') => self.move_in_chats(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_in_chats(1),
            KeyCode::PageUp => self.move_in_chats(-PAGE),
            KeyCode::PageDown => self.move_in_chats(PAGE),
            KeyCode::Home => self.move_in_chats(isize::MIN),
            KeyCode::Enter | KeyCode::Right if self.conversation.is_open() => {
                self.focus = Focus::TextBox
            }
            KeyCode::Char('/') => self.search(),
            KeyCode::Char('q') => self.errand = Some(Errand::Quit),
            _ => {}
        }
    }

    fn press_in_text_box(&mut self, key: KeyEvent) {
        let is_at_top = self.composer.area.screen_cursor().row == 0;
        match (key.code, key.modifiers) {
            (KeyCode::Enter, KeyModifiers::NONE) => self.submit(),
            (KeyCode::Enter, _) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => {
                self.composer.area.insert_newline()
            }
            (KeyCode::Char('g'), KeyModifiers::CONTROL) => self.errand = Some(Errand::Edit),
            (KeyCode::Up, _) if is_at_top => self.select_messages(),
            (KeyCode::PageUp, _) => {
                self.select_messages();
                self.press_in_messages(key);
            }
            (KeyCode::Esc, _) => self.step_back(),
            _ => {
                dialog::edit(&mut self.composer.area, key);
                if !self.composer.area.is_empty() {
                    self.show_typing();
                }
            }
        }
    }

    /// Drops what is not text. Only an edit that has changed nothing goes with its text.
    fn step_back(&mut self) {
        let had_files = !std::mem::take(&mut self.composer.files).is_empty();
        match std::mem::take(&mut self.composer.purpose) {
            Purpose::Edit { original, .. } if original == self.composer.text() => {
                drop(self.composer.take())
            }
            Purpose::New if !had_files => self.focus = Focus::Chats,
            _ => {}
        }
    }

    fn select_messages(&mut self) {
        if self.conversation.select_last() {
            self.focus = Focus::Messages;
        }
    }

    fn press_in_messages(&mut self, key: KeyEvent) {
        let steps = if matches!(key.code, KeyCode::PageUp | KeyCode::PageDown) { PAGE } else { 1 };
        match key.code {
            KeyCode::Up | KeyCode::PageUp | KeyCode::Char('k') => {
                for _ in 0..steps {
                    self.conversation.up();
                }
            }
            KeyCode::Down | KeyCode::PageDown | KeyCode::Char('j') => {
                if !(0..steps).all(|_| self.conversation.down()) {
                    self.go_to_end();
                }
            }
            KeyCode::Esc | KeyCode::End => self.go_to_end(),
            KeyCode::Char('/') => self.search(),
            _ if key.modifiers.contains(KeyModifiers::CONTROL) => {}
            code => match self.conversation.selected.clone() {
                Some(Key::Message(id)) => self.press_on_message(&id, code),
                Some(Key::Attempt(id)) => self.press_on_attempt(id, code),
                Some(Key::Outbox(id)) => self.press_on_entry(&id, code),
                None => {}
            },
        }
        if self.conversation.follow_selection() {
            self.conversation_refresh.want();
        }
    }

    fn press_on_message(&mut self, id: &str, key: KeyCode) {
        let Some(message) = self.conversation.message(id).cloned() else { return };
        let named = json!({ "chat": message.chat_id, "id": id });
        match key {
            KeyCode::Enter | KeyCode::Char('r') => self.reply_to(&message),
            KeyCode::Char('+') => self.react_to(&message),
            KeyCode::Char('e') => self.edit_message(&message),
            KeyCode::Char('d') | KeyCode::Delete => self.delete(&message),
            KeyCode::Char('f') => self.forward(&message),
            KeyCode::Char('c') => self.copy(&message),
            KeyCode::Char('o') => self.order(Order::new(rpc::MessagesOpen, named), "Opened."),
            KeyCode::Char('t') => self.order(Order::new(rpc::MessagesTranscribe, named), ""),
            _ => {}
        }
    }

    fn press_on_attempt(&mut self, id: String, key: KeyCode) {
        match key {
            KeyCode::Enter => self.try_again(&id, false),
            KeyCode::Char('q') => self.try_again(&id, true),
            KeyCode::Char('e') => self.take_back(&id),
            KeyCode::Char('d') | KeyCode::Delete => {
                let question = "Discard this text?".to_owned();
                self.dialog = Some(Dialog::yes_or_no(question, move |app| drop(app.discard(&id))));
            }
            _ => {}
        }
    }

    fn press_on_entry(&mut self, id: &str, key: KeyCode) {
        let Some(entry) = self.waiting.outbox.iter().find(|it| it.operation_id == id).cloned()
        else {
            return;
        };
        match key {
            KeyCode::Enter if entry.state() == Outcome::Draft => self.judge_draft(&entry),
            KeyCode::Char('d') | KeyCode::Delete => {
                let order = Order::new(rpc::OutboxCancel, json!({ "id": id })).confirmed();
                let question = "Take it out of the outbox, unsent?".to_owned();
                self.dialog =
                    Some(Dialog::yes_or_no(question, |app| app.order(order, "Taken out.")));
            }
            _ => {}
        }
    }
}
