//! `store fetch-files`.

use std::cmp::Reverse;
use std::ops::Bound;
use std::sync::Arc;

use wa_common::{Reason, Result};
use wa_proto::v1::FileKind;
use wa_proto::{Rpc, rpc, v1};
use wad_archive::tables::{Place, STATUS, key_time};
use wad_engine::Transfer;
use wad_profile::Context;

use super::{Plan, is_kept};
use crate::download::{OF_ONE_FILE, chat_or_status};
use crate::stage::Stage;
use crate::{Handler, tally};

/// How many rows are read from one snapshot.
const BATCH: usize = 4096;

impl Handler for rpc::StoreFetchFiles {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::FetchFilesRequest,
    ) -> Result<v1::FetchFilesAnswer> {
        cx.require(rpc::MessagesDownload::command())?;
        let places = unkept(cx, &request)?;
        let mut item = v1::FetchedFiles::default();
        let fetched = fetch(cx, places, &mut item).await;
        fetched.map_err(|error| error.detail("fetched", item.fetched))?;
        if item.no_room > 0 {
            let words = ["keep_files_total_megabytes", "NUMBER"];
            cx.suggest(cx.step(rpc::ConfigSet, &words, "To make room for more"));
        }
        Ok(v1::FetchFilesAnswer { item: Some(item), notes: None })
    }
}

/// Newest first, since those are the ones that WhatsApp still has.
fn unkept(cx: &Context, request: &v1::FetchFilesRequest) -> Result<Vec<Place>> {
    let profile = cx.whole_profile()?;
    let mut kinds: Vec<FileKind> = request.kind().collect();
    if kinds.is_empty() {
        kinds.clone_from(&cx.limits().keep_files.kinds);
    }
    let since = request.since.map_or(0, |time| key_time(time.seconds));
    let chats: Vec<_> = cx.look(|reader| match &request.chat {
        Some(chat) => Ok(vec![chat_or_status(reader, chat)?.no]),
        None => {
            let chats = reader.chats(None, usize::MAX, |_| true)?;
            Ok(chats.iter().map(|(_, chat)| chat.no).chain([STATUS]).collect())
        }
    })?;
    let mut stage = Stage::new(cx, "Looking for files", None);
    let mut places = Vec::new();
    for chat in chats {
        let mut start = Bound::Included((chat, since, 0));
        let end = Bound::Included((chat, u32::MAX, u32::MAX));
        loop {
            let rows: Vec<_> =
                cx.look(|reader| reader.rows((start, end))?.take(BATCH).collect())?;
            let Some((last, _)) = rows.last() else { break };
            start = Bound::Excluded(last.key());
            stage.advance(rows.len() as u64)?;
            for (place, row) in rows {
                if row.content.has_file_of(&kinds) && !is_kept(&profile, &row) {
                    places.push(place);
                }
            }
        }
    }
    places.sort_by_key(|place| Reverse((place.time, place.seq)));
    Ok(places)
}

async fn fetch(cx: &Arc<Context>, places: Vec<Place>, item: &mut v1::FetchedFiles) -> Result<()> {
    let profile = cx.whole_profile()?;
    let mut stage = Stage::new(cx, "Fetching files", Some(places.len() as u64));
    // The bar counts files, and goes on through each.
    let transfer = Transfer { deadline: cx.deadline.of_transfer(), progress: Box::new(|_| {}) };
    for place in places {
        match Plan::of(&profile, place, &cx.limits().keep_files)? {
            Plan::Nothing => tally::count(&mut item.failed, Reason::NoFile.id()),
            Plan::TooLarge => item.too_large += 1,
            Plan::NoRoom => item.no_room += 1,
            Plan::Fetch(fetch) => {
                let work = async {
                    cx.pace().await?;
                    fetch.run(&profile, &cx.session().await?, &transfer).await
                };
                match stage.beside(work).await {
                    Ok(Some(size)) => {
                        item.fetched += 1;
                        item.bytes += size;
                    }
                    Ok(None) => {}
                    Err(error) if error.is_any(OF_ONE_FILE) => {
                        tally::count(&mut item.failed, error.reason())
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        stage.advance(1)?;
    }
    Ok(())
}
