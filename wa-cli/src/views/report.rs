//! Errors, and the notes that follow an answer.

use wa_common::details::Candidate;
use wa_common::{Error, details};
use wa_proto::v1::{Notes, Step};

use super::screen::{Screen, Span, Style};
use super::table::{Fit, table};

/// `stack` is given under `--debug`, which also shows the causes.
pub fn error(screen: &mut Screen, error: &Error, stack: Option<&[String]>) {
    let next = error.step();
    screen.paragraph(&[Style::Bad.on("error: ")], without_step(error.message(), next.as_ref()));
    if let Some(candidates) = error.get(details::CANDIDATES) {
        let row = |chat: &Candidate| {
            vec![Span::from(&chat.id), Span::from(&chat.title), Span::from(&chat.kind)]
        };
        let columns = [("ID", Fit::Whole), ("NAME", Fit::Text), ("KIND", Fit::Whole)];
        table(screen, &columns, &candidates.iter().map(row).collect::<Vec<_>>());
    }
    if let Some(next) = &next {
        step(screen, 0, next);
    }
    if let Some(stack) = stack {
        screen.line([Style::Dim.on("reason: "), error.reason().into()]);
        for (label, lines) in [("cause: ", error.failure().causes.as_slice()), ("while: ", stack)] {
            for line in lines.iter() {
                screen.paragraph(&[Style::Dim.on(label)], line);
            }
        }
    }
}

pub fn notes(screen: &mut Screen, notes: &Notes) {
    for missing in &notes.missing {
        screen.paragraph(
            &[Style::Warning.on("note: ")],
            without_step(&missing.why, missing.step.as_ref()),
        );
        if let Some(next) = &missing.step {
            step(screen, 0, next);
        }
    }
    let is_told =
        |next: &&Step| notes.missing.iter().any(|missing| missing.step.as_ref() == Some(next));
    notes.next.iter().filter(|next| !is_told(next)).for_each(|next| step(screen, 0, next));
}

/// A command is never wrapped, so that it can be copied.
pub fn step(screen: &mut Screen, indent: usize, step: &Step) {
    let margin = Span::from(" ".repeat(indent));
    let why = Style::Dim.on(format!("{}: ", step.why));
    let command = Style::Command.on(&step.command);
    if indent + why.width() + command.width() <= screen.columns() {
        return screen.line([margin, why, command]);
    }
    screen.paragraph(std::slice::from_ref(&margin), why);
    screen.line([margin, "  ".into(), command]);
}

/// A message without the step that it ends in.
pub fn without_step<'m>(message: &'m str, step: Option<&Step>) -> &'m str {
    step.and_then(|step| message.strip_suffix(&format!(" {}: {}", step.why, step.command)))
        .unwrap_or(message)
}
