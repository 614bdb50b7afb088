//! Calling the simulator that `WA_SIM` names.

use std::io;

use anyhow::{Context, Result, bail};
use ureq::{AsSendBody, Body};
use wa_sim::control::{PATH, Request};

use super::LOCATION;

/// Sends a request, and copies the answer to stdout.
pub fn call(request: &Request) -> Result<()> {
    let answer = post(PATH, "application/json", serde_json::to_vec(request)?)?;
    io::copy(&mut answer.into_reader(), &mut io::stdout().lock())?;
    Ok(())
}

pub fn post(path: &str, media_type: &str, body: impl AsSendBody) -> Result<Body> {
    let url = std::env::var(LOCATION)
        .ok()
        .with_context(|| format!("{LOCATION} is not set; run this inside `wa-sim sandbox`"))?;
    let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build();
    let response = ureq::Agent::from(agent)
        .post(format!("{url}{path}"))
        .content_type(media_type)
        .send(body)
        .with_context(|| format!("no simulator answers at {url:?}; start `wa-sim sandbox`"))?;
    if !response.status().is_success() {
        bail!(response.into_body().read_to_string()?);
    }
    Ok(response.into_body())
}
