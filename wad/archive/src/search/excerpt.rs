//! Cuts the part that fits a query out of a message.

use std::cmp::Reverse;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use wa_proto::v1::Highlight;

use super::query::{Phrase, Query};
use super::words::{Spot, Words};

/// The length of an excerpt and of its run-up to the first match, in characters.
const LENGTH: usize = 160;
const RUN_UP: usize = 40;

#[derive(Debug, Default, PartialEq)]
pub struct Excerpt {
    pub text: String,
    pub highlights: Vec<Highlight>,
}

impl Excerpt {
    /// From the one of `texts` with the most matches, or else the first.
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>, query: &Query) -> Self {
        let matched = texts.into_iter().map(|text| {
            let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
            (matches(&line, query), line)
        });
        let best = matched.min_by_key(|(found, _)| Reverse(found.len()));
        best.map(|(found, line)| Self::cut(&line, &found)).unwrap_or_default()
    }

    fn cut(line: &str, found: &[Range<usize>]) -> Self {
        let window = window(line, found.first().map_or(0, |first| first.start));
        let before = if window.start > 0 { "…" } else { "" };
        let after = if window.end < line.len() { "…" } else { "" };
        let count = |end: usize| {
            let shown = &line[window.start..end.clamp(window.start, window.end)];
            (before.chars().count() + shown.chars().count()) as u32
        };
        let inside = found.iter().take_while(|bytes| bytes.start < window.end);
        let highlights = inside.map(|it| Highlight { start: count(it.start), end: count(it.end) });
        Self {
            highlights: highlights.collect(),
            text: format!("{before}{}{after}", &line[window.clone()]),
        }
    }
}

/// The bytes to show for a match at `anchor`. They start and end between words where they can.
fn window(line: &str, anchor: usize) -> Range<usize> {
    let end_from = |start: usize| {
        line[start..].grapheme_indices(true).nth(LENGTH).map(|(length, _)| start + length)
    };
    if end_from(0).is_none() {
        return 0..line.len();
    }
    let start = match line[..anchor].grapheme_indices(true).nth_back(RUN_UP) {
        Some((start, _)) => line[start..anchor].find(' ').map_or(start, |space| start + space + 1),
        None => 0,
    };
    let end = end_from(start).map_or(line.len(), |end| {
        let space = line[..end].rfind(' ').filter(|&space| space > anchor && end - space < RUN_UP);
        space.unwrap_or(end)
    });
    start..end
}

/// The bytes of each match, in order. Matches that touch are one.
fn matches(line: &str, query: &Query) -> Vec<Range<usize>> {
    let words: Vec<_> = Words::with_parts(line).collect();
    let starts = |phrase| (0..words.len()).map(move |first| (phrase, first));
    let all = query.wanted().into_iter().flat_map(starts);
    let mut found: Vec<_> = all.filter_map(|(phrase, at)| match_at(&words[at..], phrase)).collect();
    found.sort_by_key(|bytes| bytes.start);
    found.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    found
}

pub(super) fn holds(text: &str, phrase: &Phrase) -> bool {
    let words: Vec<_> = Words::with_parts(text).collect();
    (0..words.len()).any(|first| match_at(&words[first..], phrase).is_some())
}

/// The match of `phrase` that starts with the first of `words`.
fn match_at(words: &[(String, Spot)], phrase: &Phrase) -> Option<Range<usize>> {
    let fits = |index: usize, word: &str| {
        let term = &phrase.terms[index].1;
        let is_open = phrase.is_prefix && index + 1 == phrase.terms.len();
        word == term || is_open && word.starts_with(term)
    };
    let (word, first) = words.first()?;
    // Signs share a position, so any of them may come first.
    let mut leading = phrase.terms.iter().take_while(|(distance, _)| *distance == 0).enumerate();
    leading.find(|(index, _)| fits(*index, word))?;
    let mut end = first.bytes.end;
    for (index, (distance, _)) in phrase.terms.iter().enumerate() {
        let position = first.position + distance;
        // Any number of signs can share a position, so the look has a bound of its own.
        let mut near =
            words.iter().take(64 + 8 * distance).take_while(|(_, spot)| spot.position <= position);
        let (_, spot) = near.find(|(word, at)| at.position == position && fits(index, word))?;
        end = end.max(spot.bytes.end);
    }
    Some(first.bytes.start..end)
}

#[cfg(test)]
mod tests {
    use jiff::ZonedDateTime;
    use proptest::prelude::*;

    use super::*;

    fn marked(texts: &[&str], query: &str) -> String {
        let query = Query::parse(query, &ZonedDateTime::default());
        let excerpt = Excerpt::of(texts.iter().copied(), &query);
        let mut chars: Vec<_> = excerpt.text.chars().collect();
        for highlight in excerpt.highlights.iter().rev() {
            chars.insert(highlight.end as usize, ']');
            chars.insert(highlight.start as usize, '[');
        }
        chars.into_iter().collect()
    }

    #[test]
    fn matches_are_marked_as_they_were_written() {
        for (text, query, shown) in [
            ("O Orçamento\n\nda semana, Ana", "orcamento ana", "O [Orçamento] da semana, [Ana]"),
            ("a b, c a c", "\"b c\" -a", "a [b, c] a c"),
            ("明天讨论预算。", "预算", "明天讨论[预算]。"),
            ("invoices 100% :)", "inv* % :)", "[invoices] 100[%] [:)]"),
        ] {
            assert_eq!(marked(&[text], query), shown);
        }
    }

    #[test]
    fn a_file_name_is_shown_when_only_it_fits() {
        assert_eq!(marked(&["here it is", "tax_2024.pdf"], "tax"), "[tax]_2024.pdf");
        assert_eq!(marked(&["here it is", "tax_2024.pdf"], "has:file"), "here it is");
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn the_match_is_always_in_view(before in "[a-mé预👍 ]{0,400}", after in "[a-mé预👍 ]{0,400}") {
            let shown = marked(&[&format!("{before} zoë {after}")], "zoe");
            prop_assert!(shown.contains("[zoë]"), "{shown}");
            prop_assert!(shown.chars().count() <= LENGTH + 4);
        }
    }
}
