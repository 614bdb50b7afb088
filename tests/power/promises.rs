//! What the daemon has told the world, and what its stores must therefore hold.

use crate::stores::Stores;

/// The text of a message that the load sends starts with this, and is its operation id too.
pub const OUTGOING: &str = "out-";

#[derive(Clone, Debug)]
pub enum Promise {
    /// To the server, which then forgets the message.
    Acknowledged {
        id: String,
        text: String,
    },
    /// To a reader of `watch`.
    Shown {
        cursor: String,
        id: String,
    },
    /// A phone has the message.
    Left {
        id: String,
        operation: String,
    },
    Sent {
        operation: String,
    },
    Queued {
        operation: String,
    },
}

impl Promise {
    pub fn is_kept_by(&self, Stores { keys, archive, journal, .. }: &Stores) -> bool {
        match self {
            Self::Acknowledged { id, text } => archive.texts.get(id) == Some(text),
            Self::Shown { cursor, id } => archive.feed.get(cursor) == Some(id),
            Self::Left { id, operation } => {
                let known = journal.operations.get(operation);
                // Otherwise it would count as never sent, or be sent again under another id.
                let is_known = known.is_some_and(|known| {
                    known.message_id() == id && (known.is_sent() || known.is_in_doubt())
                });
                let has_text = archive.texts.contains_key(id) || archive.drafts.contains(id);
                is_known && has_text && keys.sent.contains(id)
            }
            Self::Sent { operation } => journal.operations.get(operation).is_some_and(|known| {
                known.is_sent() && archive.texts.get(known.message_id()) == Some(operation)
            }),
            Self::Queued { operation } => journal.operations.get(operation).is_some_and(|known| {
                known.is_sent() || journal.entries.iter().any(|it| it.operation == *operation)
            }),
        }
    }
}

/// The error is the first thing on which the stores differ. `incoming` are the load's messages.
pub fn check_agreement(stores: &Stores, incoming: &[String]) -> Result<(), String> {
    let Stores { keys, archive, journal, contents } = stores;
    for id in incoming {
        if keys.finished.contains(id) && !archive.texts.contains_key(id) {
            return Err(format!("the keys have finished with {id}, which the archive lacks"));
        }
    }
    for (id, text) in archive.texts.iter().filter(|(_, text)| text.starts_with(OUTGOING)) {
        if journal.operations.get(text).is_none_or(|it| it.attempts == 0 || it.message_id() != id) {
            return Err(format!("the archive shows {text}, which by the journal never left"));
        }
    }
    for (name, operation) in journal.operations.iter().filter(|(_, it)| it.is_sent()) {
        let id = operation.message_id();
        if !archive.texts.contains_key(id) && !archive.drafts.contains(id) {
            return Err(format!("the journal calls {name} sent, and the archive lacks it"));
        }
    }
    for entry in journal.entries.iter().filter(|entry| !entry.has_ended()) {
        if !contents.contains(&entry.content_hash) {
            return Err(format!("{} waits in the outbox without its text", entry.operation));
        }
    }
    Ok(())
}
