//! Names a downloaded file. A sender chooses its own name, its message's id, and who they are.

use jiff::tz::TimeZone;
use wa_common::error::quoted;
use wa_common::media::extension_of_type;
use wa_common::{Error, Reason, Result};
use wa_proto::Named;
use wa_proto::v1::Download;

use crate::views::is_hazard;

/// With an extension and a number, that stays below the 255 bytes that file systems take.
const MAX_STEM_BYTES: usize = 200;
const MAX_EXTENSION_BYTES: usize = 16;
const FIELDS: [&str; 7] = ["date", "time", "chat", "sender", "kind", "id", "name"];

pub struct Template {
    /// The folders, and then the file. Text and the names of fields take turns in each.
    levels: Vec<Vec<String>>,
}

pub struct Name {
    pub folders: Vec<String>,
    pub stem: String,
    /// An extension with its dot, or nothing.
    pub ending: String,
}

impl Template {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let text = text.unwrap_or("{name}");
        let mut levels = Vec::new();
        for level in text.strip_suffix(".{ext}").unwrap_or(text).split('/') {
            let mut pieces = level.split('{');
            let mut parts = vec![pieces.next().unwrap_or_default().to_owned()];
            for piece in pieces {
                let field = piece.split_once('}').filter(|(field, _)| FIELDS.contains(field));
                let (field, after) = field.ok_or_else(|| no_such_field(piece))?;
                parts.extend([field.to_owned(), after.to_owned()]);
            }
            levels.push(parts);
        }
        Ok(Self { levels })
    }

    pub fn name(&self, item: &Download) -> Name {
        let (own_stem, ending) = own_name(item);
        let time = |form| {
            let at = item.timestamp.unwrap_or_default().timestamp();
            at.to_zoned_datetime(TimeZone::system()).strftime(form).to_string()
        };
        let mut folders = Vec::new();
        for parts in &self.levels {
            let mut text = String::new();
            for (index, part) in parts.iter().enumerate() {
                text += &match part.as_str() {
                    _ if index % 2 == 0 => part.clone(),
                    "date" => time("%F"),
                    "time" => time("%H.%M.%S"),
                    "chat" => item.chat_title.clone(),
                    "sender" => item.sender_name.clone(),
                    "kind" => item.attachment.clone().unwrap_or_default().kind().name().to_owned(),
                    "id" => item.message_id.clone(),
                    _ => own_stem.clone(),
                };
            }
            folders.push(plain(&text[..text.floor_char_boundary(MAX_STEM_BYTES)]));
        }
        let stem = folders.pop().filter(|stem| !stem.is_empty()).unwrap_or("file".to_owned());
        folders.retain(|folder| !folder.is_empty());
        Name { folders, stem, ending }
    }
}

fn no_such_field(piece: &str) -> Error {
    let message = format!(
        "--name has no field {}. It takes {{{}}}.",
        quoted(piece.split('}').next().unwrap_or_default()),
        FIELDS.join("}, {")
    );
    Error::new(Reason::InvalidValue, message).detail("argument", "name")
}

/// The stem that its sender gave it, or else its message's id, and its ending.
fn own_name(item: &Download) -> (String, String) {
    let file = item.attachment.clone().unwrap_or_default();
    let given = plain(file.filename().rsplit(['/', '\\']).next().unwrap_or_default());
    let (stem, extension) = match given.rsplit_once('.') {
        Some((stem, extension)) if extension.len() <= MAX_EXTENSION_BYTES => {
            (stem, Some(extension))
        }
        _ => (given.as_str(), None),
    };
    let stem = if stem.is_empty() { &item.message_id } else { stem };
    let extension = if given.is_empty() { extension_of_type(file.mime_type()) } else { extension };
    let ending = extension.map(|extension| format!(".{extension}")).unwrap_or_default();
    (stem.to_owned(), ending)
}

/// Nothing that leaves the folder, hides the file, reads as an option or steers a terminal.
fn plain(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || is_hazard(c) || "/\\:".contains(c), "_");
    let is_padding = |c: char| c == '.' || c.is_whitespace();
    text.trim_start_matches(|c| is_padding(c) || c == '-').trim_end_matches(is_padding).to_owned()
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use wa_proto::v1::Attachment;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_name_becomes_one_visible_entry_of_the_folder(
            filename in "[./\\\\ \0\n\u{202e}é😀a-]{0,12}|[é.]{200,300}",
            message_id in "[./\\\\ \0é-]{0,8}|é{300}",
            template in prop::sample::select(&[None, Some("{sender}{name}"), Some("/../{id}")]),
        ) {
            let attachment = Some(Attachment { filename: Some(filename), ..Default::default() });
            let sender_name = message_id.clone();
            let item = Download { message_id, sender_name, attachment, ..Default::default() };
            let Name { folders, stem, ending } = Template::parse(template).unwrap().name(&item);
            prop_assert!(folders.is_empty());
            let whole = format!("{stem} (1000){ending}");
            let parts: Vec<_> = Path::new(&whole).components().collect();
            prop_assert!(matches!(parts[..], [Component::Normal(_)]), "{whole:?}");
            prop_assert!(whole.len() <= 255 && !whole.starts_with(['.', '-', ' ']), "{whole:?}");
            prop_assert!(!whole.contains(['\0', '\n', '\u{202e}']), "{whole:?}");
        }
    }
}
