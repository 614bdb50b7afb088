//! Streams the files of messages to the caller.

use std::fs::File;
use std::io::{Read, Seek};
use std::rc::Rc;
use std::sync::Arc;

use tokio::task::block_in_place;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::MessageKind;
use wa_proto::{rpc, v1};
use wad_archive::Reader;
use wad_archive::ids::ChatId;
use wad_archive::records::{Party, Row};
use wad_archive::store::TxResult;
use wad_archive::store::disk::disk_failing;
use wad_archive::tables::{Place, STATUS, key_time};
use wad_engine::{MediaPointer, StoredMessage};
use wad_profile::Context;

use crate::Handler;

const CHUNK_BYTES: u64 = 256 << 10;

/// Any other failure would be the next file's too, such as a full disk or a silent phone.
pub const OF_ONE_FILE: &[Reason] = &[
    Reason::NoFile,
    Reason::NotOnPhone,
    Reason::PhoneCannotDecrypt,
    Reason::PhoneFailed,
    Reason::PhoneUnreadable,
    Reason::ReuploadFailed,
    Reason::MediaHostFailed,
    Reason::MediaDamaged,
    Reason::ProviderRefused,
    Reason::InvalidResponse,
    Reason::NotOnWhatsapp,
];

impl Handler for rpc::MessagesDownload {
    async fn handle(cx: &Arc<Context>, request: v1::DownloadRequest) -> Result<v1::DownloadAnswer> {
        let mut items = Vec::new();
        for (place, mut item) in cx.read(|reader| select(reader, &request))? {
            if !request.list && item.error.is_none() {
                match fetch(cx, place).await {
                    Ok(file) => stream(cx, file).await?,
                    Err(error) if error.is_any(OF_ONE_FILE) => {
                        item.error = Some(error.failure().clone())
                    }
                    Err(error) => return Err(error),
                }
                cx.emit(&v1::DownloadAnswer { ended: Some(item.clone()), ..Default::default() })
                    .await;
            }
            items.push(item);
        }
        let page =
            v1::Page { limit: items.len().try_into().unwrap_or(u32::MAX), ..Default::default() };
        Ok(v1::DownloadAnswer { items, page: Some(page), ..Default::default() })
    }
}

pub fn select(
    reader: &Reader<'_>,
    request: &v1::DownloadRequest,
) -> TxResult<Vec<(Place, v1::Download)>> {
    let chat = chat_or_status(reader, &request.chat)?;
    let mut found = Vec::new();
    for id in &request.id {
        let (place, row) = reader.find(&chat, id)?;
        let error = no_file(&row);
        found.push(describe(reader, place, row)?.ok_or(error)?);
    }
    if request.id.is_empty() {
        let kinds: Vec<_> = request.kind().collect();
        let since = request.since.map_or(0, |time| key_time(time.seconds));
        for entry in reader.rows((chat.no, since, 0)..=(chat.no, u32::MAX, u32::MAX))? {
            let (place, row) = entry?;
            if row.content.has_file_of(&kinds) {
                found.extend(describe(reader, place, row)?);
            }
        }
    }
    Ok(found)
}

pub fn chat_or_status(reader: &Reader<'_>, named: &str) -> TxResult<Rc<Party>> {
    let is_status = named == ChatId::status().as_str() && reader.reads(STATUS);
    if is_status { reader.party(STATUS) } else { reader.resolve_chat(named) }
}

fn describe(
    reader: &Reader<'_>,
    place: Place,
    row: Row,
) -> TxResult<Option<(Place, v1::Download)>> {
    let sha256 = match (&row.kept, MediaPointer::of(&row.content)) {
        (Some(kept), _) => hex::encode(&kept.sha256),
        (None, Some(file)) => hex::encode(file.sha256()),
        (None, None) => return Ok(None),
    };
    // A sender chooses the id, and can take another message's or one that no argument can spell.
    let id = row.id.trim();
    let named = reader.rows_with_id(place.chat, id)?.first().map(|(found, _)| *found);
    let unnamed = (id.is_empty() || named != Some(place)).then(|| {
        let problem = "The message has no id of its own to fetch its file by. Use the phone.";
        Error::new(Reason::NoFile, problem).failure().clone()
    });
    let mut shown = reader.message(place, row)?;
    let download = v1::Download {
        attachment: shown.attachments.pop(),
        message_id: shown.id,
        chat_id: shown.chat_id,
        timestamp: shown.timestamp,
        chat_title: shown.chat_title,
        sender_name: shown.sender_name,
        sha256,
        error: unnamed,
        ..Default::default()
    };
    Ok(Some((place, download)))
}

fn no_file(row: &Row) -> Error {
    let why = match row.content.kind() {
        _ if row.deleted => "was deleted",
        _ if row.content.file.is_some() => {
            "was imported without its file. `store import` takes a zip, or --media"
        }
        MessageKind::ViewOnce => "opens once, and on the phone only",
        _ => "has no file. `messages download --all --list` shows those that have one",
    };
    Error::new(Reason::NoFile, format!("The message {} {why}.", quoted(&row.id)))
}

/// The kept copy, or else WhatsApp's.
pub async fn fetch(cx: &Arc<Context>, place: Place) -> Result<File> {
    let message = cx.look(|reader| {
        reader.row(place)?.map(|row| StoredMessage::load(reader, place, row)).transpose()
    })?;
    let gone = || Error::new(Reason::NoFile, "The message was deleted a moment ago.");
    let message = message.filter(|message| !message.row.deleted).ok_or_else(gone)?;
    if let Some(kept) = &message.row.kept
        && let Some(file) = cx.open_file(kept, &mut |_| cx.deadline.check())?
    {
        return Ok(file);
    }
    let file = MediaPointer::of(&message.row.content).ok_or_else(|| {
        let problem = "The kept file is gone or damaged, and WhatsApp has none. Import it again.";
        Error::new(Reason::NoFile, problem)
    })?;
    let mut content = cx.session().await?.download(&cx.transfer(), &message, file).await?;
    if message.row.kept.is_some() {
        cx.replace_file(&content)?;
        content.rewind().map_err(Error::bug)?;
    }
    Ok(content)
}

async fn stream(cx: &Context, file: File) -> Result<()> {
    while let Some(chunk) = next_chunk(&file)? {
        cx.emit(&v1::DownloadAnswer { chunk, ..Default::default() }).await;
    }
    Ok(())
}

/// As much of a file as goes into one frame. `None` at its end.
pub fn next_chunk(file: &File) -> Result<Option<Vec<u8>>> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
    let read = block_in_place(|| file.take(CHUNK_BYTES).read_to_end(&mut chunk));
    let count = read.map_err(|cause| disk_failing("A file of the profile".as_ref(), &cause))?;
    Ok((count > 0).then_some(chunk))
}
