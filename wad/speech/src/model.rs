//! Whisper's network: an encoder that hears a window, and a decoder that scores the next token.

use std::path::Path;

use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, Axis};
use serde::Deserialize;

use crate::layers::{Attention, Convolution, FeedForward, LayerNorm, Memory};
use crate::mel;
use crate::weights::Weights;

/// Of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    d_model: usize,
    num_mel_bins: usize,
    pub vocab_size: usize,
    pub max_target_positions: usize,
    encoder_layers: usize,
    encoder_attention_heads: usize,
    encoder_ffn_dim: usize,
    decoder_layers: usize,
    decoder_attention_heads: usize,
    decoder_ffn_dim: usize,
}

pub struct Model {
    pub config: Config,
    encoder: Encoder,
    decoder: Decoder,
}

impl Model {
    pub fn load(config: Config, weights: &Path) -> Result<Self> {
        for heads in [config.encoder_attention_heads, config.decoder_attention_heads] {
            ensure!(config.d_model.checked_rem(heads) == Some(0), "its heads do not fit its width");
        }
        let weights = Weights::open(weights)?;
        let encoder = Encoder::load(&config, &weights)?;
        let decoder = Decoder::load(&config, &weights)?;
        Ok(Self { config, encoder, decoder })
    }

    /// Hears a window, and is then ready for its first token.
    pub fn listen(&self, window: &[f32]) -> Dictation<'_> {
        let heard = self.encoder.apply(&mel::spectrogram(window, self.config.num_mel_bins));
        let mut memories = Vec::new();
        for layer in &self.decoder.layers {
            let sound = layer.sound_attention.memory_of(&heard);
            memories.push(LayerMemory { sound, text: Memory::empty(self.config.d_model) });
        }
        Dictation { decoder: &self.decoder, memories, length: 0 }
    }
}

struct Encoder {
    convolutions: [Convolution; 2],
    positions: Array2<f32>,
    layers: Vec<(Attention, FeedForward)>,
    norm: LayerNorm,
}

impl Encoder {
    fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let width = config.d_model;
        let mut layers = Vec::new();
        for index in 0..config.encoder_layers {
            let name = format!("model.encoder.layers.{index}");
            let heads = config.encoder_attention_heads;
            layers.push((
                Attention::load(weights, &format!("{name}.self_attn"), width, heads)?,
                FeedForward::load(weights, &name, width, config.encoder_ffn_dim)?,
            ));
        }
        Ok(Self {
            convolutions: [
                Convolution::load(weights, "model.encoder.conv1", width, config.num_mel_bins, 1)?,
                Convolution::load(weights, "model.encoder.conv2", width, width, 2)?,
            ],
            positions: weights
                .tensor("model.encoder.embed_positions.weight", (mel::FRAMES / 2, width))?,
            layers,
            norm: LayerNorm::load(weights, "model.encoder.layer_norm", width)?,
        })
    }

    fn apply(&self, spectrogram: &Array2<f32>) -> Array2<f32> {
        let [first, second] = &self.convolutions;
        let mut state = second.apply(&first.apply(spectrogram)) + &self.positions;
        for (attention, feed_forward) in &self.layers {
            attention.add_own(&mut state, &mut Memory::empty(self.positions.ncols()));
            feed_forward.add_to(&mut state);
        }
        self.norm.apply(&state)
    }
}

struct Decoder {
    /// A row for each token. It also turns the last state back into scores.
    embeddings: Array2<f32>,
    positions: Array2<f32>,
    layers: Vec<DecoderLayer>,
    norm: LayerNorm,
}

struct DecoderLayer {
    text_attention: Attention,
    sound_attention: Attention,
    feed_forward: FeedForward,
}

impl Decoder {
    fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let width = config.d_model;
        let heads = config.decoder_attention_heads;
        let mut layers = Vec::new();
        for index in 0..config.decoder_layers {
            let name = format!("model.decoder.layers.{index}");
            let attention =
                |part| Attention::load(weights, &format!("{name}.{part}"), width, heads);
            layers.push(DecoderLayer {
                text_attention: attention("self_attn")?,
                sound_attention: attention("encoder_attn")?,
                feed_forward: FeedForward::load(weights, &name, width, config.decoder_ffn_dim)?,
            });
        }
        let table =
            |name, rows| weights.tensor(&format!("model.decoder.{name}.weight"), (rows, width));
        Ok(Self {
            embeddings: table("embed_tokens", config.vocab_size)?,
            positions: table("embed_positions", config.max_target_positions)?,
            layers,
            norm: LayerNorm::load(weights, "model.decoder.layer_norm", width)?,
        })
    }
}

/// The decoding of one window. It keeps what it worked out for earlier tokens, so that each new
/// one costs the same.
pub struct Dictation<'a> {
    decoder: &'a Decoder,
    memories: Vec<LayerMemory>,
    length: usize,
}

struct LayerMemory {
    sound: Memory,
    text: Memory,
}

impl Dictation<'_> {
    /// Takes the next token, and scores each token as the one after it.
    pub fn advance(&mut self, token: usize) -> Array1<f32> {
        let decoder = self.decoder;
        let embedded = &decoder.embeddings.row(token) + &decoder.positions.row(self.length);
        let mut state = embedded.insert_axis(Axis(0));
        self.length += 1;
        for (layer, memory) in decoder.layers.iter().zip(&mut self.memories) {
            layer.text_attention.add_own(&mut state, &mut memory.text);
            layer.sound_attention.add_other(&mut state, &memory.sound);
            layer.feed_forward.add_to(&mut state);
        }
        decoder.embeddings.dot(&decoder.norm.apply(&state).row(0))
    }
}
