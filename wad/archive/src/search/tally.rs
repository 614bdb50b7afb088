//! Counts messages from the index's columns, so that no report reads a message.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use tantivy::Result;
use tantivy::schema::Field;
use wa_proto::v1::Grouping;

use super::Snapshot;
use super::document::{CHAT, KIND, QUARTER_HOUR, SENDER, TIME};
use super::matching::Selection;

const HOUR: u64 = 3600;

/// A count for each small number: a party, a kind, an hour or a day since 1970.
#[derive(Debug, Default)]
pub struct Counts(Vec<u32>);

impl Counts {
    fn add(&mut self, key: u32, count: u32) {
        let key = key as usize;
        if key >= self.0.len() {
            self.0.resize(key + 1, 0);
        }
        self.0[key] += count;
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
    /// The first and last second, if a part of the messages was counted by time.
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
        let mut fields = Vec::from_iter(groupings.iter().map(|grouping| match grouping {
            Grouping::Chat => CHAT,
            Grouping::Sender => SENDER,
            Grouping::Kind => KIND,
            _ => TIME,
        }));
        fields.sort();
        fields.dedup();
        let mut clock = WallClock::new(zone);
        if selection.is_everything()
            && let Some(tally) = Self::from_totals(snapshot, &fields, &mut clock)?
        {
            return Ok(tally);
        }
        let mut tally = Self::default();
        let mut values = Vec::new();
        selection.for_each_block(snapshot, |columns, docs| {
            tally.total += docs.len() as u64;
            for &field in &fields {
                columns.read(field, docs, &mut values);
                for value in values.iter().map(|&value| value as u32) {
                    tally.add(field, value, 1, &mut clock);
                    if field == TIME {
                        let (first, last) = tally.span.unwrap_or((value, value));
                        tally.span = Some((first.min(value), last.max(value)));
                    }
                }
            }
        })?;
        Ok(tally)
    }

    /// `None` if an hour of the zone starts within a quarter of an hour that has messages.
    fn from_totals(
        snapshot: &Snapshot,
        fields: &[Field],
        clock: &mut WallClock<'_>,
    ) -> Result<Option<Self>> {
        let mut tally = Self { total: snapshot.messages(), ..Self::default() };
        for segment in snapshot.segments() {
            let (segment, columns) = segment?;
            for &field in fields {
                for &(value, count) in columns.totals(field, segment) {
                    if field == TIME
                        && clock.hour(value) != clock.hour(value.saturating_add(QUARTER_HOUR - 1))
                    {
                        return Ok(None);
                    }
                    tally.add(field, value, count, clock);
                }
            }
        }
        Ok(Some(tally))
    }

    fn add(&mut self, field: Field, value: u32, count: u32, clock: &mut WallClock<'_>) {
        if field == CHAT {
            self.chats.add(value, count);
        } else if field == SENDER {
            self.senders.add(value, count);
        } else if field == KIND {
            self.kinds.add(value, count);
        } else {
            let hour = clock.hour(value);
            self.days.add(hour / 24, count);
            self.hours.add(hour % 24, count);
        }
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
    /// That of the last time, which is mostly that of the next.
    latest: (Range<i64>, i64),
}

impl<'a> WallClock<'a> {
    fn new(zone: &'a TimeZone) -> Self {
        Self { zone, known: Vec::new(), latest: (0..0, 0) }
    }

    /// The local hour, counted from 1970.
    fn hour(&mut self, time: u32) -> u32 {
        (self.read(time).max(0).cast_unsigned() / HOUR) as u32
    }

    fn read(&mut self, time: u32) -> i64 {
        let time = i64::from(time);
        if !self.latest.0.contains(&time) {
            self.latest = self.look_up(time);
        }
        time + self.latest.1
    }

    #[cold]
    fn look_up(&mut self, time: i64) -> (Range<i64>, i64) {
        let index = self.known.partition_point(|(span, _)| span.end <= time);
        if !self.known.get(index).is_some_and(|(span, _)| span.contains(&time)) {
            let at = |second| Timestamp::from_second(second).unwrap_or_default();
            let start = self.zone.preceding(at(time + 1)).next();
            let start = start.map_or(i64::MIN, |change| change.timestamp().as_second());
            let end = self.zone.following(at(time)).next();
            let end = end.map_or(i64::MAX, |change| change.timestamp().as_second());
            self.known.insert(index, (start..end, self.zone.to_offset(at(time)).seconds().into()));
        }
        self.known[index].clone()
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
