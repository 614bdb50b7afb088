//! What a file holds, and so as which kind of message it can go. Its content decides, not its name.

mod audio;
mod metadata;
mod mp4;
pub mod opus;
pub mod picture;
#[cfg(test)]
mod tests;
pub mod view;

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;

use wa_common::media::{
    MAX_FILE_BYTES, MAX_PHOTO_BYTES, MAX_PLAYABLE_BYTES, MAX_STICKER_BYTES, type_of_name,
};
use wa_common::{Error, Reason, Result};
use wad_archive::spool::{Spool, Spooled};
use wad_archive::store::disk::disk_error;

pub const OPUS: &str = "audio/ogg; codecs=opus";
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
    /// A sticker that moves, or a video that is a GIF.
    pub animated: bool,
    pub waveform: Option<Vec<u8>>,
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
    pub fn examine(
        spool: &Spool,
        mut file: Spooled,
        name: Option<&str>,
        wanted: Option<Form>,
    ) -> Result<Self> {
        let name = name.map(str::to_owned).or_else(|| file.hints.name.clone());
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
        if wanted.is_none() && about.form == Form::Photo && file.size <= MAX_PLAYABLE_BYTES {
            let was_too_large = file.size > MAX_PHOTO_BYTES;
            strip_metadata(spool, &mut file, about.media_type)?;
            // A motion photo may fit without its film.
            if was_too_large {
                about = describe(&Content { file: &file.file, size: file.size });
            }
        }
        if about.media_type.is_empty() {
            let by_name = name.as_deref().and_then(type_of_name);
            about.media_type = by_name.unwrap_or("application/octet-stream");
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
        match about.form {
            Form::Voice => about.waveform = opus::waveform(&file.file),
            Form::Video => {
                about.thumbnail = picture::thumbnail(&file.hints.poster);
                about.animated = file.hints.gif;
            }
            _ => {}
        }
        let unnamed = || match wa_common::media::extension_of_type(about.media_type) {
            Some(extension) => format!("file.{extension}"),
            None => "file".to_owned(),
        };
        Ok(Self { file, name: name.unwrap_or_else(unnamed), about })
    }
}

fn strip_metadata(spool: &Spool, photo: &mut Spooled, media_type: &str) -> Result<()> {
    let mut copy = spool.scratch()?;
    let mut strip = || {
        photo.file.rewind()?;
        let mut input = BufReader::new(&photo.file);
        let mut output = BufWriter::new(&copy);
        match media_type {
            "image/png" => metadata::strip_png(&mut input, &mut output)?,
            _ => metadata::strip_jpeg(&mut input, &mut output)?,
        }
        output.flush()?;
        drop(output);
        copy.stream_position()
    };
    photo.size = strip().map_err(|cause| disk_error(spool.folder(), &cause))?;
    photo.file = copy;
    Ok(())
}

/// The kind of sound in a received file, whatever its message says.
pub fn sound_type(file: &File) -> Option<&'static str> {
    let content = Content { file, size: file.metadata().ok()?.len() };
    let about = mp4::describe(&content).or_else(|| audio::opus(&content));
    Some(about.or_else(|| audio::tagged(&content))?.media_type)
}

fn wrong_format(about: &Description, rule: &str, remedy: &str) -> Error {
    let is_recognised = about.form != Form::Document || about.width.is_some();
    let holds = if is_recognised { about.media_type } else { "something else" };
    let message = format!(
        "{rule}, and this file holds {holds}. With ffmpeg installed, the wa command converts it. By \
         hand: {remedy}"
    );
    Error::new(Reason::WrongFormat, message)
}

fn describe(content: &Content<'_>) -> Description {
    let found = picture::describe(content).or_else(|| mp4::describe(content));
    found.or_else(|| audio::opus(content)).or_else(|| audio::tagged(content)).unwrap_or_default()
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
