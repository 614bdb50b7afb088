//! Tells the author of an exported line from a notice that has a colon in it.

use std::collections::HashSet;

use super::body::MARKS;
use super::stamp::after_space;
use crate::search::words::is_invisible;

/// No name in an address book is longer.
const MAX_AUTHOR_CHARS: usize = 100;

/// They also stand for apostrophes, so only their place in a word tells.
const SINGLE_QUOTES: &str = "'‘’‚‛";
const QUOTES: &str = "\"“”„‟«»‹›「」『』《》〈〉〝〞＂";

/// Words in the middle of a notice about somebody, and of hardly any name.
const VERBS: &str = "added removed changed created añadió añadiste agregó eliminó eliminaste \
    adicionou removeu ajouté retiré aggiunto rimosso afegit adăugat hat hast heeft hebt lade \
    tilføjede lisäsi dodał(a) přidal/a menambahkan mengeluarkan thêm добавил(-а) добавили \
    удалил(-а) удалили додав(-ла) πρόσθεσε egy témát أضاف ने";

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
        for body in bodies {
            if let Some((name, text)) = at_first_colon(body)
                && !looks_like_notice(name, text)
            {
                certain.insert(name);
            }
        }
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
    if let [_, middle @ .., _] = &words[..]
        && !middle.is_empty()
    {
        // Outside English, Android puts a mark before a notice that starts with a name.
        let is_marked = name.starts_with(MARKS) && name.contains(char::is_alphabetic);
        if is_marked || VERBS.split(' ').any(|verb| middle.contains(&verb)) {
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
        for name in ["O'Brien", "Kids' school", "Ana 'Banana'", "Ana “Bee” Lee", "Ana de la Cruz"]
        {
            assert_eq!(author(&format!("{name}: it's 'so' \"so\"")).as_deref(), Some(name));
        }
        let bodies = ["Jan 't Hart: hoi", "Jan 't Hart: zo'n 'dag'"];
        assert_eq!(Bylines::of(&bodies, false).split(bodies[1]).0.unwrap(), "Jan 't Hart");
    }

    #[test]
    fn ios_shows_a_title_with_a_colon_in_its_first_notice() {
        let bodies = ["Work: Ben: \u{200E}Messages are encrypted.", "Work: Ben: hi"];
        assert_eq!(Bylines::of(&bodies, true).split(bodies[1]), (Some("Work: Ben".into()), "hi"));
    }
}
