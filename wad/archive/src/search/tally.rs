//! Counts messages from the index's columns, so that no report reads a message.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use tantivy::Result;
use tantivy::query::EnableScoring;
use wa_proto::v1::Grouping;

use super::Snapshot;
use super::matching::Selection;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// A count for each small number: a party, a kind, an hour or a day since 1970.
#[derive(Debug, Default)]
pub struct Counts(Vec<u32>);

impl Counts {
    fn add(&mut self, key: u32) {
        let key = key as usize;
        if key >= self.0.len() {
            self.0.resize(key + 1, 0);
        }
        self.0[key] += 1;
    }

    pub fn get(&self, key: u32) -> u64 {
        self.0.get(key as usize).map_or(0, |&count| count.into())
    }

    /// The keys that were counted, in order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> {
        (0..).zip(&self.0).filter(|(_, count)| **count > 0).map(|(key, &count)| (key, count.into()))
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub total: u64,
    pub chats: Counts,
    pub senders: Counts,
    pub kinds: Counts,
    pub hours: Counts,
    pub days: Counts,
    /// The first and last second, if any grouping was by time.
    pub span: Option<(u32, u32)>,
}

impl Tally {
    /// Reads only the columns that `groupings` need.
    pub fn count(
        snapshot: &Snapshot,
        selection: &Selection,
        groupings: &[Grouping],
        zone: &TimeZone,
    ) -> Result<Self> {
        use Grouping::{Chat, Kind, Sender};
        let [by_chat, by_sender, by_kind] = [Chat, Sender, Kind].map(|it| groupings.contains(&it));
        let by_time = groupings.iter().any(|it| ![Chat, Sender, Kind].contains(it));
        let mut tally = Self::default();
        let mut clock = WallClock::new(zone);
        let unscored = EnableScoring::disabled_from_searcher(&snapshot.searcher);
        selection.for_each(snapshot, unscored, |columns, doc, _| {
            tally.total += 1;
            if by_chat {
                tally.chats.add(columns.chat(doc));
            }
            if by_sender {
                tally.senders.add(columns.sender(doc));
            }
            if by_kind {
                tally.kinds.add(columns.kind(doc));
            }
            if by_time {
                let time = columns.time(doc);
                let local = clock.read(time).max(0);
                tally.days.add((local / DAY) as u32);
                tally.hours.add((local % DAY / HOUR) as u32);
                let (first, last) = tally.span.unwrap_or((time, time));
                tally.span = Some((first.min(time), last.max(time)));
            }
        })?;
        Ok(tally)
    }

    /// The days' counts, added up by what `key` makes of each date.
    pub fn by_date<K: Ord>(&self, key: impl Fn(Date) -> K) -> BTreeMap<K, u64> {
        let mut sums = BTreeMap::new();
        for (day, count) in self.days.iter() {
            let date = date(1970, 1, 1).saturating_add(i64::from(day).days());
            *sums.entry(key(date)).or_default() += count;
        }
        sums
    }
}

/// Turns times into local ones. It asks the zone only once per span between two clock changes.
struct WallClock<'a> {
    zone: &'a TimeZone,
    known: Vec<(Range<i64>, i64)>,
}

impl<'a> WallClock<'a> {
    fn new(zone: &'a TimeZone) -> Self {
        Self { zone, known: Vec::new() }
    }

    fn read(&mut self, time: u32) -> i64 {
        let time = i64::from(time);
        let index = self.known.partition_point(|(span, _)| span.end <= time);
        if !self.known.get(index).is_some_and(|(span, _)| span.contains(&time)) {
            let at = |second| Timestamp::from_second(second).unwrap_or_default();
            let start = self.zone.preceding(at(time + 1)).next();
            let start = start.map_or(i64::MIN, |change| change.timestamp().as_second());
            let end = self.zone.following(at(time)).next();
            let end = end.map_or(i64::MAX, |change| change.timestamp().as_second());
            self.known.insert(index, (start..end, self.zone.to_offset(at(time)).seconds().into()));
        }
        time + self.known[index].1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(wa_seeded::config(64))]

        #[test]
        fn the_clock_agrees_with_the_zone(half_hours in prop::collection::vec(0..40_000u32, 1..200)) {
            let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
            let mut clock = WallClock::new(&zone);
            let spring_2025 = 1_743_296_400;
            let times = half_hours.iter().map(|count| spring_2025 - 1800 * 20_000 + 1800 * count);
            for time in times.chain([spring_2025, spring_2025 - 1]) {
                let offset = zone.to_offset(Timestamp::from_second(time.into()).unwrap()).seconds();
                prop_assert_eq!(clock.read(time), i64::from(time) + i64::from(offset));
            }
        }
    }
}
