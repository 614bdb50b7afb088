//! What the screen holds, and how it follows the daemon.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use serde_json::json;
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{Account, Chat, ChatRequest, Connection, ListChatsRequest, Paging, StirAnswer};

use super::conversation::Conversation;
use super::dialog::Dialog;
use super::link::{Link, Order};
use super::pictures::Pictures;
use super::sending::Attempt;
use super::typed::{Composer, Shelf, Typed};
use super::waiting::Waiting;

/// More than a tall terminal shows.
const CHATS_PER_PAGE: u32 = 50;
/// Phones show "typing" for about 25 seconds.
const TYPING_AGAIN_AFTER: Duration = Duration::from_secs(15);

/// What follows from a call that has ended.
pub type Step = Box<dyn FnOnce(&mut App) + Send>;

#[derive(Clone, Copy, PartialEq)]
pub enum Focus {
    Chats,
    Messages,
    TextBox,
}

/// What takes the terminal itself.
pub enum Errand {
    Quit,
    Redraw,
    Suspend,
    Edit,
    Copy(String),
}

pub struct Notice {
    pub text: String,
    pub is_problem: bool,
}

/// A question that comes by itself. It takes no other key than its own, since the person may be typing.
pub struct Offer {
    pub text: String,
    pub accept: Step,
}

/// A read that has only one call under way, however often it is asked for.
#[derive(Default)]
pub struct Refresh {
    is_wanted: bool,
    is_under_way: bool,
}

impl Refresh {
    pub fn want(&mut self) {
        self.is_wanted = true;
    }

    pub fn begins(&mut self) -> bool {
        let begins = self.is_wanted && !self.is_under_way;
        if begins {
            *self = Self { is_wanted: false, is_under_way: true };
        }
        begins
    }

    fn is_pending(&self) -> bool {
        self.is_wanted || self.is_under_way
    }

    pub fn end(&mut self) {
        self.is_under_way = false;
    }
}

pub struct App {
    pub link: Link,
    pub tasks: FuturesUnordered<BoxFuture<'static, Step>>,
    /// `None` while the daemon is stopped.
    pub account: Option<Account>,
    pub chats: Vec<Chat>,
    has_more_chats: bool,
    chat_limit: u32,
    chats_refresh: Refresh,
    pub conversation: Conversation,
    pub conversation_refresh: Refresh,
    pub composer: Composer,
    /// The text boxes as they are on the disk, by chat.
    pub kept: HashMap<String, Typed>,
    pub shelf: Shelf,
    pub attempts: Vec<Attempt>,
    pub waiting: Waiting,
    pub pictures: Pictures,
    pub focus: Focus,
    pub dialog: Option<Dialog>,
    pub notice: Option<Notice>,
    pub offer: Option<Offer>,
    pub errand: Option<Errand>,
    /// The terminal's window has the focus, as far as it tells.
    pub is_watched: bool,
    is_seeking_unread: bool,
    sends_receipts: bool,
    shows_typing: bool,
    typed_at: Option<Instant>,
    /// The newest message that a read receipt was tried for.
    marked: Option<String>,
}

pub fn page(limit: u32) -> Option<Paging> {
    Some(Paging { limit: Some(limit), cursor: None })
}

impl App {
    pub async fn start(link: Link, named: Option<String>) -> Result<Self> {
        let settings = link.settings()?;
        let request = ListChatsRequest {
            paging: page(CHATS_PER_PAGE),
            last_message: true,
            ..Default::default()
        };
        let list = link.read(rpc::ChatsList, request).await?;
        let focus = if named.is_some() { Focus::TextBox } else { Focus::Chats };
        let chat = match named {
            Some(named) => find(&link, named).await?,
            None => list.items.first().cloned().unwrap_or_default(),
        };
        let mut conversation = Conversation::of(chat);
        if conversation.is_open() {
            conversation.fill(conversation.fetch(&link).await?);
        }
        let mut shelf = Shelf::in_profile(&link.folder()?);
        let (tried, boxes): (Vec<_>, _) =
            shelf.claim_all().into_iter().partition(|it| it.operation_id.is_some());
        let kept: HashMap<_, _> =
            boxes.into_iter().map(|it: Typed| (it.chat.clone(), it)).collect();
        let mut app = Self {
            tasks: FuturesUnordered::new(),
            account: Some(Account::default()),
            has_more_chats: list.page.is_some_and(|page| page.has_more),
            chats: list.items,
            chat_limit: CHATS_PER_PAGE,
            chats_refresh: Refresh::default(),
            conversation_refresh: Refresh::default(),
            composer: composer(&kept, &conversation.chat.id),
            attempts: tried.into_iter().map(Attempt::left_over).collect(),
            waiting: Waiting::default(),
            pictures: Pictures::of_terminal(),
            dialog: None,
            notice: None,
            offer: None,
            errand: None,
            is_watched: true,
            is_seeking_unread: false,
            sends_receipts: settings.chat_read_receipts,
            shows_typing: settings.chat_typing,
            typed_at: None,
            marked: None,
            link,
            conversation,
            kept,
            shelf,
            focus,
        };
        app.adopt_typed();
        Ok(app)
    }

    /// What was typed to a number belongs to the chat that WhatsApp has since given another id.
    fn adopt_typed(&mut self) {
        let Chat { id, phone: Some(phone), .. } = self.conversation.chat.clone() else { return };
        let number = format!("{phone}@s.whatsapp.net");
        if number == id {
            return;
        }
        for attempt in self.attempts.iter_mut().filter(|it| it.typed.chat == number) {
            attempt.typed.chat.clone_from(&id);
        }
        let Some(earlier) = self.kept.remove(&number) else { return };
        let later = self.composer.typed();
        let text = format!("{}\n{}", earlier.text, later.text).trim().to_owned();
        let files = [earlier.files.clone(), later.files.clone()].concat();
        let joined = Typed { text, files, ..later };
        if self.shelf.keep(&joined).is_ok() {
            // If it stays, its text is shown twice.
            self.shelf.remove(&earlier).ok();
        }
        self.composer = Composer::of(joined);
    }

    /// Goes on with `then` once `work` is done. The screen stays alive meanwhile.
    pub fn after<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.tasks.push(work.map(|outcome| -> Step { Box::new(|app| then(app, outcome)) }).boxed());
    }

    /// The same for a call whose failure is only to be shown.
    pub fn on_success<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = Result<T>> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.after(work, |app, outcome| match outcome {
            Ok(value) => then(app, value),
            Err(error) => app.complain(error.message()),
        });
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_problem: false });
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_problem: true });
    }

    /// `deed` is what Ctrl-Y does, in words.
    pub fn offer(
        &mut self,
        why: &str,
        deed: &str,
        accept: impl FnOnce(&mut Self) + Send + 'static,
    ) {
        self.notice = None;
        self.offer =
            Some(Offer { text: format!("{why} Ctrl-Y {deed}."), accept: Box::new(accept) });
    }

    /// A read that the daemon's end cut off is made again when it is back.
    pub fn complain_of_refresh(&mut self, error: &Error) {
        if !error.is_any(&[Reason::DaemonUnavailable, Reason::ChatNotFound]) {
            self.complain(error.message());
        }
    }

    pub fn connection(&self) -> Option<Connection> {
        self.account.as_ref().map(Account::connection)
    }

    pub fn stirred(&mut self, stir: Option<StirAnswer>) {
        let Some(StirAnswer { item, archive, journal, .. }) = stir else {
            self.account = None;
            return;
        };
        if item.as_ref().map(Account::connection) != self.connection() {
            self.pictures.forget_failures();
        }
        self.account = item;
        if archive {
            self.chats_refresh.want();
            self.conversation_refresh.want();
        }
        if journal {
            self.waiting.refresh.want();
        }
    }

    /// Starts what has become due.
    pub fn after_drawing(&mut self) {
        self.send_next();
        // A read would start the daemon again.
        if self.account.is_none() {
            return;
        }
        self.refresh_chats();
        self.refresh_conversation();
        self.refresh_waiting();
        self.fetch_picture();
        self.mark_what_is_seen();
    }

    fn refresh_chats(&mut self) {
        if !self.chats_refresh.begins() {
            return;
        }
        let request = ListChatsRequest {
            paging: page(self.chat_limit),
            last_message: true,
            ..Default::default()
        };
        self.after(self.link.read(rpc::ChatsList, request), |app, outcome| {
            app.chats_refresh.end();
            match outcome {
                Ok(list) => {
                    app.has_more_chats = list.page.is_some_and(|page| page.has_more);
                    app.chats = list.items;
                }
                Err(error) => app.complain_of_refresh(&error),
            }
        });
    }

    fn refresh_conversation(&mut self) {
        if !self.conversation.is_open() || !self.conversation_refresh.begins() {
            return;
        }
        self.after(self.conversation.fetch(&self.link), |app, outcome| {
            app.conversation_refresh.end();
            match outcome {
                Ok(window) => {
                    app.conversation.fill(window);
                    app.forget_sent();
                }
                Err(error) if error.is(Reason::MessageNotFound) => app.go_to_end(),
                Err(error) if error.is(Reason::ChatNotFound) => app.conversation.empty(),
                Err(error) => app.complain_of_refresh(&error),
            }
        });
    }

    pub fn open(&mut self, chat: Chat) {
        self.keep_typed();
        self.composer = composer(&self.kept, &chat.id);
        self.conversation = Conversation::of(chat);
        self.adopt_typed();
        self.conversation_refresh.want();
        self.pictures.forget();
        self.typed_at = None;
    }

    pub fn go_to_end(&mut self) {
        self.conversation.go_to_end();
        self.conversation_refresh.want();
        if self.focus == Focus::Messages {
            self.focus = Focus::TextBox;
        }
    }

    /// The open chat's place in the list.
    pub fn chat_index(&self) -> Option<usize> {
        self.chats.iter().position(|chat| self.conversation.is_of(&chat.id))
    }

    pub fn move_in_chats(&mut self, by: isize) {
        let index = self.chat_index().map_or(0, |index| index.saturating_add_signed(by));
        let index = index.min(self.chats.len().saturating_sub(1));
        if self.has_more_chats && index + CHATS_PER_PAGE as usize / 2 > self.chats.len() {
            self.chat_limit = (self.chats.len() as u32 * 2).min(10_000);
            self.chats_refresh.want();
        }
        if Some(index) != self.chat_index()
            && let Some(chat) = self.chats.get(index)
        {
            self.open(chat.clone());
        }
    }

    /// Whether a key has led to a chat, or a place in one, that is still being read.
    pub fn awaits_view(&self) -> bool {
        let is_reading = self.account.is_some() && self.conversation_refresh.is_pending();
        self.is_seeking_unread
            || (is_reading && self.focus == Focus::Messages && self.conversation.has_moved())
            || matches!(&self.dialog, Some(Dialog::Picker(picker)) if picker.is_entered)
    }

    pub fn open_next_unread(&mut self) {
        let request = ListChatsRequest { paging: page(1000), unread: true, ..Default::default() };
        self.is_seeking_unread = true;
        self.after(self.link.read(rpc::ChatsList, request), |app, list| {
            app.is_seeking_unread = false;
            let list = match list {
                Ok(list) => list,
                Err(error) => return app.complain(error.message()),
            };
            // Without read receipts a chat stays unread, so this goes round.
            let current = list.items.iter().position(|chat| app.conversation.is_of(&chat.id));
            let is_entered = app.focus != Focus::Chats;
            let next = current.map_or(0, |index| index + usize::from(is_entered));
            match list.items.get(next).or(list.items.first()) {
                Some(chat) if !is_entered || !app.conversation.is_of(&chat.id) => {
                    app.open(chat.clone());
                    app.focus = Focus::TextBox;
                }
                _ => app.tell("No other chat is unread."),
            }
        });
    }

    /// Puts the text box on the disk, if it has changed.
    pub fn keep_typed(&mut self) {
        let typed = self.composer.typed();
        if self.kept.get(&typed.chat).map_or(typed.is_empty(), |kept| *kept == typed) {
            return;
        }
        if let Err(cause) = self.shelf.keep(&typed) {
            self.complain(format!("What you type cannot be saved, so do not quit yet: {cause}."));
        }
        self.kept.insert(typed.chat.clone(), typed);
    }

    pub fn show_typing(&mut self) {
        let is_due = self.typed_at.is_none_or(|at| at.elapsed() > TYPING_AGAIN_AFTER);
        if self.shows_typing && is_due && self.connection() == Some(Connection::Connected) {
            self.typed_at = Some(Instant::now());
            let order = Order::new(rpc::ChatsTyping, json!({ "chat": self.conversation.chat.id }));
            // Nobody wants to be told that this failed.
            self.after(self.link.perform(order), |_, _| {});
        }
    }

    /// Looking at a chat from the list does not count.
    fn mark_what_is_seen(&mut self) {
        let chat = &self.conversation.chat;
        let newest = self.conversation.newest().map(|message| message.id.clone());
        if self.sends_receipts
            && self.is_watched
            && self.focus != Focus::Chats
            && self.dialog.is_none()
            && (chat.unread_count > 0 || chat.marked_unread)
            && self.connection() == Some(Connection::Connected)
            && newest.is_some()
            && newest != self.marked
        {
            self.marked = newest;
            let order = Order::new(rpc::ChatsMarkRead, json!({ "chat": chat.id }));
            self.on_success(self.link.perform(order), |_, _| {});
        }
    }
}

fn composer(kept: &HashMap<String, Typed>, chat: &str) -> Composer {
    let empty = || Typed { chat: chat.to_owned(), ..Typed::default() };
    Composer::of(kept.get(chat).cloned().unwrap_or_else(empty))
}

/// A number that the archive lacks is asked of WhatsApp.
async fn find(link: &Link, named: String) -> Result<Chat> {
    let show = |chat| link.read(rpc::ChatsShow, ChatRequest { chat, call: None });
    let error = match show(named.clone()).await {
        Err(error) if error.is(Reason::ChatNotFound) => error,
        found => return Ok(found?.item.unwrap_or_default()),
    };
    if wa_proto::Command::by_path(&format!("chats {named}")).is_some() {
        let message = format!("No chat is called \"{named}\". Did you mean `chats {named}`?");
        return Err(Error::new(Reason::UnknownCommand, message));
    }
    let is_person = named.contains(|c: char| c.is_numeric());
    let order = if is_person {
        Order::new(rpc::ContactsLookup, json!({ "number": named }))
    } else {
        Order::new(rpc::ContactsShow, json!({ "person": named }))
    };
    let contact = link.perform(order).await.map_err(|_| error.clone())?["item"].take();
    let id = contact["id"].as_str().ok_or(error)?.to_owned();
    let title = contact["name"].as_str().unwrap_or(&named).to_owned();
    Ok(Chat { id, title, ..Chat::default() })
}
