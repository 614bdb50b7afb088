//! Finding messages.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result, locked};
use wa_proto::{Time, rpc, v1};
use wad_archive::Reader;
use wad_archive::records::Party;
use wad_archive::search::excerpt::Excerpt;
use wad_archive::search::matching::Selection;
use wad_archive::search::query::{Query, Test, misspelt_filter, with_prefixes};
use wad_archive::search::ranking::{self, Order, Position};
use wad_archive::search::{IndexResult, Snapshot, texts};
use wad_archive::store::TxResult;
use wad_archive::tables::id_hash;
use wad_profile::Context;

use super::messages::note_older_history;
use crate::Handler;
use crate::paging::Pager;

/// A step holds no user's text, so `page.next` has this in place of the query.
const SAME_QUERY: &str = "QUERY";
const MAX_REMEMBERED: usize = 64;

/// The latest queries that had a next page, which lets that step run as it stands.
static PAGED: Mutex<VecDeque<(Mark, String)>> = Mutex::new(VecDeque::new());

/// Tells one search's cursors from another's.
type Mark = u32;

impl Handler for rpc::SearchMessages {
    async fn handle(cx: &Arc<Context>, request: v1::SearchRequest) -> Result<v1::HitList> {
        let mut pager = Pager::<(Mark, Position)>::new(request.paging.as_ref())?;
        let (mark, text) = query_text(cx, &request, pager.after.as_ref().map(|(mark, _)| *mark))?;
        // Only a filter can hold a time, and so be worth loading a zone for.
        let zone = if text.contains(':') { caller_zone(cx) } else { TimeZone::UTC };
        let now = Timestamp::now().to_zoned_datetime(zone);
        if let Some(filter) = misspelt_filter(&text, &now) {
            let why = format!("`{filter}` does not take that value, so it was searched as text.");
            cx.missing(
                "items",
                why,
                Some(cx.step(rpc::SearchMessages, &["--help"], "For the filters")),
            );
        }
        let select = |reader: &Reader<'_>, text: &str| {
            let mut query = Query::parse(text, &now);
            if let Some(chat) = &request.chat {
                query.require(Test::Chat(chat.clone()));
            }
            Selection::resolve(reader, query)
        };
        let selection = cx.read(|reader| {
            if let Some(chat) = &request.chat {
                pager.resolved("chat", &reader.resolve_chat(chat)?.id);
            }
            select(reader, &text)
        })?;

        let order = if request.newest { Order::Newest } else { Order::Best };
        let after = pager.after.as_ref().map(|(_, position)| position);
        let wanted = pager.wanted();
        let top = |snapshot: &Snapshot| ranking::top(snapshot, &selection, order, after, wanted);
        let ranked = read_index(cx, top).await?;
        if ranked.is_empty()
            && after.is_none()
            && let Some(wider) = with_prefixes(&text)
        {
            let selection = cx.look(|reader| select(reader, &wider))?;
            let any =
                |snapshot: &Snapshot| ranking::top(snapshot, &selection, Order::Newest, None, 1);
            if !read_index(cx, any).await?.is_empty() {
                let why =
                    format!("Words must fit whole. {} finds those that start so.", quoted(&wider));
                cx.missing("items", why, None);
            }
        }
        let is_last_page = ranked.len() < wanted;
        let ranked = ranked.into_iter().map(|(position, place)| ((mark, position), place));
        let (places, page) = pager.finish(cx, ranked.collect());

        let items = cx.look(|reader| {
            let mut hits = Vec::new();
            for place in places {
                let Some(row) = reader.row(place)? else { continue };
                let Excerpt { text, highlights } = Excerpt::of(texts(&row), &selection.query);
                hits.push(v1::Hit {
                    message: Some(reader.message(place, row)?),
                    excerpt: text,
                    highlights,
                });
            }
            if is_last_page {
                note_unsearched(cx, reader, &selection, hits.is_empty())?;
            }
            Ok(hits)
        })?;
        if let Some(first) = items.first().and_then(|hit| hit.message.as_ref()) {
            cx.suggest(cx.step(
                rpc::MessagesContext,
                &[&first.chat_id, &first.id],
                "To read around the first hit",
            ));
        }
        let mut paged = locked(&PAGED);
        if !is_last_page && paged.iter().all(|(known, _)| *known != mark) {
            paged.push_front((mark, text));
            paged.truncate(MAX_REMEMBERED);
        }
        Ok(v1::HitList { items, page, notes: None })
    }
}

/// The query, which must be the one that the cursor came from.
fn query_text(
    cx: &Context,
    request: &v1::SearchRequest,
    cursor: Option<Mark>,
) -> Result<(Mark, String)> {
    let grant = cx.grant_ref().unwrap_or_default().id;
    let mark_of = |text: &str| {
        id_hash(&format!("{} {grant} {} {text}", cx.call.profile, request.newest)) as Mark
    };
    let remembered = || locked(&PAGED).iter().find(|(mark, _)| Some(*mark) == cursor).cloned();
    let remembered = (request.query == SAME_QUERY).then(remembered).flatten();
    let text = remembered.map_or_else(|| request.query.clone(), |(_, text)| text);
    if cursor.is_none_or(|mark| mark == mark_of(&text)) {
        return Ok((mark_of(&text), text));
    }
    let message = format!(
        "The cursor is not from a search for {} in this order. Give it with its own query.",
        quoted(&request.query)
    );
    Err(Error::new(Reason::InvalidValue, message).detail("argument", "cursor"))
}

/// Says where the phone has older messages than were searched: in a chat that the search names, or
/// in any if it found nothing.
fn note_unsearched(
    cx: &Context,
    reader: &Reader<'_>,
    selection: &Selection,
    is_empty: bool,
) -> TxResult<()> {
    let required = || selection.query.required();
    let since =
        required().filter_map(|test| if let Test::After(time) = test { Some(*time) } else { None });
    let since = since.max().map(Time::from_seconds);
    let named = required().filter(|test| matches!(test, Test::Chat(_)));
    if let Some(&chat) = named.flat_map(|test| &selection.parties[test]).next() {
        return note_older_history(cx, reader, &*reader.party(chat)?, since);
    }
    if is_empty {
        for (_, chat) in reader.chats(None, 3, |party: &Party| {
            party.chat.more_on_phone && !party.chat.history_complete
        })? {
            note_older_history(cx, reader, &chat, since)?;
        }
    }
    Ok(())
}

/// Reads the search index for an answer, which then says if that lacks messages.
pub async fn read_index<T: Default>(
    cx: &Context,
    work: impl Fn(&Snapshot) -> IndexResult<T>,
) -> Result<T> {
    let found = cx.read_index(work).await?;
    if let Some(gap) = found.gap {
        let field = if cx.command.is_list() { "items" } else { "item" };
        cx.missing(field, gap, Some(cx.step(rpc::StoreStatus, &[], "To see when it is ready")));
    }
    Ok(found.value)
}

pub fn caller_zone(cx: &Context) -> TimeZone {
    zone_named(&cx.call.time_zone)
}

/// The zone that a call names, or else this machine's.
pub fn zone_named(name: &str) -> TimeZone {
    TimeZone::get(name).or_else(|_| TimeZone::posix(name)).unwrap_or_else(|_| TimeZone::system())
}
