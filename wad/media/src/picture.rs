//! The size of a JPEG, PNG or WebP file, and smaller pictures of it.

use std::io::{BufReader, Cursor};

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgba, RgbaImage, imageops};
use wa_common::media::MAX_PHOTO_BYTES;

use super::{Content, Description, Form};

const THUMBNAIL_PIXELS: u32 = 72;
const THUMBNAIL_QUALITY: u8 = 60;
const QUALITY: u8 = 80;
/// What phones upload as the picture of an account or a group.
const PROFILE_PIXELS: u32 = 640;
/// A small file can unpack to any size. Past this one it gets no thumbnail.
const MAX_DECODED_BYTES: u64 = 160 << 20;

pub(super) fn describe(content: &Content<'_>) -> Option<Description> {
    let start = content.at::<24>(0)?;
    let format = image::guess_format(&start).ok()?;
    let form = match format {
        ImageFormat::Jpeg | ImageFormat::Png => Form::Photo,
        ImageFormat::WebP => Form::Document,
        ImageFormat::Gif => return Some(Description::of(Form::Document, "image/gif")),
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
        thumbnail: decode(decoder)
            .and_then(|whole| whole.jpeg(THUMBNAIL_PIXELS, THUMBNAIL_QUALITY)),
        ..Description::of(form, format.to_mime_type())
    })
}

/// What phones show of a video or a link. `None`, here and below, for what is no picture.
pub fn thumbnail(file: &[u8]) -> Option<Vec<u8>> {
    open(file)?.jpeg(THUMBNAIL_PIXELS, THUMBNAIL_QUALITY)
}

/// An upright JPEG whose sides are at most this long.
pub fn scaled(file: &[u8], pixels: u32) -> Option<Vec<u8>> {
    open(file)?.jpeg(pixels, QUALITY)
}

/// Its middle, as the picture of an account or a group.
pub fn square(file: &[u8]) -> Option<Vec<u8>> {
    let mut picture = open(file)?;
    let width = picture.stored.width();
    let height = picture.stored.height();
    let side = width.min(height);
    picture.stored = picture.stored.crop_imm((width - side) / 2, (height - side) / 2, side, side);
    picture.jpeg(PROFILE_PIXELS, QUALITY)
}

struct Decoded {
    stored: DynamicImage,
    orientation: Orientation,
}

fn open(file: &[u8]) -> Option<Decoded> {
    decode(ImageReader::new(Cursor::new(file)).with_guessed_format().ok()?.into_decoder().ok()?)
}

fn decode(mut decoder: impl ImageDecoder) -> Option<Decoded> {
    if decoder.total_bytes() > MAX_DECODED_BYTES {
        return None;
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Some(Decoded { stored: DynamicImage::from_decoder(decoder).ok()?, orientation })
}

impl Decoded {
    fn jpeg(self, pixels: u32, quality: u8) -> Option<Vec<u8>> {
        let mut picture = self.stored;
        if picture.width().max(picture.height()) > pixels {
            picture = picture.thumbnail(pixels, pixels);
        }
        picture.apply_orientation(self.orientation);
        // JPEG has no transparency, and black lines on a clear ground would vanish.
        let mut page = RgbaImage::from_pixel(picture.width(), picture.height(), Rgba([255; 4]));
        imageops::overlay(&mut page, &picture.into_rgba8(), 0, 0);
        let mut jpeg = Vec::new();
        let page = DynamicImage::from(page).into_rgb8();
        JpegEncoder::new_with_quality(&mut jpeg, quality).encode_image(&page).ok()?;
        Some(jpeg)
    }
}
