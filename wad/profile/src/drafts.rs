//! The journal holds no text, so a message waits in the archive as a draft from just before it
//! leaves until its fate is known.

use wa_common::Result;
use wa_proto::v1::Outcome;
use wad_archive::Archive;
use wad_archive::facts::{Fact, Source};
use wad_archive::ids::MessageId;
use wad_engine::publish_draft;
use wad_outbox::{Operation, Outbox};
use wad_runtime::clock::now_ms;

/// Publishes or forgets the drafts of a write, if its outcome allows that.
pub fn resolve(archive: &Archive, id: &MessageId, of: Option<&Operation>) -> Result<()> {
    let outcome = of.map(Operation::outcome);
    if matches!(outcome, Some(Outcome::OutcomeUnknown | Outcome::Reserved)) {
        return Ok(());
    }
    for id in archive.read(|reader| reader.drafts_before(id))?.into_iter().chain([id.clone()]) {
        if outcome == Some(Outcome::Sent) {
            publish_draft(archive, &id, None)?;
        } else {
            archive.submit(Source::Live, vec![Fact::Draft { id, draft: None }]);
        }
    }
    Ok(())
}

/// For an ack or a receipt that no operation waits for. It may be that of one of several files.
pub fn confirm_part(archive: &Archive, id: &MessageId) -> Result<()> {
    if archive.read(|reader| reader.draft(id))?.is_some_and(|draft| draft.precedes.is_some()) {
        publish_draft(archive, id, None)?;
    }
    Ok(())
}

/// A receipt can overtake its ack. While several files are leaving, it is then dated now: by its
/// draft's time, the file would stand before those that went ahead of it.
pub fn keep_in_order(outbox: &Outbox, archive: &Archive, id: &MessageId) -> Result<()> {
    let Some(draft) = archive.read(|reader| reader.draft(id))? else { return Ok(()) };
    let last = draft.precedes.as_deref().map_or_else(|| id.clone(), MessageId::new);
    if outbox.operation_of(&last)?.is_some_and(|it| it.is_series && outbox.is_under_way(&it.id)) {
        publish_draft(archive, id, Some(now_ms() / 1000))?;
    }
    Ok(())
}

/// Deals with the drafts that a crash or a failed write left behind.
pub fn recover(outbox: &Outbox, archive: &Archive) -> Result<()> {
    for (id, draft) in archive.read(|reader| reader.drafts())? {
        let id = draft.precedes.as_deref().map_or(id, MessageId::new);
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
