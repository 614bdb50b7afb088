//! The duration of an Ogg Opus, MP3 or AAC file.

use std::os::unix::fs::FileExt;

use super::{Content, Description, Form, OPUS, seconds};

const OPUS_SAMPLES_PER_SECOND: u64 = 48_000;
const MAX_OGG_PAGE_BYTES: u64 = 65_307;
const OGG_PAGE_START: &[u8; 5] = b"OggS\0";
const MAX_PADDING_BYTES: u64 = 4096;
const SAMPLES_PER_AAC_FRAME: u64 = 1024;
const MAX_COUNTED_FRAMES: u64 = 20_000;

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

/// An ID3 tag can stand before any kind of sound, so what follows it decides.
pub fn tagged(content: &Content<'_>) -> Option<Description> {
    let tag = content.at::<10>(0).filter(|tag| tag.starts_with(b"ID3") && tag[3] < 5);
    let start = tag.map_or(0, |tag| {
        let footer = if tag[5] & 0x10 == 0 { 0 } else { 10 };
        10 + footer + tag[6..].iter().fold(0, |length, byte| length << 7 | u64::from(byte & 0x7f))
    });
    // Some taggers leave zeros after the length that they state.
    let is_sound = |at: &u64| content.at(*at) != Some([0]);
    let start = match tag {
        Some(_) => (start..start + MAX_PADDING_BYTES).find(is_sound).unwrap_or(start),
        None => 0,
    };
    if let seconds @ Some(_) = aac_duration(content, start) {
        return Some(Description { seconds, ..Description::of(Form::Audio, "audio/aac") });
    }
    if content.at(start) == Some(*b"fLaC") {
        return Some(Description::of(Form::Document, "audio/flac"));
    }
    let seconds = mp3_duration(content, start);
    (tag.is_some() || seconds.is_some())
        .then(|| Description { seconds, ..Description::of(Form::Audio, "audio/mpeg") })
}

/// ADTS states no duration, so its frames are counted: all of a short file, and the first of a
/// long one.
fn aac_duration(content: &Content<'_>, start: u64) -> Option<u32> {
    const SAMPLE_RATES: [u64; 13] = [
        96_000, 88_200, 64_000, 48_000, 44_100, 32_000, 24_000, 22_050, 16_000, 12_000, 11_025,
        8_000, 7_350,
    ];
    // The sync bits, and the layer 0 that no MP3 has.
    let header = |at| content.at::<7>(at).filter(|it| it[0] == 0xff && it[1] & 0xf6 == 0xf0);
    let sample_rate = SAMPLE_RATES.get(usize::from(header(start)?[2] >> 2 & 15))?;
    let mut end = start;
    let mut frames = 0;
    while frames < MAX_COUNTED_FRAMES
        && let Some([_, _, _, high, middle, low, _]) = header(end)
    {
        end += (u64::from(high & 3) << 11 | u64::from(middle) << 3 | u64::from(low) >> 5).max(7);
        frames += 1;
    }
    if frames < 2 {
        return None;
    }
    if frames == MAX_COUNTED_FRAMES {
        frames = frames * (content.size - start) / (end - start);
    }
    seconds(frames * SAMPLES_PER_AAC_FRAME, *sample_rate)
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
