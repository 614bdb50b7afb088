//! The pictures of people, groups and the account.

use std::io::Read;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::task::block_in_place;
use wa_common::media::MAX_PHOTO_BYTES;
use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_archive::ids::Server;
use wad_archive::resolve::Target;
use wad_archive::store::disk::disk_error;
use wad_archive::tables::ME;
use wad_engine::Attempt;
use wad_profile::Context;

use super::attachments::discard_after_replay;
use super::chat_state::changed;
use super::contacts::known_or_looked_up;
use super::message_writes::unsupported;
use super::send::first;
use crate::{Done, Handler, Performed, Repeat, Write};

impl Handler for rpc::PicturesGet {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::GetPictureRequest,
    ) -> Result<v1::PictureAnswer> {
        let party = known_or_looked_up(cx, &request.chat, |it, name| it.resolve_chat(name)).await?;
        if !matches!(party.chat_id().server(), Server::Phone | Server::Lid | Server::Group) {
            let message = format!("{} is no person and no group. Choose another.", party.id);
            return Err(Error::new(Reason::Unsupported, message));
        }
        let Some((id, jpeg)) = cx.session().await?.picture(&party).await? else {
            let message = format!("{} has no picture, or hides it from the account.", party.id);
            return Err(Error::new(Reason::PictureNotFound, message));
        };
        let item = v1::Picture {
            chat_id: party.id,
            id,
            size: jpeg.len() as u64,
            image: Some(BASE64_STANDARD.encode(jpeg)),
            path: None,
        };
        Ok(v1::PictureAnswer { item: Some(item), notes: None })
    }
}

impl Write for rpc::PicturesSet {
    type Plan = Vec<u8>;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Vec<u8>> {
        let spool = cx.spool()?;
        let mut upload = spool.take(&request.file)?;
        only_own_or_a_groups(first(targets)?)?;
        if upload.size > MAX_PHOTO_BYTES {
            let message = "The picture is larger than 16 MB. Use a smaller one.";
            return Err(Error::new(Reason::InputTooLarge, message).detail("limit", MAX_PHOTO_BYTES));
        }
        block_in_place(|| {
            let mut file = Vec::new();
            upload
                .file
                .read_to_end(&mut file)
                .map_err(|cause| disk_error(spool.folder(), &cause))?;
            wad_media::picture::square(&file).ok_or_else(|| {
                let message = "The file is no whole JPEG, PNG or WebP picture. With ffmpeg installed, \
                               the wa command converts other pictures.";
                Error::new(Reason::WrongFormat, message)
            })
        })
    }

    async fn perform(attempt: &Attempt, jpeg: Vec<u8>) -> Result<Performed> {
        attempt.session().await?.set_picture(attempt, Some(jpeg)).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        discard_after_replay(cx, [&request.file], &done)?;
        changed(cx, done)
    }
}

impl Write for rpc::PicturesRemove {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        only_own_or_a_groups(first(targets)?)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        attempt.session().await?.set_picture(attempt, None).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

fn only_own_or_a_groups(chat: &Target) -> Result<()> {
    if chat.party == Some(ME) || chat.id.server() == Server::Group {
        return Ok(());
    }
    Err(unsupported(&format!("That needs a group or `me`, and {} is neither", chat.id)))
}
