//! `store backup` and `store restore`.

use std::io::{self, Seek};
use std::sync::Arc;

use tokio::task::block_in_place;
use wa_common::{Error, Reason, Result, details};
use wa_proto::{rpc, v1};
use wad_archive::backup::{Staged, keep_damaged};
use wad_archive::search::Task;
use wad_archive::store::TxResult;
use wad_archive::store::disk::disk_error;
use wad_archive::{Reader, backup_files};
use wad_profile::{ARCHIVE_FILE, Context};

use super::output::Output;
use super::{Stage, index, tidy_files};
use crate::Handler;

impl Handler for rpc::StoreBackup {
    async fn handle(cx: &Arc<Context>, request: v1::BackupRequest) -> Result<v1::ExportAnswer> {
        let profile = cx.whole_profile()?;
        let failed = |cause: io::Error| disk_error(&profile.folder, &cause);
        // A copy of a damaged archive would pass for a good one.
        profile.archive.store().verify()?;
        // The snapshot goes to disk first, since the archive grows for as long as one is open.
        let mut file = profile.spool.scratch()?;
        let total = cx.read(|reader| reader.row_count())?;
        let mut stage = Stage::new(cx, "Backing up", Some(total)).writing();
        let messages = profile.archive.back_up(&file, &mut stage.report())?;

        let mut output = Output::plain(cx);
        let size = file.stream_position().map_err(failed)?;
        file.rewind().map_err(failed)?;
        let mut stage = Stage::new(cx, "Saving", Some(size)).in_bytes();
        output.copy(file, &mut |bytes| stage.advance(bytes)).await?;
        let files =
            if request.with_files { Some(send_files(cx, &mut output).await?) } else { None };
        output.write(vec![backup_files::END]).await?;
        let item = v1::SavedArchive { messages, files, bytes: output.finish().await?, path: None };
        Ok(v1::ExportAnswer { item: Some(item), ..Default::default() })
    }
}

/// Returns how many they were.
async fn send_files(cx: &Context, output: &mut Output<'_>) -> Result<u64> {
    let archive = &cx.whole_profile()?.archive;
    let (files, bytes) =
        archive.read(|reader| Ok((reader.kept_files()?, reader.header()?.kept_bytes)))?;
    let mut stage = Stage::new(cx, "Saving the files", Some(bytes)).in_bytes();
    let mut count = 0;
    for sha256 in files.keys() {
        let Some(file) = block_in_place(|| archive.open_file(sha256, &mut stage.pulse()))? else {
            let why = "Some kept files are gone or damaged, and are not in the backup.";
            cx.missing(
                "item.files",
                why,
                Some(cx.step(rpc::StoreFetchFiles, &[], "To fetch them again")),
            );
            continue;
        };
        let size = file.metadata().map_err(Error::bug)?.len();
        output.write(backup_files::heading(sha256, size)).await?;
        output.copy(file, &mut |bytes| stage.advance(bytes)).await?;
        count += 1;
    }
    Ok(count)
}

impl Handler for rpc::StoreRestore {
    async fn handle(cx: &Arc<Context>, request: v1::RestoreRequest) -> Result<v1::RestoreAnswer> {
        let file = cx.spool()?.take(&request.file)?.file;
        let target = cx.folder()?.join(ARCHIVE_FILE);
        let mut stage = Stage::new(cx, "Checking the backup", None).writing();
        let (backup, files) =
            block_in_place(|| Staged::from_backup(file, &target, &mut |rows| stage.advance(rows)))?;
        let (mut restored, owner) =
            backup.read(|reader| Ok((reader.message_count()?, account_ids(reader)?)))?;

        let is_damaged = |error: &Error| {
            error.is(Reason::StoreDamaged)
                && error.get(details::STORE_PATH).as_deref() == target.to_str()
        };
        let mut was_damaged = false;
        match cx.whole_profile() {
            Err(error) if is_damaged(&error) && request.merge => {
                let message = "The archive cannot be opened, so nothing can be merged into it. Repeat \
                               this without --merge; the damaged file is kept.";
                return Err(Error::new(Reason::StoreDamaged, message).caused_by(error));
            }
            Err(error) if is_damaged(&error) => {
                backup.rescue(&target)?;
                was_damaged = true;
            }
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
                        Err(error) if error.is(Reason::StoreDamaged) => {
                            keep_damaged(&target)?;
                            was_damaged = true;
                        }
                        Err(error) => return Err(error),
                    }
                    archive.replace_with(backup)?;
                }
                archive.retry_set_aside()?;
            }
        }
        let archive = &cx.whole_profile()?.archive;
        let rest = async {
            let mut stage = Stage::new(cx, "Restoring the files", None).writing().in_bytes();
            block_in_place(|| files.store(archive, &mut |bytes| stage.advance(bytes)))?;
            tidy_files(cx, was_damaged)?;
            index(cx, Task::CatchUp).await
        };
        rest.await.map_err(|error| error.detail("restored", restored))?;
        let (messages, files) =
            archive.read(|reader| Ok((reader.message_count()?, reader.kept_count()?)))?;
        Ok(v1::RestoreAnswer {
            item: Some(v1::Restored { restored, messages, files }),
            notes: None,
        })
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
