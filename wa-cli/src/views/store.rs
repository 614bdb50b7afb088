//! The state of the archive, and what was done to it.

use indicatif::{HumanBytes, HumanCount};
use wa_proto::v1::{
    Compacted, Imported, IndexState, JournalReset, Pruned, Rebuilt, Restored, SavedArchive,
    StoreCheck, StoreStatus,
};
use wa_proto::{Named, Time};

use super::screen::{Screen, Style};
use super::stats::counted;

pub fn status(screen: &mut Screen, status: &StoreStatus) {
    let index = match status.index() {
        IndexState::Ready => "ready".to_owned(),
        state => format!("{}, with {}", state.name(), counted(status.indexed, "message")),
    };
    let span = span(screen, status.oldest_at, status.newest_at);
    let pairs = [
        (
            "messages",
            format!("{} in {}{span}", HumanCount(status.messages), counted(status.chats, "chat")),
        ),
        ("archive", HumanBytes(status.archive_bytes).to_string()),
        ("index", format!("{}, {index}", HumanBytes(status.index_bytes))),
        (
            "in all",
            format!(
                "{}, and {} free",
                HumanBytes(status.total_bytes),
                HumanBytes(status.free_bytes)
            ),
        ),
        ("folder", status.path.clone()),
    ];
    screen.pairs(0, &pairs.map(|(term, text)| (Style::Dim.on(term), text.into())));
}

pub fn check(screen: &mut Screen, check: &StoreCheck) {
    let index = if check.index_rebuilt { "was damaged, and has been rebuilt" } else { "is too" };
    let messages = counted(check.messages, "message");
    done(screen, format!("The archive of {messages} is sound. The search index {index}."));
}

pub fn saved(screen: &mut Screen, saved: &SavedArchive) {
    let messages = counted(saved.messages, "message");
    let size = HumanBytes(saved.bytes);
    done(screen, format!("Wrote {messages} ({size}) to {}", saved.path()));
}

pub fn imported(screen: &mut Screen, result: &Imported) {
    let messages = counted(result.imported, "message");
    let span = span(screen, result.first_at, result.last_at);
    let skipped = match result.skipped {
        0 => String::new(),
        count => format!(" It had {} already.", HumanCount(count)),
    };
    done(screen, format!("Added {messages} to {}{span}.{skipped}", result.chat_title));
}

pub fn restored(screen: &mut Screen, result: &Restored) {
    changed(screen, "Restored", result.restored, result.messages);
}

pub fn pruned(screen: &mut Screen, result: &Pruned) {
    changed(screen, "Removed", result.removed, result.messages);
}

pub fn rebuilt(screen: &mut Screen, result: &Rebuilt) {
    done(screen, format!("Indexed {}.", counted(result.indexed, "message")));
}

pub fn compacted(screen: &mut Screen, result: &Compacted) {
    let [before, after] = [result.before_bytes, result.after_bytes].map(HumanBytes);
    done(screen, format!("The archive and its index went from {before} to {after}."));
}

pub fn journal_reset(screen: &mut Screen, result: &JournalReset) {
    done(screen, format!("The journal is empty. The damaged one is kept as {}.", result.kept));
}

fn changed(screen: &mut Screen, verb: &str, count: u64, held: u64) {
    done(
        screen,
        format!("{verb} {}. The archive holds {}.", counted(count, "message"), HumanCount(held)),
    );
}

fn done(screen: &mut Screen, text: String) {
    screen.paragraph(&[Style::Good.on("✓ ")], text);
}

fn span(screen: &Screen, first: Option<Time>, last: Option<Time>) -> String {
    let day = |time: Time| screen.local(time.timestamp()).date();
    first
        .zip(last)
        .map(|(first, last)| format!(", from {} to {}", day(first), day(last)))
        .unwrap_or_default()
}
