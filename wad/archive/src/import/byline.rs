//! Tells the author of an exported line from a notice that has a colon in it.

use std::collections::{HashMap, HashSet};

use super::body::MARKS;
use super::stamp::after_space;
use crate::search::words::is_invisible;

/// No name in an address book is longer.
const MAX_AUTHOR_CHARS: usize = 100;

/// They also stand for apostrophes, so only their place in a word tells.
const SINGLE_QUOTES: &str = "'‘’‚‛";
const QUOTES: &str = "\"“”„‟«»‹›「」『』《》〈〉〝〞＂";

/// Words in a notice about somebody, and in hardly any name.
const VERBS: &str = "added removed changed created añadió añadiste agregó eliminó eliminaste \
    adicionou removeu ajouté retiré aggiunto rimosso afegit adăugat tilføjede lisäsi lisäsit \
    dodał(a) dodano usunięto přidal/a vytvořil/a vytvorili zmenili menambahkan mengeluarkan thêm \
    добавил(-а) добавили удалил(-а) удалили додав(-ла) додали πρόσθεσε létrehoztál megváltoztattad \
    أضاف ने आपने";
/// In German and Dutch, one of the first stands before the name and one of the second after it.
const AUXILIARIES: [&str; 4] = ["hat", "hast", "heeft", "hebt"];
const PARTICIPLES: [&str; 4] = ["hinzugefügt", "entfernt", "toegevoegd", "verwijderd"];
/// A start with a mark that comes this often is a name from an address book.
const LINES_OF_AN_AUTHOR: u32 = 3;

/// What is known of a file's authors.
pub struct Bylines<'a> {
    /// Those of the lines that leave no doubt.
    certain: HashSet<&'a str>,
    /// iOS signs the notice that starts a file with the chat's name, colons and all.
    title: Option<&'a str>,
}

impl<'a> Bylines<'a> {
    pub fn of(bodies: &[&'a str], from_ios: bool) -> Self {
        let mut certain = HashSet::new();
        let mut marked = HashMap::<&str, u32>::new();
        for (name, text) in bodies.iter().copied().filter_map(at_first_colon) {
            if certain.contains(name) || looks_like_notice(name, text) {
                continue;
            }
            // Outside English, Android puts a mark before a notice that starts with a name.
            if !from_ios && name.starts_with(MARKS) && name.contains(char::is_alphabetic) {
                *marked.entry(name).or_default() += 1;
            } else {
                certain.insert(name);
            }
        }
        marked.retain(|_, lines| *lines >= LINES_OF_AN_AUTHOR);
        certain.extend(marked.into_keys());
        let first = bodies.first().and_then(|body| body.split_once(MARKS));
        let title = match first {
            Some((before, rest))
                if from_ios && rest.contains(['.', '。']) && !rest.contains('<') =>
            {
                before.strip_suffix(": ")
            }
            _ => None,
        };
        Self { certain, title }
    }

    /// The author, unless it is a notice, and the text.
    pub fn split(&self, body: &'a str) -> (Option<String>, &'a str) {
        if let Some(title) = self.title
            && let Some(text) = body.strip_prefix(title).and_then(|rest| rest.strip_prefix(": "))
        {
            return (Some(clean_name(title)), text);
        }
        match at_first_colon(body) {
            Some((name, text)) if self.certain.contains(name) => (Some(clean_name(name)), text),
            _ => (None, body),
        }
    }
}

fn at_first_colon(body: &str) -> Option<(&str, &str)> {
    let mut colons = body.lines().next()?.match_indices(':').map(|(at, _)| at);
    let colon = colons.find(|&at| body[at + 1..].chars().next().is_none_or(char::is_whitespace))?;
    let name = &body[..colon];
    let fits = (1..=MAX_AUTHOR_CHARS).contains(&name.chars().count());
    fits.then(|| (name, after_space(&body[colon + 1..])))
}

fn looks_like_notice(name: &str, text: &str) -> bool {
    let words: Vec<_> = name.split_whitespace().collect();
    let leading = words.split_last().map_or(&[][..], |(_, leading)| leading);
    let last_word = text.trim_end_matches('.').rsplit(' ').next().unwrap_or_default();
    for word in leading {
        let word = word.to_lowercase();
        if VERBS.split(' ').any(|verb| verb == word)
            || (AUXILIARIES.contains(&word.as_str()) && PARTICIPLES.contains(&last_word))
        {
            return true;
        }
    }
    // The colon is inside the quotes of a title.
    let is_quote = |c| QUOTES.contains(c);
    let is_single = |c| SINGLE_QUOTES.contains(c);
    let opens_single = words.iter().rposition(|word| word.starts_with(is_single));
    let closes_single = words.iter().rposition(|word| word.ends_with(is_single));
    (name.matches(is_quote).count() % 2 == 1 && text.contains(is_quote))
        || (opens_single > closes_single && text.contains(is_single))
}

/// Without direction marks, odd spaces, and the `~` before a name that its owner chose.
pub fn clean_name(name: &str) -> String {
    let visible: String = name.chars().filter(|&c| c == '\u{200D}' || !is_invisible(c)).collect();
    visible.trim_start_matches('~').split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn author(body: &str) -> Option<String> {
        Bylines::of(&[body], false).split(body).0
    }

    #[test]
    fn a_notice_with_a_colon_has_no_author() {
        for notice in [
            "Ana added Work: Ben",
            "Añadiste a Work: Ben",
            "\u{200E}AnaがWork: Benを追加しました",
            "Ana hat Work: Ben hinzugefügt.",
            "\u{200E}Ana vytvořil/a skupinu Plan: B.",
            "Ana renamed it from \"A\" to \"Plan: B\"",
            "U wijzigde het van 'A' naar 'Ana's plan: B'",
            "Zadevo ste spremenili v »Plan: B«",
            "グループ「Plan: B」を作成しました",
            "Sujet ‹Plan: B›",
        ] {
            assert_eq!(author(notice), None, "{notice}");
        }
    }

    #[test]
    fn a_name_may_have_quotes_and_small_words() {
        for name in [
            "O'Brien",
            "Kids' school",
            "Ana 'Banana'",
            "Ana “Bee” Lee",
            "Ana de la Cruz",
            "Red hat Help",
        ] {
            assert_eq!(author(&format!("{name}: it's 'so' \"so\"")).as_deref(), Some(name));
        }
        let bodies = ["Jan 't Hart: hoi", "Jan 't Hart: zo'n 'dag'"];
        assert_eq!(Bylines::of(&bodies, false).split(bodies[1]).0.unwrap(), "Jan 't Hart");
        let bodies = ["\u{200F}אבי כהן: שלום"; 3];
        assert_eq!(Bylines::of(&bodies, false).split(bodies[0]).0.unwrap(), "אבי כהן");
    }

    #[test]
    fn ios_shows_a_title_with_a_colon_in_its_first_notice() {
        let bodies = ["Work: Ben: \u{200E}Messages are encrypted.", "Work: Ben: hi"];
        assert_eq!(Bylines::of(&bodies, true).split(bodies[1]), (Some("Work: Ben".into()), "hi"));
    }
}
