//! Transcribes other people's voice notes as they arrive, with the time that the machine can spare.

use std::fs::File;

use tokio::task::block_in_place;
use wa_common::media::MAX_PLAYABLE_BYTES;
use wa_common::settings::ProfileSettings;
use wa_common::{Reason, Result};
use wa_proto::v1::{ChangeKind, FileKind};
use wa_proto::{Rpc, rpc};
use wad_archive::records::{Change, Row};
use wad_archive::tables::{ME, Place};
use wad_archive::transcripts::Occasion;
use wad_engine::{MediaPointer, StoredMessage, Transfer};
use wad_profile::Profile;
use wad_runtime::Supervision;

use super::program::{Priority, Program};
use crate::feed::file_worker::{FileTask, turn_to_download};

pub struct Transcriber;

impl FileTask for Transcriber {
    const NAME: &str = "transcripts";

    fn is_on(&self, settings: &ProfileSettings) -> bool {
        settings.speech.is_automatic
    }

    fn wants(&self, _: &ProfileSettings, change: &Change, row: &Row) -> bool {
        change.kind() == ChangeKind::Message
            && row.sender != ME
            && row.content.has_file_of(&[FileKind::Voice])
            && row.transcript.is_none()
    }

    async fn run(&self, profile: &Profile, place: Place, supervision: &Supervision) -> Result<()> {
        profile.permit(rpc::MessagesTranscribe::command())?;
        let program = Program::of(&profile.settings()?.speech)?;
        let Some(sound) = sound(profile, place, supervision).await? else { return Ok(()) };
        let heard = program.transcribe(sound, &profile.folder, None, Priority::Low).await;
        // The note is left out. `doctor` shows why until the next one works.
        supervision
            .set_failure(heard.as_ref().err().filter(|it| it.is(Reason::SpeechFailed)).cloned());
        let transcript = heard?;
        block_in_place(|| {
            profile
                .archive
                .write(|writer| writer.set_transcript(place, transcript, Occasion::Arrival))
        })
    }
}

/// The kept copy, or else WhatsApp's. `None` if its message has gone.
async fn sound(profile: &Profile, place: Place, supervision: &Supervision) -> Result<Option<File>> {
    let message = profile.archive.read(|reader| {
        reader.row(place)?.map(|row| StoredMessage::load(reader, place, row)).transpose()
    })?;
    let Some(message) = message else { return Ok(None) };
    if let Some(kept) = &message.row.kept
        && let Some(file) =
            block_in_place(|| profile.archive.open_file(&kept.sha256, &mut |_| Ok(())))?
    {
        return Ok(Some(file));
    }
    let Some(file) = MediaPointer::of(&message.row.content) else { return Ok(None) };
    let session = turn_to_download(profile, supervision).await?;
    let file = file.at_most(MAX_PLAYABLE_BYTES);
    Ok(Some(session.download(&Transfer::unwatched(), &message, file).await?))
}
