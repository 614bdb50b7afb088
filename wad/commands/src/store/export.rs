//! `store export`.

use std::ops::Bound;
use std::sync::Arc;

use wa_common::Result;
use wa_proto::{rpc, v1};
use wad_archive::Reader;
use wad_archive::export::Export;
use wad_archive::store::TxResult;
use wad_archive::tables::{PartyNo, Place, key_time};
use wad_profile::Context;

use super::Stage;
use crate::Handler;
use crate::messages::note_older_history;
use crate::search::caller_zone;

/// A frame is sent once it is this long. No snapshot stays open while the caller reads it.
const FRAME_BYTES: usize = 256 << 10;

impl Handler for rpc::StoreExport {
    async fn handle(cx: &Arc<Context>, request: v1::ExportRequest) -> Result<v1::ExportAnswer> {
        let (title, chats, total) = cx.read(|reader| {
            let Some(chat) = &request.chat else {
                let chats =
                    reader.chats(None, usize::MAX, |_| true)?.into_iter().map(|(_, chat)| chat.no);
                return Ok(("WhatsApp chats".to_owned(), chats.collect(), reader.message_count()?));
            };
            let chat = reader.resolve_chat(chat)?;
            note_older_history(cx, reader, &chat, request.since)?;
            Ok((chat.name(), vec![chat.no], chat.chat.messages))
        })?;
        let is_whole = request.since.is_none() && request.until.is_none();
        let mut stage = Stage::new(cx, "Exporting", is_whole.then_some(total));
        let since = request.since.map_or(0, |time| key_time(time.seconds));
        let until = request.until.map_or(u32::MAX, |time| key_time(time.seconds_up())).max(since);

        let mut export = Export::new(request.format(), &title, caller_zone(cx));
        let mut saved = v1::SavedArchive::default();
        for chat in chats {
            let mut next = Some((since, 0));
            while let Some(start) = next {
                let count;
                (count, next) = cx.look(|reader| fill(&mut export, reader, chat, start, until))?;
                saved.messages += count;
                send(cx, &mut saved, export.take()).await;
                stage.advance(count)?;
            }
        }
        send(cx, &mut saved, export.finish()).await;
        Ok(v1::ExportAnswer { item: Some(saved), ..Default::default() })
    }
}

/// Writes a frame's worth of a chat. Returns how many messages that took, and where to go on.
fn fill(
    export: &mut Export,
    reader: &Reader<'_>,
    chat: PartyNo,
    (time, seq): (u32, u32),
    until: u32,
) -> TxResult<(u64, Option<(u32, u32)>)> {
    // The chat may have been merged into another since the last frame.
    let chat = reader.party(chat)?.no;
    let mut count = 0;
    for entry in
        reader.rows((Bound::Included((chat, time, seq)), Bound::Excluded((chat, until, 0))))?
    {
        let (place @ Place { time, seq, .. }, row) = entry?;
        if export.pending_bytes() >= FRAME_BYTES {
            return Ok((count, Some((time, seq))));
        }
        let answered = row.content.reply_to.as_deref().filter(|_| export.quotes());
        let quoted = answered
            .map(|id| reader.rows_with_id(chat, id))
            .transpose()?
            .into_iter()
            .flatten()
            .next();
        let quoted = quoted.map(|(place, row)| reader.message(place, row)).transpose()?;
        export.push(&reader.message(place, row)?, quoted.as_ref())?;
        count += 1;
    }
    Ok((count, None))
}

pub async fn send(cx: &Context, saved: &mut v1::SavedArchive, chunk: Vec<u8>) {
    saved.bytes += chunk.len() as u64;
    if !chunk.is_empty() {
        cx.emit(&v1::ExportAnswer { chunk, ..Default::default() }).await;
    }
}
