//! Gives a file the form that its kind of message needs, where ffmpeg is installed. Without it, the
//! file goes as it is, and the daemon says what would help.

mod recipes;
mod workshop;

use wa_common::Result;
use wa_common::media::{MAX_PHOTO_BYTES, MAX_STICKER_BYTES};
use wa_proto::v1::UploadHints;

use self::recipes::Made;
use self::workshop::Workshop;
use crate::job::Job;
use crate::transfer::InputFile;

/// Enough to tell the formats apart.
const HEAD_BYTES: u64 = 64;

/// What a file is to be sent as.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Document,
    /// Whatever it is. A video only gets a thumbnail.
    Itself,
    /// A photo, a video or audio that phones show in the chat.
    Shown,
    Voice,
    Sticker,
    /// The picture of the account or of a group.
    Portrait,
}

impl Goal {
    /// It is part of a conversion's token, and so of the operation: a name never changes.
    fn name(self) -> &'static str {
        match self {
            Self::Document | Self::Itself => "itself",
            Self::Shown => "shown",
            Self::Voice => "voice",
            Self::Sticker => "sticker",
            Self::Portrait => "portrait",
        }
    }
}

/// What a file's first bytes say.
#[derive(Clone, Copy, PartialEq)]
enum Format {
    JpegOrPng,
    WebP,
    MonoOpus,
    Heic,
    Avif,
    QuickTime,
    Mp4,
    Other,
}

impl Format {
    fn of(head: &[u8]) -> Self {
        let at =
            |offset: usize, mark: &[u8]| head.get(offset..).is_some_and(|it| it.starts_with(mark));
        let has_brand =
            |brands: &[&[u8]]| at(4, b"ftyp") && brands.iter().any(|brand| at(8, brand));
        if at(0, b"\xff\xd8\xff") || at(0, b"\x89PNG") {
            Self::JpegOrPng
        } else if at(0, b"RIFF") && at(8, b"WEBP") {
            Self::WebP
        } else if at(0, b"OggS") && at(28, b"OpusHead") && at(37, &[1]) {
            Self::MonoOpus
        } else if has_brand(&[b"hei", b"hev", b"mif1", b"msf1"]) {
            Self::Heic
        } else if has_brand(&[b"avif"]) {
            Self::Avif
        } else if has_brand(&[b"qt  "]) {
            Self::QuickTime
        } else if at(4, b"ftyp") {
            Self::Mp4
        } else {
            Self::Other
        }
    }
}

/// The file to upload in the place of `source`.
pub async fn prepare(job: &Job, mut source: InputFile, goal: Goal) -> Result<InputFile> {
    if goal == Goal::Document {
        return Ok(source);
    }
    let head = source.peek(HEAD_BYTES).await?;
    let format = Format::of(&head);
    let size = source.size();
    let fits = |limit| size.is_none_or(|size| size <= limit);
    let is_ready = match (goal, format) {
        // A thumbnail is not worth the copy of a pipe, which may have no room.
        (Goal::Itself, format) => format != Format::Mp4 || size.is_none(),
        (Goal::Voice, Format::MonoOpus) => true,
        (Goal::Sticker, Format::WebP) => fits(MAX_STICKER_BYTES),
        (Goal::Shown | Goal::Portrait, Format::JpegOrPng) | (Goal::Portrait, Format::WebP) => {
            fits(MAX_PHOTO_BYTES)
        }
        _ => head.is_empty(),
    };
    if is_ready || !workshop::has_ffmpeg() {
        return Ok(source);
    }
    let folder = match workshop::new_folder() {
        Err(_) if goal == Goal::Itself => return Ok(source),
        folder => folder?,
    };
    let mut workshop = Workshop::open(job, folder, source).await?;
    let made = match goal {
        Goal::Document | Goal::Itself => None,
        Goal::Voice => Some(recipes::voice(&workshop).await?),
        Goal::Sticker => Some(recipes::sticker(&mut workshop, format).await?),
        Goal::Portrait => Some(recipes::photo(&mut workshop, format).await?),
        Goal::Shown => recipes::shown(&mut workshop, format).await?,
    };
    let mut hints = UploadHints::default();
    if made.is_some() {
        hints.conversion = Some(workshop.hash_of_original(goal.name()).await?);
    }
    let Made { file, is_video, is_gif } = made.unwrap_or(Made {
        file: workshop::ORIGINAL,
        is_video: format == Format::Mp4,
        is_gif: false,
    });
    hints.gif = is_gif;
    if is_video {
        // The video is worth sending without one.
        hints.poster = recipes::poster(&workshop, file).await.unwrap_or_default();
    }
    Ok(workshop.take(file).await?.with_hints(hints))
}
