//! Stores what a speech engine heard with its message, so that it goes wherever the message goes.

use wa_proto::v1::{self, ChangeKind};

use super::Writer;
use super::facts::Source;
use super::records::Transcript;
use super::tables::{self, Place};
use crate::store::TxResult;

/// Only the transcript of a note that has just arrived is news from its sender.
#[derive(Clone, Copy)]
pub enum Occasion {
    Arrival,
    Request,
}

impl From<Transcript> for v1::Transcript {
    fn from(Transcript { text, language, engine }: Transcript) -> Self {
        Self { text, language, engine, machine_made: true }
    }
}

impl Writer<'_> {
    /// A row that has gone, or has lost its file, gets none.
    pub fn set_transcript(
        &mut self,
        place: Place,
        transcript: Transcript,
        occasion: Occasion,
    ) -> TxResult<()> {
        let row = tables::load_row(&self.rows, place)?;
        let Some(mut row) = row.filter(|row| row.content.file.is_some()) else { return Ok(()) };
        if row.transcript.as_deref() != Some(&transcript) {
            row.transcript = Some(Box::new(transcript));
            self.put(place, &row)?;
            self.source = Source::Live;
            let actor = match occasion {
                Occasion::Arrival => row.sender,
                Occasion::Request => tables::ME,
            };
            self.announce(ChangeKind::Transcript, place.chat, actor, Some(&row))?;
        }
        Ok(())
    }
}
