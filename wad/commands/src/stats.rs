//! Reports on who writes, where, what and when.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use wa_common::Result;
use wa_proto::v1::{self, Grouping, MessageKind, StatsRow};
use wa_proto::{Named, Time, rpc};
use wad_archive::Reader;
use wad_archive::search::matching::Selection;
use wad_archive::search::query::{Query, Test};
use wad_archive::search::tally::{Counts, Tally};
use wad_archive::store::TxResult;
use wad_archive::tables::{ME, NOBODY};
use wad_profile::Context;

use super::search::{caller_zone, read_index};
use crate::Handler;

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

impl Handler for rpc::StatsMessagesShow {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::MessageStatsRequest,
    ) -> Result<v1::MessageStatsAnswer> {
        let by = request.by();
        let tally = count(cx, request.chat, (request.since, request.until), &[by]).await?;
        let rows = cx.read(|reader| rows(reader, &tally, by))?;
        let stats = v1::MessageStats { by: by.into(), total: tally.total, rows };
        Ok(v1::MessageStatsAnswer { item: Some(stats), notes: None })
    }
}

impl Handler for rpc::StatsChatsShow {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::ChatStatsRequest,
    ) -> Result<v1::ChatStatsAnswer> {
        let groupings = [Grouping::Sender, Grouping::Kind, Grouping::Day];
        let tally =
            count(cx, Some(request.chat.clone()), (request.since, request.until), &groupings)
                .await?;
        let stats = cx.read(|reader| {
            let chat = reader.resolve_chat(&request.chat)?;
            let me = reader.party(ME)?;
            Ok(v1::ChatStats {
                chat_id: chat.id.clone(),
                chat_title: chat.name(),
                total: tally.total,
                outgoing: me.absorbed.iter().chain([&ME]).map(|&no| tally.senders.get(no)).sum(),
                first_message_at: tally.span.map(|(first, _)| Time::from_seconds(first.into())),
                last_message_at: tally.span.map(|(_, last)| Time::from_seconds(last.into())),
                active_days: tally.days.iter().count() as u64,
                rows: rows(reader, &tally, Grouping::Sender)?,
                kinds: rows(reader, &tally, Grouping::Kind)?,
                hours: rows(reader, &tally, Grouping::Hour)?,
                weekdays: rows(reader, &tally, Grouping::Weekday)?,
                months: rows(reader, &tally, Grouping::Month)?,
            })
        })?;
        Ok(v1::ChatStatsAnswer { item: Some(stats), notes: None })
    }
}

async fn count(
    cx: &Context,
    chat: Option<String>,
    (since, until): (Option<Time>, Option<Time>),
    groupings: &[Grouping],
) -> Result<Tally> {
    let mut query = Query::default();
    if let Some(since) = since {
        query.require(Test::After(since.seconds));
    }
    if let Some(until) = until {
        query.require(Test::Before(until.seconds_up()));
    }
    if let Some(chat) = chat {
        query.require(Test::Chat(chat));
    }
    let selection = cx.read(|reader| Selection::resolve(reader, query))?;
    let zone = caller_zone(cx);
    read_index(cx, |snapshot| Tally::count(snapshot, &selection, groupings, &zone)).await
}

fn rows(reader: &Reader<'_>, tally: &Tally, by: Grouping) -> TxResult<Vec<StatsRow>> {
    let row = |(key, count): (String, u64)| StatsRow { key, name: None, count };
    let dates = |format| {
        tally.by_date(|date| date.strftime(format).to_string()).into_iter().map(row).collect()
    };
    Ok(match by {
        Grouping::Chat | Grouping::Unspecified => parties(reader, &tally.chats)?,
        Grouping::Sender => parties(reader, &tally.senders)?,
        Grouping::Day => dates("%F"),
        Grouping::Month => dates("%Y-%m"),
        Grouping::Hour => {
            (0..24).map(|hour| row((format!("{hour:02}"), tally.hours.get(hour)))).collect()
        }
        Grouping::Weekday => {
            let sums = tally.by_date(|date| date.weekday().to_monday_zero_offset());
            let day = |(number, name): (i8, &str)| {
                row((name.to_owned(), sums.get(&number).copied().unwrap_or(0)))
            };
            (0..).zip(WEEKDAYS).map(day).collect()
        }
        Grouping::Kind => {
            let name =
                |kind: u32| MessageKind::try_from(kind.cast_signed()).unwrap_or_default().name();
            greatest_first(
                tally.kinds.iter().map(|(kind, count)| row((name(kind).to_owned(), count))),
            )
        }
    })
}

/// Someone who wrote under two ids is one row.
fn parties(reader: &Reader<'_>, counts: &Counts) -> TxResult<Vec<StatsRow>> {
    let mut rows = BTreeMap::new();
    for (no, count) in counts.iter() {
        let party = reader.party(no)?;
        let name = Some(if no == NOBODY { "Notices".to_owned() } else { party.name() });
        rows.entry(party.no).or_insert(StatsRow { key: party.id.clone(), name, count: 0 }).count +=
            count;
    }
    Ok(greatest_first(rows.into_values()))
}

fn greatest_first(rows: impl Iterator<Item = StatsRow>) -> Vec<StatsRow> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.count));
    rows
}
