//! Fails the build on a declaration that would give a broken or undocumented command.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use prost_reflect::MessageDescriptor;

use crate::model::{self, Api, Command, Options};

/// Flags that every command, list or write has.
const GLOBAL_FLAGS: [&str; 14] = [
    "json",
    "jsonl",
    "quiet",
    "debug",
    "no-input",
    "yes",
    "allow-dangerous",
    "dry-run",
    "timeout",
    "max-input-bytes",
    "max-output-bytes",
    "operation-id",
    "help",
    "version",
];

pub fn declarations(api: &Api) -> Result<()> {
    let mut paths = BTreeSet::new();
    for declared in &api.commands {
        let name = declared.method.full_name();
        command(declared).with_context(|| format!("in {name}"))?;
        ensure!(paths.insert(declared.path()), "{name} repeats the path `{}`", declared.path());
    }
    for declared in &api.commands {
        for path in declared.options.texts("continues") {
            ensure!(paths.contains(&path), "`{}` continues no command", declared.path());
        }
    }
    api.messages.iter().try_for_each(comments)
}

fn command(command: &Command) -> Result<()> {
    let options = &command.options;
    ensure!(!command.path().is_empty(), "it needs `option (command)` with a path");
    ensure!(!command.comment().is_empty(), "it needs a comment, which becomes its help");
    ensure!(!options.names("effects").is_empty(), "it needs at least one effect");
    ensure!(options.is("hidden") || !options.texts("examples").is_empty(), "it needs an example");

    // Otherwise nothing would hold a grant's write to its chats.
    let is_write = options.names("effects").iter().any(|name| name == "remote_write");
    let names_a_chat =
        command.args().iter().map(Options::arg).any(|arg| arg.is("target") && arg.is("required"));
    ensure!(
        !is_write || names_a_chat || options.names("under_grant") != ["unspecified"],
        "a write needs a required `target` argument, or `under_grant`"
    );

    let (request, response) = (command.method.input(), command.method.output());
    let holds = |message: &MessageDescriptor, name: &str, kind: &str| {
        let field = message.get_field_by_name(name);
        field.and_then(|field| model::message_name(&field)).is_some_and(|found| found == kind)
    };
    let has = |name| response.get_field_by_name(name).is_some();
    ensure!(holds(&request, "call", "Call"), "its request needs `Call call = 1`");
    let has_notes = holds(&response, "notes", "Notes")
        && response.get_field(15).is_some_and(|field| field.name() == "notes");
    ensure!(has_notes, "its response needs `Notes notes = 15`");
    ensure!(
        has("item") != (has("items") && holds(&response, "page", "Page")),
        "its response needs either `item`, or `items` and `page`"
    );
    rules(command)?;
    arguments(command, holds(&request, "paging", "Paging"))
}

fn rules(command: &Command) -> Result<()> {
    let args = command.args();
    let mut named = command.options.texts("needs_one_of");
    for field in &args {
        let options = Options::arg(field);
        named.extend(options.texts("conflicts"));
        named.extend(options.optional_text("needs"));
        named.extend(options.optional_text("only_with"));
        named.extend(options.optional_text("overflow"));
    }
    for name in named {
        ensure!(args.iter().any(|field| field.name() == name), "a rule names no argument: {name}");
    }
    Ok(())
}

fn arguments(command: &Command, is_paged: bool) -> Result<()> {
    let mut flags: BTreeSet<_> = GLOBAL_FLAGS.map(String::from).into();
    flags.extend(is_paged.then(|| "all".to_owned()));
    let mut positions = Vec::new();
    for field in command.args() {
        let flag = model::flag(&field);
        match Options::arg(&field).number("position") {
            Some(position) => positions.push(position),
            None => ensure!(flags.insert(flag.clone()), "--{flag} is taken"),
        }
    }
    positions.sort_unstable();
    ensure!(positions.iter().copied().eq(1..=positions.len() as u64), "positions must be 1, 2, …");
    Ok(())
}

fn comments(message: &MessageDescriptor) -> Result<()> {
    let comment = model::comment(&message.parent_file(), message.path());
    ensure!(!comment.is_empty(), "{} needs a comment", message.full_name());
    for field in message.fields().filter(|field| !model::is_envelope(field)) {
        ensure!(!model::field_comment(&field).is_empty(), "{} needs a comment", field.full_name());
    }
    Ok(())
}
