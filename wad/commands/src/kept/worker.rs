//! Downloads the files that `keep_files` asks for, as they arrive.

use wa_common::Result;
use wa_common::settings::ProfileSettings;
use wa_proto::v1::ChangeKind;
use wa_proto::{Rpc, rpc};
use wad_archive::records::{Change, Row};
use wad_archive::tables::Place;
use wad_engine::Transfer;
use wad_profile::Profile;
use wad_runtime::Supervision;

use super::Plan;
use crate::feed::file_worker::{FileTask, turn_to_download};

pub struct Keeper;

impl FileTask for Keeper {
    const NAME: &str = "files";

    fn is_on(&self, settings: &ProfileSettings) -> bool {
        !settings.keep_files.kinds.is_empty()
    }

    fn wants(&self, settings: &ProfileSettings, change: &Change, row: &Row) -> bool {
        // An update may bring a sharper copy.
        matches!(change.kind(), ChangeKind::Message | ChangeKind::Update)
            && row.content.has_file_of(&settings.keep_files.kinds)
    }

    async fn run(&self, profile: &Profile, place: Place, supervision: &Supervision) -> Result<()> {
        let caps = profile.settings()?.keep_files;
        let Plan::Fetch(fetch) = Plan::of(profile, place, &caps)? else { return Ok(()) };
        profile.permit(rpc::MessagesDownload::command())?;
        let session = turn_to_download(profile, supervision).await?;
        fetch.run(profile, &session, &Transfer::unwatched()).await?;
        Ok(())
    }
}
