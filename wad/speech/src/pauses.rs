//! Cuts a recording at its pauses into windows that the model can take, and drops the silent ones.

use crate::audio::SAMPLE_RATE;

/// What Whisper hears at once.
pub const WINDOW_SAMPLES: usize = 30 * SAMPLE_RATE;
/// 20 ms.
const FRAME_SAMPLES: usize = SAMPLE_RATE / 50;
/// A window that is followed by another ends in this range of frames. Near its full length the
/// model tends to leave out the last sentence.
const CUT_FRAMES: std::ops::Range<usize> = 15 * 50..27 * 50;
/// A gap this long is between words, and no stop consonant.
const PAUSE_FRAMES: usize = 15;
/// The power of -55 dB.
const AUDIBLE: f32 = 3e-6;
/// Speech rises and falls by far more than this 6 dB, and hiss or hum by less.
const SPEECH_CONTRAST: f32 = 4.0;
/// A click is shorter than any word.
const WORD_FRAMES: usize = 5;

pub fn windows(mut samples: &[f32]) -> Vec<&[f32]> {
    let mut windows = Vec::new();
    while !samples.is_empty() {
        let end = if samples.len() <= WINDOW_SAMPLES { samples.len() } else { cut(samples) };
        let (window, rest) = samples.split_at(end);
        if may_hold_speech(window) {
            windows.push(window);
        }
        samples = rest;
    }
    windows
}

/// The middle of the quietest pause that can end a window.
fn cut(samples: &[f32]) -> usize {
    let powers = powers(&samples[..WINDOW_SAMPLES]);
    let loudness = |start: &usize| powers[*start..start + PAUSE_FRAMES].iter().sum::<f32>();
    let quietest = CUT_FRAMES.rev().min_by(|one, other| loudness(one).total_cmp(&loudness(other)));
    (quietest.unwrap_or(CUT_FRAMES.end) + PAUSE_FRAMES / 2) * FRAME_SAMPLES
}

/// The model invents words for silence, so it is not asked about any.
fn may_hold_speech(window: &[f32]) -> bool {
    let mut powers = powers(window);
    powers.sort_by(f32::total_cmp);
    let Some(loud) = powers.len().checked_sub(WORD_FRAMES).map(|index| powers[index]) else {
        return false;
    };
    let background = powers[powers.len() / 10];
    loud > AUDIBLE && loud > background * SPEECH_CONTRAST
}

fn powers(samples: &[f32]) -> Vec<f32> {
    let power = |frame: &[f32]| frame.iter().map(|it| it * it).sum::<f32>() / frame.len() as f32;
    samples.chunks(FRAME_SAMPLES).map(power).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Tones and silences by turns, each so many tenths of a second long.
    fn recording(tenths: &[(usize, usize)]) -> Vec<f32> {
        let mut samples = Vec::new();
        for (sound, silence) in tenths {
            samples.extend((0..sound * SAMPLE_RATE / 10).map(|at| (at as f32 / 9.0).sin() + 2.0));
            samples.extend(vec![0.0; silence * SAMPLE_RATE / 10]);
        }
        samples
    }

    proptest! {
        #![proptest_config(wa_seeded::config(24))]

        #[test]
        fn every_sound_lies_whole_in_one_window(
            tenths in prop::collection::vec((2..30usize, 5..400usize), 1..20),
        ) {
            let samples = recording(&tenths);
            let windows = windows(&samples);
            let sound = |samples: &[f32]| samples.iter().filter(|it| **it != 0.0).count();
            prop_assert_eq!(windows.iter().map(|it| sound(it)).sum::<usize>(), sound(&samples));
            for window in windows {
                prop_assert!(window.len() <= WINDOW_SAMPLES && sound(window) > 0);
                prop_assert_eq!(window.last(), Some(&0.0));
            }
        }
    }
}
