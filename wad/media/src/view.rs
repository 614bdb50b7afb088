//! A received file in a form that a model can take in: a small picture, or a text.

pub const MAX_PICTURE_BYTES: u64 = wa_common::media::MAX_PHOTO_BYTES;
pub const MAX_TEXT_BYTES: u64 = 64 << 10;
const LONGEST_SIDE: u32 = 1024;

/// An upright JPEG of a JPEG, PNG or WebP file. `None` for anything else.
pub fn picture(file: &[u8]) -> Option<Vec<u8>> {
    super::picture::scaled(file, LONGEST_SIDE)
}

/// `None` unless it is a small UTF-8 text.
pub fn text(file: &[u8]) -> Option<&str> {
    let text = str::from_utf8(file).ok()?;
    let is_text = file.len() as u64 <= MAX_TEXT_BYTES && !text.contains('\0');
    is_text.then(|| text.trim_start_matches('\u{feff}'))
}
