//! Splits text into the terms that the index holds, in every script.
//!
//! A change to what this yields needs a new `index::FORMAT`.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use crate::ids::digit;

/// Longer words are told apart by their start.
const MAX_TERM_BYTES: usize = 64;

/// Where a term stands in its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spot {
    pub bytes: Range<usize>,
    /// How many words come before it.
    pub position: usize,
    /// It is punctuation. That takes no position of its own, so a phrase runs across it.
    pub is_sign: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// Part of a word.
    Letter,
    /// A word by itself: an emoji, or a character of a script that puts no spaces between words.
    Single,
    Sign,
    Space,
    Invisible,
}

/// The terms of a text, in order.
pub struct Words<'a> {
    text: &'a str,
    offset: usize,
    position: usize,
    gives_parts: bool,
    /// Those of the last word that are still to come, the next one last.
    parts: Vec<(String, Spot)>,
}

impl<'a> Words<'a> {
    /// An apostrophe inside a word is left out, so `don’t` is `dont`.
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, position: 0, gives_parts: false, parts: Vec::new() }
    }

    /// For a message. The parts of such a word follow it in its place, so `eau` finds `l’eau`.
    pub fn with_parts(text: &'a str) -> Self {
        Self { gives_parts: true, ..Self::new(text) }
    }

    /// Puts the next term into `term`, whose memory the indexer reuses.
    pub fn advance(&mut self, term: &mut String) -> Option<Spot> {
        if let Some((part, spot)) = self.parts.pop() {
            *term = part;
            return Some(spot);
        }
        term.clear();
        let mut apostrophes = Vec::new();
        let mut bytes = self.offset..self.offset;
        let mut is_sign = false;
        while let Some((cluster, class)) = self.peek() {
            if !term.is_empty() && self.joins_letters(cluster) {
                apostrophes.push(term.len());
                self.offset += cluster.len();
                continue;
            }
            if !term.is_empty() && !matches!(class, Class::Letter | Class::Invisible) {
                break;
            }
            if term.is_empty() {
                bytes.start = self.offset;
            }
            self.offset += cluster.len();
            match class {
                Class::Space | Class::Invisible => {}
                Class::Letter => {
                    fold_letter(cluster, term);
                    bytes.end = self.offset;
                }
                Class::Single | Class::Sign => {
                    term.extend(cluster.nfkc().filter(|&c| !is_presentation(c)));
                    if !term.is_empty() {
                        bytes.end = self.offset;
                        is_sign = class == Class::Sign;
                        break;
                    }
                }
            }
        }
        let spot = Spot { bytes, position: self.position, is_sign };
        self.position += usize::from(!is_sign);
        if self.gives_parts && !apostrophes.is_empty() {
            let mut end = term.len();
            for start in apostrophes.into_iter().rev().chain([0]) {
                let part = &term[start..end];
                self.parts.push((
                    part[..part.floor_char_boundary(MAX_TERM_BYTES)].to_owned(),
                    spot.clone(),
                ));
                end = start;
            }
        }
        term.truncate(term.floor_char_boundary(MAX_TERM_BYTES));
        (!term.is_empty()).then_some(spot)
    }

    /// Whether `cluster`, which comes next, is an apostrophe with a letter behind it.
    fn joins_letters(&self, cluster: &str) -> bool {
        matches!(cluster, "'" | "’" | "‘" | "ʼ" | "´")
            && self.text[self.offset + cluster.len()..].starts_with(is_in_spaced_word)
    }

    /// The next character as a reader sees it, with its accents.
    fn peek(&self) -> Option<(&'a str, Class)> {
        let rest = &self.text[self.offset..];
        let cluster = match rest.as_bytes() {
            [first] | [first, 0..0x80, ..] if first.is_ascii() => &rest[..1],
            _ => rest.graphemes(true).next()?,
        };
        Some((cluster, classify(cluster.chars().next()?)))
    }
}

impl Iterator for Words<'_> {
    type Item = (String, Spot);

    fn next(&mut self) -> Option<Self::Item> {
        let mut term = String::new();
        self.advance(&mut term).map(|spot| (term, spot))
    }
}

fn classify(c: char) -> Class {
    match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' => Class::Letter,
        '!'..='~' => Class::Sign,
        _ if c.is_whitespace() || c.is_control() || c == '\u{200B}' => Class::Space,
        _ if is_invisible(c) => Class::Invisible,
        '\u{2300}'..='\u{23FF}'
        | '\u{2600}'..='\u{27BF}'
        | '\u{2B00}'..='\u{2BFF}'
        | '\u{1F000}'..='\u{1FAFF}' => Class::Single,
        _ if !c.is_alphanumeric() => Class::Sign,
        // Thai, Lao, Tibetan and Myanmar; Khmer; kana and Han. Korean has spaces, but joins its
        // particles to the word, so it is read by syllable too.
        '\u{E00}'..='\u{109F}'
        | '\u{1780}'..='\u{17FF}'
        | '\u{2E80}'..='\u{9FFF}'
        | '\u{F900}'..='\u{FAFF}'
        | '\u{FF66}'..='\u{FFDC}'
        | '\u{20000}'..='\u{3FFFF}'
        | '\u{1100}'..='\u{11FF}'
        | '\u{AC00}'..='\u{D7FF}' => Class::Single,
        _ => Class::Letter,
    }
}

/// Whether it is of a script that has spaces between its words.
pub fn is_in_spaced_word(c: char) -> bool {
    matches!(classify(c), Class::Letter)
}

/// Direction marks, joiners and the soft hyphen.
pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{AD}' | '\u{61C}' | '\u{200C}'..='\u{200F}' | '\u{202A}'..='\u{202E}'
        | '\u{2060}'..='\u{2069}' | '\u{FEFF}')
}

/// Variation selectors and skin tones.
fn is_presentation(c: char) -> bool {
    matches!(c, '\u{FE00}'..='\u{FE0F}' | '\u{1F3FB}'..='\u{1F3FF}')
}

/// Marks that writers often leave out: accents, and Hebrew and Arabic vowels. The vowel signs of
/// Indic scripts are part of the spelling, and stay.
fn is_optional_mark(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36F}' | '\u{591}'..='\u{5C7}' | '\u{610}'..='\u{61A}' | '\u{640}'
        | '\u{64B}'..='\u{65F}' | '\u{670}' | '\u{6D6}'..='\u{6ED}' | '\u{1AB0}'..='\u{1AFF}'
        | '\u{1DC0}'..='\u{1DFF}' | '\u{20D0}'..='\u{20FF}')
}

/// Appends `cluster` without its case and accents.
pub fn fold_letter(cluster: &str, term: &mut String) {
    if let [byte] = cluster.as_bytes() {
        return term.push(byte.to_ascii_lowercase().into());
    }
    for c in cluster.nfkd().flat_map(char::to_lowercase) {
        // Unicode decomposes none of these, yet people type the one for the other.
        match c {
            'ß' => term.push_str("ss"),
            'æ' => term.push_str("ae"),
            'œ' => term.push_str("oe"),
            'þ' => term.push_str("th"),
            'đ' | 'ð' => term.push('d'),
            'ħ' => term.push('h'),
            'ı' => term.push('i'),
            'ł' => term.push('l'),
            'ø' => term.push('o'),
            'ς' => term.push('σ'),
            'ٱ' => term.push('ا'),
            'ة' => term.push('ه'),
            'ک' => term.push('ك'),
            'ى' | 'ی' => term.push('ي'),
            _ if is_optional_mark(c) || is_invisible(c) || is_presentation(c) => {}
            _ => term.push(digit(c).unwrap_or(c)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn terms(text: &str) -> Vec<String> {
        Words::new(text).map(|(term, _)| term).collect()
    }

    #[test]
    fn spellings_of_one_word_give_one_term() {
        for (written, typed) in [
            ("Orçamento", "orcamento"),
            ("Ёлка", "елка"),
            ("مَرْحَبًا", "مرحبا"),
            ("Don’t", "dont"),
            ("don't", "dont"),
            ("STRAẞE", "strasse"),
            ("Łódź", "lodz"),
            ("İstanbul", "istanbul"),
            ("ΟΔΌΣ", "οδος"),
            ("𝐁𝐨𝐥𝐝", "bold"),
            ("hy\u{AD}phen", "hyphen"),
            ("٢٠٢٥", "2025"),
            ("👍🏽", "👍"),
            ("❤️", "❤"),
            ("ｶﾞ", "ガ"),
        ] {
            assert_eq!(terms(written), terms(typed), "{written}");
            assert_eq!(terms(written).len(), 1, "{written}");
        }
    }

    #[test]
    fn marks_that_change_the_word_are_kept() {
        assert_ne!(terms("काम"), terms("कम"));
        assert_ne!(terms("ガ"), terms("カ"));
    }

    #[test]
    fn punctuation_takes_no_position() {
        let placed: Vec<_> = Words::new("INV-7, 预算🇧🇷")
            .map(|(term, at)| format!("{}{term}", at.position))
            .collect();
        assert_eq!(placed, ["0inv", "1-", "17", "2,", "2预", "3算", "4🇧🇷"]);
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn each_term_is_what_its_own_bytes_give(text in any::<String>()) {
            let mut end = 0;
            for (term, spot) in Words::new(&text) {
                prop_assert!(spot.bytes.start >= end);
                end = spot.bytes.end;
                prop_assert_eq!(terms(&text[spot.bytes]), [term]);
            }
        }

        #[test]
        fn composed_and_decomposed_text_are_the_same(text in "[a-zÀ-žΆ-ώЁ-ёぁ-ゖ가-힣 .]{0,30}") {
            prop_assert_eq!(terms(&text.nfd().collect::<String>()), terms(&text));
        }
    }
}
