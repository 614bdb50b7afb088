//! The help: for `wa`, for a resource, and for one command.

use wa_proto::Command;
use wa_proto::v1::{Catalogue, OptionDescription};

use super::screen::{Screen, Style};
use crate::reference;

const FIRST_STEPS: [&str; 4] = [
    "wa personal setup",
    "wa personal inbox",
    "wa personal messages list 'Book club'",
    "wa personal messages send Bob 'On my way'",
];

/// `topic` holds the words of a command, or the first of them, or none.
pub fn help(screen: &mut Screen, topic: &str) {
    if topic.is_empty() {
        return overview(screen);
    }
    if let Some(found) = Command::by_path(topic) {
        command(screen, found);
    }
    let below = reference::under(topic).filter(|command| command.path != topic);
    let below: Vec<_> = below.map(|command| (command.path, command.summary())).collect();
    if !below.is_empty() {
        section(screen, "Commands", below);
        screen.gap();
        screen.line([format!("`wa {topic} ACTION --help` explains one.")]);
    }
}

pub fn catalogue(screen: &mut Screen, catalogue: &Catalogue) {
    match catalogue.commands.as_slice() {
        [only] => help(screen, &only.path),
        commands => section(screen, "Commands", commands.iter().map(|it| (&it.path, &it.summary))),
    }
}

fn overview(screen: &mut Screen) {
    screen.line(["Your own WhatsApp account from the terminal."]);
    usage(screen, "wa [PROFILE] RESOURCE ACTION [ARGUMENTS] [OPTIONS]");
    screen.gap();
    screen.paragraph(
        &[],
        "A profile is your name for one linked account. WA_PROFILE can name it instead.",
    );
    examples(screen, &FIRST_STEPS);
    let resource = |word| {
        let actions = reference::next_words(word).join(", ");
        (word, Command::by_path(word).map_or(actions, |command| command.summary().to_owned()))
    };
    section(screen, "Commands", reference::next_words("").into_iter().map(resource));
    options(screen, "Options of every command", &reference::global_options());
    screen.gap();
    screen.paragraph(&[], "`wa RESOURCE ACTION --help` explains a command, and `wa commands --json` describes them all.");
}

fn command(screen: &mut Screen, command: &Command) {
    let described = reference::describe(command);
    screen.paragraph(&[], command.help);
    usage(screen, &described.usage);
    examples(screen, command.examples);
    let (arguments, flags): (Vec<_>, Vec<_>) =
        described.options.into_iter().partition(|it| it.position.is_some());
    options(screen, "Arguments", &arguments);
    options(screen, "Options", &flags);
    screen.gap();
    screen.paragraph(
        &[],
        "`wa --help` lists the options of every command, such as --json and --dry-run.",
    );
}

fn usage(screen: &mut Screen, form: &str) {
    screen.gap();
    screen.line([Style::Bold.on("Usage: "), form.into()]);
}

fn examples(screen: &mut Screen, examples: &[&str]) {
    heading(screen, "Examples");
    for example in examples.iter() {
        screen.line(["  ", example]);
    }
}

fn options(screen: &mut Screen, title: &str, options: &[OptionDescription]) {
    if !options.is_empty() {
        section(
            screen,
            title,
            options.iter().map(|it| (reference::form(it), reference::meaning(it))),
        );
    }
}

fn section(
    screen: &mut Screen,
    title: &str,
    entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) {
    heading(screen, title);
    let pairs: Vec<_> =
        entries.into_iter().map(|(term, text)| (Style::Command.on(term), text.into())).collect();
    screen.pairs(2, &pairs);
}

fn heading(screen: &mut Screen, title: &str) {
    screen.gap();
    screen.line([Style::Bold.on(format!("{title}:"))]);
}
