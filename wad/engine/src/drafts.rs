//! Makes a message of ours part of its chat.

use wa_common::Result;
use wad_archive::Archive;
use wad_archive::facts::{Fact, Source};
use wad_archive::ids::MessageId;

use super::decode::facts_of_draft;

/// Queues a draft as a message of its chat, with the server's time if that is known.
pub fn publish_draft(archive: &Archive, id: &MessageId, time: Option<i64>) -> Result<()> {
    if let Some(draft) = archive.read(|reader| reader.draft(id))? {
        let mut facts = facts_of_draft(id, &draft, time.unwrap_or(draft.at));
        facts.push(Fact::Draft { id: id.clone(), draft: None });
        archive.submit(Source::Live, facts);
    }
    Ok(())
}
