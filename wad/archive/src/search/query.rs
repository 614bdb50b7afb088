//! The query language. Parsing cannot fail: what is not syntax is text to look for.

use jiff::ZonedDateTime;
use wa_common::time::parse_time;

use super::brackets::{self, Term};
use super::words::{Words, is_in_spaced_word};

/// Something that a message has or is. The index holds these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    File,
    Image,
    Video,
    Audio,
    Voice,
    Document,
    Sticker,
    Link,
    Location,
    Contact,
    Poll,
    Reaction,
    Incoming,
    Outgoing,
    Starred,
    Edited,
    Forwarded,
    Reply,
    Deleted,
    Imported,
}

impl Tag {
    fn parse(filter: &str, value: &str) -> Option<Self> {
        Some(match (filter, value) {
            ("has", "file" | "attachment" | "media") => Self::File,
            ("has", "image" | "photo") => Self::Image,
            ("has", "video") => Self::Video,
            ("has", "audio") => Self::Audio,
            ("has", "voice") => Self::Voice,
            ("has", "document") => Self::Document,
            ("has", "sticker") => Self::Sticker,
            ("has", "link") => Self::Link,
            ("has", "location") => Self::Location,
            ("has", "contact") => Self::Contact,
            ("has", "poll") => Self::Poll,
            ("has", "reaction") => Self::Reaction,
            ("is", "incoming" | "received") => Self::Incoming,
            ("is", "outgoing" | "sent") => Self::Outgoing,
            ("is", "starred") => Self::Starred,
            ("is", "edited") => Self::Edited,
            ("is", "forwarded") => Self::Forwarded,
            ("is", "reply") => Self::Reply,
            ("is", "deleted") => Self::Deleted,
            ("is", "imported") => Self::Imported,
            _ => return None,
        })
    }
}

/// Terms that must follow each other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Phrase {
    /// Each with its distance from the first.
    pub terms: Vec<(usize, String)>,
    /// The last term need only start a word.
    pub is_prefix: bool,
}

impl Phrase {
    /// Punctuation counts only where there is nothing else, so `INV-7` finds `inv 7`.
    fn new(text: &str, is_prefix: bool) -> Self {
        let has_words = Words::new(text).any(|(_, spot)| !spot.is_sign);
        let kept = Words::new(text).filter(|(_, spot)| spot.is_sign != has_words);
        let mut terms: Vec<_> = kept.map(|(term, spot)| (spot.position, term)).collect();
        terms.sort();
        terms.dedup();
        Self { terms, is_prefix: is_prefix && has_words }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Text(Phrase),
    Tag(Tag),
    /// A person, as it was typed.
    From(String),
    Mentions(String),
    FileName(Phrase),
    /// What stands in brackets.
    Within(Query),
    /// A chat, as it was typed.
    Chat(String),
    /// Sent in this second or later.
    After(i64),
    Before(i64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub test: Test,
    pub negated: bool,
}

/// A message fits if it meets one condition of every group: `a b OR c` is `a` and (`b` or `c`).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Query {
    pub groups: Vec<Vec<Condition>>,
}

impl Query {
    /// Times in the text count back from `now`, in its zone.
    pub fn parse(text: &str, now: &ZonedDateTime) -> Self {
        // Phones and word processors curl the quotes.
        let text = text.replace(['“', '”', '„'], "\"");
        Self::of(&brackets::nest(pieces(&text)), now)
    }

    fn of(terms: &[Term<'_>], now: &ZonedDateTime) -> Self {
        let condition = |term: &Term<'_>| match term {
            Term::Piece(piece) => condition(piece, now),
            Term::Within { terms, negated } => {
                Condition { test: Test::Within(Self::of(terms, now)), negated: *negated }
            }
        };
        let mut terms = terms.iter().peekable();
        let mut groups: Vec<Vec<Condition>> = Vec::new();
        while let Some(term) = terms.next() {
            match (groups.last_mut(), term, terms.peek()) {
                (Some(group), Term::Piece("OR"), Some(other)) => {
                    group.push(condition(other));
                    terms.next();
                }
                _ => groups.push(vec![condition(term)]),
            }
        }
        Self { groups }
    }

    /// Every test, also those in brackets.
    pub fn tests(&self) -> Vec<&Test> {
        let mut tests = Vec::new();
        for condition in self.groups.iter().flatten() {
            match &condition.test {
                Test::Within(inner) => tests.extend(inner.tests()),
                test => tests.push(test),
            }
        }
        tests
    }

    /// Narrows it to the messages that pass `test`.
    pub fn require(&mut self, test: Test) {
        self.groups.push(vec![Condition { test, negated: false }]);
    }

    /// The tests that every hit passes.
    pub fn required(&self) -> impl Iterator<Item = &Test> {
        self.groups.iter().filter_map(|group| match &group[..] {
            [Condition { test, negated: false }] => Some(test),
            _ => None,
        })
    }

    /// The phrases that a hit may hold.
    pub fn wanted(&self) -> Vec<&Phrase> {
        let mut phrases = Vec::new();
        for condition in self.groups.iter().flatten().filter(|condition| !condition.negated) {
            match &condition.test {
                Test::Text(phrase) | Test::FileName(phrase) => phrases.push(phrase),
                Test::Within(inner) => phrases.extend(inner.wanted()),
                _ => {}
            }
        }
        phrases
    }
}

/// The query with each of its bare words as a prefix, if it has any.
pub fn with_prefixes(text: &str) -> Option<String> {
    let is_word = |piece: &str| piece != "OR" && piece.chars().all(is_in_spaced_word);
    let pieces = pieces(text);
    let widened =
        pieces.iter().map(|it| if is_word(it) { format!("{it}*") } else { (*it).to_owned() });
    pieces.iter().any(|piece| is_word(piece)).then(|| widened.collect::<Vec<_>>().join(" "))
}

/// The first filter in `text` that is searched as words, because it does not take its value.
pub fn misspelt_filter(text: &str, now: &ZonedDateTime) -> Option<&'static str> {
    let bare = pieces(text).into_iter().map(|piece| piece.trim_matches(['(', ')']));
    let mut literal = bare.filter(|piece| filter(piece, now).is_none());
    literal.find_map(|piece| {
        ["after:", "before:", "has:", "is:"].into_iter().find(|name| piece.starts_with(name))
    })
}

/// Splits at the spaces outside quotes. A quote that nothing closes is an ordinary character.
fn pieces(text: &str) -> Vec<&str> {
    let last_quote = text.rfind('"');
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut quoted = false;
    for (at, c) in text.char_indices() {
        if c == '"' {
            let may_open =
                text[start..at].chars().all(|c| "-(".contains(c)) || text[..at].ends_with(':');
            quoted = !quoted && may_open && Some(at) != last_quote;
        } else if c.is_whitespace() && !quoted {
            pieces.push(&text[start..at]);
            start = at + c.len_utf8();
        }
    }
    pieces.push(&text[start..]);
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

fn condition(piece: &str, now: &ZonedDateTime) -> Condition {
    // `->` and `-_-` are text.
    let is_negatable = |rest: &&str| {
        rest.starts_with('"') || Words::new(rest).next().is_some_and(|(_, spot)| !spot.is_sign)
    };
    let negated = piece.strip_prefix('-').filter(is_negatable);
    let piece = negated.unwrap_or(piece);
    let test = filter(piece, now).unwrap_or_else(|| Test::Text(phrase(piece)));
    Condition { test, negated: negated.is_some() }
}

fn phrase(piece: &str) -> Phrase {
    let stem = piece.strip_suffix('*').filter(|stem| !stem.is_empty() && !stem.starts_with('*'));
    Phrase::new(unquoted(stem.unwrap_or(piece)), stem.is_some())
}

fn filter(piece: &str, now: &ZonedDateTime) -> Option<Test> {
    let (name, value) = piece.split_once(':').filter(|(_, value)| !value.is_empty())?;
    let name = name.to_ascii_lowercase();
    if name == "filename" {
        return Some(Test::FileName(phrase(value)));
    }
    let value = unquoted(value);
    match name.as_str() {
        "from" => Some(Test::From(value.to_owned())),
        "mentions" => Some(Test::Mentions(value.to_owned())),
        "chat" => Some(Test::Chat(value.to_owned())),
        "after" => parse_time(value, now).map(|time| Test::After(time.as_second())),
        "before" => parse_time(value, now).map(|time| Test::Before(time.as_second())),
        _ => Tag::parse(&name, &value.to_ascii_lowercase()).map(Test::Tag),
    }
}

fn unquoted(text: &str) -> &str {
    let inner = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.trim().is_empty()).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> String {
        shown(&Query::parse(text, &ZonedDateTime::default()))
    }

    fn shown(query: &Query) -> String {
        let show = |condition: &Condition| {
            let test = match &condition.test {
                Test::Text(Phrase { terms, is_prefix }) => {
                    let terms: Vec<_> = terms.iter().map(|(_, term)| term.as_str()).collect();
                    format!("[{}]{}", terms.join(" "), if *is_prefix { "*" } else { "" })
                }
                Test::Within(inner) => format!("({})", shown(inner)),
                other => format!("{other:?}"),
            };
            if condition.negated { format!("not {test}") } else { test }
        };
        let either = |group: &Vec<_>| group.iter().map(show).collect::<Vec<_>>().join(" | ");
        query.groups.iter().map(either).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn syntax_is_understood() {
        for (typed, meant) in [
            ("a  B OR c OR d e", "[a], [b] | [c] | [d], [e]"),
            (r#"-"a b" “c d” e-f* -g"#, "not [a b], [c d], [e f]*, not [g]"),
            (r#"from:"Al B" -Chat:x"#, r#"From("Al B"), not Chat("x")"#),
            (r#"(a b) OR -((c OR "d e") f(x))"#, "([a], [b]) | not (([c] | [d e]), [f x])"),
            ("after:1971 before:1970-02", "After(31536000), Before(2678400)"),
            ("has:Link -is:starred", "Tag(Link), not Tag(Starred)"),
            ("after:1970-01-02 before:1970-01-01T00:01:00Z", "After(86400), Before(60)"),
            (r#""from:me" "OR""#, "[from me], [or]"),
        ] {
            assert_eq!(read(typed), meant, "{typed}");
        }
    }

    #[test]
    fn anything_else_is_text() {
        for (typed, meant) in [
            (r#""open door"#, "[open], [door]"),
            (r#"5" or 6" nails"#, "[5], [or], [6], [nails]"),
            ("a:b has:wings after:lunch from:", "[a b], [has wings], [after lunch], [from]"),
            ("% * - -> *bold*", "[%], [*], [-], [- >], [bold]"),
            ("(a b", "[a], [b]"),
            (":) () (", "[) :], [( )], [(]"),
            ("OR a OR", "[or], [a], [or]"),
        ] {
            assert_eq!(read(typed), meant, "{typed}");
        }
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn no_piece_of_a_query_is_lost(text in r#"([-"*:() é预]|OR|from|has){0,12}"#) {
            let kept: String = pieces(&text).concat().split_whitespace().collect();
            prop_assert_eq!(kept, text.split_whitespace().collect::<String>());
            let query = Query::parse(&text, &ZonedDateTime::default());
            prop_assert_eq!(query.groups.is_empty(), text.trim().is_empty());
            prop_assert!(query.wanted().iter().all(|phrase| !phrase.terms.is_empty()));
        }
    }
}
