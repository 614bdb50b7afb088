//! The hits of a search.

use wa_proto::Named;
use wa_proto::v1::Hit;

use super::phrases::short_id;
use super::screen::{Screen, Span, Style};
use super::text::{harmless, wrap};

const INDENT: &str = "  ";

pub fn hit(screen: &mut Screen, hit: &Hit) {
    let message = hit.message.clone().unwrap_or_default();
    let when = screen.when(message.timestamp.unwrap_or_default().timestamp());
    let sender = if message.outgoing { "You" } else { &message.sender_name };
    let is_obvious = sender.is_empty() || sender == message.chat_title;
    let sender = if is_obvious { String::new() } else { format!(" · {sender}") };
    let source = if message.transcript.is_some() { " · machine transcript" } else { "" };
    screen.gap();
    screen.line([
        Style::Bold.on(&message.chat_title),
        sender.into(),
        Style::Dim.on(format!(" · {when}{source} · {}", short_id(&message.id))),
    ]);
    if hit.excerpt.is_empty() {
        let kind = if message.deleted { "deleted" } else { message.kind().name() };
        return screen.line([INDENT.into(), Style::Dim.on(format!("[{kind}]"))]);
    }
    for line in highlighted(hit, screen.columns().saturating_sub(INDENT.len())) {
        screen.line([INDENT.into()].into_iter().chain(line));
    }
}

/// The excerpt's lines, each as runs of plain and of matching text.
fn highlighted(hit: &Hit, columns: usize) -> Vec<Vec<Span>> {
    let is_marked = |at| hit.highlights.iter().any(|it| (it.start..it.end).contains(&at));
    let shown: Vec<(char, bool)> = (0..)
        .zip(hit.excerpt.chars())
        .filter_map(|(at, c)| Some((harmless(&c.to_string()).pop()?, is_marked(at))))
        .collect();
    let text: String = shown.iter().map(|(c, _)| c).collect();
    let mut rest = shown.as_slice();
    let runs = |line: String| {
        // Wrapping has dropped the spaces between two lines.
        let start = rest.iter().position(|(c, _)| line.starts_with(*c)).unwrap_or(0);
        let (own, later) = rest[start..].split_at(line.chars().count());
        rest = later;
        let run = |run: &[(char, bool)]| {
            let style = if run[0].1 { Style::Match } else { Style::Plain };
            style.on(run.iter().map(|(c, _)| c).collect::<String>())
        };
        own.chunk_by(|one, next| one.1 == next.1).map(run).collect()
    };
    wrap(&text, columns).into_iter().map(runs).collect()
}

#[cfg(test)]
mod tests {
    use wa_proto::v1::Highlight;

    use super::*;

    #[test]
    fn a_highlight_survives_a_line_break_and_a_dropped_character() {
        let highlights = vec![Highlight { start: 5, end: 14 }];
        let hit = Hit { excerpt: "\u{202e}one two three four".into(), highlights, message: None };
        let texts = |line: &Vec<Span>| line.iter().map(Span::text).collect::<Vec<_>>().join("|");
        let lines: Vec<_> = highlighted(&hit, 10).iter().map(texts).collect();
        assert_eq!(lines, ["one |two", "three| four"]);
    }
}
