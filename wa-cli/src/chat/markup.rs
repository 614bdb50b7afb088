//! Shows WhatsApp's markup as styles.

use std::ops::Range;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;

use crate::views::{harmless, wrap};

const CODE: Style = Style::new().fg(Color::Cyan);
const MARKS: [(char, Modifier); 3] =
    [('*', Modifier::BOLD), ('_', Modifier::ITALIC), ('~', Modifier::CROSSED_OUT)];

#[derive(Clone, Copy)]
struct Letter {
    character: char,
    style: Style,
    is_code: bool,
    is_mark: bool,
}

/// The text's lines at this width, each as runs of one style.
pub fn lines(text: &str, columns: usize) -> Vec<Vec<Span<'static>>> {
    let letters = styled(&harmless(text));
    let plain: String = letters.iter().map(|letter| letter.character).collect();
    let mut rest = letters.iter();
    let mut lines = Vec::new();
    for line in wrap(&plain, columns) {
        // Wrapping drops only spaces and line ends.
        let own: Vec<_> = line.chars().filter_map(|c| rest.find(|it| it.character == c)).collect();
        let run = |run: &[&Letter]| {
            Span::styled(
                run.iter().map(|letter| letter.character).collect::<String>(),
                run[0].style,
            )
        };
        lines.push(own.chunk_by(|one, next| one.style == next.style).map(run).collect());
    }
    lines
}

fn styled(text: &str) -> Vec<Letter> {
    let plain =
        |character| Letter { character, style: Style::new(), is_code: false, is_mark: false };
    let mut letters: Vec<_> = text.chars().map(plain).collect();
    for block in fenced(&letters) {
        let length = block.len();
        for (index, letter) in letters[block].iter_mut().enumerate() {
            let is_mark = index < 3 || index >= length - 3;
            *letter = Letter { style: CODE, is_code: true, is_mark, ..*letter };
        }
    }
    for line in letters.split_mut(|letter| letter.character == '\n') {
        apply(line, '`', |letter| *letter = Letter { style: CODE, is_code: true, ..*letter });
        for (mark, modifier) in MARKS {
            apply(line, mark, |letter| letter.style = letter.style.add_modifier(modifier));
        }
    }
    letters.retain(|letter| !letter.is_mark);
    letters
}

/// With their three backticks on each side.
fn fenced(letters: &[Letter]) -> Vec<Range<usize>> {
    let is_fence = |at: usize| {
        letters.get(at..at + 3).is_some_and(|it| it.iter().all(|it| it.character == '`'))
    };
    let mut blocks = Vec::new();
    let mut open = None;
    let mut at = 0;
    while at < letters.len() {
        if !is_fence(at) {
            at += 1;
            continue;
        }
        match open.take() {
            Some(start) if at > start + 3 => blocks.push(start..at + 3),
            _ => open = Some(at),
        }
        at += 3;
    }
    blocks
}

/// A mark opens before a word and closes after one, so `2 * 3` and `snake_case` stay as they are.
fn apply(line: &mut [Letter], mark: char, style: impl Fn(&mut Letter)) {
    let mut open = None;
    for at in 0..line.len() {
        if line[at].character != mark || line[at].is_code {
            continue;
        }
        let before = at.checked_sub(1).map_or(' ', |before| line[before].character);
        let after = line.get(at + 1).map_or(' ', |after| after.character);
        match open {
            Some(start)
                if at > start + 1 && !before.is_whitespace() && !after.is_alphanumeric() =>
            {
                line[start..=at].iter_mut().for_each(&style);
                line[start].is_mark = true;
                line[at].is_mark = true;
                open = None;
            }
            None if !before.is_alphanumeric() && before != '/' && !after.is_whitespace() => {
                open = Some(at)
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The forms are those of WhatsApp's help page "How to format your messages".
    #[test]
    fn each_mark_gives_its_style() {
        let show = |span: &Span<'_>| {
            let styles = MARKS.iter().filter(|(_, it)| span.style.add_modifier.contains(*it));
            let code = (span.style.fg == CODE.fg).then_some('`');
            format!(
                "{}[{}]",
                styles.map(|(mark, _)| *mark).chain(code).collect::<String>(),
                span.content
            )
        };
        for (text, shown) in [
            ("*a* _b_ ~c~, `*d*`", "*[a][ ]_[b][ ]~[c][, ]`[*d*]"),
            ("*a _b_*", "*[a ]*_[b]"),
            ("```a\n_b_```", "`[a]`[_b_]"),
            (
                "2 * 3 * 4 snake_case_name x.example/_a_",
                "[2 * 3 * 4 snake_case_name x.example/_a_]",
            ),
            ("*a\nb*", "[*a][b*]"),
        ] {
            assert_eq!(lines(text, 80).iter().flatten().map(show).collect::<String>(), shown);
        }
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn only_marks_and_spaces_are_lost(text in "([*_~` \n]|```|[a-c预]){0,40}", columns in 2..20usize) {
            let shown: String = lines(&text, columns).iter().flatten().map(|it| &*it.content).collect();
            let letters = |text: &str| text.matches(char::is_alphabetic).collect::<String>();
            prop_assert_eq!(letters(&shown), letters(&text));
        }
    }
}
