//! Chooses a window's language and words from the model's scores, and tells when it heard none.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ndarray::{Array1, s};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::hub;
use crate::layers::softmax;
use crate::model::{Dictation, Model};
use crate::vocabulary::Vocabulary;

/// Nobody says the same few words so often in a row, but a small model can get stuck in them.
const LOOP_TURNS: usize = 4;
const LOOP_TOKENS: usize = 32;

/// Of `generation_config.json`. A model for English alone has no languages and no tasks.
#[derive(Deserialize)]
struct Generation {
    decoder_start_token_id: usize,
    eos_token_id: usize,
    no_timestamps_token_id: usize,
    #[serde(default)]
    lang_to_id: BTreeMap<String, usize>,
    #[serde(default)]
    task_to_id: BTreeMap<String, usize>,
    #[serde(default)]
    suppress_tokens: Vec<usize>,
    #[serde(default)]
    begin_suppress_tokens: Vec<usize>,
}

pub struct Recogniser {
    model: Model,
    generation: Generation,
    vocabulary: Vocabulary,
    /// Its token. The first window with words decides it for the others.
    language: Option<usize>,
}

impl Recogniser {
    pub fn load(folder: &Path) -> Result<Self> {
        let model = Model::load(read(folder, hub::CONFIG)?, &folder.join(hub::WEIGHTS))?;
        let generation: Generation = read(folder, hub::GENERATION)?;
        let special = generation.eos_token_id + 1..model.config.vocab_size;
        let mut named = generation.lang_to_id.values().chain(generation.task_to_id.values());
        ensure!(
            named.all(|token| special.contains(token))
                && special.contains(&generation.decoder_start_token_id)
                && special.contains(&generation.no_timestamps_token_id),
            "its tokens do not fit its config.json"
        );
        let vocabulary = Vocabulary::of(read(folder, hub::TOKENIZER)?);
        Ok(Self { model, generation, vocabulary, language: None })
    }

    pub fn set_language(&mut self, code: &str) -> Result<()> {
        self.language = self.generation.lang_to_id.get(&format!("<|{code}|>")).copied();
        if self.language().as_deref() != Some(code) {
            bail!("The model has no language {code:?}. Give a code such as en, de or pt");
        }
        Ok(())
    }

    pub fn language(&self) -> Option<String> {
        let languages = &self.generation.lang_to_id;
        if languages.is_empty() {
            return Some("en".to_owned());
        }
        let (name, _) = languages.iter().find(|(_, token)| Some(**token) == self.language)?;
        Some(name.trim_matches(['<', '|', '>']).to_owned())
    }

    /// They start with a space, in a script that has any.
    pub fn words(&mut self, window: &[f32]) -> String {
        let generation = &self.generation;
        let mut dictation = self.model.listen(window);
        let mut first = dictation.advance(generation.decoder_start_token_id);
        softmax(first.view_mut());
        let no_speech = first[generation.no_timestamps_token_id - 1];
        let languages = generation.lang_to_id.values().copied();
        let language = self.language.or_else(|| likeliest(&first, languages));
        let task = generation.task_to_id.get("transcribe").copied();
        for token in language.into_iter().chain(task) {
            dictation.advance(token);
        }
        let (tokens, confidence) = self.dictate(dictation);
        if is_invented(no_speech, confidence, tokens.len()) {
            return String::new();
        }
        self.language = language;
        self.vocabulary.text(&tokens)
    }

    /// The likeliest token at each step, and their mean log probability.
    fn dictate(&self, mut dictation: Dictation<'_>) -> (Vec<usize>, f32) {
        let generation = &self.generation;
        let end = generation.eos_token_id;
        let mut tokens = Vec::new();
        let mut log_probabilities = Vec::new();
        let mut last = generation.no_timestamps_token_id;
        // The four tokens of the prompt have places too.
        while tokens.len() + 4 < self.model.config.max_target_positions {
            // What follows the end in the vocabulary is no text.
            let mut scores = dictation.advance(last).slice_move(s![..=end]);
            suppress(&mut scores, &generation.suppress_tokens);
            if tokens.is_empty() {
                suppress(&mut scores, &generation.begin_suppress_tokens);
            }
            last = likeliest(&scores, 0..=end).unwrap_or(end);
            softmax(scores.view_mut());
            log_probabilities.push(scores[last].ln());
            if last == end {
                break;
            }
            tokens.push(last);
            if let Some(length) = before_loop(&tokens) {
                tokens.truncate(length);
                log_probabilities.truncate(length);
                break;
            }
        }
        (tokens, Array1::from(log_probabilities).mean().unwrap_or(f32::MIN))
    }
}

/// `no_speech` is a probability, and `confidence` the mean logarithm of the tokens'.
fn is_invented(no_speech: f32, confidence: f32, tokens: usize) -> bool {
    let fails_whispers_rule = no_speech > 0.6 && confidence < -1.0;
    // For beeps or rustling, the model often gives "you" or "Thank you." just within that rule.
    let is_stray_word = tokens <= 4 && no_speech > 0.5 && confidence < -0.7;
    fails_whispers_rule || is_stray_word
}

fn read<T: DeserializeOwned>(folder: &Path, file: &str) -> Result<T> {
    serde_json::from_slice(&fs::read(folder.join(file))?).with_context(|| file.to_owned())
}

fn suppress(scores: &mut Array1<f32>, tokens: &[usize]) {
    for token in tokens {
        if let Some(score) = scores.get_mut(*token) {
            *score = f32::MIN;
        }
    }
}

fn likeliest(scores: &Array1<f32>, among: impl Iterator<Item = usize>) -> Option<usize> {
    among.max_by(|one, other| scores[*one].total_cmp(&scores[*other]))
}

/// If the tokens end in a loop, their length up to the end of its first turn.
fn before_loop(tokens: &[usize]) -> Option<usize> {
    for period in 1..=tokens.len() / LOOP_TURNS {
        let pairs = tokens.iter().rev().zip(tokens.iter().rev().skip(period));
        let repeated = pairs.take_while(|(later, earlier)| later == earlier).count();
        if repeated + period >= LOOP_TOKENS.max(LOOP_TURNS * period) {
            return Some(tokens.len() - repeated);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn a_loop_is_cut_after_its_first_turn_and_a_repeated_word_is_not(
            start in 0..40usize,
            period in 1..30usize,
        ) {
            let looping = (100..100 + start).chain((0..period).cycle());
            let tokens: Vec<_> = looping.take(start + 200).collect();
            let found = (0..tokens.len()).find_map(|length| before_loop(&tokens[..length]));
            prop_assert_eq!(found, Some(start + period));
            prop_assert_eq!(before_loop(&tokens[..start + 3 * period]), None);
        }
    }
}
