//! `pictures get`, which saves the picture that the daemon gives.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use wa_common::{Error, Result};
use wa_proto::v1::GetPictureRequest;

use super::{Reply, remote};
use crate::job::Job;
use crate::transfer::{Existing, Sink};

pub async fn run(job: &Job) -> Result<Reply> {
    let GetPictureRequest { output, overwrite, .. } = job.request()?;
    let Some(output) = output else { return remote::run(job).await };
    let existing = if overwrite { Existing::Replace } else { Existing::Refuse };
    let mut sink = Sink::create(job, Path::new(&output), existing).await?;
    let mut envelope = job.send_to(&job.client().reach().await?).await?;
    let item = envelope["item"].as_object_mut().ok_or_else(|| Error::bug("no picture came"))?;
    let image = item.shift_remove("image").unwrap_or_default();
    let jpeg = BASE64_STANDARD.decode(image.as_str().unwrap_or_default()).map_err(Error::bug)?;
    sink.write(job, &jpeg).await?;
    let Some(path) = sink.finish()? else { return Ok(Reply::PRINTED) };
    item.insert("path".to_owned(), path.to_string_lossy().into());
    Ok(envelope.into())
}
