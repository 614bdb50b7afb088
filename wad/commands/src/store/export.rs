//! `store export`.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use wa_common::{Error, Reason, Result};
use wa_proto::v1::{ExportFormat, MessageKind};
use wa_proto::{Named, Rpc, Time, rpc, v1};
use wad_archive::Reader;
use wad_archive::export::{Export, Site};
use wad_archive::store::TxResult;
use wad_archive::tables::{PartyNo, Place, key_time};
use wad_profile::Context;

use super::Stage;
use super::output::Output;
use crate::Handler;
use crate::messages::note_older_history;
use crate::search::caller_zone;

/// A frame is sent once it is this long. No snapshot stays open while the caller reads it.
const FRAME_BYTES: usize = 256 << 10;

/// A stretch of a chat, by the time and the sequence number of its rows.
type Span = Range<(u32, u32)>;

impl Handler for rpc::StoreExport {
    async fn handle(cx: &Arc<Context>, request: v1::ExportRequest) -> Result<v1::ExportAnswer> {
        if request.with_files
            && !matches!(request.format(), ExportFormat::Unspecified | ExportFormat::Html)
        {
            let message = "--with-files writes web pages. Leave out --format.";
            return Err(Error::new(Reason::ConflictingOptions, message));
        }
        if request.with_files {
            cx.require(rpc::MessagesDownload::command())?;
        }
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
        let stage = Stage::new(cx, "Exporting", is_whole.then_some(total));
        let since = request.since.map_or(0, |time| key_time(time.seconds));
        let until = request.until.map_or(u32::MAX, |time| key_time(time.seconds_up())).max(since);

        let span = (since, 0)..(until, 0);
        let saved = if request.with_files {
            let site = Site::new(title, request.chat.is_some(), caller_zone(cx));
            let output = if request.in_parts { Output::plain(cx) } else { Output::zipped(cx) };
            send_site(cx, site, chats, span, output, stage).await?
        } else {
            let export = Export::new(request.format(), &title, caller_zone(cx));
            send_text(cx, export, chats, span, stage).await?
        };
        Ok(v1::ExportAnswer { item: Some(saved), ..Default::default() })
    }
}

async fn send_text(
    cx: &Context,
    mut export: Export,
    chats: Vec<PartyNo>,
    span: Span,
    mut stage: Stage<'_>,
) -> Result<v1::SavedArchive> {
    let mut output = Output::plain(cx);
    let mut messages = 0;
    for chat in chats {
        let mut next = Some(span.start);
        while let Some(start) = next {
            let count;
            (count, next) = cx.look(|reader| fill(&mut export, reader, chat, start..span.end))?;
            messages += count;
            output.write(export.take()).await?;
            stage.advance(count)?;
        }
    }
    output.write(export.finish()).await?;
    Ok(v1::SavedArchive { messages, bytes: output.finish().await?, ..Default::default() })
}

/// Writes a frame's worth of a chat. Returns how many messages that took, and where to go on.
fn fill(
    export: &mut Export,
    reader: &Reader<'_>,
    chat: PartyNo,
    span: Span,
) -> TxResult<(u64, Option<(u32, u32)>)> {
    // The chat may have been merged into another since the last frame.
    let chat = reader.party(chat)?.no;
    let key = |(time, seq)| (chat, time, seq);
    let mut count = 0;
    for entry in reader.rows(key(span.start)..key(span.end))? {
        let (place @ Place { time, seq, .. }, row) = entry?;
        if export.pending_bytes() >= FRAME_BYTES {
            return Ok((count, Some((time, seq))));
        }
        let quoted = if export.quotes() { reader.quoted(place, &row)? } else { None };
        export.push(&reader.message(place, row)?, quoted.as_ref().map(|(_, it)| it))?;
        count += 1;
    }
    Ok((count, None))
}

async fn send_site(
    cx: &Context,
    mut site: Site,
    chats: Vec<PartyNo>,
    span: Span,
    mut output: Output<'_>,
    mut stage: Stage<'_>,
) -> Result<v1::SavedArchive> {
    let mut sent = HashSet::new();
    let mut messages = 0;
    let mut lacking = Vec::new();
    for &chat in &chats {
        let mut next = Some(span.start);
        while let Some(start) = next
            && let Some(page) =
                cx.look(|reader| site.page(reader, chat, start..span.end, |row| cx.has_file(row)))?
        {
            output.start_part(&page.name).await?;
            output.write(page.html).await?;
            for (path, kind, kept) in page.files {
                if sent.contains(&path) {
                    continue;
                }
                let Some(file) = cx.open_file(&kept, &mut stage.pulse())? else {
                    lacking.push(kind);
                    continue;
                };
                output.start_part(&path).await?;
                output.copy(file, &mut stage.pulse()).await?;
                sent.insert(path);
            }
            messages += page.messages;
            lacking.extend(page.files_lacking);
            next = page.next;
            stage.advance(page.messages)?;
        }
    }
    let contents = site.contents();
    output.start_part(&contents.name).await?;
    output.write(contents.html).await?;
    if !lacking.is_empty() {
        note_lacking(cx, &chats, span.start.0, &lacking)?;
    }
    let files = Some(sent.len() as u64);
    Ok(v1::SavedArchive { messages, files, bytes: output.finish().await?, path: None })
}

/// Its step fetches the files of this export, whatever `keep_files` says, and few others.
fn note_lacking(
    cx: &Context,
    chats: &[PartyNo],
    since: u32,
    lacking: &[MessageKind],
) -> Result<()> {
    let mut words = Vec::new();
    if let [chat] = *chats {
        words.push(cx.look(|reader| reader.party(chat).map(|party| party.id.clone()))?);
    }
    if since > 0 {
        words.extend([
            "--since".to_owned(),
            Time::from_seconds(since.into()).timestamp().to_string(),
        ]);
    }
    for kind in lacking.iter().collect::<BTreeSet<_>>() {
        words.extend(["--kind".to_owned(), kind.name().to_owned()]);
    }
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let step = cx.step(rpc::StoreFetchFiles, &words, "To fetch them, before you export again");
    let why = format!("Files that are not kept are only named: {}.", lacking.len());
    cx.missing("item.files", why, Some(step));
    Ok(())
}
