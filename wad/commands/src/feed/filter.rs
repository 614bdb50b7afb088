//! Which lines of the feed `watch` or a webhook gets, and what they show.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wa_common::{Error, Reason};
use wa_proto::v1::{self, ChangeKind, ChatKind};
use wad_archive::Reader;
use wad_archive::feed::Position;
use wad_archive::ids::ChatId;
use wad_archive::records::Change;
use wad_archive::search::query::{Query, misspelt_filter};
use wad_archive::search::standing::{Names, StandingQuery};
use wad_archive::store::{TxResult, disk};
use wad_archive::tables::{ME, STATUS};
use wad_outbox::Journal;
use wad_runtime::clock::now_ms;

use crate::search::zone_named;

/// The filters of a request, with their names looked up, so that they mean the same in a year.
/// A webhook's file holds this form.
#[derive(Clone, Serialize, Deserialize)]
pub struct Criteria {
    pub chat: Option<ChatId>,
    pub incoming: bool,
    pub events: bool,
    /// The number of a [`ChatKind`].
    pub kind: i32,
    pub search: Option<Search>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Search {
    pub text: String,
    /// Times in the text count back from here.
    given_at_ms: i64,
    time_zone: String,
    names: Names,
}

impl Criteria {
    pub fn resolve(
        reader: &Reader<'_>,
        request: &v1::WatchRequest,
        time_zone: &str,
    ) -> TxResult<Self> {
        let chat = request.chat.as_deref().map(|text| reader.resolve_chat(text)).transpose()?;
        let search = request.query.as_deref().map(|text| Search::resolve(reader, text, time_zone));
        Ok(Self {
            chat: chat.map(|chat| chat.chat_id()),
            incoming: request.incoming,
            events: request.events,
            kind: request.kind,
            search: search.transpose()?,
        })
    }
}

impl Search {
    fn resolve(reader: &Reader<'_>, text: &str, time_zone: &str) -> TxResult<Self> {
        let mut search = Self {
            text: text.to_owned(),
            given_at_ms: now_ms(),
            time_zone: time_zone.to_owned(),
            names: Names::default(),
        };
        // A search shows its mistake at once. A feed would only stay silent.
        if let Some(filter) = misspelt_filter(text, &search.given_at()) {
            let message = format!(
                "`{filter}` in --query does not take that value. `search messages --help` lists \
                 the filters. To look for those very words, put them in double quotes."
            );
            let error = Error::new(Reason::InvalidValue, message);
            return Err(error.detail("argument", "query").into());
        }
        search.names = Names::resolve(reader, &search.query())?;
        Ok(search)
    }

    fn given_at(&self) -> jiff::ZonedDateTime {
        let time = Timestamp::from_millisecond(self.given_at_ms).unwrap_or_default();
        time.to_zoned_datetime(zone_named(&self.time_zone))
    }

    fn query(&self) -> Query {
        Query::parse(&self.text, &self.given_at())
    }
}

pub struct Filter {
    criteria: Criteria,
    query: Option<StandingQuery>,
    journal: Journal,
}

impl Filter {
    pub fn new(criteria: Criteria, journal: Journal) -> Self {
        let query = criteria
            .search
            .as_ref()
            .map(|search| StandingQuery { query: search.query(), names: search.names.clone() });
        Self { criteria, query, journal }
    }

    /// `None` for a line that is left out.
    pub fn line(
        &self,
        reader: &Reader<'_>,
        at: Position,
        change: &Change,
    ) -> TxResult<Option<v1::Change>> {
        if self.wants(reader, change)? { self.shown(reader, at, change) } else { Ok(None) }
    }

    fn wants(&self, reader: &Reader<'_>, change: &Change) -> TxResult<bool> {
        let Criteria { incoming, events, kind, .. } = self.criteria;
        let is_main = match change.kind() {
            ChangeKind::Message | ChangeKind::Edit | ChangeKind::Delete => true,
            ChangeKind::Transcript => change.actor != ME,
            _ => false,
        };
        if !is_main && !events {
            return Ok(false);
        }
        if incoming && reader.party(change.actor)?.no == ME {
            return Ok(false);
        }
        let chat = reader.party(change.chat)?;
        if let Some(only) = &self.criteria.chat
            && !reader.is_same(only, &chat.chat_id())?
        {
            return Ok(false);
        }
        // The statuses are kept like a group's messages, but are in no chat.
        let is_of_kind = chat.no != STATUS && kind == chat.kind() as i32;
        if kind != ChatKind::Unspecified as i32 && !is_of_kind {
            return Ok(false);
        }
        let Some(query) = &self.query else { return Ok(true) };
        match reader.subject(change)? {
            Some((place, row)) => query.fits(reader, place, &row),
            None => Ok(false),
        }
    }

    /// The line, whatever the filters say. `None` if the reader may not see it.
    pub fn shown(
        &self,
        reader: &Reader<'_>,
        at: Position,
        change: &Change,
    ) -> TxResult<Option<v1::Change>> {
        let Some(mut line) = reader.change(at, change)? else { return Ok(None) };
        if let Some(id) = &change.operation {
            let operation = match self.journal.operation(id) {
                Err(error) if disk::is_damage(&error) => None,
                found => found?,
            };
            let Some(operation) = operation else { return Ok(None) };
            line.message_id.clone_from(&operation.message_id);
            line.operation = Some(operation.shown());
        }
        Ok(Some(line))
    }
}

/// The place that `--after` names, if the feed still holds what follows it.
pub fn start(reader: &Reader<'_>, after: Option<&str>) -> TxResult<Position> {
    let position = match after {
        None => Position::end_of(&reader.header()?),
        Some("start") => reader.feed_start()?,
        Some(cursor) => Position::parse(cursor)?,
    };
    reader.changes(position, 0)?;
    Ok(position)
}
