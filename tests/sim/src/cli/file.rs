//! The file of `wa-sim say`: what it holds, and its way to the simulator.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use wa_sim::control::{Attachment, Form, UPLOAD_PATH};

/// WhatsApp's limit on a file.
const MAX_FILE_BYTES: u64 = 2_000_000_000;
/// Past these sizes `wa` sends a file as a document.
const MAX_PHOTO_BYTES: u64 = 16_000_000;
const MAX_PLAYABLE_BYTES: u64 = 100_000_000;

const OPUS: &str = "audio/ogg; codecs=opus";
const UNKNOWN: &str = "application/octet-stream";

/// Checks that the file can be sent in this way, and hands it to the simulator.
pub fn upload(path: &Path, caption: Option<String>, voice: bool, hd: bool) -> Result<Attachment> {
    let cannot_open = || format!("cannot open {path:?}");
    // Before opening it, which would wait for ever on a pipe.
    let metadata = fs::metadata(path).with_context(cannot_open)?;
    ensure!(!metadata.is_dir(), "{path:?} is a folder; name a file in it");
    ensure!(metadata.is_file(), "{path:?} is not a regular file; save its content to one");
    let size = metadata.len();
    ensure!(size > 0, "{path:?} is empty; choose another file");
    ensure!(size <= MAX_FILE_BYTES, "{path:?} is over WhatsApp's 2 GB; choose a smaller file");

    let mut file = File::open(path).with_context(cannot_open)?;
    let mut start = Vec::new();
    file.by_ref().take(64).read_to_end(&mut start)?;
    file.rewind()?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (form, media_type) = recognise(&start, &name);
    let limit = if form == Form::Photo { MAX_PHOTO_BYTES } else { MAX_PLAYABLE_BYTES };
    let mut form = if size > limit { Form::Document } else { form };
    if voice {
        ensure!(
            form == Form::Audio && media_type == OPUS,
            "a voice note must be Ogg Opus of up to 100 MB, and {path:?} is not; to convert it: \
             ffmpeg -i FILE -c:a libopus -ac 1 voice.ogg"
        );
        form = Form::Voice;
    }
    ensure!(
        !hd || matches!(form, Form::Photo | Form::Video),
        "--hd is for a photo or a video, and {path:?} goes as neither; give a JPEG or PNG file of \
         up to 16 MB, or an MP4 file of up to 100 MB"
    );
    ensure!(
        caption.is_none() || !matches!(form, Form::Audio | Form::Voice),
        "audio has no caption; leave the text out"
    );
    let upload = super::remote::post(UPLOAD_PATH, UNKNOWN, file)?.read_to_string()?;
    Ok(Attachment { upload, form, media_type: media_type.to_owned(), name, caption, hd })
}

/// By the first bytes. The name only gives a document its type, and tells M4A from MP4.
fn recognise(start: &[u8], name: &str) -> (Form, &'static str) {
    const MP4_BRANDS: [&[u8]; 6] = [b"iso", b"mp4", b"avc1", b"M4V", b"M4A", b"dash"];
    let named = mime_guess::from_path(name).first_raw().unwrap_or(UNKNOWN);
    match start {
        [0xff, 0xd8, 0xff, ..] => (Form::Photo, "image/jpeg"),
        [0x89, b'P', b'N', b'G', ..] => (Form::Photo, "image/png"),
        [_, _, _, _, b'f', b't', b'y', b'p', brand @ ..]
            if MP4_BRANDS.iter().any(|known| brand.starts_with(known)) =>
        {
            if brand.starts_with(b"M4A") || named.starts_with("audio/") {
                (Form::Audio, "audio/mp4")
            } else {
                (Form::Video, "video/mp4")
            }
        }
        [b'O', b'g', b'g', b'S', page @ ..] if page.windows(8).any(|at| at == b"OpusHead") => {
            (Form::Audio, OPUS)
        }
        [b'I', b'D', b'3', 0..5, ..] => (Form::Audio, "audio/mpeg"),
        // The sync bits of a frame, and layer III.
        [0xff, second, ..] if second & 0xe6 == 0xe2 => (Form::Audio, "audio/mpeg"),
        _ => (Form::Document, named),
    }
}
