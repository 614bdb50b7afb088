//! The three standard streams: answers to stdout; notes, progress, questions and errors to stderr.

mod fields;
mod items;
mod json;
mod pager;
mod paste;
mod person;
mod report;
mod stdout;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use wa_common::{Error, Reason, Result};
use wa_proto::{Command, rpc};

pub use self::fields::Fields;
pub use self::items::JsonItems;
use crate::views::{self, Screen};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Format {
    /// Text at a terminal, and JSON anywhere else.
    #[default]
    Automatic,
    Text,
    Json,
    Jsonl,
}

impl Format {
    pub fn chosen(json: bool, jsonl: bool, no_json: bool) -> Self {
        if jsonl {
            Self::Jsonl
        } else if json {
            Self::Json
        } else if no_json {
            Self::Text
        } else {
            Self::Automatic
        }
    }
}

#[derive(Clone, Default)]
pub struct Options {
    pub format: Format,
    pub fields: Option<Fields>,
    pub quiet: bool,
    pub debug: bool,
    pub no_input: bool,
    pub no_pager: bool,
    /// The most JSON to print.
    pub max_bytes: Option<u64>,
}

impl Options {
    /// Enough to print an error about a line that does not parse.
    pub fn glance(words: &[OsString]) -> Self {
        let flags =
            || words.iter().filter_map(|word| word.to_str()).take_while(|word| *word != "--");
        let has = |name| flags().any(|word| word.split('=').next() == Some(name));
        Self {
            format: Format::chosen(has("--json"), has("--jsonl"), has("--no-json")),
            no_pager: has("--no-pager"),
            debug: has("--debug"),
            ..Self::default()
        }
    }
}

pub struct Console {
    options: Options,
    is_terminal: bool,
    /// The JSON printed so far.
    printed: AtomicU64,
    /// The reader has closed the pipe, and wants no more output and no complaint.
    is_abandoned: AtomicBool,
    bar: Mutex<Option<indicatif::ProgressBar>>,
    /// Set where the streams belong to another protocol: the lines that would have been printed.
    kept: Option<Mutex<Vec<Value>>>,
}

impl Console {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            is_terminal: io::stdout().is_terminal(),
            printed: AtomicU64::new(0),
            is_abandoned: AtomicBool::new(false),
            bar: Mutex::new(None),
            kept: None,
        }
    }

    /// A console that leaves the three streams alone, for one call over MCP or HTTP.
    pub fn detached(fields: Option<Fields>, max_bytes: Option<u64>) -> Self {
        let options =
            Options { format: Format::Json, fields, max_bytes, quiet: true, ..Options::default() };
        Self { kept: Some(Mutex::default()), ..Self::new(options) }
    }

    /// Whether a command may use stdin and stdout.
    pub fn has_streams(&self) -> bool {
        self.kept.is_none()
    }

    pub fn max_bytes(&self) -> Option<u64> {
        self.options.max_bytes
    }

    /// The lines that a detached console was given.
    pub fn take_lines(&self) -> Vec<Value> {
        self.kept
            .iter()
            .flat_map(|kept| {
                std::mem::take(&mut *kept.lock().unwrap_or_else(PoisonError::into_inner))
            })
            .collect()
    }

    /// Whether JSON was asked for by a flag, and not merely by a pipe.
    pub fn insists_on_json(&self) -> bool {
        matches!(self.options.format, Format::Json | Format::Jsonl)
    }

    /// Whether a program reads the output.
    pub fn is_machine(&self) -> bool {
        self.insists_on_json() || (self.options.format == Format::Automatic && !self.is_terminal)
    }

    /// Whether items are printed as they come, without their envelope.
    pub fn wants_lines(&self) -> bool {
        self.options.format == Format::Jsonl
    }

    /// Prints a command's whole answer.
    pub async fn answer(&self, command: &'static Command, mut envelope: Value) -> Result<()> {
        if !self.is_machine() {
            self.page(|screen| views::answer(screen, command, &envelope)).await?;
            // Each check shows its own step.
            if command.is_beside(rpc::Doctor) {
                return Ok(());
            }
        } else if self.wants_lines() {
            if let Some(fields) = &self.options.fields {
                fields.note_unknown(command, &mut envelope);
            }
            self.lines(command, items_of(&mut envelope), Counted::Together).await?;
        } else {
            self.select_fields(command, &mut envelope);
            return self.write(self.json_text(&envelope)?.as_bytes()).await;
        }
        self.notes(&envelope);
        Ok(())
    }

    /// Prints items without an envelope: those of a persistent command, or of one page of many.
    pub async fn lines(
        &self,
        command: &'static Command,
        items: &[Value],
        counted: Counted,
    ) -> Result<()> {
        if !self.is_machine() {
            return self.draw(|screen| views::lines(screen, command, items)).await;
        }
        if let Some(kept) = &self.kept {
            kept.lock().unwrap_or_else(PoisonError::into_inner).extend_from_slice(items);
            return Ok(());
        }
        let mut text = String::new();
        let fitted = items.iter().try_for_each(|item| {
            let line = self.item_line(item);
            self.check_size(line.len(), counted).map(|()| text += &line)
        });
        self.write(text.as_bytes()).await?;
        fitted
    }

    /// Refuses early a list that is being gathered and can no longer fit. `size` is its size so far.
    pub fn check_growth(&self, size: &mut u64, items: &[Value]) -> Result<()> {
        let Some(limit) =
            self.options.max_bytes.filter(|_| self.is_machine() && !self.wants_lines())
        else {
            return Ok(());
        };
        *size += items.iter().map(|item| self.item_line(item).len() as u64).sum::<u64>();
        if *size > limit { Err(too_large(limit, false)) } else { Ok(()) }
    }

    /// An item with the chosen fields, and a line end.
    pub fn item_line(&self, item: &Value) -> String {
        match &self.options.fields {
            Some(fields) => json::line(&fields.select(item), false),
            None => json::line(item, false),
        }
    }

    /// Cuts the envelope down to the chosen fields.
    pub fn select_fields(&self, command: &Command, envelope: &mut Value) {
        if let Some(fields) = &self.options.fields {
            fields.note_unknown(command, envelope);
            for item in items_of(envelope).iter_mut() {
                *item = fields.select(item);
            }
        }
    }

    /// The envelope's text, if that is within the limit.
    pub fn json_text(&self, envelope: &Value) -> Result<String> {
        let text = json::line(envelope, self.is_terminal && self.has_streams());
        self.check_size(text.len(), Counted::Together).and(Ok(text))
    }

    fn check_size(&self, bytes: usize, counted: Counted) -> Result<()> {
        let before = self.printed.fetch_add(bytes as u64, Ordering::Relaxed);
        let size = bytes as u64 + if counted == Counted::Together { before } else { 0 };
        match self.options.max_bytes {
            Some(limit) if size > limit => Err(too_large(limit, before > 0 || self.wants_lines())),
            _ => Ok(()),
        }
    }

    /// Prints text for a person to stdout.
    pub async fn draw(&self, view: impl FnOnce(&mut Screen)) -> Result<()> {
        let mut screen = Screen::of(io::stdout());
        view(&mut screen);
        self.write(screen.into_text().as_bytes()).await
    }

    /// Writes bytes to stdout as they are, outside the output limit.
    pub async fn write(&self, bytes: &[u8]) -> Result<()> {
        if !self.has_streams() {
            return Err(Error::new(
                Reason::MissingArgument,
                "There is no stdout here. Name a file to write to.",
            ));
        }
        self.clear_progress();
        stdout::write(bytes).await.map_err(|cause| {
            self.is_abandoned.store(cause.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed);
            Error::new(Reason::OutputUnwritable, format!("The output cannot be written: {cause}."))
        })
    }

    /// Waits until the reader closes the pipe, which a quiet feed would otherwise never notice.
    pub async fn reader_gone(&self) {
        stdout::closed().await;
    }
}

/// How lines count against the output limit.
#[derive(Clone, Copy, PartialEq)]
pub enum Counted {
    Together,
    EachAlone,
}

/// The `items` of an envelope, or its one `item`.
pub fn items_of(envelope: &mut Value) -> &mut [Value] {
    if envelope.get("items").is_some() {
        return envelope["items"].as_array_mut().map(Vec::as_mut_slice).unwrap_or_default();
    }
    envelope.get_mut("item").map(std::slice::from_mut).unwrap_or_default()
}

fn too_large(limit: u64, is_partial: bool) -> Error {
    let printed = if is_partial {
        "The output is partial, and each line of it is whole"
    } else {
        "Nothing was printed"
    };
    let message = format!(
        "The answer is larger than {limit} bytes. {printed}. Ask for less with --limit or \
         --json=FIELDS, or raise --max-output-bytes (0 is no limit)."
    );
    Error::new(Reason::OutputTooLarge, message).detail("limit", limit).detail("partial", is_partial)
}
