//! Small files of each format. The sound and video files have true headers around silence.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};
use ogg::{PacketWriteEndInfo, PacketWriter};

pub fn picture(format: ImageFormat, width: u32, height: u32) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let pixels = RgbImage::from_fn(width, height, |x, y| Rgb([x as u8, y as u8, 90]));
    pixels.write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// As RFC 7845 lays it out, with a page for each second.
pub fn opus(seconds: u64) -> Vec<u8> {
    const SKIPPED: u16 = 312;
    const SILENT_20_MS: [u8; 3] = [0xf8, 0xff, 0xfe];
    let head = [b"OpusHead\x01\x01", &SKIPPED.to_le_bytes()[..], &[0; 7]].concat();
    let mut writer = PacketWriter::new(Vec::new());
    for header in [head, b"OpusTags\0\0\0\0\0\0\0\0".to_vec()] {
        writer.write_packet(header, 7, PacketWriteEndInfo::EndPage, 0).unwrap();
    }
    for number in 1..=seconds * 50 {
        let end = match number % 50 {
            0 => PacketWriteEndInfo::EndPage,
            _ => PacketWriteEndInfo::NormalPacket,
        };
        writer.write_packet(&SILENT_20_MS[..], 7, end, number * 960 + u64::from(SKIPPED)).unwrap();
    }
    writer.into_inner()
}

/// At 128 kbit/s, behind a tag.
pub fn mp3(seconds: usize) -> Vec<u8> {
    let mut sound = vec![0; seconds * 16_000];
    sound[..4].copy_from_slice(&[0xff, 0xfb, 0x90, 0]);
    [b"ID3\x04\0\0\0\0\0\x04tags", &sound[..]].concat()
}

/// With a size of 0 it has sound only. Its header comes last, as a camera writes it.
pub fn mp4(width: u32, height: u32, seconds: u32) -> Vec<u8> {
    let boxed =
        |tag: &[u8], body: &[u8]| [&(body.len() as u32 + 8).to_be_bytes(), tag, body].concat();
    let numbers = |all: &[u32]| all.iter().flat_map(|it| it.to_be_bytes()).collect::<Vec<_>>();
    let matrix = [1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30];
    let track = numbers(&[&[0; 10][..], &matrix, &[width << 16, height << 16]].concat());
    let header = boxed(b"mvhd", &numbers(&[0, 0, 0, 600, seconds * 600]));
    let movie = [header, boxed(b"trak", &boxed(b"tkhd", &track))].concat();
    [boxed(b"ftyp", b"isom\0\0\0\0"), boxed(b"mdat", &[0; 500]), boxed(b"moov", &movie)].concat()
}

/// Bytes of no format that never repeat within a chunk of a transfer.
pub fn noise(length: usize) -> Vec<u8> {
    (0..length as u64).map(|n| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect()
}
