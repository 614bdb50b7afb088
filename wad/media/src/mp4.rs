//! The duration and the picture size of an MP4 file, from the headers of its boxes.

use std::ops::Range;

use super::{Content, Description, Form, seconds};

/// More boxes side by side than any header has.
const MAX_BOXES: usize = 4096;
/// Every maker has brands of its own for MP4. These formats only have the same boxes, and not
/// every phone opens them.
const LOOKALIKES: [(&[u8], &str); 8] = [
    (b"qt  ", "video/quicktime"),
    (b"hei", "image/heic"),
    (b"hev", "image/heic"),
    (b"mif1", "image/heif"),
    (b"msf1", "image/heif"),
    (b"avi", "image/avif"),
    (b"crx ", "image/x-canon-cr3"),
    (b"mjp2", "video/mj2"),
];

pub fn describe(content: &Content<'_>) -> Option<Description> {
    let brand = content.at::<4>(4).filter(|tag| tag == b"ftyp").and(content.at::<4>(8))?;
    if let Some((_, media_type)) = LOOKALIKES.iter().find(|(start, _)| brand.starts_with(start)) {
        return Some(Description::of(Form::Document, media_type));
    }
    let movie = boxes(content, 0..content.size, b"moov").next()?;
    // Some cameras give an MP4 the brand of 3GP, whose own codecs an iPhone does not play.
    let is_h264 = |track| codec(content, track) == Some(*b"avc1");
    if brand.starts_with(b"3g") && !boxes(content, movie.clone(), b"trak").any(is_h264) {
        return Some(Description::of(Form::Document, "video/3gpp"));
    }
    let mut tracks = boxes(content, movie.clone(), b"trak");
    let picture = tracks.find_map(|track| picture_size(content, track));
    let kind = match picture {
        Some(_) => Description::of(Form::Video, "video/mp4"),
        None => Description::of(Form::Audio, "audio/mp4"),
    };
    let (width, height) = picture.unzip();
    Some(Description { width, height, seconds: duration(content, movie), ..kind })
}

/// The contents of the boxes with this tag that lie side by side in `within`.
fn boxes(
    content: &Content<'_>,
    within: Range<u64>,
    tag: &[u8; 4],
) -> impl Iterator<Item = Range<u64>> {
    let mut start = within.start;
    let all = std::iter::from_fn(move || {
        let (header, length) = match content.u32_at(start)? {
            0 => (8, within.end - start),
            1 => (16, content.at(start + 8).map(u64::from_be_bytes)?),
            length => (8, length.into()),
        };
        let end = start.checked_add(length).filter(|&end| length >= header && end <= within.end)?;
        let found = (content.at::<4>(start + 4)?, start + header..end);
        start = end;
        Some(found)
    });
    all.take(MAX_BOXES).filter(move |(found, _)| found == tag).map(|(_, range)| range)
}

fn codec(content: &Content<'_>, track: Range<u64>) -> Option<[u8; 4]> {
    let mut within = track;
    for tag in [b"mdia", b"minf", b"stbl", b"stsd"] {
        within = boxes(content, within, tag).next()?;
    }
    // After a version, a count and the first entry's length.
    content.at(within.start + 12)
}

fn duration(content: &Content<'_>, movie: Range<u64>) -> Option<u32> {
    let header = boxes(content, movie, b"mvhd").next()?.start;
    let (scale, ticks) = match content.at(header)? {
        [0] => (content.u32_at(header + 12)?, content.u32_at(header + 16)?.into()),
        _ => (content.u32_at(header + 20)?, content.at(header + 24).map(u64::from_be_bytes)?),
    };
    // A fragmented file leaves it at 0.
    seconds(ticks, scale.into()).filter(|_| ticks > 0)
}

/// As it is shown: a phone that films upright stores the picture on its side, with a rotation.
fn picture_size(content: &Content<'_>, track: Range<u64>) -> Option<(u32, u32)> {
    // The header ends with a matrix of nine numbers, the width and the height, all fixed-point.
    let end = boxes(content, track, b"tkhd").find(|header| header.end - header.start >= 84)?.end;
    let width = content.u32_at(end - 8)? >> 16;
    let height = content.u32_at(end - 4)? >> 16;
    let is_turned = content.u32_at(end - 44)? == 0;
    (width > 0 && height > 0).then_some(if is_turned { (height, width) } else { (width, height) })
}
