//! Turns a query into tantivy's terms, and walks over the messages that fit.

use std::collections::HashMap;
use std::ops::Bound;

use tantivy::query::{
    AllQuery, BooleanQuery, ConstScoreQuery, EmptyQuery, EnableScoring, InvertedIndexRangeQuery,
    Occur, PhrasePrefixQuery, PhraseQuery, RangeQuery, TermQuery,
};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocId, Result, Score, Term};

use super::Snapshot;
use super::document::{CHAT, Columns, FILE_NAME, MENTION, SENDER, TAG, TEXT, TIME};
use super::query::{Condition, Phrase, Query, Test};
use crate::Reader;
use crate::store::TxResult;
use crate::tables::{PartyNo, STATUS, id_hash, key_time};

/// The most words that the end of a phrase, such as `inv-20*`, may stand for.
const MAX_PREFIX_WORDS: u32 = 10_000;

type Matcher = Box<dyn tantivy::query::Query>;

/// A query whose names have been looked up.
#[derive(Clone, PartialEq)]
pub struct Selection {
    pub query: Query,
    /// The parties behind each `from:` and `chat:`. Rows may name one that was merged since.
    pub parties: HashMap<Test, Vec<PartyNo>>,
    /// The hashes of the ids behind each `mentions:`.
    mentioned: HashMap<Test, Vec<u64>>,
    /// The chats that the viewer reads. `None` if that is all of them.
    pub(super) only_chats: Option<Vec<PartyNo>>,
    hides_statuses: bool,
}

impl Selection {
    pub fn resolve(reader: &Reader<'_>, query: Query) -> TxResult<Self> {
        let mut parties = HashMap::new();
        let mut mentioned = HashMap::new();
        for test in query.tests() {
            let party = match test {
                Test::Mentions(person) => {
                    let person = reader.resolve_person(person)?;
                    let ids = [&person.id].into_iter().chain(&person.phone_id);
                    mentioned.insert(test.clone(), ids.map(|id| id_hash(id)).collect());
                    continue;
                }
                Test::From(person) => reader.resolve_person(person)?,
                Test::Chat(chat) => reader.resolve_chat(chat)?,
                _ => continue,
            };
            parties.insert(test.clone(), [&[party.no], &party.absorbed[..]].concat());
        }
        let only_chats = reader.only_chats().map(|chats| chats.iter().copied().collect());
        Ok(Self { query, parties, mentioned, only_chats, hides_statuses: !reader.reads(STATUS) })
    }

    pub fn is_everything(&self) -> bool {
        self.query.groups.is_empty() && self.only_chats.is_none() && !self.hides_statuses
    }

    /// Calls `visit` for each message that fits.
    pub fn for_each(
        &self,
        snapshot: &Snapshot,
        scoring: EnableScoring<'_>,
        mut visit: impl FnMut(&Columns, DocId, Score),
    ) -> Result<()> {
        let weight = self.matcher().weight(scoring)?;
        for segment in snapshot.segments() {
            let (segment, columns) = segment?;
            let mut visit = |doc, score| {
                if !segment.is_deleted(doc) {
                    visit(columns, doc, score);
                }
            };
            if scoring.is_scoring_enabled() {
                weight.for_each(segment, &mut visit)?;
            } else {
                let mut visit_all = |docs: &[DocId]| docs.iter().for_each(|&doc| visit(doc, 0.0));
                weight.for_each_no_score(segment, &mut visit_all)?;
            }
        }
        Ok(())
    }

    /// Calls `visit` for the messages that fit, some of one segment at a time.
    pub fn for_each_block(
        &self,
        snapshot: &Snapshot,
        mut visit: impl FnMut(&Columns, &[DocId]),
    ) -> Result<()> {
        let unscored = EnableScoring::disabled_from_searcher(&snapshot.searcher);
        let weight = self.matcher().weight(unscored)?;
        let mut alive = Vec::new();
        for segment in snapshot.segments() {
            let (segment, columns) = segment?;
            weight.for_each_no_score(segment, &mut |docs| match segment.alive_bitset() {
                None => visit(columns, docs),
                Some(bits) => {
                    alive.clear();
                    alive.extend(docs.iter().filter(|&&doc| bits.is_alive(doc)));
                    visit(columns, &alive);
                }
            })?;
        }
        Ok(())
    }

    fn clauses(&self, query: &Query) -> Vec<(Occur, Matcher)> {
        let clause = |group: &Vec<Condition>| match &group[..] {
            [only] => self.clause(only),
            several => {
                let choices = several.iter().map(|it| all_of(vec![self.clause(it)]));
                (Occur::Must, Box::new(BooleanQuery::union(choices.collect())) as Matcher)
            }
        };
        query.groups.iter().map(clause).collect()
    }

    fn matcher(&self) -> Matcher {
        let mut clauses = self.clauses(&self.query);
        if let Some(chats) = &self.only_chats {
            clauses.push((Occur::Must, any_of(CHAT, chats)));
        }
        if self.hides_statuses {
            clauses.push((Occur::MustNot, number(CHAT, STATUS.into())));
        }
        all_of(clauses)
    }

    fn clause(&self, condition: &Condition) -> (Occur, Matcher) {
        let any_party =
            |field| any_of(field, self.parties.get(&condition.test).map_or(&[], Vec::as_slice));
        let second = |time| Term::from_field_u64(TIME, key_time(time).into());
        let span = |from, to| unscored(Box::new(RangeQuery::new(from, to)));
        let words = |field, phrase: &Phrase| match self.only_chats {
            Some(_) => text_with_loose_end(field, phrase),
            None => text(field, &phrase.terms, phrase.is_prefix),
        };
        let matcher = match &condition.test {
            Test::Text(phrase) => words(TEXT, phrase),
            Test::FileName(phrase) => words(FILE_NAME, phrase),
            Test::Within(inner) => all_of(self.clauses(inner)),
            Test::Mentions(_) => {
                let hashes = self.mentioned.get(&condition.test).into_iter().flatten();
                let any = hashes.map(|&hash| number(MENTION, hash));
                unscored(Box::new(BooleanQuery::union(any.collect())))
            }
            Test::Tag(tag) => unscored(number(TAG, *tag as u64)),
            Test::From(_) => any_party(SENDER),
            Test::Chat(_) => any_party(CHAT),
            Test::After(time) => span(Bound::Included(second(*time)), Bound::Unbounded),
            Test::Before(time) => span(Bound::Unbounded, Bound::Excluded(second(*time))),
        };
        (if condition.negated { Occur::MustNot } else { Occur::Must }, matcher)
    }
}

fn all_of(mut clauses: Vec<(Occur, Matcher)>) -> Matcher {
    // By themselves, exclusions match nothing.
    if clauses.iter().all(|(occur, _)| *occur == Occur::MustNot) {
        clauses.push((Occur::Must, unscored(Box::new(AllQuery))));
    }
    match <[_; 1]>::try_from(clauses) {
        Ok([(_, only)]) => only,
        Err(clauses) => Box::new(BooleanQuery::new(clauses)),
    }
}

fn any_of(field: Field, parties: &[PartyNo]) -> Matcher {
    let parties = parties.iter().map(|&party| number(field, party.into()));
    unscored(Box::new(BooleanQuery::union(parties.collect())))
}

fn number(field: Field, value: u64) -> Matcher {
    Box::new(TermQuery::new(Term::from_field_u64(field, value), IndexRecordOption::Basic))
}

fn unscored(matcher: Matcher) -> Matcher {
    Box::new(ConstScoreQuery::new(matcher, 0.0))
}

/// Whether [`MAX_PREFIX_WORDS`] is reached would tell a grant of the words in other chats. So for
/// it, the open end of a phrase may stand anywhere in the message.
fn text_with_loose_end(field: Field, phrase: &Phrase) -> Matcher {
    match phrase.terms.split_last() {
        Some((end, start)) if phrase.is_prefix && !start.is_empty() => {
            let end = text(field, std::slice::from_ref(end), true);
            all_of(vec![(Occur::Must, text(field, start, false)), (Occur::Must, end)])
        }
        _ => text(field, &phrase.terms, phrase.is_prefix),
    }
}

fn text(field: Field, words: &[(usize, String)], is_prefix: bool) -> Matcher {
    let term = |text: &str| Term::from_field_text(field, text);
    let terms = || words.iter().map(|(distance, text)| (*distance, term(text))).collect();
    match (words, is_prefix) {
        ([], _) => Box::new(EmptyQuery),
        ([(_, word)], false) => Box::new(TermQuery::new(term(word), IndexRecordOption::WithFreqs)),
        ([(_, start)], true) => {
            let end = Bound::Included(term(&format!("{start}{}", char::MAX)));
            Box::new(InvertedIndexRangeQuery::new(Bound::Included(term(start)), end))
        }
        (_, false) => Box::new(PhraseQuery::new_with_offset(terms())),
        (_, true) => {
            let mut query = PhrasePrefixQuery::new_with_offset(terms());
            query.set_max_expansions(MAX_PREFIX_WORDS);
            Box::new(ConstScoreQuery::new(Box::new(query), 1.0))
        }
    }
}
