//! Reads a sound file as Whisper takes it: one channel, 16,000 samples a second.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};
use symphonia::core::errors::Error;
use symphonia::core::formats::TrackType;
use symphonia::core::formats::probe::Hint;
use symphonia::core::io::MediaSourceStream;

pub const SAMPLE_RATE: usize = 16_000;
const MAX_SECONDS: usize = 3600;
/// A small file can claim any rate, and resampling it would take any amount of memory.
const RATES: std::ops::RangeInclusive<usize> = 4_000..=192_000;

pub fn read(path: &Path) -> Result<Vec<f32>> {
    let file = File::open(path).with_context(|| format!("{} does not open", path.display()))?;
    let (samples, rate) = decode(file)?;
    if rate == SAMPLE_RATE || samples.is_empty() {
        return Ok(samples);
    }
    let mut resampler = Fft::<f32>::new(rate, SAMPLE_RATE, 1024, 1, FixedSync::Input)?;
    let input = InterleavedSlice::new(&samples, 1, samples.len())?;
    Ok(resampler.process_all(&input, samples.len(), None)?.take_data())
}

/// The channels' mean, and its rate.
fn decode(file: File) -> Result<(Vec<f32>, usize)> {
    const UNKNOWN: &str = "The file holds no WAV, MP3, M4A, AAC, FLAC or Ogg Vorbis sound";
    let stream = MediaSourceStream::new(Box::new(file), Default::default());
    let mut format = symphonia::default::get_probe()
        .probe(&Hint::new(), stream, Default::default(), Default::default())
        .context(UNKNOWN)?;
    let track = format.default_track(TrackType::Audio).context(UNKNOWN)?;
    let track_id = track.id;
    let codec = track.codec_params.as_ref().and_then(|codec| codec.audio()).context(UNKNOWN)?;
    let mut decoder = symphonia::default::get_codecs()
        .make_audio_decoder(codec, &Default::default())
        .context(UNKNOWN)?;

    let mut mono = Vec::new();
    let mut rate = SAMPLE_RATE;
    let mut interleaved = Vec::<f32>::new();
    loop {
        let packet = match format.next_packet() {
            Ok(Some(packet)) if packet.track_id == track_id => packet,
            Ok(Some(_)) => continue,
            // A recording that was cut off still has its start.
            Ok(None) | Err(Error::IoError(_)) => return Ok((mono, rate)),
            Err(cause) => return Err(cause).context("The sound is damaged"),
        };
        let sound = match decoder.decode(&packet) {
            Err(Error::DecodeError(_)) => continue,
            sound => sound.context("The sound is damaged")?,
        };
        rate = sound.spec().rate() as usize;
        ensure!(RATES.contains(&rate), "The sound has {rate} samples a second. Convert it");
        let channels = sound.spec().channels().count().max(1);
        interleaved.resize(sound.samples_interleaved(), 0.0);
        sound.copy_to_slice_interleaved(&mut interleaved);
        for frame in interleaved.chunks(channels) {
            let mean = frame.iter().sum::<f32>() / channels as f32;
            mono.push(if mean.is_finite() { mean.clamp(-1.0, 1.0) } else { 0.0 });
        }
        ensure!(mono.len() <= MAX_SECONDS * rate, "The sound lasts over an hour. Split it");
    }
}
