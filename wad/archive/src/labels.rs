//! The phone's lists of chats. They are the owner's own notes, so a grant sees none.

use wa_common::error::quoted;
use wa_common::{Error, Reason};

use super::Reader;
use super::names::fold;
use super::records::Party;
use super::viewer::Viewer;
use crate::store::TxResult;

pub struct Label {
    pub id: String,
    pub name: String,
}

impl Reader<'_> {
    /// By name.
    pub fn labels(&self) -> TxResult<Vec<Label>> {
        if matches!(self.viewer, Viewer::Grant(_)) {
            return Ok(Vec::new());
        }
        let mut labels = Vec::new();
        for (id, name) in self.header()?.labels {
            if name.text().is_some() {
                labels.push(Label { id, name: name.value });
            }
        }
        labels.sort_by_cached_key(|label| fold(&label.name));
        Ok(labels)
    }

    pub(super) fn label_names(&self, party: &Party) -> TxResult<Vec<String>> {
        if party.chat.labels.is_empty() {
            return Ok(Vec::new());
        }
        let labels = self.labels()?.into_iter().filter(|label| party.chat.has_label(&label.id));
        Ok(labels.map(|label| label.name).collect())
    }

    /// The id of the list that has this whole name, or else this id.
    pub fn resolve_label(&self, text: &str) -> TxResult<String> {
        let labels = self.labels()?;
        let text = text.trim();
        let wanted = fold(text);
        let mut fitting: Vec<_> = labels.iter().filter(|it| it.name.trim() == text).collect();
        if fitting.is_empty() && !wanted.is_empty() {
            fitting.extend(labels.iter().filter(|label| fold(&label.name) == wanted));
        }
        if fitting.is_empty() {
            fitting.extend(labels.iter().filter(|label| label.id == text));
        }
        let (reason, problem) = match fitting[..] {
            [label] => return Ok(label.id.clone()),
            [] => (Reason::LabelNotFound, "The phone has no list"),
            _ => (Reason::InvalidValue, "Give an id, since several lists have the name"),
        };
        let message = format!("{problem} {}. `labels list` shows them all.", quoted(text));
        Err(Error::new(reason, message).into())
    }
}
