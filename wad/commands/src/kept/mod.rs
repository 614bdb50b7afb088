//! Gets the files of messages onto this machine: as they arrive, on demand, or from a phone's folder.

mod fetch;
mod from_phone;
mod worker;

pub use from_phone::place_of;
use tokio::task::block_in_place;
use wa_common::settings::KeepFiles;
use wa_common::{Error, Result};
use wad_archive::records::Row;
use wad_archive::spool::check_room;
use wad_archive::tables::Place;
use wad_engine::{MediaPointer, Session, StoredMessage, Transfer};
use wad_profile::Profile;
pub use worker::Keeper;

pub const FILES_PER_COMMIT: usize = 100;

/// What there is to do about a message's file.
enum Plan {
    Fetch(Box<Fetch>),
    /// It is kept, or the message has none that can be fetched.
    Nothing,
    TooLarge,
    NoRoom,
}

struct Fetch {
    place: Place,
    message: StoredMessage,
    file: MediaPointer,
}

/// A copy that was kept before a sharper one came does not count. It stays until that is kept.
fn is_kept(profile: &Profile, row: &Row) -> bool {
    let has_sharper = row.content.file.as_ref().is_some_and(|file| file.carrier.is_some());
    let is_outdated = || {
        let wanted = MediaPointer::of(&row.content);
        wanted.zip(row.kept.as_ref()).is_some_and(|(wanted, kept)| wanted.sha256() != kept.sha256)
    };
    profile.archive.has_file(row) && !(has_sharper && is_outdated())
}

impl Plan {
    fn of(profile: &Profile, place: Place, caps: &KeepFiles) -> Result<Self> {
        profile.archive.read(|reader| {
            let row = reader.row(place)?.filter(|row| !is_kept(profile, row));
            let Some(row) = row else { return Ok(Self::Nothing) };
            let Some(file) = MediaPointer::of(&row.content) else { return Ok(Self::Nothing) };
            let size = row.content.file.as_ref().and_then(|file| file.size).unwrap_or(1);
            let mut room = caps.total_bytes().saturating_sub(reader.header()?.kept_bytes);
            // It takes no room then. It is fetched all the same, since a sender can name any hash.
            if profile.archive.has_content(file.sha256()) {
                room = u64::MAX;
            }
            if size > caps.max_bytes() {
                return Ok(Self::TooLarge);
            }
            if size > room {
                return Ok(Self::NoRoom);
            }
            let file = file.at_most(caps.max_bytes().min(room));
            let message = StoredMessage::load(reader, place, row)?;
            Ok(Self::Fetch(Box::new(Fetch { place, message, file })))
        })
    }
}

impl Fetch {
    /// Returns the file's size, or `None` if its message went meanwhile.
    async fn run(
        self,
        profile: &Profile,
        session: &Session,
        transfer: &Transfer,
    ) -> Result<Option<u64>> {
        let content = session.download(transfer, &self.message, self.file).await?;
        let size = content.metadata().map_err(Error::bug)?.len();
        check_room(&profile.folder, profile.settings()?.min_free_megabytes, size)?;
        block_in_place(|| {
            let held = profile.archive.add_file(content, &mut |_| Ok(()))?;
            let count = profile.archive.keep_files(&[(self.place, held)])?;
            Ok((count > 0).then_some(size))
        })
    }
}
