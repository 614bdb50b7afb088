//! A phone sends a photo or a video in parts: the message that shows, then children that name it.

use std::collections::HashSet;

use wad_archive::facts::{Fact, NewAddon};
use wad_archive::ids::MessageId;
use wad_archive::records::{Action, Content};
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::message::protocol_message::Type;
use whatsapp_rust::waproto::whatsapp::message_association::AssociationType;

use super::content::{self, Inner};
use super::{Envelope, addons};

pub enum Child<'a> {
    /// The same picture in high definition, which takes the place of its parent's file.
    Sharper { parent: &'a str },
    /// A motion photo's clip, or a video in a second codec. Phones show neither by itself.
    Hidden,
}

impl<'a> Child<'a> {
    /// An album's photos are associated too, but each is a message of its own.
    pub fn of(inner: &Inner<'a>) -> Option<Self> {
        let association = inner.association?;
        let parent = association.parent_message_key.id.as_deref()?;
        match association.association_type? {
            AssociationType::HD_IMAGE_DUAL_UPLOAD | AssociationType::HD_VIDEO_DUAL_UPLOAD => {
                Some(Self::Sharper { parent })
            }
            AssociationType::MOTION_PHOTO | AssociationType::HEVC_VIDEO_DUAL_UPLOAD => {
                Some(Self::Hidden)
            }
            _ => None,
        }
    }

    /// What the child in `envelope` does to its parent.
    pub(super) fn fact(&self, envelope: &Envelope, inner: &Inner<'_>) -> Option<Fact> {
        let Self::Sharper { parent } = self else { return None };
        let target = MessageId::new(parent);
        if inner.message.protocol_message.r#type == Some(Type::MESSAGE_EDIT) {
            // A new caption may name the child.
            let edit = addons::addon(envelope, inner.message)?;
            return Some(Fact::Addon(NewAddon { target, ..edit }));
        }
        let Content { kind, file, raw, .. } = content::content(inner)?;
        let mut file = file?;
        file.carrier = Some(envelope.id.to_string());
        let sharper = Content { kind, file: Some(file), raw: Some(raw?), ..Content::default() };
        let parent = Envelope { id: target, ..envelope.clone() };
        let at_ms = envelope.time.saturating_mul(1000);
        Some(parent.addon(envelope.sender.clone(), at_ms, Action::ReplaceFile(Box::new(sharper))))
    }
}

/// Puts a message of its own before each sharper copy whose parent is not among `messages`. It
/// stands in until the archive has the parent, which may be never.
pub fn add_stand_ins(messages: &mut Vec<wa::HistorySyncMsg>) {
    let mut children = Vec::new();
    for (index, entry) in messages.iter().enumerate() {
        let inner = content::unwrap(&entry.message.message);
        if let Some(Child::Sharper { parent }) = Child::of(&inner) {
            children.push((index, parent, inner.message));
        }
    }
    if children.is_empty() {
        return;
    }
    let ids: HashSet<_> = messages.iter().filter_map(|it| it.message.key.id.as_deref()).collect();
    children.retain(|(_, parent, _)| !ids.contains(parent));
    let orphans: Vec<_> = children.into_iter().map(|(at, _, bare)| (at, bare.clone())).collect();
    for (index, mut bare) in orphans.into_iter().rev() {
        bare.message_context_info.take();
        let mut stand_in = messages[index].clone();
        stand_in.message.get_or_insert_default().message = bare.into();
        messages.insert(index, stand_in);
    }
}
