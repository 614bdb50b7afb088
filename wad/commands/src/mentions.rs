//! Finds in a text the people whom it mentions. Phones show a name in the place of `@` and the
//! digits of a mentioned id, so each `@Name` becomes that.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use linkify::{LinkFinder, LinkKind};
use unicode_segmentation::UnicodeSegmentation;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wad_archive::ids::ChatId;
use wad_archive::records::Party;
use wad_archive::search::words::{fold_letter, is_in_spaced_word};

const SIGNS: [char; 2] = ['@', '＠'];
const MAX_NAME_BYTES: usize = 200;
const MAX_NAME_WORDS: usize = 8;

pub struct Person {
    pub party: Rc<Party>,
    /// As `--mention` names them. Without that, only their digits are looked for.
    pub typed: Option<String>,
}

pub struct Mentions {
    pub text: String,
    /// Each person's id, and whether the text has them.
    pub people: Vec<(ChatId, bool)>,
    pub has_all: bool,
}

/// From worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    SomeWords,
    WholeName,
    AsTyped,
    Number,
    Lid,
}

/// Whom a name means: one of the people, by their place, or else everyone.
type Meant = Option<usize>;

pub fn place(text: &str, people: &[Person], everyone: bool) -> Result<Mentions> {
    let names = Names::of(people, everyone);
    let mut finder = LinkFinder::new();
    let links: Vec<_> =
        finder.kinds(&[LinkKind::Url]).links(text).map(|link| link.start()..link.end()).collect();
    let mut found: Vec<(Range<usize>, Meant, Fit)> = Vec::new();
    for (start, sign) in text.match_indices(SIGNS) {
        // `info@Bob.example` does not mean Bob, nor does a link that ends in `/@bob`.
        let is_address = text[..start].ends_with(is_in_spaced_word)
            || text[..start].ends_with(|c: char| c.is_ascii_digit())
            || links.iter().any(|link| link.contains(&start));
        if is_address || found.last().is_some_and(|(earlier, ..)| earlier.end > start) {
            continue;
        }
        let name_start = start + sign.len();
        if let Some((length, meant, fit)) = names.longest(&text[name_start..])? {
            found.push((start..name_start + length, meant, fit));
        }
    }
    let mut ids: Vec<_> = people.iter().map(|person| (person.party.chat_id(), false)).collect();
    for (_, meant, fit) in &found {
        let Some(index) = *meant else { continue };
        ids[index].1 = true;
        if *fit == Fit::Number
            && let Some(number) = &people[index].party.phone_id
        {
            ids[index].0 = ChatId::stored(number);
        }
    }
    let mut placed = String::new();
    let mut copied = 0;
    for (range, meant, _) in &found {
        let tag = meant.map_or("all", |index| digits(ids[index].0.as_str()));
        placed.extend([&text[copied..range.start], "@", tag]);
        copied = range.end;
    }
    placed += &text[copied..];
    let has_all = found.iter().any(|(_, meant, _)| meant.is_none());
    Ok(Mentions { text: placed, people: ids, has_all })
}

fn digits(id: &str) -> &str {
    id.split('@').next().unwrap_or_default()
}

/// The folded names, each with those whom it fits best.
#[derive(Default)]
struct Names {
    meanings: HashMap<String, (Fit, Vec<Meant>)>,
    longest: usize,
}

impl Names {
    fn of(people: &[Person], everyone: bool) -> Self {
        let mut names = Self::default();
        if everyone {
            names.add("all", None, Fit::WholeName);
            names.add("everyone", None, Fit::WholeName);
        }
        for (index, Person { party, typed }) in people.iter().enumerate() {
            let meant = Some(index);
            names.add(digits(&party.id), meant, Fit::Lid);
            if let Some(number) = party.phone() {
                names.add(number, meant, Fit::Number);
            }
            let Some(typed) = typed else { continue };
            names.add(typed, meant, Fit::AsTyped);
            if let Some(number) = party.phone() {
                names.add(&format!("+{number}"), meant, Fit::WholeName);
            }
            let known = [&party.alias, &party.book_name, &party.push_name, &party.verified_name];
            for name in known.into_iter().chain([&party.title]).filter_map(|name| name.text()) {
                names.add(name, meant, Fit::WholeName);
                let words: Vec<_> = name.split_whitespace().take(MAX_NAME_WORDS).collect();
                for run in (1..=words.len()).flat_map(|count| words.windows(count)) {
                    names.add(&run.join(" "), meant, Fit::SomeWords);
                }
            }
        }
        names
    }

    fn add(&mut self, name: &str, meant: Meant, fit: Fit) {
        let mut folded = String::new();
        for letter in name.trim().graphemes(true) {
            fold(letter, &mut folded);
        }
        if folded.is_empty() || folded.len() > MAX_NAME_BYTES {
            return;
        }
        self.longest = self.longest.max(folded.len());
        let (best, all) = self.meanings.entry(folded).or_insert((fit, Vec::new()));
        if fit > *best {
            *best = fit;
            all.clear();
        }
        if fit == *best && !all.contains(&meant) {
            all.push(meant);
        }
    }

    /// The length of the longest name with which `text` starts, and whom that means.
    fn longest(&self, text: &str) -> Result<Option<(usize, Meant, Fit)>> {
        let mut folded = String::new();
        let mut longest = None;
        for (at, letter) in text.grapheme_indices(true).take(MAX_NAME_BYTES) {
            fold(letter, &mut folded);
            if folded.len() > self.longest {
                break;
            }
            let end = at + letter.len();
            if ends_a_name(letter, &text[end..])
                && let Some(meaning) = self.meanings.get(&folded)
            {
                longest = Some((end, meaning));
            }
        }
        let Some((end, (fit, meant))) = longest else { return Ok(None) };
        if let [meant] = meant[..] {
            return Ok(Some((end, meant, *fit)));
        }
        let message = format!(
            "{} in the text fits several of the people who are mentioned. Write more of the name, \
             or their number.",
            quoted(&format!("@{}", &text[..end]))
        );
        Err(Error::new(Reason::InvalidValue, message).detail("argument", "mention"))
    }
}

fn fold(letter: &str, name: &mut String) {
    match letter {
        "’" => name.push('\''),
        " " | "\u{a0}" | "\u{3000}" if name.ends_with(' ') => {}
        _ => fold_letter(letter, name),
    }
}

/// `@Bobby` does not mean Bob. In Chinese, Japanese, Korean or Thai, a name ends without a space.
fn ends_a_name(last: &str, rest: &str) -> bool {
    match rest.chars().next() {
        // It would lengthen the digits of the id.
        Some(next) if next.is_numeric() => false,
        Some(next) if is_in_spaced_word(next) => !last.starts_with(is_in_spaced_word),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use wad_archive::records::StampedText;

    use super::*;

    fn person(lid: u8, name: &str, typed: &str) -> Person {
        let book_name = StampedText { at_ms: 0, value: name.to_owned() };
        let party = Party { id: format!("{lid}@lid"), book_name, ..Party::default() };
        Person { party: party.into(), typed: Some(typed.to_owned()) }
    }

    #[test]
    fn a_name_is_found_in_any_script() {
        for (name, text, placed) in [
            ("Ζωή Παππά", "@ΖΩΗ ΠΑΠΠΑ, έλα", "@7, έλα"),
            ("Иван Петров", "@иван, @Иванов", "@7, @Иванов"),
            ("José O'Neil", "@jose o’neil's", "@7's"),
            ("小明", "请＠小明看", "请@7看"),
            (
                "Bob",
                "@Bob: https://a.example/@bob, josé@bob.example",
                "@7: https://a.example/@bob, josé@bob.example",
            ),
            ("민수", "@민수님", "@7님"),
            ("Bob", "@Bob2 @Bobby info@Bob.example @ Bob", "@Bob2 @Bobby info@Bob.example @ Bob"),
        ] {
            assert_eq!(place(text, &[person(7, name, "7@lid")], false).unwrap().text, placed);
        }
    }

    #[test]
    fn a_name_that_two_people_share_needs_more() {
        let both = [person(1, "Ann Lee", "Lee"), person(2, "Ann Ray", "Ray")];
        assert_eq!(place("@Ann Ray @ann lee", &both, false).unwrap().text, "@2 @1");
        assert!(place("@Ann", &both, false).is_err());
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn a_second_pass_changes_nothing(name in "\\PC{1,6}", pieces in prop::collection::vec("[@＠ ]|\\PC", 0..20)) {
            let text = pieces.join(&name);
            let first = place(&text, &[person(7, &name, &name)], false).unwrap();
            let by_digits = Person { typed: None, ..person(7, &name, "") };
            let second = place(&first.text, &[by_digits], false).unwrap();
            prop_assert_eq!(&second.text, &first.text);
            prop_assert_eq!(first.people[0].1 || first.text == text, true);
        }
    }
}
