//! The uploaded files of a write, and advice on those that phones will not show as they are.

use tokio::task::block_in_place;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wad_archive::spool::Spooled;
use wad_media::{Attachment, Form};
use wad_profile::Context;

use crate::Done;

const FIELD: &str = "message.attachments";

/// How the caller wants them sent.
pub struct Wanted<'a> {
    /// Of the first.
    pub name: Option<&'a str>,
    pub form: Option<Form>,
    /// None may be a document.
    pub converted: bool,
}

/// Takes them out of the spool, so that a script that retries a refused send fills no disk.
pub fn take<'a>(
    cx: &Context,
    tokens: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<Spooled>> {
    let mut files = Vec::new();
    for token in tokens {
        files.push(cx.spool()?.take(token));
    }
    files.into_iter().collect()
}

/// A replay sends nothing, so the files that came with it are not needed.
pub fn discard_after_replay<'a>(
    cx: &Context,
    tokens: impl IntoIterator<Item = &'a String>,
    done: &Done,
) -> Result<()> {
    if done.replayed {
        for token in tokens {
            cx.spool()?.discard(token);
        }
    }
    Ok(())
}

pub fn examine(
    cx: &Context,
    uploads: Vec<Spooled>,
    wanted: &Wanted<'_>,
) -> Result<Vec<Attachment>> {
    let mut files = Vec::new();
    let has_several = uploads.len() > 1;
    for upload in uploads {
        let spool = cx.spool()?;
        let name = if files.is_empty() { wanted.name } else { None };
        let examined = block_in_place(|| Attachment::examine(&spool, upload, name, wanted.form));
        let file = match examined {
            Err(error) if has_several => return Err(of_file(error, files.len() + 1)),
            examined => examined?,
        };
        if wanted.converted && file.about.form == Form::Document {
            return Err(not_converted(&file));
        }
        if wanted.form.is_none() {
            advise(cx, &file);
        }
        files.push(file);
    }
    Ok(files)
}

fn of_file(error: Error, number: usize) -> Error {
    let mut failure = error.detail("file_number", number).failure().clone();
    failure.message = format!("File {number}: {}", failure.message);
    failure.into()
}

fn not_converted(file: &Attachment) -> Error {
    let name = quoted(&file.name);
    if file.file.hints.conversion.is_some() {
        let message = format!("Converted, {name} is still too large for phones. Use --as-file.");
        return Error::new(Reason::InputTooLarge, message);
    }
    let message = format!(
        "{name} was not converted. That takes the wa command or MCP, with ffmpeg installed. \
         Without --convert it goes as a document."
    );
    Error::new(Reason::WrongFormat, message)
}

fn advise(cx: &Context, file: &Attachment) {
    let name = quoted(&file.name);
    let is_media =
        ["image/", "video/", "audio/"].iter().any(|it| file.about.media_type.starts_with(it));
    let why = match file.about.form {
        Form::Video if file.about.thumbnail.is_none() => {
            format!(
                "{name} has no thumbnail. With ffmpeg installed, the wa command adds one, unless the video comes through a pipe."
            )
        }
        Form::Document if is_media && file.about.media_type != "image/svg+xml" => format!(
            "{name} goes as a document. With ffmpeg installed, --convert makes it one that phones \
             show in the chat."
        ),
        _ => return,
    };
    cx.missing(FIELD, why, None);
}
