//! `messages view`: a message's picture or text, for a caller that has no files.

use std::io::Read;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::task::block_in_place;
use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_media::view::{self, MAX_PICTURE_BYTES, MAX_TEXT_BYTES};
use wad_profile::Context;

use crate::{Handler, download};

impl Handler for rpc::MessagesView {
    async fn handle(cx: &Arc<Context>, request: v1::MessageRequest) -> Result<v1::FileViewAnswer> {
        let one =
            v1::DownloadRequest { chat: request.chat, id: vec![request.id], ..Default::default() };
        let found = cx.read(|reader| download::select(reader, &one))?.pop();
        let (place, about) = found.ok_or_else(|| Error::bug("a message was not selected"))?;
        if let Some(failure) = about.error {
            return Err(failure.into());
        }
        // What the sender claims only spares a download. The content decides.
        let claimed = about.attachment.clone().unwrap_or_default();
        let is_picture = claimed.mime_type().starts_with("image/");
        let limit = if is_picture { MAX_PICTURE_BYTES } else { MAX_TEXT_BYTES };
        if claimed.size() > limit {
            return Err(not_viewable());
        }
        let file = download::fetch(cx, place).await?;
        let mut content = Vec::new();
        block_in_place(|| file.take(MAX_PICTURE_BYTES).read_to_end(&mut content))
            .map_err(Error::bug)?;
        let mut item = v1::FileView {
            message_id: about.message_id,
            chat_id: about.chat_id,
            attachment: about.attachment,
            ..Default::default()
        };
        match block_in_place(|| view::picture(&content)) {
            Some(jpeg) => item.image = Some(BASE64_STANDARD.encode(jpeg)),
            None => item.text = Some(view::text(&content).ok_or_else(not_viewable)?.to_owned()),
        }
        Ok(v1::FileViewAnswer { item: Some(item), notes: None })
    }
}

fn not_viewable() -> Error {
    let message = format!(
        "The file is neither a JPEG, PNG or WebP picture of up to {} MB, nor a UTF-8 text of up to \
         {} KiB. Save it with `messages download`.",
        MAX_PICTURE_BYTES / 1_000_000,
        MAX_TEXT_BYTES >> 10
    );
    Error::new(Reason::NotViewable, message)
}
