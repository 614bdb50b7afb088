//! Reads a safetensors file one tensor at a time, so that the model is never in memory twice.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use half::{bf16, f16};
use ndarray::{Array, Dimension, IntoDimension};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

pub struct Weights {
    file: File,
    index: Metadata,
    data_start: u64,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut length = [0; 8];
        file.read_exact_at(&mut length, 0)?;
        let length = u64::from_le_bytes(length);
        ensure!(length < size, "its weights are no safetensors file");
        let mut header = vec![0; length.try_into()?];
        file.read_exact_at(&mut header, 8)?;
        let index: Metadata = serde_json::from_slice(&header)?;
        let data_start = 8 + length;
        ensure!(data_start + index.data_len() as u64 == size, "its weights are cut off");
        Ok(Self { file, index, data_start })
    }

    /// Fails unless it has this shape, so that no product of tensors can.
    pub fn tensor<D: Dimension>(
        &self,
        name: &str,
        shape: impl IntoDimension<Dim = D>,
    ) -> Result<Array<f32, D>> {
        let shape = shape.into_dimension();
        let info = self.index.info(name).with_context(|| format!("it has no {name}"))?;
        ensure!(info.shape == shape.slice(), "{name} does not fit its config.json");
        let start = self.data_start + info.data_offsets.0 as u64;
        let count = shape.size();
        let values = match info.dtype {
            Dtype::F32 => self.values(start, count)?,
            Dtype::F16 => self.values(start, count)?.into_iter().map(f16::to_f32).collect(),
            Dtype::BF16 => self.values(start, count)?.into_iter().map(bf16::to_f32).collect(),
            other => bail!("its weights are {other}, and not F32, F16 or BF16"),
        };
        Ok(Array::from_shape_vec(shape, values)?)
    }

    fn values<T: Pod>(&self, start: u64, count: usize) -> Result<Vec<T>> {
        let mut values = bytemuck::zeroed_vec(count);
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut values), start)?;
        Ok(values)
    }
}
