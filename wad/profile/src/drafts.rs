//! The journal holds no text, so a message waits in the archive as a draft from just before it
//! leaves until its fate is known.

use wa_common::Result;
use wa_proto::v1::Outcome;
use wad_archive::Archive;
use wad_archive::facts::{Fact, Source};
use wad_archive::ids::MessageId;
use wad_outbox::{Operation, Outbox};

/// Queues a draft as a message of its chat, with the server's time if that is known.
pub fn publish(archive: &Archive, id: &MessageId, time: Option<i64>) -> Result<()> {
    if let Some(draft) = archive.read(|reader| reader.draft(id))? {
        let mut facts = wad_engine::facts_of_draft(id, &draft, time.unwrap_or(draft.at));
        facts.push(Fact::Draft { id: id.clone(), draft: None });
        archive.submit(Source::Live, facts);
    }
    Ok(())
}

/// Publishes or forgets a draft, if its operation's outcome allows that.
pub fn resolve(archive: &Archive, id: &MessageId, of: Option<&Operation>) -> Result<()> {
    match of.map(Operation::outcome) {
        Some(Outcome::Sent) => publish(archive, id, None)?,
        Some(Outcome::OutcomeUnknown | Outcome::Reserved) => {}
        _ => {
            archive.submit(Source::Live, vec![Fact::Draft { id: id.clone(), draft: None }]);
        }
    }
    Ok(())
}

/// Deals with the drafts that a crash or a failed write left behind.
pub fn recover(outbox: &Outbox, archive: &Archive) -> Result<()> {
    for (id, _) in archive.read(|reader| reader.drafts())? {
        let Some(operation) = outbox.operation_of(&id)? else {
            resolve(archive, &id, None)?;
            continue;
        };
        // An attempt that is under way looks after its own draft.
        if let Some(_claim) = outbox.try_claim(&operation.id) {
            resolve(archive, &id, outbox.operation(&operation.id)?.as_ref())?;
        }
    }
    Ok(())
}
