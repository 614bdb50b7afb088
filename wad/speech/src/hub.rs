//! Where models lie on this machine, and how they come from Hugging Face.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, fs, io};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

pub const CONFIG: &str = "config.json";
pub const GENERATION: &str = "generation_config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
const FILES: [&str; 4] = [CONFIG, GENERATION, TOKENIZER, WEIGHTS];

/// The model is missing or damaged, so no file can be transcribed.
#[derive(Debug)]
pub struct Unusable(String);

impl Unusable {
    pub fn damaged(folder: &Path, cause: &anyhow::Error) -> Self {
        Self(format!(
            "{} holds no usable Whisper model ({cause:#}). Remove the folder, and fetch it again.",
            folder.display()
        ))
    }
}

impl fmt::Display for Unusable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unusable {}

/// The folder of a model that is named, or given as a path. It never downloads.
pub fn find(model: &str) -> Result<PathBuf> {
    if model.starts_with(['/', '.']) {
        let folder = PathBuf::from(model);
        if let Some(lacking) = FILES.iter().find(|file| !folder.join(file).is_file()) {
            let needed = FILES.join(", ");
            bail!(Unusable(format!("{model} has no {lacking}. A model's folder holds {needed}.")));
        }
        return Ok(folder);
    }
    let folder = folder_of(model)?;
    if FILES.iter().any(|file| !folder.join(file).is_file()) {
        bail!(Unusable(format!("The model is not on this machine. Run: wa-speech fetch {model}")));
    }
    Ok(folder)
}

fn folder_of(name: &str) -> Result<PathBuf> {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if !name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model)) {
        bail!(Unusable(format!(
            "{name:?} names no model. Give a name such as openai/whisper-base, or a folder's whole path."
        )));
    }
    let home = env::home_dir().context("HOME is not set, and the models are kept under it")?;
    Ok(home.join(".local/share/wa/models").join(name))
}

pub fn fetch(endpoint: &str, name: &str) -> Result<PathBuf> {
    let folder = folder_of(name)?;
    let patience = Some(Duration::from_secs(120));
    let agent: Agent = Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(patience)
        .timeout_per_read(patience)
        .build()
        .into();
    for file in FILES.iter().filter(|file| !folder.join(file).is_file()) {
        let url = format!("{}/{name}/resolve/main/{file}", endpoint.trim_end_matches('/'));
        download(&agent, &url, &folder, file).with_context(|| format!("{url} was not fetched"))?;
    }
    Ok(folder)
}

/// The file gets its name only when it is whole.
fn download(agent: &Agent, url: &str, folder: &Path, file: &str) -> Result<()> {
    let body = match agent.get(url).call() {
        Err(ureq::Error::StatusCode(401 | 403 | 404)) => {
            bail!("there is no such public file. Check the model's name")
        }
        response => response?.into_body(),
    };
    let length = body.content_length();
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let style = "{msg:22} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left";
    let bar = bar.with_style(ProgressStyle::with_template(style)?).with_message(file.to_owned());
    fs::create_dir_all(folder)?;
    // Under a fixed name, what an interrupted download has left is replaced by the next.
    let part = folder.join(format!("{file}.part"));
    let mut output = fs::File::options().create(true).append(true).open(&part)?;
    output.try_lock().context("another wa-speech is fetching it")?;
    output.set_len(0)?;
    let copied = io::copy(&mut bar.wrap_read(body.into_reader()), &mut output)?;
    bar.finish_and_clear();
    ensure!(length.is_none_or(|length| length == copied), "the download broke off. Try again");
    output.sync_all()?;
    Ok(fs::rename(part, folder.join(file))?)
}
