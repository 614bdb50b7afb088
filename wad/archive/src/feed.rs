//! The change feed: its cursors, how much of it is kept, and reading it.

use prost::Message;
use redb::ReadableTable;
use wa_common::error::quoted;
use wa_common::{Error, Reason};
use wa_proto::v1::{self, ChangeKind, ChangeSource};

use super::reader::Reader;
use super::records::{Change, Header, Row};
use super::tables::{FEED, NOBODY, Place};
use crate::store::TxResult;

/// How many lines are kept for a worker that is behind, beyond those that the settings ask for.
pub const MAX_HELD_LINES: u64 = 1_000_000;

/// How much of the feed is kept.
#[derive(Default)]
pub(super) struct Retention {
    /// Until it is known, nothing is dropped.
    pub lines: Option<u32>,
    pub cursors: Vec<Position>,
}

impl Retention {
    /// The number of the newest line that may go.
    pub fn last_expired(&self, end: Position) -> u64 {
        let Some(lines) = self.lines else { return 0 };
        let usual = end.line.saturating_sub(lines.into());
        let mut expired = usual;
        for cursor in &self.cursors {
            // One from before a restore points into another feed.
            if cursor.epoch == end.epoch {
                expired = expired.min(cursor.line);
            }
        }
        expired.max(usual.saturating_sub(MAX_HELD_LINES))
    }
}

/// A place in the feed: behind the line with this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    epoch: u32,
    line: u64,
}

impl Position {
    pub fn end_of(header: &Header) -> Self {
        Self { epoch: header.epoch, line: header.last_change }
    }

    /// How many lines lie between this place and a later one, if both are of one feed.
    pub fn lines_until(self, later: Self) -> Option<u64> {
        (self.epoch == later.epoch).then(|| later.line.saturating_sub(self.line))
    }

    pub fn parse(cursor: &str) -> Result<Self, Error> {
        let parsed = cursor.trim().split_once('-').and_then(|(epoch, line)| {
            Some(Self { epoch: u32::from_str_radix(epoch, 16).ok()?, line: line.parse().ok()? })
        });
        parsed.ok_or_else(|| {
            let message = format!(
                "{} is no cursor. Give the `cursor` of a line of `watch`, or `start`.",
                quoted(cursor)
            );
            Error::new(Reason::InvalidValue, message)
        })
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:08x}-{}", self.epoch, self.line)
    }
}

impl Reader<'_> {
    /// The place before the oldest line that is kept.
    pub fn feed_start(&self) -> TxResult<Position> {
        let end = Position::end_of(&self.header()?);
        let oldest = self.tx.open_table(FEED)?.first()?.map(|(line, _)| line.value());
        Ok(Position { line: oldest.map_or(end.line, |line| line - 1), ..end })
    }

    /// Up to `most` lines behind `after`. It is an error if any line in between is gone.
    pub fn changes(&self, after: Position, most: usize) -> TxResult<Vec<(Position, Change)>> {
        let start = self.feed_start()?;
        let end = Position::end_of(&self.header()?);
        if after.epoch != end.epoch || !(start.line..=end.line).contains(&after.line) {
            let message = format!(
                "The feed no longer holds what followed the cursor {after}. Catch up with \
                 `messages list`, then go on with `watch --after start`."
            );
            let error = Error::new(Reason::CursorExpired, message);
            return Err(error.detail("oldest_cursor", start.to_string()).into());
        }
        let table = self.tx.open_table(FEED)?;
        let lines = table.range(after.line + 1..)?.take(most);
        lines
            .map(|entry| {
                let (line, change) = entry?;
                Ok((Position { line: line.value(), ..after }, Change::decode(change.value())?))
            })
            .collect()
    }

    /// The message that a line is about, as it stands now.
    pub fn subject(&self, change: &Change) -> TxResult<Option<(Place, Row)>> {
        let Some(id) = &change.message_id else { return Ok(None) };
        let sender = self.party(change.sender)?;
        for (place, row) in self.rows_with_id(self.party(change.chat)?.no, id)? {
            if change.sender == NOBODY || self.party(row.sender)?.may_be(&sender) {
                return Ok(Some((place, row)));
            }
        }
        Ok(None)
    }

    /// A line with its subject as that stands now. `None` if the viewer does not read its chat.
    pub fn change(&self, position: Position, change: &Change) -> TxResult<Option<v1::Change>> {
        let chat = self.party(change.chat)?;
        // The journal decides who sees an operation.
        if !self.reads(chat.no) && change.operation.is_none() {
            return Ok(None);
        }
        let subject = self.subject(change)?;
        let message = subject.map(|(place, row)| self.message(place, row)).transpose()?;
        let source = if change.backlog { ChangeSource::Backlog } else { ChangeSource::Live };
        let actor = (change.actor != NOBODY).then(|| self.party(change.actor)).transpose()?;
        Ok(Some(v1::Change {
            cursor: position.to_string(),
            event: change.kind,
            source: source.into(),
            message,
            chat: (change.kind() == ChangeKind::Chat).then(|| self.chat(&chat)).transpose()?,
            chat_id: chat.id.clone(),
            message_id: change.message_id.clone(),
            actor: actor.map(|actor| actor.person()),
            operation: None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slowest_cursor_holds_the_feed_up_to_the_cap() {
        let at = |line| Position { epoch: 1, line };
        let expired = |cursors: &[Position], end| {
            Retention { lines: Some(100), cursors: cursors.to_vec() }.last_expired(at(end))
        };
        assert_eq!(expired(&[], 500), 400);
        assert_eq!(expired(&[at(450)], 500), 400);
        assert_eq!(expired(&[at(450), at(30)], 500), 30);
        assert_eq!(expired(&[Position { epoch: 2, line: 30 }], 500), 400);
        assert_eq!(expired(&[at(30)], 1_000_500), 400);
    }
}
