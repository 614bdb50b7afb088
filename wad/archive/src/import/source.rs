//! Opens an export, which is a text, or a zip that holds the text and its files.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{Read, Seek};

use wa_common::{Error, Reason, Result};
use zip::ZipArchive;

/// About a million messages; WhatsApp itself exports a tenth of that at most.
const MAX_TEXT_BYTES: u64 = 64 << 20;
/// Photos and videos hardly pack, so a zip that grows further than this was not made by WhatsApp.
const MAX_GROWTH: u64 = 20;

/// The files that came with the text, by their names.
pub struct Attachments<R> {
    zip: Option<ZipArchive<R>>,
    pub sizes: HashMap<String, u64>,
    indices: HashMap<String, usize>,
}

impl<R: Read + Seek> Attachments<R> {
    /// Gives hardly more bytes than the zip's directory states. Its checksum is compared at the end.
    pub fn open(&mut self, name: &str) -> Option<impl Read> {
        let file = self.zip.as_mut()?.by_index(*self.indices.get(name)?).ok()?;
        Some(file.take(self.sizes.get(name)? + 1))
    }
}

pub fn unpack<R: Read + Seek>(mut file: R) -> Result<(String, Attachments<R>)> {
    let mut files = Attachments { zip: None, sizes: HashMap::new(), indices: HashMap::new() };
    let mut magic = Vec::new();
    file.by_ref().take(4).read_to_end(&mut magic).map_err(unreadable)?;
    let packed_bytes = file.seek(std::io::SeekFrom::End(0)).map_err(unreadable)?;
    file.rewind().map_err(unreadable)?;
    if magic != b"PK\x03\x04" {
        return Ok((read_bounded(file)?, files));
    }
    let mut zip = ZipArchive::new(file).map_err(unreadable)?;
    let names = zip.file_names().map(|name| name.map(String::from));
    let names = names.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
    let chat = chat_entry(&names)?;
    let text = read_bounded(zip.by_index(chat).map_err(unreadable)?)?;
    let mut room = packed_bytes.saturating_mul(MAX_GROWTH) + MAX_TEXT_BYTES;
    for (index, path) in names.iter().enumerate().filter(|(index, _)| *index != chat) {
        let size = zip.by_index_raw(index).map_err(unreadable)?.size();
        room = room.checked_sub(size).ok_or_else(|| {
            let message = format!(
                "The zip's files unpack to more than {MAX_GROWTH} times its size. Import the \
                 chat's .txt alone."
            );
            Error::new(Reason::InputTooLarge, message).detail("limit", MAX_GROWTH)
        })?;
        let name = path.rsplit('/').next().unwrap_or_default();
        files.sizes.insert(name.to_owned(), size);
        files.indices.insert(name.to_owned(), index);
    }
    files.zip = Some(zip);
    Ok((text, files))
}

/// The chat is `_chat.txt` on iOS. On Android its name is localised, but has "WhatsApp" in it.
fn chat_entry(names: &[String]) -> Result<usize> {
    let base_names = names.iter().map(|name| name.rsplit('/').next().unwrap_or_default());
    // macOS adds a `._` twin of every file that it packs.
    let is_text = |name: &str| name.ends_with(".txt") && !name.starts_with("._");
    let texts: Vec<_> = base_names.enumerate().filter(|(_, name)| is_text(name)).collect();
    let signs: [fn(&str) -> bool; 3] =
        [|name| name == "_chat.txt", |name| name.contains("WhatsApp"), |_| true];
    let only = |sign: fn(&str) -> bool| {
        let mut fits = texts.iter().filter(|(_, name)| sign(name));
        fits.next().filter(|_| fits.next().is_none()).map(|(index, _)| *index)
    };
    signs.into_iter().find_map(only).ok_or_else(|| {
        let message = format!(
            "The zip holds {} .txt files, and the chat should be one. Unpack it, and import the \
             chat's .txt.",
            texts.len()
        );
        Error::new(Reason::InputInvalid, message)
    })
}

/// Counts what comes out, since a zip's directory may lie about the size.
fn read_bounded(from: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    from.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        let message = format!(
            "The chat's text is longer than {} MiB. Split it between two messages, and import each \
             part.",
            MAX_TEXT_BYTES >> 20
        );
        return Err(Error::new(Reason::InputTooLarge, message).detail("limit", MAX_TEXT_BYTES));
    }
    String::from_utf8(bytes).map_err(|_| {
        let message =
            "The chat is not UTF-8 text. Import it as WhatsApp made it, or save it as UTF-8.";
        Error::new(Reason::InputInvalid, message)
    })
}

fn unreadable(cause: impl Display) -> Error {
    Error::new(Reason::InputInvalid, format!("The export cannot be read: {cause}. Make it again."))
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use zip::ZipWriter;
    use zip::write::SimpleFileOptions;

    use super::*;

    fn unzip(files: &[(&str, &[u8])]) -> Result<String> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in files {
            zip.start_file(*name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
            zip.write_all(bytes).unwrap();
        }
        unpack(Cursor::new(zip.finish().unwrap().into_inner())).map(|(text, _)| text)
    }

    #[test]
    fn the_chat_is_found_among_attached_text_files() {
        for name in ["_chat.txt", "Trip/_chat.txt", "Conversa do WhatsApp com Ana.txt"] {
            let files: [(_, &[u8]); 3] =
                [("a.txt", b"no"), (name, b"yes"), ("._WhatsApp.txt", b"no")];
            assert_eq!(unzip(&files).unwrap(), "yes");
        }
        assert!(unzip(&[("a.txt", b""), ("b.txt", b"")]).unwrap_err().is(Reason::InputInvalid));
    }

    #[test]
    fn a_zip_may_not_expand_past_the_limit() {
        let text = vec![b' '; MAX_TEXT_BYTES as usize + 1];
        assert!(unzip(&[("_chat.txt", &text)]).unwrap_err().is(Reason::InputTooLarge));
        let files: [(_, &[u8]); 3] = [("_chat.txt", b"yes"), ("a", &text), ("b", &text)];
        assert!(unzip(&files).unwrap_err().is(Reason::InputTooLarge));
    }
}
