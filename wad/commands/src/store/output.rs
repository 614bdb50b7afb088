//! The bytes of an export or a backup on their way to the caller.

use std::fs::File;

use tokio::task::block_in_place;
use wa_common::Result;
use wa_proto::v1;
use wad_archive::export::Packer;
use wad_profile::Context;

use crate::download::next_chunk;

pub struct Output<'a> {
    cx: &'a Context,
    /// Set where its parts go as one zip.
    zip: Option<Packer>,
    bytes: u64,
}

impl<'a> Output<'a> {
    pub fn plain(cx: &'a Context) -> Self {
        Self { cx, zip: None, bytes: 0 }
    }

    pub fn zipped(cx: &'a Context) -> Self {
        Self { cx, zip: Some(Packer::default()), bytes: 0 }
    }

    pub async fn start_part(&mut self, path: &str) -> Result<()> {
        match &mut self.zip {
            Some(zip) => zip.start(path)?,
            None => {
                self.cx
                    .emit(&v1::ExportAnswer { part: path.to_owned(), ..Default::default() })
                    .await
            }
        }
        Ok(())
    }

    pub async fn write(&mut self, mut chunk: Vec<u8>) -> Result<()> {
        if let Some(zip) = &mut self.zip {
            chunk = block_in_place(|| zip.push(&chunk))?;
        }
        self.bytes += chunk.len() as u64;
        if !chunk.is_empty() {
            self.cx.emit(&v1::ExportAnswer { chunk, ..Default::default() }).await;
        }
        Ok(())
    }

    pub async fn copy(
        &mut self,
        file: File,
        pulse: &mut (dyn FnMut(u64) -> Result<()> + Send),
    ) -> Result<()> {
        while let Some(chunk) = next_chunk(&file)? {
            pulse(chunk.len() as u64)?;
            self.write(chunk).await?;
        }
        Ok(())
    }

    /// Returns the size of all that was sent.
    pub async fn finish(mut self) -> Result<u64> {
        if let Some(zip) = self.zip.take() {
            self.write(zip.finish()?).await?;
        }
        Ok(self.bytes)
    }
}
