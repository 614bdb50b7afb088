//! `messages transcribe`, and the same for each voice note that arrives.

mod program;
mod worker;

use std::sync::Arc;

pub use program::remove_leftovers;
use wa_common::error::quoted;
use wa_common::permissions::Level;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::FileKind;
use wa_proto::{rpc, v1};
use wad_archive::records::Row;
use wad_profile::Context;
pub use worker::Transcriber;

use self::program::{Priority, Program};
use crate::Handler;
use crate::download::{self, chat_or_status};
use crate::stage::Stage;

impl Handler for rpc::MessagesTranscribe {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::TranscribeRequest,
    ) -> Result<v1::MessageAnswer> {
        let language = request.language.as_deref().map(language_code).transpose()?;
        let (place, row) =
            cx.read(|reader| reader.find(&*chat_or_status(reader, &request.chat)?, &request.id))?;
        check_is_sound(&row)?;
        let is_first = row.transcript.is_none() && language.is_none();
        let is_current = row.transcript.is_some_and(|stored| {
            !request.again && (language.is_none() || language == stored.language)
        });
        let mut unstored = None;
        if !is_current {
            let program = Program::of(&cx.limits().speech)?;
            let sound = download::fetch(cx, place).await?;
            let folder = cx.folder()?;
            let hearing = program.transcribe(sound, &folder, language, Priority::Usual);
            let transcript = Stage::new(cx, "Transcribing", None).during(hearing, || None).await?;
            if is_first || may_choose_the_transcript(cx)? {
                cx.set_transcript(place, transcript)?;
            } else {
                unstored = Some(transcript.into());
            }
        }
        let found = cx.look(|reader| reader.messages_at([place]))?.pop();
        let gone = || Error::new(Reason::NoFile, "The message was deleted a moment ago.");
        let mut message = found.filter(|message| !message.deleted).ok_or_else(gone)?;
        message.transcript = unstored.or(message.transcript);
        Ok(v1::MessageAnswer { item: Some(message), notes: None })
    }
}

/// Everyone searches the stored one, so a reader must not be able to spoil it.
fn may_choose_the_transcript(cx: &Context) -> Result<bool> {
    Ok(cx.caller.grant.is_none() && cx.permit(cx.command, None)?.level != Level::Readonly)
}

fn check_is_sound(row: &Row) -> Result<()> {
    if row.content.has_file_of(&[FileKind::Voice, FileKind::Audio]) {
        return Ok(());
    }
    let message = format!(
        "The message {} has no voice note or audio file. `messages list --kind voice` shows those \
         of a chat.",
        quoted(&row.id)
    );
    Err(Error::new(Reason::NoFile, message))
}

/// It becomes an argument of a program, so it is only ever letters.
fn language_code(typed: &str) -> Result<String> {
    let code = typed.trim().split(['-', '_']).next().unwrap_or_default().to_ascii_lowercase();
    if (2..=3).contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Ok(code);
    }
    let message = format!("--language takes a code such as en, de or pt, not {}.", quoted(typed));
    Err(Error::new(Reason::InvalidValue, message).detail("argument", "language"))
}
