//! Checks a workflow as a start would. Only `wad` can read one, so it runs once for that, as no
//! daemon and without a state folder.

use std::process::Stdio;

use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use wa_client::launch;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::Failure;

use crate::job::Job;

pub async fn check(job: &Job) -> Result<()> {
    let request = super::run_request(job)?.encode_to_vec();
    let unusable = |cause: &dyn std::fmt::Display| {
        let message = format!("wad could not check the workflow: {cause}. Install it beside wa.");
        Error::new(Reason::DaemonUnavailable, message)
    };
    let mut wad = Command::new(launch::program(&job.installation)?);
    wad.arg("--check-workflow").env_clear().kill_on_drop(true);
    wad.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut wad = wad.spawn().map_err(|cause| unusable(&cause))?;
    if let Some(mut stdin) = wad.stdin.take() {
        stdin.write_all(&request).await.map_err(|cause| unusable(&cause))?;
    }
    let output = wad.wait_with_output().await.map_err(|cause| unusable(&cause))?;
    if !output.status.success() {
        return Err(unusable(&output.status));
    }
    if output.stdout.is_empty() {
        return Ok(());
    }
    Err(Failure::decode(output.stdout.as_slice()).map_err(Error::bug)?.into())
}
