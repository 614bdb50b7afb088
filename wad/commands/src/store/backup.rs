//! `store backup` and `store restore`.

use std::io::{self, BufReader, Read, Seek};
use std::sync::Arc;

use tokio::task::block_in_place;
use wa_common::{Error, Reason, Result, details};
use wa_proto::{rpc, v1};
use wad_archive::Reader;
use wad_archive::backup::{Staged, keep_damaged};
use wad_archive::search::Task;
use wad_archive::store::TxResult;
use wad_archive::store::disk::disk_error;
use wad_profile::{ARCHIVE_FILE, Context};

use super::export::send;
use super::{Stage, index};
use crate::Handler;

const CHUNK_BYTES: u64 = 256 << 10;

impl Handler for rpc::StoreBackup {
    async fn handle(cx: &Arc<Context>, _: v1::BackupRequest) -> Result<v1::ExportAnswer> {
        let profile = cx.whole_profile()?;
        let failed = |cause: io::Error| disk_error(&profile.folder, &cause);
        // A copy of a damaged archive would pass for a good one.
        profile.archive.store().verify()?;
        // The snapshot goes to disk first, since the archive grows for as long as one is open.
        let mut file = profile.spool.scratch()?;
        let total = cx.read(|reader| reader.row_count())?;
        let mut stage = Stage::new(cx, "Backing up", Some(total)).writing();
        let messages = profile.archive.back_up(&file, &mut stage.report())?;

        let mut saved = v1::SavedArchive { messages, ..Default::default() };
        let mut stage = Stage::new(cx, "Saving", Some(file.stream_position().map_err(failed)?));
        stage.progress.bytes = true;
        file.rewind().map_err(failed)?;
        loop {
            let mut chunk = Vec::new();
            match block_in_place(|| (&file).take(CHUNK_BYTES).read_to_end(&mut chunk))
                .map_err(failed)?
            {
                0 => return Ok(v1::ExportAnswer { item: Some(saved), ..Default::default() }),
                count => stage.advance(count as u64)?,
            }
            send(cx, &mut saved, chunk).await;
        }
    }
}

impl Handler for rpc::StoreRestore {
    async fn handle(cx: &Arc<Context>, request: v1::RestoreRequest) -> Result<v1::RestoreAnswer> {
        let file = BufReader::new(cx.spool()?.take(&request.file)?.file);
        let target = cx.folder()?.join(ARCHIVE_FILE);
        let mut stage = Stage::new(cx, "Checking the backup", None).writing();
        let backup = Staged::from_backup(file, &target, &mut stage.report())?;
        let (mut restored, owner) =
            backup.read(|reader| Ok((reader.message_count()?, account_ids(reader)?)))?;

        let is_damaged = |error: &Error| {
            error.is(Reason::StoreDamaged)
                && error.get(details::STORE_PATH).as_deref() == target.to_str()
        };
        match cx.whole_profile() {
            Err(error) if is_damaged(&error) && request.merge => {
                let message = "The archive cannot be opened, so nothing can be merged into it. Repeat \
                               this without --merge; the damaged file is kept.";
                return Err(Error::new(Reason::StoreDamaged, message).caused_by(error));
            }
            Err(error) if is_damaged(&error) => backup.rescue(&target)?,
            profile => {
                let archive = &profile?.archive;
                match archive.read(account_ids) {
                    Err(error) if is_damaged(&error) => {}
                    own => check_owner(&own?, &owner)?,
                }
                if request.merge {
                    let mut stage = Stage::new(cx, "Merging", Some(restored)).writing();
                    restored = archive.merge(&backup, &mut stage.report())?;
                } else {
                    let mut stage = Stage::new(cx, "Checking the archive", None).writing();
                    let checked = archive
                        .store()
                        .verify()
                        .and_then(|()| archive.read(|reader| reader.check(&mut stage.report())));
                    match checked {
                        Ok(()) => {}
                        Err(error) if error.is(Reason::StoreDamaged) => keep_damaged(&target)?,
                        Err(error) => return Err(error),
                    }
                    archive.replace_with(backup)?;
                }
                archive.retry_set_aside()?;
            }
        }
        index(cx, Task::CatchUp).await.map_err(|error| error.detail("restored", restored))?;
        let messages = cx.whole_profile()?.archive.read(|reader| reader.message_count())?;
        Ok(v1::RestoreAnswer { item: Some(v1::Restored { restored, messages }), notes: None })
    }
}

fn account_ids(reader: &Reader<'_>) -> TxResult<Vec<String>> {
    Ok(reader
        .account()?
        .iter()
        .flat_map(|me| me.phone_id.iter().chain([&me.id]).cloned())
        .collect())
}

fn check_owner(own: &[String], backup: &[String]) -> Result<()> {
    let Some(other) =
        backup.first().filter(|_| !own.is_empty() && !own.iter().any(|id| backup.contains(id)))
    else {
        return Ok(());
    };
    let message = format!(
        "The backup is of the account {other}, and this profile is not. Restore it into that account's profile."
    );
    Err(Error::new(Reason::OtherAccount, message))
}
