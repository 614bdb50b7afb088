//! `store import`, and what it does with an exported chat.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::sync::Mutex;
use tokio::task::block_in_place;
use wa_common::error::quoted;
use wa_common::phone_backup::Format;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::ImportFormat;
use wa_proto::{Time, rpc, v1};
use wad_archive::facts::Source;
use wad_archive::import::{Attachments, Import, Overlap, Transcript, unpack};
use wad_archive::search::Task;
use wad_phone::Input;
use wad_profile::Context;

use super::{Stage, index, phone_backup};
use crate::Handler;
use crate::kept::FILES_PER_COMMIT;
use crate::search::caller_zone;

pub const MESSAGES_PER_COMMIT: usize = 4000;

/// Two imports at once would not see each other's overlap, and each needs much memory.
static ALONE: Mutex<()> = Mutex::const_new(());

impl Handler for rpc::StoreImport {
    async fn handle(cx: &Arc<Context>, request: v1::ImportRequest) -> Result<v1::ImportAnswer> {
        // All uploads are taken first, so that a refusal leaves none behind.
        let spool = &cx.whole_profile()?.spool;
        let take =
            |token: Option<&str>| token.map(|it| spool.take(it).map(|it| it.file)).transpose();
        let file = spool.take(&request.file)?.file;
        let file_wal = take(request.file_wal.as_deref())?;
        let contacts = take(request.contacts.as_deref())?;
        let contacts_wal = take(request.contacts_wal.as_deref())?;
        let input = Input::new(file, file_wal)?;
        input.format.check_options(&request)?;

        let turn = async { Ok(ALONE.lock().await) };
        let _alone = Stage::new(cx, "Reading", None).during(turn, || None).await?;
        let item = if let Format::Other = input.format {
            import_export(cx, input.file, &request).await?
        } else {
            let contacts = contacts.map(|file| Input::new(file, contacts_wal)).transpose()?;
            block_in_place(|| phone_backup::import(cx, input, contacts, &request))?
        };
        index(cx, Task::CatchUp).await?;
        Ok(v1::ImportAnswer { item: Some(item), ..Default::default() })
    }
}

/// Widens the time that an import covers.
pub fn note_time(item: &mut v1::Imported, seconds: i64) {
    let time = Time::from_seconds(seconds);
    item.first_at = Some(item.first_at.map_or(time, |first| first.min(time)));
    item.last_at = item.last_at.max(Some(time));
}

async fn import_export(
    cx: &Context,
    file: File,
    request: &v1::ImportRequest,
) -> Result<v1::Imported> {
    let archive = &cx.whole_profile()?.archive;
    let zone = request.timezone.as_deref().map_or_else(|| Ok(caller_zone(cx)), named_zone)?;
    let today = zone.to_datetime(Timestamp::now()).date();
    let (transcript, mut attachments) = block_in_place(|| -> Result<_> {
        let (text, attachments) = unpack(BufReader::new(file))?;
        Ok((Transcript::parse(&text, request.date_order(), today)?, attachments))
    })?;

    let (mut import, overlap) = archive.read(|reader| {
        let chat = (request.chat.as_str(), request.new);
        let mut import = Import::plan(reader, &transcript, chat, request.me(), zone)?;
        import.file_sizes = attachments.sizes.clone();
        let overlap = Overlap::find(reader, &import)?;
        Ok((import, overlap))
    })?;
    if let Some(minutes) = overlap.shift
        && request.timezone.is_none()
    {
        return Err(other_zone(minutes));
    }

    for places in overlap.outdated.chunks(MESSAGES_PER_COMMIT) {
        archive.write(|writer| places.iter().try_for_each(|&it| writer.remove(it).map(drop)))?;
    }
    let mut item = v1::Imported {
        chat_id: import.chat.id.clone(),
        chat_title: import.chat.name(),
        date_order: transcript.order.into(),
        format: ImportFormat::Export.into(),
        chats: 1,
        ..Default::default()
    };
    let total = transcript.entries.len() as u64;
    let mut stage = Stage::new(cx, "Importing", Some(total)).writing();
    let mut facts = std::mem::take(&mut import.names);
    for (read, (message, known)) in (1..).zip(import.messages().zip(overlap.known)) {
        let message = message?;
        note_time(&mut item, message.time);
        if known.is_none() {
            facts.push(message.into());
        }
        if facts.len() >= MESSAGES_PER_COMMIT || read == total {
            item.imported +=
                archive.submit(Source::Import, std::mem::take(&mut facts)).stored().await?;
            stage.advance(read - stage.progress.done)?;
        }
    }
    item.skipped = total - item.imported;
    if !attachments.sizes.is_empty() {
        item.files = Some(block_in_place(|| keep_attachments(cx, &mut import, &mut attachments))?);
    }
    cx.suggest(cx.step(rpc::MessagesList, &[&import.chat.id], "To read the chat"));
    Ok(item)
}

/// Gives each file of the zip to its message, also where that came from WhatsApp.
fn keep_attachments(
    cx: &Context,
    import: &mut Import<'_>,
    attachments: &mut Attachments<BufReader<File>>,
) -> Result<v1::ImportedFiles> {
    let archive = &cx.whole_profile()?.archive;
    let places = archive.read(|reader| {
        // A new chat has its number by now.
        import.chat = (*reader.party_or_unknown(&import.chat.chat_id())?).clone();
        Ok(Overlap::find(reader, import)?.known)
    })?;
    let mut files = v1::ImportedFiles::default();
    let mut stage = Stage::new(cx, "Keeping the files", None).writing().in_bytes();
    let mut batch = Vec::new();
    for (message, place) in import.messages().zip(places) {
        let (Some(file), Some(place)) = (message?.content.file, place) else { continue };
        let Some(name) = &file.name else { continue };
        let row = archive.read(|reader| reader.row(place))?;
        let Some(row) = row.filter(|row| !archive.has_file(row)) else { continue };
        let Some(content) = attachments.open(name) else {
            files.missing += 1;
            continue;
        };
        // Without ids, the size is all that ties a file to one of several in the same minute.
        if row.content.file.is_none_or(|own| own.size.is_some() && own.size != file.size) {
            files.different += 1;
            continue;
        }
        match archive.add_file(content, &mut |bytes| stage.advance(bytes)) {
            Ok(held) => batch.push((place, held)),
            Err(error) if error.is(Reason::InputInvalid) => files.missing += 1,
            Err(error) => return Err(error),
        }
        if batch.len() == FILES_PER_COMMIT {
            files.kept += archive.keep_files(&std::mem::take(&mut batch))?;
        }
    }
    files.kept += archive.keep_files(&batch)?;
    Ok(files)
}

fn named_zone(name: &str) -> Result<TimeZone> {
    let parsed = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name.trim());
    parsed.map_err(|_| {
        let message = format!(
            "--timezone takes a zone such as Europe/Lisbon, UTC or +05:30, not {}.",
            quoted(name)
        );
        Error::new(Reason::InvalidValue, message).detail("argument", "timezone")
    })
}

fn other_zone(minutes: i64) -> Error {
    let message = format!(
        "The chat has some of these messages, and the file dates them {}:{:02} hours {}. It seems to \
         be from a phone in another time zone, so nothing was imported. Name that with --timezone.",
        minutes.abs() / 60,
        minutes.abs() % 60,
        if minutes > 0 { "later" } else { "earlier" },
    );
    Error::new(Reason::MissingArgument, message)
        .detail("argument", "timezone")
        .detail("shift_minutes", minutes)
}
