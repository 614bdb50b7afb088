//! What a write changed, and what a download saved.

use indicatif::HumanBytes;
use wa_proto::Named;
use wa_proto::v1::{
    AccountWrite, Chat, ChatWrite, ContactWrite, Download, FileView, GroupWrite, InviteLink,
    MemberOutcome, MessageWrite, Picture,
};

use super::screen::{Screen, Style};
use super::{chats, messages};

pub fn message(screen: &mut Screen, write: &MessageWrite) {
    done(screen, write.replayed, &write.operation_id);
    if let Some(message) = &write.message {
        messages::one(screen, message);
    }
}

pub fn chat(screen: &mut Screen, write: &ChatWrite) {
    done(screen, write.replayed, &write.operation_id);
    row(screen, write.chat.as_ref());
}

pub fn group(screen: &mut Screen, write: &GroupWrite) {
    done(screen, write.replayed, &write.operation_id);
    if write.awaiting_approval {
        screen.paragraph(&["  ".into()], "An admin has yet to let you in.");
    }
    for person in &write.people {
        let mark = match person.outcome() {
            MemberOutcome::Done | MemberOutcome::Unchanged => Style::Good.on("  ✓ "),
            _ => Style::Bad.on("  ✗ "),
        };
        let line = format!("{}: {}. {}", person.name, person.outcome().name(), person.why());
        screen.paragraph(&[mark], line.trim_end());
    }
    row(screen, write.chat.as_ref());
}

pub fn contact(screen: &mut Screen, write: &ContactWrite) {
    done(screen, write.replayed, &write.operation_id);
    if let Some(person) = &write.contact {
        screen.paragraph(&["  ".into()], format!("{} ({})", person.name, person.id));
    }
}

pub fn account(screen: &mut Screen, write: &AccountWrite) {
    done(screen, write.replayed, &write.operation_id);
}

/// Unwrapped, so that it can be copied.
pub fn link(screen: &mut Screen, link: &InviteLink) {
    screen.line([&link.link]);
}

pub fn download(screen: &mut Screen, item: &Download) {
    let file = item.attachment.clone().unwrap_or_default();
    let size = file.size.map(|size| format!("  {}", HumanBytes(size))).unwrap_or_default();
    match (&item.error, &item.path) {
        (Some(error), _) => {
            screen.paragraph(
                &[Style::Bad.on("✗ ")],
                format!("{}: {}", item.message_id, error.message),
            );
        }
        (None, Some(path)) => {
            let note = if item.existed { "  was there already" } else { &size };
            screen.line([Style::Good.on("✓ "), path.into(), Style::Dim.on(note)]);
        }
        (None, None) => {
            let about = format!("  {}{size}  {}", file.kind().name(), file.filename());
            screen.line([Style::Dim.on(&item.message_id), about.trim_end().into()]);
        }
    }
}

pub fn file_view(screen: &mut Screen, view: &FileView) {
    match &view.text {
        Some(text) => screen.paragraph(&[], text.trim_end()),
        None => screen.paragraph(
            &[],
            "A picture. --json gives it as a JPEG in base64, and `messages download` saves it.",
        ),
    }
}

pub fn picture(screen: &mut Screen, picture: &Picture) {
    let size = HumanBytes(picture.size);
    match &picture.path {
        Some(path) => {
            screen.line([Style::Good.on("✓ "), path.into(), Style::Dim.on(format!("  {size}"))]);
        }
        None => screen.paragraph(&[], format!("A picture of {size}. --output FILE saves it.")),
    }
}

fn done(screen: &mut Screen, replayed: bool, operation: &str) {
    let verdict = if replayed { "Already done." } else { "Done." };
    screen.line([
        Style::Good.on("✓ "),
        verdict.into(),
        Style::Dim.on(format!(" operation {operation}")),
    ]);
}

fn row(screen: &mut Screen, chat: Option<&Chat>) {
    if let Some(chat) = chat {
        screen.gap();
        chats::list(screen, std::slice::from_ref(chat));
    }
}
