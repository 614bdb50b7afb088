//! Makes anyone's text safe for a terminal, and fits it into columns.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Whether a character could move the cursor, start an escape sequence or reorder what follows.
pub fn is_hazard(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with line ends as its only control characters.
pub fn harmless(text: &str) -> String {
    let replace = |c: char| match c {
        '\n' | '\u{2028}' | '\u{2029}' => Some('\n'),
        '\t' => Some(' '),
        '\r' => None,
        _ if c.is_control() => Some(char::REPLACEMENT_CHARACTER),
        _ => Some(c).filter(|&c| !is_hazard(c)),
    };
    text.chars().filter_map(replace).collect()
}

pub fn one_line(text: &str) -> String {
    harmless(text).replace('\n', " ")
}

/// The columns that the text takes.
pub fn width(text: &str) -> usize {
    text.graphemes(true).map(UnicodeWidthStr::width).sum()
}

/// The text, or its start and an ellipsis, in at most `columns`.
pub fn truncate(text: &str, columns: usize) -> String {
    if width(text) <= columns {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |grapheme: &&str| {
        used += grapheme.width();
        used < columns
    };
    text.graphemes(true).take_while(fits).chain(["…"]).collect()
}

/// Lines of at most `columns`, broken at spaces where there are any.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.split('\n') {
        let mut line = String::new();
        let mut used = 0;
        for word in paragraph.split_inclusive(' ') {
            let needed = width(word.trim_end_matches(' '));
            for (index, grapheme) in word.graphemes(true).enumerate() {
                // A word that no line can hold starts where it is.
                let room = if index == 0 && needed <= columns { needed } else { grapheme.width() };
                if used > 0 && used + room > columns && grapheme != " " {
                    lines.push(std::mem::take(&mut line).trim_end_matches(' ').to_owned());
                    used = 0;
                }
                line += grapheme;
                used += grapheme.width();
            }
        }
        lines.push(line.trim_end_matches(' ').to_owned());
    }
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn hazards_go_and_joined_emoji_stay() {
        assert_eq!(harmless("a\x1b[2J\u{202e}b\r\nc\u{9b}👨‍👩‍👧"), "a\u{fffd}[2Jb\nc\u{fffd}👨‍👩‍👧");
        assert_eq!(truncate("👨‍👩‍👧👨‍👩‍👧预算", 6), "👨‍👩‍👧👨‍👩‍👧…");
    }

    #[test]
    fn lines_break_at_spaces_or_else_anywhere() {
        assert_eq!(
            wrap("one two three\n\n明天下午开会", 8),
            ["one two", "three", "", "明天下午", "开会"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn wrapping_fits_and_loses_only_spaces(text in "([a-z]{1,14}| |预算|👍🏽|é|\n){0,30}", columns in 2..30usize) {
            let lines = wrap(&text, columns);
            prop_assert!(lines.iter().all(|line| width(line) <= columns), "{lines:?}");
            prop_assert_eq!(lines.concat().replace(' ', ""), text.replace([' ', '\n'], ""));
        }
    }
}
