//! What a file holds, and so as which kind of message it can go. Its content decides, not its name.

mod audio;
mod mp4;
mod picture;
#[cfg(test)]
mod tests;
pub mod view;

use std::fs::File;
use std::os::unix::fs::FileExt;

use wa_common::media::{MAX_FILE_BYTES, type_of_name};
use wa_common::{Error, Reason, Result};
use wad_archive::spool::Spooled;

/// Past these sizes a file goes as a document, which every phone takes.
const MAX_PHOTO_BYTES: u64 = 16_000_000;
const MAX_PLAYABLE_BYTES: u64 = 100_000_000;
const MAX_STICKER_BYTES: u64 = 1_000_000;

const OPUS: &str = "audio/ogg; codecs=opus";
const WEBP: &str = "image/webp";

/// How a file appears in a chat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Document,
    Photo,
    Video,
    Audio,
    Voice,
    Sticker,
}

/// What a message says about its file.
#[derive(Debug, Default)]
pub struct Description {
    pub form: Form,
    pub media_type: &'static str,
    pub width: Option<u32>,
    pub height: Option<u32>,
    pub seconds: Option<u32>,
    /// A JPEG, which phones show until they have the file.
    pub thumbnail: Option<Vec<u8>>,
    pub animated: bool,
}

impl Description {
    fn of(form: Form, media_type: &'static str) -> Self {
        Self { form, media_type, ..Self::default() }
    }
}

/// An uploaded file that is fit to be sent. Dropping it frees its room on the disk.
pub struct Attachment {
    pub file: Spooled,
    pub name: String,
    pub about: Description,
}

impl Attachment {
    /// Without a `wanted` form, the file takes the one that suits it.
    pub fn examine(file: Spooled, name: Option<&str>, wanted: Option<Form>) -> Result<Self> {
        if file.size == 0 {
            return Err(Error::new(Reason::InputEmpty, "The file is empty. Choose another."));
        }
        let limit = match wanted {
            Some(Form::Sticker) => MAX_STICKER_BYTES,
            Some(Form::Voice) => MAX_PLAYABLE_BYTES,
            _ => MAX_FILE_BYTES,
        };
        if file.size > limit {
            let message = format!(
                "The file has {} bytes, and WhatsApp takes {limit} for this kind of message. Use \
                 a smaller one.",
                file.size
            );
            return Err(Error::new(Reason::InputTooLarge, message).detail("limit", limit));
        }
        let mut about = describe(&Content { file: &file.file, size: file.size });
        if about.media_type.is_empty() {
            about.media_type = name.and_then(type_of_name).unwrap_or("application/octet-stream");
        }
        about.form = match wanted {
            Some(Form::Voice) if about.media_type != OPUS => {
                let remedy = "ffmpeg -i FILE -c:a libopus -ac 1 voice.ogg";
                return Err(wrong_format(&about, "A voice note must be Ogg Opus", remedy));
            }
            Some(Form::Sticker) if about.media_type != WEBP || about.width.is_none() => {
                let remedy = "ffmpeg -i FILE -vf scale=512:512 sticker.webp";
                return Err(wrong_format(&about, "A sticker must be WebP", remedy));
            }
            Some(form) => form,
            None if about.form == Form::Photo && file.size > MAX_PHOTO_BYTES => Form::Document,
            None if file.size > MAX_PLAYABLE_BYTES => Form::Document,
            None => about.form,
        };
        let unnamed = || match wa_common::media::extension_of_type(about.media_type) {
            Some(extension) => format!("file.{extension}"),
            None => "file".to_owned(),
        };
        Ok(Self { file, name: name.map_or_else(unnamed, Into::into), about })
    }
}

fn wrong_format(about: &Description, rule: &str, remedy: &str) -> Error {
    let is_recognised = about.form != Form::Document || about.width.is_some();
    let holds = if is_recognised { about.media_type } else { "something else" };
    let message = format!("{rule}, and this file holds {holds}. To convert it: {remedy}");
    Error::new(Reason::WrongFormat, message)
}

fn describe(content: &Content<'_>) -> Description {
    let found = picture::describe(content).or_else(|| mp4::describe(content));
    found.or_else(|| audio::opus(content)).or_else(|| audio::mp3(content)).unwrap_or_default()
}

/// A file to look into. What cannot be read counts as not being there.
struct Content<'a> {
    file: &'a File,
    size: u64,
}

impl Content<'_> {
    fn at<const N: usize>(&self, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    }

    fn u32_at(&self, offset: u64) -> Option<u32> {
        self.at(offset).map(u32::from_be_bytes)
    }
}

/// To the nearest second, and never 0, which phones show as a broken file.
fn seconds(ticks: u64, per_second: u64) -> Option<u32> {
    ticks.saturating_add(per_second / 2).checked_div(per_second)?.max(1).try_into().ok()
}
