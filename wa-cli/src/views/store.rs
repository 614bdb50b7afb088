//! The state of the archive, and what was done to it.

use indicatif::{HumanBytes, HumanCount};
use wa_common::Reason;
use wa_proto::v1::{
    Compacted, FetchedFiles, ImportFormat, Imported, IndexState, JournalReset, Pruned, Rebuilt,
    Restored, SavedArchive, StoreCheck, StoreStatus,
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
        ("files", format!("{}, {} kept", HumanBytes(status.files_bytes), HumanCount(status.files))),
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
    left_out(screen, "Kept files that are gone or damaged", check.files_lost());
}

pub fn saved(screen: &mut Screen, saved: &SavedArchive) {
    let messages = counted(saved.messages, "message");
    let size = HumanBytes(saved.bytes);
    let files =
        saved.files.map(|count| format!(" and {}", counted(count, "file"))).unwrap_or_default();
    done(screen, format!("Wrote {messages}{files} ({size}) to {}", saved.path()));
}

pub fn imported(screen: &mut Screen, result: &Imported) {
    let messages = counted(result.imported, "message");
    let span = span(screen, result.first_at, result.last_at);
    let place = match result.format() {
        ImportFormat::Android | ImportFormat::Ios => {
            format!("from {}", counted(result.chats, "chat"))
        }
        ImportFormat::Export | ImportFormat::Unspecified => format!("to {}", result.chat_title),
    };
    let skipped = match result.skipped {
        0 => String::new(),
        count => {
            format!(" Skipped {} that the archive had, or has seen deleted.", HumanCount(count))
        }
    };
    done(screen, format!("Added {messages} {place}{span}.{skipped}"));
    if let Some(files) = result.files {
        done(screen, format!("Kept {}.", counted(files.kept, "file")));
        left_out(screen, "Files not found", files.missing);
        left_out(screen, "Files that are not their message's", files.different);
    }
    for tally in &result.unreadable {
        left_out(screen, &format!("Could not read {}", tally.r#type), tally.count);
    }
}

pub fn fetched(screen: &mut Screen, result: &FetchedFiles) {
    done(
        screen,
        format!("Kept {} ({}).", counted(result.fetched, "file"), HumanBytes(result.bytes)),
    );
    left_out(screen, "Larger than keep_files_max_megabytes", result.too_large);
    left_out(screen, "No room under keep_files_total_megabytes", result.no_room);
    for tally in &result.failed {
        let why = Reason::from_id(&tally.r#type).map_or(tally.r#type.as_str(), |it| it.meaning());
        left_out(screen, why.trim_end_matches('.'), tally.count);
    }
}

fn left_out(screen: &mut Screen, what: &str, count: u64) {
    if count > 0 {
        screen.paragraph(&[Style::Dim.on("  ")], format!("{what}: {}", HumanCount(count)));
    }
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
