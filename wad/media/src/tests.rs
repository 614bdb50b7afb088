use std::io::{Seek, Write};

use proptest::prelude::*;

use super::*;

fn described(bytes: &[u8]) -> Description {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
    describe(&Content { file: &file, size: bytes.len() as u64 })
}

#[test]
fn a_photo_that_a_phone_took_upright_is_described_upright() {
    let mut jpeg = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut jpeg);
    let turned = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    image::ImageEncoder::set_exif_metadata(&mut encoder, turned.to_vec()).unwrap();
    encoder.encode_image(&image::RgbImage::new(144, 72)).unwrap();
    let about = described(&jpeg);
    let thumbnail = image::load_from_memory(&about.thumbnail.unwrap()).unwrap();
    assert_eq!((about.width, about.height), (Some(72), Some(144)));
    assert_eq!((thumbnail.width(), thumbnail.height()), (36, 72));
}

/// The start of a format, and then pieces that its parser looks for, in any order.
fn lookalike() -> impl Strategy<Value = Vec<u8>> {
    let starts: &[&[u8]] = &[
        b"\0\0\0\x0cftypisom",
        b"\0\0\0\x0cftypisom\0\0\0\0moov",
        b"OggS\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0OpusHead",
        b"ID3\x04\0\0\0\0\0\0\xff\xfb",
        b"\xff\xf3",
        b"ID3\x04\0\0\0\0\0\0\xff\xf1\x50\x80\0\0\0\xff\xf1",
        b"\0\0\0\x0cftyp3gp4\0\0\0\0moov",
        b"\x89PNG\r\n\x1a\n",
        b"RIFF\0\0\0\0WEBPVP8X",
    ];
    let marks: &[&[u8]] = &[
        b"\0\0\0\0trak",
        b"\0\0\0\0tkhd",
        b"\0\0\0\0mvhd",
        b"\0\0\0\x01moov",
        b"OggS\0",
        b"Xing",
        &[0xff; 8],
        &[0; 8],
    ];
    let piece = prop_oneof![
        prop::sample::select(marks).prop_map(<[u8]>::to_vec),
        prop::collection::vec(any::<u8>(), 0..24),
    ];
    (prop::sample::select(starts), prop::collection::vec(piece, 0..16))
        .prop_map(|(start, pieces)| [start, &pieces.concat()].concat())
}

proptest! {
    #![proptest_config(wa_seeded::config(512))]

    #[test]
    fn a_broken_file_is_described_without_a_panic_or_an_empty_duration(bytes in lookalike()) {
        let about = described(&bytes);
        prop_assert_ne!(about.seconds, Some(0));
        prop_assert!(about.form == Form::Document || !about.media_type.is_empty());
    }
}

#[test]
fn an_mp3_lasts_as_long_as_its_first_frame_counts() {
    for mark in [b"Xing", b"Info"] {
        let frame =
            [b"\xff\xfb\x90\0", &[0; 32][..], mark, &[0, 0, 0, 1], &345u32.to_be_bytes(), &[0; 99]];
        assert_eq!(described(&frame.concat()).seconds, Some(9));
    }
}
