//! A caller's file, which a person sends. It is uploaded: the simulator opens no caller's path.

use std::fs::{self, File};
use std::io::BufReader;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use whatsapp_rust::proto_helpers::MessageExt;

use crate::media::Shelf;
use crate::stanza::new_id;
use crate::wa::message_association::AssociationType;
use crate::world::{Shared, World};
use crate::{MediaKind, MessageField, Post, net, wa};

/// Takes a POST of a file's bytes, and answers with the name for [`Attachment::upload`].
pub const UPLOAD_PATH: &str = "/control/upload";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Photo,
    Video,
    Audio,
    Voice,
    Document,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Attachment {
    pub upload: String,
    pub form: Form,
    pub media_type: String,
    pub name: String,
    pub caption: Option<String>,
    /// Whether an HD copy follows.
    pub hd: bool,
}

/// The messages that point to a file on the media host.
pub(super) struct Hosted {
    normal: wa::Message,
    hd: Option<wa::Message>,
}

pub(crate) async fn upload(
    State(shared): State<Arc<Shared>>,
    body: Body,
) -> Result<String, (StatusCode, String)> {
    let path = Shelf::new_path();
    match net::save(&shared.shelf, &path, body).await {
        Ok(_) => Ok(path),
        Err(error) => Err((StatusCode::BAD_REQUEST, format!("cannot keep the file: {error:#}"))),
    }
}

impl Attachment {
    /// Encrypts the upload, and deletes it. The HD copy has the same bytes under other keys.
    pub(super) fn host(&self, shelf: &Shelf) -> Result<Hosted> {
        let normal = self.message(shelf, self.caption.as_deref())?;
        let hd = if self.hd { Some(self.message(shelf, None)?) } else { None };
        fs::remove_file(shelf.file(&self.upload)?)?;
        Ok(Hosted { normal, hd })
    }

    fn message(&self, shelf: &Shelf, caption: Option<&str>) -> Result<wa::Message> {
        let file = File::open(shelf.file(&self.upload)?).context("there is no such upload")?;
        let kind = match self.form {
            Form::Photo => MediaKind::Image,
            Form::Video => MediaKind::Video,
            Form::Audio => MediaKind::Audio,
            Form::Voice => MediaKind::Voice,
            Form::Document => MediaKind::Document,
        };
        let mut message = shelf.attach(kind, BufReader::new(file), caption)?;
        let media_type = match self.form {
            Form::Photo => &mut message.image_message.get_or_insert_default().mimetype,
            Form::Video => &mut message.video_message.get_or_insert_default().mimetype,
            Form::Audio | Form::Voice => {
                &mut message.audio_message.get_or_insert_default().mimetype
            }
            Form::Document => {
                let document = message.document_message.get_or_insert_default();
                document.file_name = Some(self.name.clone());
                &mut document.mimetype
            }
        };
        *media_type = Some(self.media_type.clone());
        Ok(message)
    }
}

impl Hosted {
    /// Sends the file in place of the post's text, and returns the post's id.
    pub(super) fn deliver(self, world: &mut World, mut post: Post) -> Result<String> {
        let quote = post.message.extended_text_message.context_info.as_option().cloned();
        post.message = self.normal;
        world.media.on_phone.push(post.message.clone());
        if let Some(quote) = quote {
            post.message.set_context_info(quote);
        }
        world.deliver(post.clone())?;
        if let Some(hd) = self.hd {
            world.media.on_phone.push(hd.clone());
            world.deliver(hd_child(&post, hd))?;
        }
        Ok(post.id)
    }
}

fn hd_child(parent: &Post, hd: wa::Message) -> Post {
    let mut message = wa::Message::default();
    let context = message.message_context_info.get_or_insert_default();
    let association = context.message_association.get_or_insert_default();
    association.association_type = Some(if hd.image_message.is_set() {
        AssociationType::HD_IMAGE_DUAL_UPLOAD
    } else {
        AssociationType::HD_VIDEO_DUAL_UPLOAD
    });
    association.parent_message_key = MessageField::some(parent.key(parent.from));
    message.associated_child_message.get_or_insert_default().message = MessageField::some(hd);
    Post { id: new_id(), message, ..parent.clone() }
}
