//! The sound in an Ogg Opus file. A helper process decodes it, since a sender chooses its bytes.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::process::Stdio;

use ogg::PacketReader;
use rusty_opus::OpusDecoder;
use wad_runtime::helper;

/// Of the decoded sound, which has one channel of 16 bits. Speech engines take just that.
const SAMPLE_RATE: u32 = 16_000;
pub const MAX_SECONDS: u32 = 3600;
const SAMPLE_BYTES: u32 = 2;
/// What the head's count of samples to skip is in.
const OPUS_RATE: u32 = 48_000;
/// 120 ms.
const MAX_PACKET_SAMPLES: usize = SAMPLE_RATE as usize * 12 / 100;
const CPU_SECONDS: u64 = 120;
const MEMORY_BYTES: u64 = 128 << 20;

const WAVEFORM_BARS: usize = 64;
/// 10 ms.
const LEVEL_BYTES: u32 = SAMPLE_RATE / 100 * SAMPLE_BYTES;
const WAV_HEADER_BYTES: usize = 44;

/// Writes it as a WAV file. Returns false if it is damaged, or longer than [`MAX_SECONDS`].
pub fn write_wav(opus: &File, mut wav: &File) -> io::Result<bool> {
    wav.write_all(&[0; WAV_HEADER_BYTES])?;
    let Some(length) = decoded(opus, |samples| io::copy(samples, &mut wav))? else {
        return Ok(false);
    };
    let length = u32::try_from(length).map_err(io::Error::other)?;
    let header: [&[u8]; 10] = [
        b"RIFF",
        &(length + WAV_HEADER_BYTES as u32 - 8).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0",
        // Plain samples, and one channel.
        &[1, 0, 1, 0],
        &SAMPLE_RATE.to_le_bytes(),
        &(SAMPLE_RATE * SAMPLE_BYTES).to_le_bytes(),
        &(SAMPLE_BYTES as u16).to_le_bytes(),
        &(SAMPLE_BYTES as u16 * 8).to_le_bytes(),
        b"data",
        &length.to_le_bytes(),
    ];
    wav.write_all_at(&header.concat(), 0)?;
    Ok(true)
}

/// The bars that a phone draws for a voice note, the loudest at 100.
pub fn waveform(opus: &File) -> Option<Vec<u8>> {
    let levels = decoded(opus, levels).ok()??;
    if levels.is_empty() {
        return None;
    }
    let mut bars = Vec::new();
    for bar in 0..WAVEFORM_BARS {
        let start = bar * levels.len() / WAVEFORM_BARS;
        let end = ((bar + 1) * levels.len() / WAVEFORM_BARS).max(start + 1);
        bars.push(levels[start..end].iter().sum::<u64>() / (end - start) as u64);
    }
    let loudest = bars.iter().copied().max()?.max(1);
    Some(bars.iter().map(|bar| (bar * 100 / loudest) as u8).collect())
}

/// The loudness of each 10 ms.
fn levels(samples: &mut dyn Read) -> io::Result<Vec<u64>> {
    let mut levels = Vec::new();
    let mut stretch = Vec::new();
    while samples.take(LEVEL_BYTES.into()).read_to_end(&mut stretch)? > 0 {
        let samples = stretch.as_chunks().0.iter().map(|bytes| i16::from_le_bytes(*bytes));
        levels.push(samples.map(|sample| u64::from(sample.unsigned_abs())).sum());
        stretch.clear();
    }
    Ok(levels)
}

/// What `take` makes of all samples, unless the helper fails.
fn decoded<T>(
    mut opus: &File,
    take: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> io::Result<Option<T>> {
    opus.rewind()?;
    let mut command = helper::command("--decode-opus")?;
    let mut process = command.stdin(opus.try_clone()?).stdout(Stdio::piped()).spawn()?;
    let samples = process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    // If this fails, the closed pipe ends the helper.
    let taken = take(&mut BufReader::new(samples));
    let is_whole = process.wait()?.success();
    Ok(is_whole.then_some(taken?))
}

/// The helper's own side.
pub fn serve() -> io::Result<()> {
    helper::confine(CPU_SECONDS, MEMORY_BYTES);
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut output = BufWriter::new(File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let mut packets = PacketReader::new(BufReader::new(input));
    let head = packets.read_packet_expected().map_err(io::Error::other)?;
    let Some([.., low, high]) = head.data.first_chunk::<12>() else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let skipped = u32::from(u16::from_le_bytes([*low, *high])) * SAMPLE_RATE / OPUS_RATE;
    let mut decoder = OpusDecoder::new(SAMPLE_RATE.cast_signed(), 1).map_err(io::Error::other)?;
    let mut samples = [0.0; MAX_PACKET_SAMPLES];
    let mut count = 0;
    // A recording that was cut off still has its start.
    while let Ok(Some(packet)) = packets.read_packet() {
        let is_sound = !packet.data.is_empty() && !packet.data.starts_with(b"OpusTags");
        if !is_sound || packet.stream_serial() != head.stream_serial() {
            continue;
        }
        let length = decoder.decode(&packet.data, MAX_PACKET_SAMPLES, &mut samples).unwrap_or(0);
        for sample in &samples[..length] {
            count += 1;
            if count > skipped {
                output.write_all(&((sample * 32_768.0) as i16).to_le_bytes())?;
            }
        }
        if count > MAX_SECONDS * SAMPLE_RATE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
    }
    if count == 0 {
        return Err(io::ErrorKind::InvalidData.into());
    }
    output.flush()
}
