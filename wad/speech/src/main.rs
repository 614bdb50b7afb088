//! The command line of `wa-speech`.

mod audio;
mod decoding;
mod hub;
mod layers;
mod mel;
mod model;
mod pauses;
mod vocabulary;
mod weights;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serde::Serialize;

use crate::decoding::Recogniser;

/// The same as the default of wa's setting `speech_model`.
const DEFAULT_MODEL: &str = "openai/whisper-small";

/// Turns speech into text on this machine. `wa messages transcribe` runs it.
#[derive(Parser)]
#[command(name = "wa-speech", version)]
enum Command {
    /// Download a Whisper model from Hugging Face, unless it is here, and print its folder.
    Fetch {
        /// Its name, such as openai/whisper-base.
        #[arg(default_value = DEFAULT_MODEL)]
        model: String,
        /// The address of Hugging Face, or of a mirror.
        #[arg(long, env = "HF_ENDPOINT", default_value = "https://huggingface.co")]
        endpoint: String,
    },
    /// Print the words that are spoken in a WAV, MP3, M4A, AAC, FLAC or Ogg Vorbis file.
    Transcribe {
        file: PathBuf,
        /// The name of a fetched model, or the path of a folder that holds one.
        #[arg(long, default_value = DEFAULT_MODEL)]
        model: String,
        /// The language's code, such as de.
        #[arg(long, default_value = "auto")]
        language: String,
        /// Print an object with `text` and `language`.
        #[arg(long)]
        json: bool,
    },
}

#[derive(Default, Serialize)]
struct Transcript {
    text: String,
    language: Option<String>,
}

fn main() -> ExitCode {
    let Err(error) = run(Command::parse()) else { return ExitCode::SUCCESS };
    eprintln!("wa-speech: {error:#}");
    // By this, wad tells what fails every note from what fails one.
    if error.is::<hub::Unusable>() { ExitCode::from(3) } else { ExitCode::FAILURE }
}

fn run(command: Command) -> Result<()> {
    let line = match command {
        Command::Fetch { model, endpoint } => hub::fetch(&endpoint, &model)?.display().to_string(),
        Command::Transcribe { file, model, language, json } => {
            let transcript = transcribe(&file, &model, &language)?;
            if json { serde_json::to_string(&transcript)? } else { transcript.text }
        }
    };
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn transcribe(file: &Path, model: &str, language: &str) -> Result<Transcript> {
    let folder = hub::find(model)?;
    let samples = audio::read(file)?;
    let windows = pauses::windows(&samples);
    if windows.is_empty() {
        return Ok(Transcript::default());
    }
    let mut recogniser =
        Recogniser::load(&folder).map_err(|cause| hub::Unusable::damaged(&folder, &cause))?;
    if language != "auto" {
        recogniser.set_language(language)?;
    }
    let mut text = String::new();
    for window in windows {
        text += &recogniser.words(window);
    }
    let text = text.trim().to_owned();
    let language = if text.is_empty() { None } else { recogniser.language() };
    Ok(Transcript { text, language })
}
