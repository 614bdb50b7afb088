//! `store status`, `check`, `prune`, `rebuild`, `compact` and `reset-journal`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use tokio::task::{block_in_place, spawn_blocking};
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, IndexState};
use wa_proto::{Rpc, Time, rpc};
use wad_archive::search::Task;
use wad_archive::spool::free_bytes;
use wad_archive::store::disk;
use wad_archive::tables::key_time;
use wad_archive::upkeep::Pruning;
use wad_profile::{Context, Profile, drafts};

use super::{Stage, index, tidy_files};
use crate::Handler;

impl Handler for rpc::StoreStatus {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::StoreStatusAnswer> {
        let profile = cx.whole_profile()?;
        // Like a search, it waits a little for an index that is only just behind.
        if profile.search.view().rebuilding.is_none() {
            profile.search.read(cx.deadline.time_left(), |_| Ok(())).await?;
        }
        let view = profile.search.view();
        let status = profile.archive.read(|reader| {
            let chats = reader.chats(None, usize::MAX, |_| true)?;
            let oldest = chats.iter().map(|(_, chat)| reader.oldest_time(chat.no));
            let oldest = oldest.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().min();
            let newest = chats.iter().filter_map(|(_, chat)| chat.chat.last_at).max();
            let state = match view.revision {
                _ if view.holds(reader.revision()?) => IndexState::Ready,
                Some(_) => IndexState::Behind,
                None => IndexState::Rebuilding,
            };
            Ok(v1::StoreStatus {
                path: profile.folder.display().to_string(),
                messages: reader.message_count()?,
                chats: chats.len() as u64,
                oldest_at: oldest.map(|time| Time::from_seconds(time.into())),
                newest_at: newest.map(|time| Time::from_seconds(time.into())),
                index: state.into(),
                indexed: view.messages(),
                archive_bytes: allocated(profile.archive.store().path()),
                index_bytes: allocated(profile.search.folder()),
                total_bytes: allocated(&profile.folder),
                free_bytes: free_bytes(&profile.folder)?,
                files: reader.kept_count()?,
                files_bytes: reader.header()?.kept_bytes,
            })
        })?;
        Ok(v1::StoreStatusAnswer { item: Some(status), notes: None })
    }
}

impl Handler for rpc::StoreCheck {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::StoreCheckAnswer> {
        let messages = check_archive(cx).await?;
        cx.whole_profile()?.outbox.store().verify()?;
        let files_lost = Some(check_files(cx)?).filter(|count| *count > 0);
        let index_rebuilt = index(cx, Task::Verify).await?;
        Ok(v1::StoreCheckAnswer {
            item: Some(v1::StoreCheck { ok: true, messages, index_rebuilt, files_lost }),
            notes: None,
        })
    }
}

/// Returns how many kept files are gone or damaged.
fn check_files(cx: &Context) -> Result<u64> {
    let archive = &cx.whole_profile()?.archive;
    let (files, bytes) =
        archive.read(|reader| Ok((reader.kept_files()?, reader.header()?.kept_bytes)))?;
    let mut stage = Stage::new(cx, "Checking the files", Some(bytes)).in_bytes();
    let mut lost = 0;
    for sha256 in files.keys() {
        let file = block_in_place(|| archive.open_file(sha256, &mut |bytes| stage.advance(bytes)))?;
        lost += u64::from(file.is_none());
    }
    if lost > 0 {
        cx.suggest(cx.step(rpc::StoreFetchFiles, &[], "To fetch the lost files again"));
    }
    Ok(lost)
}

async fn check_archive(cx: &Context) -> Result<u64> {
    let profile = cx.whole_profile()?;
    let total = profile.archive.read(|reader| reader.row_count())?;
    let archive = Arc::clone(&profile.archive);
    let pages =
        async { spawn_blocking(move || archive.store().verify()).await.map_err(Error::bug)? };
    Stage::new(cx, "Checking pages", None).during(pages, || None).await?;
    let mut stage = Stage::new(cx, "Checking messages", Some(total));
    profile
        .archive
        .read(|reader| reader.check(&mut stage.report()).and_then(|()| reader.message_count()))
}

impl Handler for rpc::StorePrune {
    async fn handle(cx: &Arc<Context>, request: v1::PruneRequest) -> Result<v1::PruneAnswer> {
        let archive = &cx.whole_profile()?.archive;
        let before = request.older_than.unwrap_or_default();
        if before.timestamp() > jiff::Timestamp::now() {
            let message = "--older-than is in the future, which would remove every message. If that is \
                           meant, give 0s.";
            return Err(Error::new(Reason::InvalidValue, message).detail("argument", "older_than"));
        }
        let chat = match &request.chat {
            Some(chat) => Some(archive.read(|reader| reader.resolve_chat(chat))?.no),
            None => None,
        };
        let pruning = Pruning {
            chat,
            before: key_time(before.seconds_up()),
            keep_starred: request.keep_starred,
        };
        let removed = archive.prune(&pruning, &mut Stage::new(cx, "Pruning", None).report())?;
        index(cx, Task::Purge).await?;
        if removed > 0 {
            cx.suggest(cx.step(rpc::StoreCompact, &[], "To erase their remains and free the disk"));
        }
        let messages = archive.read(|reader| reader.message_count())?;
        Ok(v1::PruneAnswer { item: Some(v1::Pruned { removed, messages }), notes: None })
    }
}

impl Handler for rpc::StoreRebuild {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::RebuildAnswer> {
        index(cx, Task::Rebuild).await?;
        let indexed = cx.whole_profile()?.search.view().messages();
        Ok(v1::RebuildAnswer { item: Some(v1::Rebuilt { indexed }), notes: None })
    }
}

impl Handler for rpc::StoreCompact {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::CompactAnswer> {
        let profile = cx.whole_profile()?;
        let size = |profile: &Profile| {
            allocated(profile.archive.store().path()) + allocated(profile.search.folder())
        };
        let before_bytes = size(&profile);
        let total = profile.archive.read(|reader| reader.row_count())?;
        // The copy would get fresh checksums, and hide any damage.
        profile.archive.store().verify()?;
        index(cx, Task::Purge).await?;
        tidy_files(cx, false)?;
        let mut stage = Stage::new(cx, "Compacting", Some(total)).writing();
        profile.archive.compact(&mut stage.report())?;
        Ok(v1::CompactAnswer {
            item: Some(v1::Compacted { before_bytes, after_bytes: size(&profile) }),
            notes: None,
        })
    }
}

impl Handler for rpc::StoreResetJournal {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::JournalResetAnswer> {
        cx.require(rpc::RecipientsClear::command())?;
        cx.require(rpc::FloodClear::command())?;
        let profile = cx.whole_profile()?;
        let kept = profile.outbox.reset()?.display().to_string();
        // The messages that waited can still be read there.
        let waiting = profile.folder.join(crate::outbox::FOLDER);
        if waiting.exists() {
            disk::rename(&waiting, &disk::damaged_name(&waiting))?;
        }
        drafts::recover(&profile.outbox, &profile.archive)?;
        profile.keep_feed_for_cursors()?;
        cx.suggest(cx.step(
            rpc::RecipientsAdd,
            &["CHAT"],
            "The recipient list is off. To turn it on",
        ));
        Ok(v1::JournalResetAnswer { item: Some(v1::JournalReset { kept }), notes: None })
    }
}

/// The blocks of a file, or of all in a folder. redb's file is longer than that, and sparse.
fn allocated(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(about) if about.is_dir() => fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| allocated(&entry.path()))
            .sum(),
        about => about.map_or(0, |about| about.blocks() * 512),
    }
}
