//! The short ways to name a message: `last`, and the ending of its id.

use prost::Message;
use redb::ReadableTable;
use wa_common::error::quoted;
use wa_common::{Error, Reason};

use super::reader::Reader;
use super::tables::{self, PartyNo, Place};
use crate::store::TxResult;

pub(crate) const LAST: &str = "last";
const MIN_ENDING_BYTES: usize = 4;
/// A sender could choose a shorter id to look like the ending that is shown for another message.
const MIN_TRUSTED_BYTES: usize = 12;
/// Error details must fit gRPC's trailers.
const MAX_FITS: usize = 5;

/// A row of which nothing else is decoded.
#[derive(Message)]
struct RowId {
    #[prost(string, tag = "1")]
    id: String,
}

/// Whether `typed` can be a short form of `id`, now or at an earlier time.
pub fn may_stand_for(typed: &str, id: &str) -> bool {
    typed.trim().eq_ignore_ascii_case(LAST) || is_ending(typed.trim(), id)
}

fn is_ending(typed: &str, id: &str) -> bool {
    let ending = id.len().checked_sub(typed.len()).and_then(|start| id.get(start..));
    typed.len() >= MIN_ENDING_BYTES && ending.is_some_and(|it| it.eq_ignore_ascii_case(typed))
}

impl Reader<'_> {
    /// The whole id behind a short form. `None` leaves what was typed as it is.
    pub fn whole_id(&self, chat: PartyNo, typed: &str) -> TxResult<Option<String>> {
        let is_trusted = typed.len() >= MIN_TRUSTED_BYTES || typed != typed.trim();
        if !self.reads(chat) || (is_trusted && !self.rows_with_id(chat, typed)?.is_empty()) {
            return Ok(None);
        }
        let typed = typed.trim();
        if typed.eq_ignore_ascii_case(LAST) {
            for entry in self.rows(Place::all_in(chat))?.rev() {
                let (_, row) = entry?;
                if row.wants_reading() {
                    return Ok(Some(row.id));
                }
            }
            return Ok(None);
        }
        let mut fits = Vec::new();
        for entry in self.tx.open_table(tables::ROWS)?.range(Place::all_in(chat))?.rev() {
            let RowId { id } = RowId::decode(entry?.1.value())?;
            if is_ending(typed, &id) && !fits.contains(&id) {
                fits.push(id);
            }
            if fits.len() == MAX_FITS {
                break;
            }
        }
        if fits.len() < 2 {
            return Ok(fits.pop());
        }
        let ids: Vec<_> = fits.iter().map(|id| quoted(id)).collect();
        let message = format!(
            "Several ids in the chat end in {}. Give more of the one that you mean, newest first: {}.",
            quoted(typed),
            ids.join(", ")
        );
        Err(Error::new(Reason::MessageAmbiguous, message).detail("ids", fits).into())
    }
}
