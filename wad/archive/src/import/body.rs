//! Tells files, deletions and notices from the words of an exported message.

use wa_proto::v1::MessageKind;

use super::phrases::{Marker, marker};
use crate::imported::stands_for_thing;
use crate::search::words::is_invisible;

/// One of these stands before whatever WhatsApp wrote, rather than the sender: always on iOS, and
/// on Android outside English. The second is for the scripts that run from right to left.
pub const MARKS: [char; 2] = ['\u{200E}', '\u{200F}'];

/// Parts of "edited", for the languages of which the whole marker is not known.
const EDITED: &str = "editat edytow uprav redig muokat szerkeszt uređ sunting hariri редаг \
    редакт змін επεξεργ تعديل ویرایش ترمیم एडिट এডিট แก้ไข chỉnh 編集 编辑 編輯 편집 수정";

const SHORTEST_EDIT_MARKER: usize = 6;

/// What Android writes round a file's name. Elsewhere, a mark or WhatsApp's own names give it away.
const ATTACHED: [&str; 12] = [
    "(file attached)",
    "(archivo adjunto)",
    "(arquivo anexado)",
    "(ficheiro anexado)",
    "(fichier joint)",
    "(Datei angehängt)",
    "(file allegato)",
    "(bestand bijgevoegd)",
    "(file terlampir)",
    "(файл добавлен)",
    "فایل پیوست شد",
    "இணைக்கப்பட்டது",
];
const OWN_NAMES: [&str; 6] = ["IMG-", "VID-", "AUD-", "PTT-", "STK-", "DOC-"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Body<'a> {
    pub kind: MessageKind,
    pub text: &'a str,
    pub filename: Option<&'a str>,
    pub deleted: bool,
    pub video_call: bool,
}

impl<'a> Body<'a> {
    pub fn of_android(written: &'a str) -> Self {
        let text = trim(without_edit_marker(written, false));
        if let Some(body) = Self::of_marker(text) {
            return body;
        }
        // A file has its caption on the next lines.
        let (first, caption) = text.split_once('\n').unwrap_or((text, ""));
        let first = first.trim_end();
        if let Some(Marker::Omitted(kind)) = in_brackets(first).and_then(marker) {
            return Self::of(kind, caption);
        }
        match android_file(first, written.starts_with(MARKS)) {
            Some(name) => Self::file(name, caption),
            None => Self::of(MessageKind::Text, text),
        }
    }

    /// `is_file` is what the mark before its line says.
    pub fn of_ios(written: &'a str, is_file: bool) -> Self {
        let written = without_edit_marker(written, true);
        let text = trim(written);
        if let Some(body) = Self::of_marker(text) {
            return body;
        }
        if let Some(file) = ios_file(text).or_else(|| ios_omitted(written)) {
            return file;
        }
        if stands_for_thing(text) && !is_file {
            Self::of(MessageKind::Text, text)
        } else if is_file && written.contains(MARKS) && !text.contains(['\n', ':']) {
            // Its marker is in an unknown language, and stays.
            Self::of(MessageKind::Document, text)
        } else if written.starts_with(MARKS) && !is_file {
            Self::notice(text)
        } else {
            Self::of(MessageKind::Text, text)
        }
    }

    pub fn notice(text: &'a str) -> Self {
        Self::of(MessageKind::Event, text)
    }

    fn of(kind: MessageKind, text: &'a str) -> Self {
        Self { kind, text: trim(text), ..Self::default() }
    }

    fn file(name: &'a str, caption: &'a str) -> Self {
        Self { filename: Some(name), ..Self::of(kind_of(name), caption) }
    }

    /// The markers that stand for a whole message, and alike on both systems.
    fn of_marker(text: &str) -> Option<Self> {
        match marker(text)? {
            Marker::Deleted => Some(Self { deleted: true, ..Self::of(MessageKind::Text, "") }),
            Marker::MissedCall { video } => {
                Some(Self { video_call: video, ..Self::of(MessageKind::Call, "") })
            }
            Marker::Edited | Marker::Omitted(_) => None,
        }
    }
}

fn trim(text: &str) -> &str {
    text.trim_start_matches(MARKS)
        .trim_end_matches(|c: char| c.is_whitespace() || MARKS.contains(&c))
}

fn in_brackets(text: &str) -> Option<&str> {
    text.strip_prefix('<')?.strip_suffix('>').map(trim)
}

fn without_edit_marker(written: &str, from_ios: bool) -> &str {
    let Some((before, tag)) = written.strip_suffix('>').and_then(|it| it.rsplit_once('<')) else {
        return written;
    };
    // A file's tag has digits in it.
    let is_phrase = !tag.contains(|c: char| c.is_ascii_digit() || ":：\n".contains(c));
    let is_marked = from_ios && before.ends_with(MARKS) && !trim(before).is_empty();
    let is_sentence = before.ends_with(' ') && tag.chars().count() >= SHORTEST_EDIT_MARKER;
    let says_edited = || is_sentence && EDITED.split(' ').any(|it| tag.contains(it));
    let is_edit =
        marker(tag) == Some(Marker::Edited) || (is_phrase && (is_marked || says_edited()));
    if is_edit { before } else { written }
}

/// `caption <attached: NAME>`, with any word for "attached" on either side of the name.
fn ios_file(text: &str) -> Option<Body<'_>> {
    let (before, tag) = text.strip_suffix('>')?.rsplit_once('<')?;
    let name = match tag.split_once([':', '：']) {
        Some((_, name)) => name,
        None => tag.rsplit_once(' ').filter(|(name, _)| name.contains('.'))?.0,
    };
    let name = name.trim_matches(|c: char| c == ' ' || is_invisible(c));
    let is_numbered = name.split_once('-').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    // Before a document stand its title and page count, which are no caption.
    let is_title = kind_of(name) == MessageKind::Document && before.contains(" • ");
    let caption = if is_title { "" } else { before };
    (is_numbered || tag.starts_with("attached:")).then(|| Body::file(name, caption))
}

/// `caption image omitted`, in an export without media.
fn ios_omitted(written: &str) -> Option<Body<'_>> {
    let end = written.trim_end_matches(|c: char| c.is_whitespace() || MARKS.contains(&c));
    let (before, phrase) = in_brackets(end).map_or(end.rsplit_once(MARKS), |it| Some(("", it)))?;
    let Marker::Omitted(kind) = marker(phrase)? else { return None };
    if kind != MessageKind::Document {
        return Some(Body::of(kind, before));
    }
    let title = trim(before.split(" • ").next()?);
    Some(Body { filename: Some(title).filter(|title| !title.is_empty()), ..Body::of(kind, "") })
}

/// The name in `NAME (file attached)`.
fn android_file(line: &str, is_marked: bool) -> Option<&str> {
    for remark in ATTACHED {
        let leads = is_marked && !remark.starts_with('(');
        let name = if leads { line.strip_prefix(remark) } else { None };
        if let Some(name) = name.or(line.strip_suffix(remark)).map(str::trim)
            && !name.is_empty()
        {
            return Some(name);
        }
    }
    let name = line.strip_suffix(')')?.rsplit_once('(')?.0.trim_end();
    let is_own = OWN_NAMES.iter().any(|start| name.starts_with(start));
    let (_, ending) = name.rsplit_once('.')?;
    let is_ending =
        (1..=8).contains(&ending.len()) && ending.bytes().all(|it| it.is_ascii_alphanumeric());
    (is_ending && (is_marked || is_own)).then_some(name)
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
    use MessageKind::{Call, Document, Event, Image, Text, Video, Voice};

    use super::*;

    #[test]
    fn androids_files_are_known_in_any_language_and_words_stay_words() {
        for (written, kind, text, filename) in [
            ("IMG-1.jpg (file attached) \nlook", Image, "look", Some("IMG-1.jpg")),
            ("PTT-1.opus (plik załączony)", Voice, "", Some("PTT-1.opus")),
            ("a (1).pdf (Datei angehängt)", Document, "", Some("a (1).pdf")),
            ("\u{200E}a.pdf(添付ファイル)", Document, "", Some("a.pdf")),
            ("\u{200F}فایل پیوست شد a.pdf", Document, "", Some("a.pdf")),
            ("<Media omitted>", Document, "", None),
            ("<Без медиафайлов>\nlook", Document, "look", None),
            ("<Video note omitted>", Video, "", None),
            ("example.com (my site)", Text, "example.com (my site)", None),
            ("IMG-1.jpg is blurry (sorry)", Text, "IMG-1.jpg is blurry (sorry)", None),
            ("Missed voice call", Call, "", None),
            ("<insert joke here>", Text, "<insert joke here>", None),
            ("so <needs an edit>", Text, "so <needs an edit>", None),
            ("fine <This message was edited>", Text, "fine", None),
            ("ya voy <Se editó este mensaje.>", Text, "ya voy", None),
            ("sí\u{A0}<Se\u{A0}editó\u{A0}este\u{A0}mensaje.>", Text, "sí", None),
            ("idę <Ta wiadomość została edytowana>", Text, "idę", None),
        ] {
            assert_eq!(Body::of_android(written), Body { kind, text, filename, ..Body::default() });
        }
    }

    #[test]
    fn so_are_those_of_ios() {
        for (written, is_file, kind, text, filename) in [
            ("hi \u{200E}<Anhang: 007-PHOTO.jpg>", true, Image, "hi", Some("007-PHOTO.jpg")),
            ("\u{200E}<007-PHOTO.jpg eklendi>", true, Image, "", Some("007-PHOTO.jpg")),
            ("a.pdf • \u{200E}2 pages <attached: 1-a.pdf>", true, Document, "", Some("1-a.pdf")),
            ("a.pdf • \u{200E}2 pages \u{200E}document omitted", true, Document, "", Some("a.pdf")),
            ("\u{200E}görüntü dahil edilmedi", true, Image, "", None),
            ("\u{200F}لم يتم إدراج الصورة", true, Image, "", None),
            ("our view \u{200E}image omitted", true, Image, "our view", None),
            ("<\u{200E}image omitted>", false, Image, "", None),
            ("\u{200E}picha imeachwa", true, Document, "picha imeachwa", None),
            ("hi \u{200E}<Ujumbe huu ulibadilishwa>", false, Text, "hi", None),
            ("image omitted", false, Text, "image omitted", None),
            ("use <T: a.b>", false, Text, "use <T: a.b>", None),
            ("\u{200E}Ana added you", false, Event, "Ana added you", None),
        ] {
            assert_eq!(
                Body::of_ios(written, is_file),
                Body { kind, text, filename, ..Body::default() }
            );
        }
    }

    #[test]
    fn a_deletion_is_known_in_any_language() {
        for written in
            ["Se eliminó este mensaje.", "\u{200E}这条消息已被删除。", "Bu mesajı sildiniz"]
        {
            assert!(Body::of_android(written).deleted && Body::of_ios(written, false).deleted);
        }
    }
}
