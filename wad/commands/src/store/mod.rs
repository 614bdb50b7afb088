//! Owning the archive: its upkeep, and what goes into and out of it.

mod backup;
mod export;
mod import;
mod output;
mod phone_backup;
mod upkeep;

use wa_common::Result;
use wad_archive::records::Content;
use wad_archive::search::Task;
use wad_engine::MediaPointer;
use wad_profile::Context;

use crate::stage::Stage;

/// Has the search index do `task`. Returns whether it was built anew.
async fn index(cx: &Context, task: Task) -> Result<bool> {
    let search = &cx.whole_profile()?.search;
    Stage::new(cx, "Indexing", None).during(search.order(task), || search.view().rebuilding).await
}

/// Brings the rows and the kept files to agree. `rescue` sets aside those that have no message.
fn tidy_files(cx: &Context, rescue: bool) -> Result<()> {
    let sha256_of = |content: &Content| Some(MediaPointer::of(content)?.sha256().to_vec());
    let mut stage = Stage::new(cx, "Tidying the files", None);
    cx.whole_profile()?.archive.tidy_files(sha256_of, rescue, &mut stage.report())
}
