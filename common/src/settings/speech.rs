//! How voice notes are transcribed.

use toml_edit::Value;

use super::values::{self, Problem};

/// In `speech_program`, these stand for the sound file and for its language.
pub const FILE_PLACEHOLDER: &str = "{file}";
pub const LANGUAGE_PLACEHOLDER: &str = "{language}";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Speech {
    /// Incoming voice notes are transcribed as they arrive.
    pub is_automatic: bool,
    /// For wa-speech: a name on Hugging Face, or a folder.
    pub model: String,
    /// Another program with its arguments; empty for wa-speech.
    pub program: Vec<String>,
}

impl Default for Speech {
    fn default() -> Self {
        Self { is_automatic: false, model: "openai/whisper-small".to_owned(), program: Vec::new() }
    }
}

impl Speech {
    pub(super) fn set_model(&mut self, value: &Value) -> Result<(), Problem> {
        let form = r#"a name such as "openai/whisper-base", or a folder's whole path"#;
        let model = |text: &str| {
            let text = text.trim();
            (text.contains('/') && !text.starts_with(['.', '-'])).then(|| text.to_owned())
        };
        self.model = values::text(value, form, model)?;
        Ok(())
    }

    pub(super) fn set_program(&mut self, value: &Value) -> Result<(), Problem> {
        let wrong = || {
            format!(
                r#"takes a program and its arguments as a list, such as ["/usr/bin/hear", "{FILE_PLACEHOLDER}"], where {FILE_PLACEHOLDER} stands for the sound"#
            )
        };
        let words = values::list(value, "", |word| Some(word.to_owned())).map_err(|_| wrong())?;
        if !words.is_empty() && !words[1..].iter().any(|word| word.contains(FILE_PLACEHOLDER)) {
            return Err(wrong());
        }
        self.program = words;
        Ok(())
    }
}
