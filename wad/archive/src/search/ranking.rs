//! Orders hits, and pages through them with no gap or repeat while messages keep arriving.
//!
//! Scores are BM25. That depends on how rare each word is, which every new message changes, so the
//! first page measures it and the cursor carries it on.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use tantivy::query::{Bm25StatisticsProvider, EnableScoring};
use tantivy::schema::Field;
use tantivy::{Result, Searcher, Term};
use wa_common::locked;

use super::Snapshot;
use super::document::TEXT;
use super::matching::Selection;
use crate::tables::Place;

/// The size of the imagined archive that the rarities refer to.
const MESSAGES: u64 = 1 << 32;
const USUAL_WORDS: u64 = 12;
/// A cursor has room for this many rarities. Further words count as common.
const MAX_WEIGHED: usize = 64;
/// Scores are rounded to this fraction, so that of hits about as good the newest leads.
const SCORE_STEPS: f32 = 16.0;
/// Ranking walks over all hits, so one walk serves this many pages.
const PAGES_AHEAD: usize = 8;

/// Score, time and sequence number. Greater is earlier in the list.
type Rank = (u32, u32, u32);

/// A hit's place in its list: its rank, and the rarities that gave it, a letter for each word.
#[derive(Clone, Serialize, Deserialize)]
pub struct Position(Rank, String);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Best,
    Newest,
}

struct Rarities {
    terms: Vec<Term>,
    /// `A` plus n, where one message in 2ⁿ has the term.
    letters: String,
}

impl Rarities {
    fn new(searcher: &Searcher, selection: &Selection, after: Option<&Position>) -> Result<Self> {
        let words =
            selection.query.wanted().into_iter().flat_map(|phrase| &phrase.terms).take(MAX_WEIGHED);
        let terms: Vec<_> = words.map(|(_, word)| Term::from_field_text(TEXT, word)).collect();
        let measure = |term| {
            let one_in = searcher.num_docs() / searcher.doc_freq(term)?.max(1);
            Ok(char::from(b'A' + one_in.checked_ilog2().unwrap_or(0) as u8))
        };
        let letters = match after {
            Some(Position(_, letters)) => letters.clone(),
            // A rarity would tell a grant whether a word stands in other chats.
            None if selection.only_chats.is_some() => String::new(),
            None => terms.iter().map(measure).collect::<Result<_>>()?,
        };
        Ok(Self { terms, letters })
    }
}

impl Bm25StatisticsProvider for Rarities {
    fn total_num_tokens(&self, _: Field) -> Result<u64> {
        Ok(MESSAGES * USUAL_WORDS)
    }

    fn total_num_docs(&self) -> Result<u64> {
        Ok(MESSAGES)
    }

    fn doc_freq(&self, term: &Term) -> Result<u64> {
        let known = self.terms.iter().zip(self.letters.bytes()).find(|(known, _)| *known == term);
        // A word that is in every message must still tell short ones from long.
        Ok(MESSAGES >> known.map_or(1, |(_, letter)| letter.saturating_sub(b'A').clamp(1, 32)))
    }
}

type Hit = (Position, Place);

/// Some pages of the last search that went beyond its first.
pub(super) struct Ahead {
    selection: Selection,
    order: Order,
    after: Position,
    hits: Vec<Hit>,
    has_last_hit: bool,
}

impl Ahead {
    fn page(
        &self,
        selection: &Selection,
        order: Order,
        Position(last, letters): &Position,
        limit: usize,
    ) -> Option<Vec<Hit>> {
        let Position(start, own_letters) = &self.after;
        if (selection, order, letters) != (&self.selection, self.order, own_letters) || last > start
        {
            return None;
        }
        let rest = &self.hits[self.hits.partition_point(|(Position(rank, _), _)| rank >= last)..];
        if rest.len() < limit && !self.has_last_hit {
            return None;
        }
        Some(rest.iter().take(limit).cloned().collect())
    }
}

/// The first `limit` hits behind `after`.
pub fn top(
    snapshot: &Snapshot,
    selection: &Selection,
    order: Order,
    after: Option<&Position>,
    limit: usize,
) -> Result<Vec<Hit>> {
    let Some(after) = after else { return rank(snapshot, selection, order, None, limit) };
    let known =
        locked(&snapshot.ahead).as_ref().and_then(|it| it.page(selection, order, after, limit));
    if let Some(page) = known {
        return Ok(page);
    }
    let wanted = limit * PAGES_AHEAD;
    let hits = rank(snapshot, selection, order, Some(after), wanted)?;
    let page = hits.iter().take(limit).cloned().collect();
    let has_last_hit = hits.len() < wanted;
    *locked(&snapshot.ahead) = Some(Ahead {
        selection: selection.clone(),
        order,
        after: after.clone(),
        hits,
        has_last_hit,
    });
    Ok(page)
}

fn rank(
    snapshot: &Snapshot,
    selection: &Selection,
    order: Order,
    after: Option<&Position>,
    limit: usize,
) -> Result<Vec<Hit>> {
    let searcher = &snapshot.searcher;
    let rarities = Rarities::new(searcher, selection, after)?;
    let scoring = match order {
        Order::Best => EnableScoring::enabled_from_statistics_provider(&rarities, searcher),
        Order::Newest => EnableScoring::disabled_from_searcher(searcher),
    };
    // Most hits fall short of the floor by their score alone, and cost no look at a column.
    let mut best = Vec::new();
    let mut floor = Rank::default();
    selection.for_each(snapshot, scoring, |columns, doc, score| {
        let score = (score * SCORE_STEPS) as u32;
        if score < floor.0 || (score, columns.time(doc)) < (floor.0, floor.1) {
            return;
        }
        let rank = (score, columns.time(doc), columns.seq(doc));
        if after.is_none_or(|Position(last, _)| rank < *last) {
            best.push(Reverse((rank, columns.chat(doc))));
            if best.len() > 2 * limit {
                let (_, Reverse((first_loser, _)), _) = best.select_nth_unstable(limit);
                floor = *first_loser;
                best.truncate(limit);
            }
        }
    })?;
    let hit = |Reverse((rank @ (_, time, seq), chat))| {
        (Position(rank, rarities.letters.clone()), Place { chat, time, seq })
    };
    best.sort_unstable();
    Ok(best.into_iter().take(limit).map(hit).collect())
}
