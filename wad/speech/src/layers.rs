//! The parts that a transformer is made of. A matrix has a row for each position.

use std::f32::consts::FRAC_1_SQRT_2;

use anyhow::Result;
use ndarray::linalg::general_mat_mul;
use ndarray::parallel::prelude::*;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut1, Axis, s};

use crate::weights::Weights;

/// How many positions one thread takes at a time. Their attention scores then fit its cache.
const BLOCK_ROWS: usize = 256;

pub struct Linear {
    /// A row for each output.
    weight: Array2<f32>,
    bias: Array1<f32>,
}

impl Linear {
    pub fn load(weights: &Weights, name: &str, outputs: usize, inputs: usize) -> Result<Self> {
        let bias = weights.tensor(&format!("{name}.bias"), outputs)?;
        Ok(Self { bias, ..Self::load_unbiased(weights, name, outputs, inputs)? })
    }

    fn load_unbiased(weights: &Weights, name: &str, outputs: usize, inputs: usize) -> Result<Self> {
        let weight = weights.tensor(&format!("{name}.weight"), (outputs, inputs))?;
        Ok(Self { weight, bias: Array1::zeros(outputs) })
    }

    pub fn apply(&self, input: &Array2<f32>) -> Array2<f32> {
        if input.nrows() == 1 {
            // A product of matrices would copy all weights first, for each word.
            return (self.weight.dot(&input.row(0)) + &self.bias).insert_axis(Axis(0));
        }
        let mut output = Array2::zeros((input.nrows(), self.bias.len()));
        let outputs = output.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS).into_par_iter();
        outputs.zip(input.axis_chunks_iter(Axis(0), BLOCK_ROWS)).for_each(|(mut output, input)| {
            output.assign(&self.bias);
            general_mat_mul(1.0, &input, &self.weight.t(), 1.0, &mut output);
        });
        output
    }
}

/// A convolution over three neighbouring positions.
pub struct Convolution {
    linear: Linear,
    stride: usize,
}

impl Convolution {
    pub fn load(
        weights: &Weights,
        name: &str,
        outputs: usize,
        inputs: usize,
        stride: usize,
    ) -> Result<Self> {
        let weight = weights.tensor(&format!("{name}.weight"), (outputs, inputs, 3))?;
        let weight = weight.into_shape_with_order((outputs, inputs * 3))?;
        let bias = weights.tensor(&format!("{name}.bias"), outputs)?;
        Ok(Self { linear: Linear { weight, bias }, stride })
    }

    pub fn apply(&self, input: &Array2<f32>) -> Array2<f32> {
        let shape = (input.nrows() / self.stride, input.ncols() * 3);
        let neighbours = Array2::from_shape_fn(shape, |(position, column)| {
            let source = (position * self.stride + column % 3).checked_sub(1);
            source.and_then(|source| input.get((source, column / 3))).copied().unwrap_or(0.0)
        });
        gelu(self.linear.apply(&neighbours))
    }
}

pub struct LayerNorm {
    weight: Array1<f32>,
    bias: Array1<f32>,
}

impl LayerNorm {
    pub fn load(weights: &Weights, name: &str, width: usize) -> Result<Self> {
        let weight = weights.tensor(&format!("{name}.weight"), width)?;
        Ok(Self { weight, bias: weights.tensor(&format!("{name}.bias"), width)? })
    }

    pub fn apply(&self, input: &Array2<f32>) -> Array2<f32> {
        let mut output = input.clone();
        let width = self.weight.len() as f32;
        for mut row in output.rows_mut() {
            row -= row.sum() / width;
            row /= (row.dot(&row) / width + 1e-5).sqrt();
            row *= &self.weight;
            row += &self.bias;
        }
        output
    }
}

/// The second half of each layer, with its norm.
pub struct FeedForward {
    norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
}

impl FeedForward {
    pub fn load(weights: &Weights, layer: &str, width: usize, inner: usize) -> Result<Self> {
        Ok(Self {
            norm: LayerNorm::load(weights, &format!("{layer}.final_layer_norm"), width)?,
            widen: Linear::load(weights, &format!("{layer}.fc1"), inner, width)?,
            narrow: Linear::load(weights, &format!("{layer}.fc2"), width, inner)?,
        })
    }

    pub fn add_to(&self, state: &mut Array2<f32>) {
        let widened = gelu(self.widen.apply(&self.norm.apply(state)));
        *state += &self.narrow.apply(&widened);
    }
}

/// What attention looks at.
pub struct Memory {
    keys: Array2<f32>,
    values: Array2<f32>,
}

impl Memory {
    pub fn empty(width: usize) -> Self {
        Self { keys: Array2::zeros((0, width)), values: Array2::zeros((0, width)) }
    }

    fn extend(&mut self, more: &Self) {
        for (own, more) in [(&mut self.keys, &more.keys), (&mut self.values, &more.values)] {
            own.append(Axis(0), more.view()).expect("both have the model's width");
        }
    }
}

/// Attention with several heads, and the norm before it.
pub struct Attention {
    norm: LayerNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    head_width: usize,
}

impl Attention {
    pub fn load(weights: &Weights, name: &str, width: usize, heads: usize) -> Result<Self> {
        let linear = |part| Linear::load(weights, &format!("{name}.{part}"), width, width);
        Ok(Self {
            norm: LayerNorm::load(weights, &format!("{name}_layer_norm"), width)?,
            query: linear("q_proj")?,
            key: Linear::load_unbiased(weights, &format!("{name}.k_proj"), width, width)?,
            value: linear("v_proj")?,
            output: linear("out_proj")?,
            head_width: width / heads,
        })
    }

    pub fn memory_of(&self, source: &Array2<f32>) -> Memory {
        Memory { keys: self.key.apply(source), values: self.value.apply(source) }
    }

    /// The positions of `state` join `earlier`, and look at all of it.
    pub fn add_own(&self, state: &mut Array2<f32>, earlier: &mut Memory) {
        let normed = self.norm.apply(state);
        earlier.extend(&self.memory_of(&normed));
        *state += &self.attend(&normed, earlier);
    }

    /// They look at another sequence.
    pub fn add_other(&self, state: &mut Array2<f32>, other: &Memory) {
        *state += &self.attend(&self.norm.apply(state), other);
    }

    fn attend(&self, normed: &Array2<f32>, memory: &Memory) -> Array2<f32> {
        let queries = self.query.apply(normed) / (self.head_width as f32).sqrt();
        let mut mixed = Array2::zeros(queries.raw_dim());
        let blocks = mixed.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS).into_par_iter();
        blocks.zip(queries.axis_chunks_iter(Axis(0), BLOCK_ROWS)).for_each(
            |(mut mixed, queries)| {
                for start in (0..queries.ncols()).step_by(self.head_width) {
                    let head = s![.., start..start + self.head_width];
                    let keys = memory.keys.slice(head);
                    let values = memory.values.slice(head);
                    mixed.slice_mut(head).assign(&mix(queries.slice(head), keys, values));
                }
            },
        );
        self.output.apply(&mixed)
    }
}

/// For each query, the values weighted by how well their keys fit it.
fn mix(queries: ArrayView2<f32>, keys: ArrayView2<f32>, values: ArrayView2<f32>) -> Array2<f32> {
    if queries.nrows() == 1 {
        let mut shares = keys.dot(&queries.row(0));
        softmax(shares.view_mut());
        let mut mixed = Array1::zeros(values.ncols());
        for (share, value) in shares.iter().zip(values.rows()) {
            mixed.scaled_add(*share, &value);
        }
        return mixed.insert_axis(Axis(0));
    }
    let mut shares = Array2::zeros((queries.nrows(), keys.nrows()));
    general_mat_mul(1.0, &queries, &keys.t(), 0.0, &mut shares);
    for row in shares.rows_mut() {
        softmax(row);
    }
    shares.dot(&values)
}

pub fn softmax(mut row: ArrayViewMut1<f32>) {
    // Smaller shares would be subnormal numbers, with which a processor multiplies slowly.
    const LEAST_EXPONENT: f32 = -60.0;
    let most = row.fold(f32::MIN, |most, value| most.max(*value));
    row.mapv_inplace(|value| (value - most).max(LEAST_EXPONENT).exp());
    row *= 1.0 / row.sum();
}

fn gelu(mut values: Array2<f32>) -> Array2<f32> {
    let blocks = values.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS).into_par_iter();
    blocks.for_each(|mut block| {
        block.mapv_inplace(|value| 0.5 * value * (1.0 + libm::erff(value * FRAC_1_SQRT_2)));
    });
    values
}
