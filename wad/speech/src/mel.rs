//! The log-mel spectrogram that Whisper was trained on.

use std::f32::consts::TAU;

use ndarray::{Array1, Array2};
use realfft::RealFftPlanner;

use crate::audio::SAMPLE_RATE;
use crate::pauses::WINDOW_SAMPLES;

const FFT_SAMPLES: usize = 400;
const HOP_SAMPLES: usize = 160;
const BINS: usize = FFT_SAMPLES / 2 + 1;
pub const FRAMES: usize = WINDOW_SAMPLES / HOP_SAMPLES;
/// In powers of ten.
const DYNAMIC_RANGE: f32 = 8.0;

/// A row for each 10 ms of the window, which silence fills up, and a column for each band.
pub fn spectrogram(window: &[f32], bands: usize) -> Array2<f32> {
    let fft = RealFftPlanner::<f32>::new().plan_fft_forward(FFT_SAMPLES);
    let hann = |at: usize| 0.5 - 0.5 * (TAU * at as f32 / FFT_SAMPLES as f32).cos();
    let taper: Vec<f32> = (0..FFT_SAMPLES).map(hann).collect();
    let mut frame = fft.make_input_vec();
    let mut spectrum = fft.make_output_vec();
    let mut powers = Array2::zeros((FRAMES, BINS));
    for (index, mut row) in powers.rows_mut().into_iter().enumerate() {
        for (offset, sample) in frame.iter_mut().enumerate() {
            // Frames are centred, and the sound is mirrored at its start.
            let at = (index * HOP_SAMPLES + offset).abs_diff(FFT_SAMPLES / 2);
            *sample = window.get(at).unwrap_or(&0.0) * taper[offset];
        }
        fft.process(&mut frame, &mut spectrum).expect("the plan made both buffers");
        for (power, bin) in row.iter_mut().zip(&spectrum) {
            *power = bin.norm_sqr();
        }
    }
    let levels = powers.dot(&filters(bands)).mapv_into(|power| power.max(1e-10).log10());
    let floor = levels.fold(f32::MIN, |most, level| most.max(*level)) - DYNAMIC_RANGE;
    levels.mapv_into(|level| (level.max(floor) + 4.0) / 4.0)
}

/// Triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz and logarithmic above.
fn filters(bands: usize) -> Array2<f32> {
    const KNEE_HERTZ: f32 = 1000.0;
    const KNEE_MEL: f32 = 15.0;
    let log_step = 6.4f32.ln() / 27.0;
    let top = KNEE_MEL + (SAMPLE_RATE as f32 / 2.0 / KNEE_HERTZ).ln() / log_step;
    let edges = Array1::linspace(0.0, top, bands + 2).mapv(|mel: f32| {
        if mel < KNEE_MEL {
            KNEE_HERTZ * mel / KNEE_MEL
        } else {
            KNEE_HERTZ * ((mel - KNEE_MEL) * log_step).exp()
        }
    });
    Array2::from_shape_fn((BINS, bands), |(bin, band)| {
        let hertz = (bin * SAMPLE_RATE) as f32 / FFT_SAMPLES as f32;
        let rising = (hertz - edges[band]) / (edges[band + 1] - edges[band]);
        let falling = (edges[band + 2] - hertz) / (edges[band + 2] - edges[band + 1]);
        rising.min(falling).max(0.0) * 2.0 / (edges[band + 2] - edges[band])
    })
}
