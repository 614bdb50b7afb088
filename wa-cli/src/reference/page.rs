//! Generates `docs/commands.md`, and fails when the committed page is stale.

use std::{env, fs};

use wa_common::{Exit, Reason};
use wa_proto::Command;
use wa_proto::v1::OptionDescription;

use super::{describe, form, global_options, listed, meaning, next_words, under};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/commands.md");
const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --workspace --bin wa reference";

#[test]
fn the_page_is_current() {
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, page()).unwrap();
    }
    assert!(
        fs::read_to_string(PAGE).unwrap() == page(),
        "docs/commands.md is stale. Run: {REGENERATE}"
    );
}

fn page() -> String {
    let resources = next_words("").into_iter().map(|word| {
        let link = |command: &Command| {
            format!("[{}](#wa-{})", command.path, command.path.replace(' ', "-"))
        };
        under(word).map(link).collect::<Vec<_>>().join(", ")
    });
    let exits = Exit::ALL
        .iter()
        .map(|exit| format!("| {} | `{}` | {} |\n", exit.code(), exit.name(), exit.meaning()));
    let reasons = Reason::ALL.iter().map(|reason| {
        let retry = if reason.is_safe_to_retry() { "yes" } else { "no" };
        format!(
            "| `{}` | {} | {retry} | {} |\n",
            reason.id(),
            reason.exit().code(),
            reason.meaning()
        )
    });
    format!(
        "# Commands\n\n\
         This page is generated from `proto/wa/v1`. To bring it up to date, run `{REGENERATE}`. \
         [Scripting](scripting.md) explains the rules that all commands follow.\n\n\
         {}\n## Options of every command\n\n{}\
         A `TIME` is {}. A `DURATION` is {}.\n\n{}\
         ## Exit codes\n\n| Code | Name | Meaning |\n|--:|---|---|\n{}\n\
         ## Reasons\n\n| Reason | Exit | Safe to retry | Meaning |\n|---|--:|---|---|\n{}",
        resources.map(|links| format!("- {links}\n")).collect::<String>(),
        options(&global_options()),
        wa_common::time::TIME_FORMS,
        wa_common::time::DURATION_FORMS,
        listed().map(section).collect::<String>(),
        exits.collect::<String>(),
        reasons.collect::<String>(),
    )
}

fn section(command: &Command) -> String {
    let described = describe(command);
    format!(
        "## wa {}\n\n{}\n\n`{}`\n\n{}Permission `{}`. Effects: {}.\n\n```sh\n{}\n```\n\n",
        command.path,
        command.help,
        described.usage,
        options(&described.options),
        described.permission,
        described.effects.join(", ").replace('_', " "),
        command.examples.join("\n"),
    )
}

fn options(options: &[OptionDescription]) -> String {
    if options.is_empty() {
        return String::new();
    }
    let cell = |text: String| text.replace('|', "\\|");
    let rows =
        options.iter().map(|it| format!("| `{}` | {} |\n", cell(form(it)), cell(meaning(it))));
    format!("| Argument | Meaning |\n|---|---|\n{}\n", rows.collect::<String>())
}
