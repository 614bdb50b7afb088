//! The options that come from the command line's rules, and not from a command's declaration.

use wa_proto::{Command, rpc};

pub const DEFAULT_MAX_INPUT_BYTES: u64 = 16 << 20;
pub const DEFAULT_MAX_OUTPUT_BYTES: u64 = 4 << 20;

pub struct Flag {
    pub name: &'static str,
    /// The placeholder for its value; in brackets if the value may be left out.
    pub value: Option<&'static str>,
    pub default: Option<u64>,
    pub doc: &'static str,
}

impl Flag {
    const fn switch(name: &'static str, doc: &'static str) -> Self {
        Self { name, value: None, default: None, doc }
    }

    const fn with(name: &'static str, value: &'static str, doc: &'static str) -> Self {
        Self { name, value: Some(value), default: None, doc }
    }

    /// Whether the word after it is its value.
    pub fn takes_word(&self) -> bool {
        self.value.is_some_and(|value| !value.starts_with('['))
    }
}

pub const GLOBAL: &[Flag] = &[
    Flag::with(
        "json",
        "[=FIELDS]",
        "Print JSON, as in a pipe. FIELDS keeps only these, such as `id,message.text`.",
    ),
    Flag::switch("jsonl", "Print one JSON item per line, without the envelope."),
    Flag::switch("no-json", "Print text, as at a terminal, also in a pipe."),
    Flag::switch("no-pager", "Print long text without the pager."),
    Flag::switch("quiet", "Print no notes or progress, only errors."),
    Flag::switch("debug", "Add the causes and the stack to an error."),
    Flag::switch("no-input", "Never ask a question."),
    Flag::switch("yes", "Answer yes where the permission level is `ask`, except for a deletion."),
    Flag::switch(
        "allow-dangerous",
        "Answer yes where the permission level is `ask`, for a deletion too.",
    ),
    Flag::switch("dry-run", "Show the arguments, permission and effects, and run nothing."),
    Flag::with(
        "timeout",
        "DURATION",
        "The time limit, such as `2m`. Most commands have 30 seconds.",
    ),
    Flag {
        default: Some(DEFAULT_MAX_INPUT_BYTES),
        ..Flag::with("max-input-bytes", "N", "The most text to read from stdin; 0 is no limit.")
    },
    Flag {
        default: Some(DEFAULT_MAX_OUTPUT_BYTES),
        ..Flag::with("max-output-bytes", "N", "The most JSON to print; 0 is no limit.")
    },
    Flag::switch("help", "Print the help."),
    Flag::switch("version", "Print the version."),
];

pub const OPERATION_ID: Flag = Flag::with(
    "operation-id",
    "ID",
    "Your name for this write. A repeat with the same id never does it twice.",
);

pub const ALL: Flag =
    Flag::switch("all", "Read every page. `--limit` then sets the size of a page.");

const ALL_UNREAD: Flag = Flag::switch("all", "Every unread chat, each as a write of its own.");

pub const FORMAT: Flag =
    Flag::with("format", "FORMAT", "`table` for text, even in a pipe, or `json`, as with --json.");

/// Those that a command has because it is a list or a write, or prints scopes.
pub fn of(command: &Command) -> impl Iterator<Item = &'static Flag> {
    // The request of `chats mark-read` is shared with other commands, so it cannot hold the flag.
    let all_unread = command.is(rpc::ChatsMarkRead).then_some(&ALL_UNREAD);
    let all = command.is_paged().then_some(&ALL).or(all_unread);
    let format = command.takes_format.then_some(&FORMAT);
    [all, command.is_write().then_some(&OPERATION_ID), format].into_iter().flatten()
}

/// Whether `word` is one of these options, and the word after it is its value.
pub fn takes_word(word: &str) -> bool {
    let mut known = GLOBAL.iter().chain([&OPERATION_ID]);
    known.any(|flag| flag.takes_word() && word.strip_prefix("--") == Some(flag.name))
}
