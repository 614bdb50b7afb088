//! A received file in a form that a model can take in: a small picture, or a text.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader, Rgba, RgbaImage, imageops};

use super::picture::MAX_DECODED_BYTES;

pub const MAX_PICTURE_BYTES: u64 = super::MAX_PHOTO_BYTES;
pub const MAX_TEXT_BYTES: u64 = 64 << 10;
const LONGEST_SIDE: u32 = 1024;
const QUALITY: u8 = 80;

/// An upright JPEG of a JPEG, PNG or WebP file. `None` for anything else.
pub fn picture(file: &[u8]) -> Option<Vec<u8>> {
    let reader = ImageReader::new(Cursor::new(file)).with_guessed_format().ok()?;
    let mut decoder = reader.into_decoder().ok()?;
    if decoder.total_bytes() > MAX_DECODED_BYTES {
        return None;
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut picture = DynamicImage::from_decoder(decoder).ok()?;
    if picture.width().max(picture.height()) > LONGEST_SIDE {
        picture = picture.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
    }
    picture.apply_orientation(orientation);
    // JPEG has no transparency, and black lines on a clear ground would vanish.
    let mut page = RgbaImage::from_pixel(picture.width(), picture.height(), Rgba([255; 4]));
    imageops::overlay(&mut page, &picture.into_rgba8(), 0, 0);
    let mut jpeg = Vec::new();
    let page = DynamicImage::from(page).into_rgb8();
    JpegEncoder::new_with_quality(&mut jpeg, QUALITY).encode_image(&page).ok()?;
    Some(jpeg)
}

/// `None` unless it is a small UTF-8 text.
pub fn text(file: &[u8]) -> Option<&str> {
    let text = str::from_utf8(file).ok()?;
    let is_text = file.len() as u64 <= MAX_TEXT_BYTES && !text.contains('\0');
    is_text.then(|| text.trim_start_matches('\u{feff}'))
}
