//! The duration of an Ogg Opus or MP3 file.

use std::os::unix::fs::FileExt;

use super::{Content, Description, Form, OPUS, seconds};

const OPUS_SAMPLES_PER_SECOND: u64 = 48_000;
const MAX_OGG_PAGE_BYTES: u64 = 65_307;
const OGG_PAGE_START: &[u8; 5] = b"OggS\0";

pub fn opus(content: &Content<'_>) -> Option<Description> {
    let page = content.at::<27>(0).filter(|page| page.starts_with(OGG_PAGE_START))?;
    let head = content.at::<12>(27 + u64::from(page[26]));
    let head = head.filter(|head| head.starts_with(b"OpusHead"))?;
    let skipped = u16::from_le_bytes([head[10], head[11]]);

    // Each page tells how many samples its stream has had so far.
    let start = content.size.saturating_sub(MAX_OGG_PAGE_BYTES);
    let mut tail = vec![0; usize::try_from(content.size - start).ok()?];
    content.file.read_exact_at(&mut tail, start).ok()?;
    let is_page = |at: &&[u8]| at.starts_with(OGG_PAGE_START) && at[14..] == page[14..18];
    let last = tail.windows(18).rfind(is_page).and_then(|at| at[6..14].try_into().ok());
    let samples = last.map(|count| u64::from_le_bytes(count).saturating_sub(skipped.into()));
    let seconds = samples.and_then(|samples| seconds(samples, OPUS_SAMPLES_PER_SECOND));
    Some(Description { seconds, ..Description::of(Form::Audio, OPUS) })
}

pub fn mp3(content: &Content<'_>) -> Option<Description> {
    let tag = content.at::<10>(0).filter(|tag| tag.starts_with(b"ID3") && tag[3] < 5);
    let start = tag.map_or(0, |tag| {
        10 + tag[6..].iter().fold(0, |length, byte| length << 7 | u64::from(byte & 0x7f))
    });
    let seconds = mp3_duration(content, start);
    (tag.is_some() || seconds.is_some())
        .then(|| Description { seconds, ..Description::of(Form::Audio, "audio/mpeg") })
}

fn mp3_duration(content: &Content<'_>, start: u64) -> Option<u32> {
    const MPEG_1: [u64; 14] = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
    const MPEG_2: [u64; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
    // The sync bits, and layer III.
    let frame = content.at::<52>(start).filter(|it| it[0] == 0xff && it[1] & 0xe6 == 0xe2)?;
    let (bit_rates, samples_per_frame, slower) = match frame[1] >> 3 & 3 {
        3 => (MPEG_1, 1152, 1),
        2 => (MPEG_2, 576, 2),
        _ => (MPEG_2, 576, 4),
    };
    let kilobits = bit_rates.get(usize::from(frame[2] >> 4).checked_sub(1)?)?;
    let sample_rate = [44_100, 48_000, 32_000].get(usize::from(frame[2] >> 2 & 3))? / slower;
    // Most encoders count the frames in the first one, whose own bit rate then means nothing.
    let is_count = |at: &&[u8]| matches!(&at[..4], b"Xing" | b"Info") && at[7] & 1 != 0;
    match frame.windows(12).find(is_count) {
        Some(count) => {
            let frames = u32::from_be_bytes(count[8..].try_into().ok()?);
            seconds(u64::from(frames) * samples_per_frame, sample_rate)
        }
        None => seconds((content.size - start) * 8, kilobits * 1000),
    }
}
