//! The size and the thumbnail of a JPEG, PNG or WebP file.

use std::io::BufReader;

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::{Content, Description, Form, MAX_PHOTO_BYTES};

const THUMBNAIL_PIXELS: u32 = 72;
/// A small file can unpack to any size. Past this one it gets no thumbnail.
pub(super) const MAX_DECODED_BYTES: u64 = 160 << 20;

pub fn describe(content: &Content<'_>) -> Option<Description> {
    let start = content.at::<24>(0)?;
    let format = image::guess_format(&start).ok()?;
    let form = match format {
        ImageFormat::Jpeg | ImageFormat::Png => Form::Photo,
        ImageFormat::WebP => Form::Document,
        _ => return None,
    };
    // The JPEG decoder reads the whole file into memory, even for its header.
    if content.size > MAX_PHOTO_BYTES {
        return Some(Description::of(form, format.to_mime_type()));
    }
    let reader = ImageReader::with_format(BufReader::new(content.file), format);
    let mut decoder = reader.into_decoder().ok()?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let (width, height) = match (decoder.dimensions(), orientation.to_exif()) {
        ((width, height), 5..) => (height, width),
        (upright, _) => upright,
    };
    Some(Description {
        width: Some(width),
        height: Some(height),
        animated: start[12..16] == *b"VP8X" && start[20] & 2 != 0,
        thumbnail: thumbnail(decoder, orientation),
        ..Description::of(form, format.to_mime_type())
    })
}

fn thumbnail(decoder: impl ImageDecoder, orientation: Orientation) -> Option<Vec<u8>> {
    if decoder.total_bytes() > MAX_DECODED_BYTES {
        return None;
    }
    let whole = DynamicImage::from_decoder(decoder).ok()?;
    let mut small = whole.thumbnail(THUMBNAIL_PIXELS, THUMBNAIL_PIXELS);
    small.apply_orientation(orientation);
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, 60).encode_image(&small.into_rgb8()).ok()?;
    Some(jpeg)
}
