//! Copies a JPEG or a PNG without its position, camera, dates, captions and embedded files. The
//! pixels, their colours and which way is up stay as they are.

use std::io::{self, BufRead, Read, Write};

use image::metadata::Orientation;

const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
const JFIF: u8 = 0xe0;
const EXIF: u8 = 0xe1;
const ICC: u8 = 0xe2;
const ADOBE: u8 = 0xee;
const COMMENT: u8 = 0xfe;
const EXIF_START: &[u8] = b"Exif\0\0";
/// Up to the size of its thumbnail.
const JFIF_BYTES: usize = 12;

/// Those that the picture's look depends on.
const PNG_CHUNKS: [&[u8; 4]; 16] = [
    b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP",
    b"sBIT", b"bKGD", b"pHYs", b"acTL", b"fcTL", b"fdAT",
];
const MAX_EXIF_BYTES: u64 = 1 << 20;

/// A file that is cut off gives a copy that is cut off there.
pub fn strip_jpeg(input: &mut impl BufRead, output: &mut impl Write) -> io::Result<()> {
    until_the_end(|| {
        // Between the markers lie only the compressed pixels.
        let mut pixels = Vec::new();
        loop {
            pixels.clear();
            input.take(1 << 16).read_until(0xff, &mut pixels)?;
            let has_marker = pixels.pop_if(|last| *last == 0xff).is_some();
            output.write_all(&pixels)?;
            if !has_marker && pixels.is_empty() {
                return Ok(());
            }
            if !has_marker {
                continue;
            }
            let mut marker = 0xff;
            while marker == 0xff {
                [marker] = bytes(input)?;
            }
            match marker {
                // After it come further pictures, or a motion photo's film, with their own metadata.
                END_OF_IMAGE => return output.write_all(&[0xff, marker]),
                // These have no content. 0 stands for the byte 0xff in the pixels.
                0 | 1 | 0xd0..=START_OF_IMAGE => output.write_all(&[0xff, marker])?,
                _ => copy_segment(marker, input, output)?,
            }
        }
    })
}

fn copy_segment(marker: u8, input: &mut impl Read, output: &mut impl Write) -> io::Result<()> {
    let length = u16::from_be_bytes(bytes(input)?).saturating_sub(2);
    let mut content = vec![0; length.into()];
    input.read_exact(&mut content)?;
    let kept = match marker {
        JFIF if content.starts_with(b"JFIF\0") => {
            content.get(..JFIF_BYTES).map(|start| [start, &[0, 0]].concat())
        }
        EXIF => {
            let exif = content.strip_prefix(EXIF_START).and_then(only_orientation);
            exif.map(|exif| [EXIF_START, &exif].concat())
        }
        ICC if content.starts_with(b"ICC_PROFILE\0") => Some(content),
        ADOBE if content.starts_with(b"Adobe") => Some(content),
        JFIF..=COMMENT => None,
        _ => Some(content),
    };
    let Some(kept) = kept else { return Ok(()) };
    output.write_all(&[0xff, marker])?;
    output.write_all(&(kept.len() as u16 + 2).to_be_bytes())?;
    output.write_all(&kept)
}

pub fn strip_png(input: &mut impl Read, output: &mut impl Write) -> io::Result<()> {
    until_the_end(|| {
        output.write_all(&bytes::<8>(input)?)?;
        loop {
            let length = bytes(input)?;
            let kind = bytes(input)?;
            // Its checksum follows its content.
            let mut rest = input.take(u64::from(u32::from_be_bytes(length)) + 4);
            if PNG_CHUNKS.contains(&&kind) {
                output.write_all(&[length, kind].concat())?;
                io::copy(&mut rest, output)?;
            } else if &kind == b"eXIf" {
                let mut exif = Vec::new();
                (&mut rest).take(MAX_EXIF_BYTES).read_to_end(&mut exif)?;
                if let Some(exif) = only_orientation(&exif) {
                    write_chunk(&kind, &exif, output)?;
                }
            }
            io::copy(&mut rest, &mut io::sink())?;
            if &kind == b"IEND" {
                return Ok(());
            }
        }
    })
}

fn write_chunk(kind: &[u8; 4], content: &[u8], output: &mut impl Write) -> io::Result<()> {
    let named = [kind, content].concat();
    let mut checksum = flate2::Crc::new();
    checksum.update(&named);
    output.write_all(&(content.len() as u32).to_be_bytes())?;
    output.write_all(&named)?;
    output.write_all(&checksum.sum().to_be_bytes())
}

/// Exif with that one entry, if the picture is stored turned or mirrored.
fn only_orientation(exif: &[u8]) -> Option<Vec<u8>> {
    let orientation = Orientation::from_exif_chunk(exif)?;
    if orientation == Orientation::NoTransforms {
        return None;
    }
    let big_endian_header = b"MM\0\x2a\0\0\0\x08";
    // One entry: the tag 0x112, with one short number.
    let entry = [0, 1, 0x01, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation.to_exif(), 0, 0];
    let no_further_entries = [0; 4];
    Some([&big_endian_header[..], &entry, &no_further_entries].concat())
}

fn bytes<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn until_the_end(copy: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    match copy() {
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use image::codecs::jpeg::JpegEncoder;
    use image::{ImageFormat, RgbImage};
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn picture(seed: u32) -> RgbImage {
        RgbImage::from_fn(24, 16, |x, y| [x, y, x * y].map(|it| it.wrapping_mul(seed) as u8).into())
    }

    fn clean_jpeg(seed: u32) -> Vec<u8> {
        let mut jpeg = Vec::new();
        JpegEncoder::new(&mut jpeg).encode_image(&picture(seed)).unwrap();
        jpeg
    }

    proptest! {
        #![proptest_config(wa_seeded::config(64))]

        #[test]
        fn whatever_is_added_to_a_jpeg_is_taken_out(
            seed: u32,
            segments in vec((prop_oneof![0xe1..=0xefu8, Just(COMMENT)], vec(any::<u8>(), 0..300)), 0..6),
            trailer in vec(any::<u8>(), 0..300),
        ) {
            let clean = clean_jpeg(seed);
            let mut added = Vec::new();
            for (marker, content) in segments {
                added.extend([&[0xff, marker][..], &(content.len() as u16 + 2).to_be_bytes(), &content].concat());
            }
            let (body, end) = clean[2..].split_at(clean.len() - 4);
            let laden = [&clean[..2], &added, body, &added, end, &trailer].concat();
            let mut stripped = Vec::new();
            strip_jpeg(&mut &laden[..], &mut stripped).unwrap();
            prop_assert_eq!(stripped, clean);
        }

        #[test]
        fn whatever_is_added_to_a_png_is_taken_out(
            seed: u32,
            kind in prop::sample::select(vec![b"tEXt", b"iTXt", b"tIME", b"eXIf", b"caBX"]),
            content in vec(any::<u8>(), 0..300),
        ) {
            let mut clean = Vec::new();
            picture(seed).write_to(&mut io::Cursor::new(&mut clean), ImageFormat::Png).unwrap();
            let (start, end) = clean.split_at(clean.len() - 12);
            let mut laden = start.to_vec();
            write_chunk(kind, &content, &mut laden).unwrap();
            laden.extend([end, &content].concat());
            let mut stripped = Vec::new();
            strip_png(&mut &laden[..], &mut stripped).unwrap();
            prop_assert_eq!(stripped, clean);
        }

        #[test]
        fn a_jpeg_that_is_cut_off_keeps_its_start(seed: u32, end: prop::sample::Index) {
            let clean = clean_jpeg(seed);
            let mut stripped = Vec::new();
            strip_jpeg(&mut &clean[..end.index(clean.len())], &mut stripped).unwrap();
            prop_assert!(clean.starts_with(&stripped));
        }
    }
}
