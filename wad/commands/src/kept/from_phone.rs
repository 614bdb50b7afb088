//! Keeps the files that a caller has found in a phone's Media folder.

use std::sync::Arc;

use tokio::task::block_in_place;
use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_archive::Reader;
use wad_archive::ids::ChatId;
use wad_archive::records::Row;
use wad_archive::spool::check_room;
use wad_archive::store::TxResult;
use wad_archive::tables::Place;
use wad_profile::Context;

use super::FILES_PER_COMMIT;
use crate::Handler;
use crate::stage::Stage;

const LONG_COPY_BYTES: u64 = 64 << 20;

impl Handler for rpc::StoreKeepFiles {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::KeepFilesRequest,
    ) -> Result<v1::KeepFilesAnswer> {
        if request.files.len() > FILES_PER_COMMIT {
            let message = format!("One call takes {FILES_PER_COMMIT} files. Make several.");
            return Err(
                Error::new(Reason::InputTooLarge, message).detail("limit", FILES_PER_COMMIT)
            );
        }
        let profile = cx.whole_profile()?;
        let uploads = request.files.iter().map(|file| profile.spool.take(&file.token));
        let uploads = uploads.collect::<Result<Vec<_>>>()?;
        let min_free_megabytes = cx.limits().min_free_megabytes;
        let mut item = v1::ImportedFiles::default();
        let mut batch = Vec::new();
        for (file, upload) in request.files.iter().zip(uploads) {
            // A phone uses a name again after it was set up anew.
            if file.sha256.as_ref().is_some_and(|sha256| *sha256 != upload.token) {
                item.different += 1;
            } else if let Some((place, _)) =
                profile.archive.read(|reader| place_of(reader, file))?
            {
                check_room(&profile.folder, min_free_megabytes, upload.size)?;
                // The caller has a bar of its own, so progress is reported only for a long copy.
                let mut stage = (upload.size > LONG_COPY_BYTES)
                    .then(|| Stage::new(cx, "Keeping a file", Some(upload.size)).in_bytes());
                let mut pulse = |bytes| stage.as_mut().map_or(Ok(()), |stage| stage.advance(bytes));
                let held = block_in_place(|| profile.archive.add_file(upload.file, &mut pulse))?;
                batch.push((place, held));
            }
        }
        item.kept = block_in_place(|| profile.archive.keep_files(&batch))?;
        Ok(v1::KeepFilesAnswer { item: Some(item), notes: None })
    }
}

/// The message that the file belongs to, unless that is gone, or shares its id with another file's.
pub fn place_of(reader: &Reader<'_>, file: &v1::WantedFile) -> TxResult<Option<(Place, Row)>> {
    let Some(chat) = reader.party_of(&ChatId::stored(&file.chat_id))? else { return Ok(None) };
    let mut rows = reader.rows_with_id(chat.no, &file.message_id)?;
    rows.retain(|(_, row)| row.content.file.is_some());
    Ok(if rows.len() == 1 { rows.pop() } else { None })
}
