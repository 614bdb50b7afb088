//! Text for a person at a terminal.
//!
//! A result type without a view of its own is drawn from its description in the command table.
//! One that deserves better gets a function in this folder and a line in [`own_view`].

mod account;
mod chats;
mod generic;
mod grants;
mod help;
mod local;
pub mod messages;
mod outbox;
pub mod phrases;
mod report;
mod screen;
mod search;
mod stats;
mod store;
mod table;
mod text;
mod webhooks;
mod workflows;
mod writes;

use serde::de::DeserializeOwned;
use serde_json::Value;
use wa_proto::Command;

pub use self::help::help;
pub use self::report::{error, notes};
pub use self::screen::{Screen, Span, Style, formatted, refuses_colour};
pub use self::text::{harmless, is_hazard, one_line, truncate, width, wrap};

/// Draws items by the name of their type, and by whether they are a list. `None` leaves them to
/// the generic view.
fn own_view(screen: &mut Screen, command: &Command, items: &[Value]) -> Option<()> {
    match (command.item_type()?.name, command.is_list()) {
        ("Account", false) => each(screen, items, account::one),
        ("Account", true) => all(screen, items, account::list),
        ("AccountWrite", _) => each(screen, items, writes::account),
        ("Catalogue", _) => each(screen, items, help::catalogue),
        ("Change", _) => each(screen, items, messages::change),
        ("Chat", true) => all(screen, items, chats::list),
        ("ChatStats", _) => each(screen, items, stats::chat),
        ("ChatWrite", _) => each(screen, items, writes::chat),
        ("CommandInfo", _) => each(screen, items, local::json),
        ("Compacted", _) => each(screen, items, store::compacted),
        ("ContactWrite", _) => each(screen, items, writes::contact),
        ("DaemonStatus", _) => each(screen, items, account::daemon),
        ("Diagnosis", _) => each(screen, items, local::diagnosis),
        ("Download", _) => each(screen, items, writes::download),
        ("FetchedFiles", _) => each(screen, items, store::fetched),
        ("FileView", _) => each(screen, items, writes::file_view),
        ("Grant", false) => each(screen, items, grants::one),
        ("Grant", true) => all(screen, items, grants::list),
        ("Gate", _) => each(screen, items, workflows::gate),
        ("GroupWrite", _) => each(screen, items, writes::group),
        ("Hit", _) => each(screen, items, search::hit),
        ("Imported", _) => each(screen, items, store::imported),
        ("JournalReset", _) => each(screen, items, store::journal_reset),
        ("InviteLink", _) => each(screen, items, writes::link),
        ("LogLine", _) => each(screen, items, local::log_line),
        ("Message", false) => each(screen, items, messages::one),
        ("Message", true) => all(screen, items, messages::list),
        ("MessageStats", _) => each(screen, items, stats::messages),
        ("MessageWrite", _) => each(screen, items, writes::message),
        ("OutboxMessage", false) => each(screen, items, outbox::one),
        ("OutboxMessage", true) => all(screen, items, outbox::list),
        ("Picture", _) => each(screen, items, writes::picture),
        ("Poll", _) => each(screen, items, messages::poll),
        ("Pruned", _) => each(screen, items, store::pruned),
        ("Purged", _) => each(screen, items, workflows::purged),
        ("Rebuilt", _) => each(screen, items, store::rebuilt),
        ("Restored", _) => each(screen, items, store::restored),
        ("SavedArchive", _) => each(screen, items, store::saved),
        ("Scope", _) => each(screen, items, workflows::scope),
        ("ScopeSummary", false) => each(screen, items, workflows::summary),
        ("ScopeSummary", true) => all(screen, items, workflows::list),
        ("Sent", _) => each(screen, items, messages::sent),
        ("StoreCheck", _) => each(screen, items, store::check),
        ("StoreStatus", _) => each(screen, items, store::status),
        ("ToolCall", _) => each(screen, items, workflows::tool_result),
        ("Unread", _) => all(screen, items, messages::inbox),
        ("Webhook", false) => each(screen, items, webhooks::one),
        ("Webhook", true) => all(screen, items, webhooks::list),
        ("WebhookTest", _) => each(screen, items, webhooks::test),
        _ => None,
    }
}

/// A view of all the items at once. Items from a newer daemon may not fit their type.
fn all<T: DeserializeOwned>(
    screen: &mut Screen,
    items: &[Value],
    view: impl FnOnce(&mut Screen, &[T]),
) -> Option<()> {
    let items = items.iter().map(|item| T::deserialize(item).ok()).collect::<Option<Vec<_>>>()?;
    view(screen, &items);
    Some(())
}

fn each<T: DeserializeOwned>(
    screen: &mut Screen,
    items: &[Value],
    view: fn(&mut Screen, &T),
) -> Option<()> {
    all(screen, items, |screen, items| items.iter().for_each(|item| view(screen, item)))
}

pub fn answer(screen: &mut Screen, command: &Command, envelope: &Value) {
    match envelope["items"].as_array() {
        Some(items) if items.is_empty() => screen.line([Style::Dim.on("Nothing to show.")]),
        Some(items) => lines(screen, command, items),
        None => lines(screen, command, std::slice::from_ref(&envelope["item"])),
    }
}

pub fn lines(screen: &mut Screen, command: &Command, items: &[Value]) {
    if own_view(screen, command, items).is_none() {
        generic::items(screen, command, items);
    }
}

#[cfg(test)]
mod tests;
