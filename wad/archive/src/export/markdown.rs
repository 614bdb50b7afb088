//! An export as CommonMark.

use super::{Layout, Line, describe, is_unsafe};

pub struct Markdown;

impl Layout for Markdown {
    fn chat(&self, out: &mut String, title: &str) {
        out.extend(["# ", &inline(title), "\n\n"]);
    }

    fn day(&self, out: &mut String, day: &str) {
        out.extend(["## ", day, "\n\n"]);
    }

    fn message(&self, out: &mut String, Line { message, quoted, at, .. }: &Line<'_>) {
        let time = at.strftime("%H:%M");
        if let Some(notice) = describe::notice(message) {
            return out.push_str(&format!("*{time} {}*\n\n", inline(&notice)));
        }
        let remarks: String = describe::remarks(message).map(|it| format!(" · {it}")).collect();
        let mut lines = vec![format!("**{}** {time}{remarks}", inline(&message.sender_name))];
        lines.extend(quoted.map(|quoted| {
            let gist = format!("{}: {}", quoted.sender_name, describe::gist(quoted));
            format!("*↩ {}*", inline(&gist))
        }));
        lines.extend(message.shown_text().unwrap_or_default().lines().map(escaped));
        lines.extend(describe::extras(message).iter().map(|it| format!("*{}*", inline(it))));
        let reactions =
            message.reactions.iter().map(|it| format!("{} {}", it.emoji, it.sender_name));
        let reactions = reactions.collect::<Vec<_>>().join(", ");
        lines.extend((!reactions.is_empty()).then(|| inline(&reactions)));
        // Two spaces at the end of a line keep the break.
        out.extend([&lines.join("  \n"), "\n\n"]);
    }
}

fn inline(text: &str) -> String {
    escaped(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// One line that renders as itself, with no more backslashes than that takes.
fn escaped(line: &str) -> String {
    let line: String = line.chars().filter(|&c| !is_unsafe(c)).collect();
    let text = line.trim_start_matches([' ', '\t']);
    // Indentation would start a block of code.
    let mut out = "\u{A0}".repeat(line.len() - text.len());
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    for (at, c) in text.char_indices() {
        let starts_block = match c {
            '#' | '-' | '+' | '=' | '>' => at == 0,
            '.' | ')' => at == digits && at > 0,
            _ => false,
        };
        let is_in_word = |neighbour: Option<char>| neighbour.is_some_and(char::is_alphanumeric);
        let before = text[..at].chars().next_back();
        let after = text[at..].chars().nth(1);
        let is_markup = match c {
            '_' => !is_in_word(before) || !is_in_word(after),
            '&' => text[at + 1..]
                .trim_start_matches(|c: char| c == '#' || c.is_ascii_alphanumeric())
                .starts_with(';'),
            _ => "\\`*[<|~$".contains(c),
        };
        out.extend((starts_block || is_markup).then_some('\\').into_iter().chain([c]));
    }
    out
}
