//! Tells files, deletions and notices from the words of an exported message.

use wa_proto::v1::MessageKind;

use crate::imported::stands_for_thing;
use crate::search::words::is_invisible;

/// iOS puts this before whatever WhatsApp wrote, rather than the sender.
const MARK: char = '\u{200E}';

const EDITED: &str = "<This message was edited>";
const DELETED: [&str; 2] = ["This message was deleted", "You deleted this message"];

/// What Android writes after a file's name. In other languages, WhatsApp's own names give it away.
const ATTACHED: [&str; 10] = [
    "file attached",
    "archivo adjunto",
    "arquivo anexado",
    "ficheiro anexado",
    "fichier joint",
    "Datei angehängt",
    "file allegato",
    "bestand bijgevoegd",
    "file terlampir",
    "файл добавлен",
];
const OWN_NAMES: [&str; 6] = ["IMG-", "VID-", "AUD-", "PTT-", "STK-", "DOC-"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Body<'a> {
    pub kind: MessageKind,
    pub text: &'a str,
    pub filename: Option<&'a str>,
    pub deleted: bool,
}

impl<'a> Body<'a> {
    pub fn read(written: &'a str, from_ios: bool) -> Self {
        let is_marked = written.starts_with(MARK);
        let text = trim(written.strip_suffix(EDITED).unwrap_or(written));
        if DELETED.contains(&text.trim_end_matches('.')) {
            return Self { kind: MessageKind::Text, deleted: true, ..Self::default() };
        }
        let file = if from_ios { ios_file(written) } else { android_file(text, is_marked) };
        if let Some((filename, text)) = file {
            return Self {
                kind: kind_of(filename),
                text,
                filename: Some(filename),
                deleted: false,
            };
        }
        match omitted(text).filter(|_| is_marked) {
            Some(kind) => Self { kind, ..Self::default() },
            None if is_marked && from_ios && !stands_for_thing(text) => Self::notice(text),
            None => Self { kind: MessageKind::Text, text, ..Self::default() },
        }
    }

    pub fn notice(text: &'a str) -> Self {
        Self { kind: MessageKind::Event, text: trim(text), ..Self::default() }
    }
}

fn trim(text: &str) -> &str {
    text.trim_start_matches(MARK).trim_end_matches(|c: char| c.is_whitespace() || c == MARK)
}

/// `caption <attached: NAME>`, with any word for "attached".
fn ios_file(written: &str) -> Option<(&str, &str)> {
    let written = trim(written.strip_suffix(EDITED).unwrap_or(written));
    let (before, tag) = written.strip_suffix('>')?.rsplit_once('<')?;
    let name = tag.split_once([':', '：'])?.1.trim_matches(|c: char| c == ' ' || is_invisible(c));
    let is_numbered = name.split_once('-').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    // Before a document stand its title and page count, which are no caption.
    let caption = if kind_of(name) == MessageKind::Document && before.contains(" • ") {
        ""
    } else {
        trim(before)
    };
    (is_numbered || tag.starts_with("attached:")).then_some((name, caption))
}

/// `NAME (file attached)`, and the caption on the next lines.
fn android_file(text: &str, is_marked: bool) -> Option<(&str, &str)> {
    let (first, caption) = text.split_once('\n').unwrap_or((text, ""));
    let (name, remark) = first.trim_end().strip_suffix(')')?.rsplit_once(" (")?;
    let is_own = OWN_NAMES.iter().any(|start| name.starts_with(start));
    let is_file = ATTACHED.contains(&remark) || name.contains('.') && (is_marked || is_own);
    is_file.then_some((name, caption))
}

/// iOS's "image omitted", in an export without media.
fn omitted(text: &str) -> Option<MessageKind> {
    match text.strip_suffix(" omitted")?.rsplit(MARK).next()? {
        "image" => Some(MessageKind::Image),
        "video" | "GIF" => Some(MessageKind::Video),
        "audio" => Some(MessageKind::Audio),
        "sticker" => Some(MessageKind::Sticker),
        "document" => Some(MessageKind::Document),
        _ => None,
    }
}

fn kind_of(filename: &str) -> MessageKind {
    match filename.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "jpg" | "jpeg" | "png" => MessageKind::Image,
        "mp4" | "mov" | "3gp" | "gif" => MessageKind::Video,
        "opus" => MessageKind::Voice,
        "mp3" | "m4a" | "aac" | "ogg" => MessageKind::Audio,
        "webp" => MessageKind::Sticker,
        _ => MessageKind::Document,
    }
}

#[cfg(test)]
mod tests {
    use MessageKind::{Document, Event, Image, Text, Voice};

    use super::*;

    #[test]
    fn files_are_known_in_any_language_and_words_stay_words() {
        for (written, from_ios, kind, text, filename) in [
            ("IMG-1.jpg (file attached) \nlook", false, Image, "look", Some("IMG-1.jpg")),
            ("PTT-1.opus (plik załączony)", false, Voice, "", Some("PTT-1.opus")),
            ("a (1).pdf (Datei angehängt)", false, Document, "", Some("a (1).pdf")),
            ("example.com (my site)", false, Text, "example.com (my site)", None),
            ("fine <This message was edited>", false, Text, "fine", None),
            ("hi \u{200E}<Anhang: 007-PHOTO.jpg>", true, Image, "hi", Some("007-PHOTO.jpg")),
            ("a.pdf • \u{200E}2 pages <attached: 1-a.pdf>", true, Document, "", Some("1-a.pdf")),
            ("\u{200E}image omitted", true, Image, "", None),
            ("image omitted", true, Text, "image omitted", None),
            ("use <T: a.b>", true, Text, "use <T: a.b>", None),
            ("\u{200E}Ana added you", true, Event, "Ana added you", None),
        ] {
            assert_eq!(
                Body::read(written, from_ios),
                Body { kind, text, filename, deleted: false }
            );
        }
        assert!(Body::read("\u{200E}This message was deleted.", true).deleted);
    }
}
