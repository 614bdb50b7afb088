//! What a person can do with a message, and the ways to another chat.

use std::path::{Path, PathBuf};
use std::{env, fs};

use ratatui::style::Stylize;
use ratatui::text::Line;
use serde_json::json;
use wa_common::error::shorten;
use wa_common::{OperationId, Reason};
use wa_proto::v1::{Chat, Hit, ListChatsRequest, ListContactsRequest, Message, SearchRequest};
use wa_proto::{Named, rpc};

use super::app::{App, Errand, Focus, page};
use super::dialog::{Choice, Dialog, Entry, Picker};
use super::link::Order;
use super::typed::{Purpose, text_area};
use crate::job::Question;
use crate::views::{Screen, one_line};

const SEARCH: &str = "Search";
const MAX_CHATS: u32 = 10_000;
const MAX_HITS: u32 = 100;
/// The six that a phone offers first.
const REACTIONS: [&str; 6] = ["👍", "❤️", "😂", "😮", "😢", "🙏"];

impl App {
    /// Runs a command, and says how it ended.
    pub fn order(&mut self, mut order: Order, done: &'static str) {
        if order.command.is_write() && order.call.operation_id.is_empty() {
            order.call.operation_id = OperationId::generate().to_string();
        }
        self.tell("Working…");
        self.after(self.link.perform(order.clone()), move |app, outcome| {
            let Err(error) = outcome else { return app.tell(done) };
            app.complain(error.message());
            if let Some(question) = Question::of(&error) {
                app.offer(&question.text, "says yes", move |app| {
                    app.order(order.confirmed(), done)
                });
            } else if error.is_any(Reason::IN_DOUBT) {
                let deed = "tries again, and it cannot happen twice";
                app.offer("It is unknown whether that worked.", deed, move |app| {
                    app.order(order, done)
                });
            }
        });
    }

    pub fn reply_to(&mut self, message: &Message) {
        let sender = if message.outgoing { "You" } else { &message.sender_name };
        let content = message.shown_text().unwrap_or(message.kind().name());
        let quote = format!("{sender}: {}", shorten(content, 200));
        self.composer.purpose = Purpose::Reply { id: message.id.clone(), quote };
        self.go_to_end();
    }

    pub fn edit_message(&mut self, message: &Message) {
        let Message { text: Some(original), outgoing: true, .. } = message.clone() else {
            return self.complain("Only your own text can be edited.");
        };
        if !self.composer.typed().is_empty() {
            return self.complain("The text box is not empty. Send or clear that first.");
        }
        self.composer.area = text_area(&original);
        self.composer.purpose = Purpose::Edit { id: message.id.clone(), original };
        self.go_to_end();
    }

    pub fn react_to(&mut self, message: &Message) {
        let (chat, id) = (message.chat_id.clone(), message.id.clone());
        let numbered: Vec<_> =
            (1..).zip(REACTIONS).map(|(key, emoji)| format!("{key} {emoji}")).collect();
        let text = format!(
            "React with {}\nor any emoji, or a name such as :tada:. Nothing takes yours back.",
            numbered.join("  ")
        );
        self.dialog = Some(Dialog::prompt(text, move |app, typed| {
            let typed = typed.trim();
            let offered =
                typed.parse::<usize>().ok().and_then(|key| REACTIONS.get(key.checked_sub(1)?));
            let order = match offered.copied().unwrap_or(typed) {
                "" => Order::new(rpc::ReactionsRemove, json!({ "chat": chat, "id": id })),
                emoji => {
                    Order::new(rpc::ReactionsAdd, json!({ "chat": chat, "id": id, "emoji": emoji }))
                }
            };
            app.order(order, "");
        }));
    }

    pub fn delete(&mut self, message: &Message) {
        let choice = |key, label, for_everyone: bool| {
            let arguments =
                json!({ "chat": message.chat_id, "id": message.id, "for_everyone": for_everyone });
            let order = Order::new(rpc::MessagesDelete, arguments).confirmed();
            Choice::new(key, label, |app| app.order(order, "Deleted."))
        };
        let text = format!(
            "Delete this message?\n\n{}",
            shorten(message.shown_text().unwrap_or_default(), 200)
        );
        // Digits, which a sentence that is typed by mistake does not hold.
        let choices = vec![choice('1', "for me", false), choice('2', "for everyone", true)];
        self.dialog = Some(Dialog::question(text, choices));
    }

    pub fn forward(&mut self, message: &Message) {
        let (from, id) = (message.chat_id.clone(), message.id.clone());
        self.pick_chat("Forward to", move |app, to| {
            let order =
                Order::new(rpc::MessagesForward, json!({ "chat": from, "id": id, "to": to.id }));
            // A fuzzy name is not enough to send on.
            let question =
                format!("Forward it to {} ({})?", to.title, to.phone.as_ref().unwrap_or(&to.id));
            app.ask(Dialog::yes_or_no(question, |app| app.order(order, "Forwarded.")));
        });
    }

    pub fn copy(&mut self, message: &Message) {
        let heard = message.transcript.as_ref().map(|transcript| transcript.text.as_str());
        match message.shown_text().or(heard) {
            Some(text) => {
                self.errand = Some(Errand::Copy(crate::views::harmless(text)));
                self.tell("The terminal was asked to copy it.");
            }
            None => self.complain("That message has no text."),
        }
    }

    pub fn switch_chat(&mut self) {
        self.pick_chat("Go to", |app, chat| {
            app.open(chat.clone());
            app.focus = Focus::TextBox;
        });
    }

    /// Of all chats, and then the contacts who have none yet.
    fn pick_chat(
        &mut self,
        title: &'static str,
        deed: impl Fn(&mut App, &Chat) + Clone + Send + Sync + 'static,
    ) {
        let mut picker = Picker::fuzzy(title, Vec::new());
        picker.is_loading = true;
        self.dialog = Some(Dialog::Picker(picker));
        let chats = self.link.read(
            rpc::ChatsList,
            ListChatsRequest { paging: page(MAX_CHATS), ..Default::default() },
        );
        let contacts = self.link.read(
            rpc::ContactsList,
            ListContactsRequest { paging: page(MAX_CHATS), ..Default::default() },
        );
        self.after(futures::future::join(chats, contacts), move |app, (chats, contacts)| {
            let mut chats = match chats {
                Ok(list) => list.items,
                Err(error) => return app.fill_picker(title, Vec::new(), error.message()),
            };
            let listed: std::collections::HashSet<_> =
                chats.iter().map(|chat| chat.id.clone()).collect();
            let others = contacts
                .into_iter()
                .flat_map(|list| list.items)
                .filter(|it| !listed.contains(&it.id));
            chats.extend(others.map(|it| Chat {
                id: it.id,
                title: it.name,
                phone: it.phone,
                ..Chat::default()
            }));
            let entry = |chat: Chat| {
                let about = chat
                    .phone
                    .as_ref()
                    .map_or(chat.kind().name().to_owned(), |phone| format!("+{phone}"));
                let label = Line::from(vec![
                    one_line(&chat.title).into(),
                    format!("  {}", one_line(&about)).dim(),
                ]);
                let deed = deed.clone();
                Entry::new(label, move |app| deed(app, &chat))
            };
            app.fill_picker(title, chats.into_iter().map(entry).collect(), "");
        });
    }

    pub fn search(&mut self) {
        let mut picker = Picker::searching(SEARCH, find);
        picker.remark = "Words, \"a phrase\", from:Bob, has:image, after:2025 …".to_owned();
        self.dialog = Some(Dialog::Picker(picker));
    }

    pub fn attach(&mut self) {
        if matches!(self.composer.purpose, Purpose::Edit { .. }) {
            return self.complain("An edit cannot add a file. Send it as a new message.");
        }
        let text = "The file to attach. Tab completes its path.".to_owned();
        let mut dialog =
            Dialog::prompt(text, |app, typed| match fs::canonicalize(path_of(&typed)) {
                Ok(path) if path.is_file() && path.to_str().is_some() => {
                    app.composer.files.push(path);
                    app.go_to_end();
                    app.focus = Focus::TextBox;
                }
                Ok(_) => app.complain(format!("{typed} is no file that can be sent.")),
                Err(cause) => app.complain(format!("{typed} cannot be attached: {cause}.")),
            });
        if let Dialog::Prompt(prompt) = &mut dialog {
            prompt.complete = Some(complete_path);
        }
        self.dialog = Some(dialog);
    }

    pub fn take_edited(&mut self, edited: Result<String, String>) {
        match edited {
            Ok(text) => self.composer.area = text_area(&text),
            Err(why) => self.complain(why),
        }
    }
}

fn find(app: &mut App, typed: String) {
    // The last word is still being typed.
    let is_open = typed
        .rsplit(' ')
        .next()
        .is_some_and(|word| !word.is_empty() && word.chars().all(char::is_alphabetic));
    let query = if is_open { format!("{typed}*") } else { typed.clone() };
    let request =
        SearchRequest { query, paging: page(MAX_HITS), newest: true, ..Default::default() };
    app.after(app.link.read(rpc::SearchMessages, request), move |app, outcome| {
        if !matches!(&app.dialog, Some(Dialog::Picker(picker)) if picker.query() == typed) {
            return;
        }
        let screen = Screen::recording(0);
        match outcome {
            Ok(list) => app.fill_picker(
                SEARCH,
                list.items.into_iter().map(|it| hit(&screen, it)).collect(),
                "",
            ),
            Err(_) if typed.trim().is_empty() => app.fill_picker(SEARCH, Vec::new(), ""),
            Err(error) => app.fill_picker(SEARCH, Vec::new(), error.message()),
        }
    });
}

fn hit(screen: &Screen, Hit { message, excerpt, .. }: Hit) -> Entry {
    let message = message.unwrap_or_default();
    let when = screen.when(message.timestamp.unwrap_or_default().timestamp());
    let shown = if excerpt.is_empty() {
        format!("[{}]", message.kind().name())
    } else {
        one_line(&excerpt)
    };
    let label = vec![
        shorten(&one_line(&message.chat_title), 20).bold(),
        format!(" {when}  ").dim(),
        shown.into(),
    ];
    Entry::new(label.into(), move |app| {
        app.open(Chat {
            id: message.chat_id.clone(),
            title: message.chat_title.clone(),
            ..Chat::default()
        });
        app.conversation.go_to(message.id.clone());
        app.focus = Focus::Messages;
    })
}

/// As it is typed, or as a terminal pastes a file that is dropped on it.
fn path_of(typed: &str) -> PathBuf {
    let plain = typed.trim().trim_matches(['\'', '"']).replace("\\ ", " ");
    match plain.strip_prefix("~/").zip(env::home_dir()) {
        _ if Path::new(typed).exists() => typed.into(),
        Some((rest, home)) => home.join(rest),
        None => plain.into(),
    }
}

/// As far as the names that fit agree.
fn complete_path(typed: &str) -> String {
    let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let entries = fs::read_dir(path_of(&format!("{folder}."))).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok().filter(|name| name.starts_with(start))?;
        Some(if entry.path().is_dir() { name + "/" } else { name })
    });
    let common = names.reduce(|one, other| {
        one.chars().zip(other.chars()).map_while(|(a, b)| (a == b).then_some(a)).collect()
    });
    format!("{folder}{}", common.as_deref().unwrap_or(start))
}
