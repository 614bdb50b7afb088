//! Takes in a file for a command, since the daemon opens no path that a caller names.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use prost::Message;
use sha2::{Digest, Sha256};
use tokio::task::block_in_place;
use tonic::server::ClientStreamingService;
use tonic::{Request, Response, Status, Streaming};
use wa_common::media::MAX_FILE_BYTES;
use wa_common::{Error, ProfileName, Reason, Result, permissions};
use wa_proto::v1::{UploadAnswer, UploadHints, UploadRequest};
use wa_proto::{Arg, Command};
use wad_archive::spool::check_free_space;
use wad_archive::store::disk::disk_error;
use wad_profile::{Caller, Daemon};

use super::route::bearer_token;
use crate::pipeline;

pub const METHOD: &str = "/wa.v1.Files/Upload";
const MAX_POSTER_BYTES: usize = 1_000_000;
const MAX_NAME_CHARS: usize = 255;

pub struct Upload(pub Arc<Daemon>);

impl ClientStreamingService<Bytes> for Upload {
    type Response = Bytes;
    type Future = BoxFuture<'static, Result<Response<Bytes>, Status>>;

    fn call(&mut self, request: Request<Streaming<Bytes>>) -> Self::Future {
        let daemon = Arc::clone(&self.0);
        let caller = Caller { token: bearer_token(request.metadata()), ..Caller::default() };
        async move {
            let answer = spool(&daemon, caller, request.into_inner()).await?;
            Ok(Response::new(answer.encode_to_vec().into()))
        }
        .boxed()
    }
}

async fn spool(
    daemon: &Daemon,
    mut caller: Caller,
    mut frames: Streaming<Bytes>,
) -> Result<UploadAnswer> {
    let mut next = async || -> Result<Option<UploadRequest>> {
        let cut = |cause: Status| {
            Error::new(Reason::Cancelled, "The upload was cut off.").caused_by(cause)
        };
        let frame = frames.message().await.map_err(cut)?.map(UploadRequest::decode);
        frame.transpose().map_err(|cause| invalid(&format!("A frame cannot be decoded: {cause}.")))
    };
    let mut frame = next().await?.unwrap_or_default();
    let command = Command::by_path(&frame.command);
    let command =
        command.ok_or_else(|| invalid("The first frame must name the file's command."))?;
    let mut call = frame.call.take().unwrap_or_default();
    pipeline::identify(daemon, &mut caller, &mut call)?;
    let name = ProfileName::parse(&call.profile)?;
    let settings = daemon.settings.current()?;
    let decision = permissions::permit(command, Some(&name), &call, &settings)?;
    if let Some(grant) = &caller.grant {
        grant.rules.permit(command, decision)?;
        let takes_file = command.is_write() && command.args.iter().any(Arg::is_path);
        if !takes_file || !grant.has_use_for(command) {
            let message = format!(
                "The grant {} cannot send a file with `{}`. The account's owner can make one with \
                 --write.",
                grant.stored.name, command.path
            );
            return Err(Error::new(Reason::PermissionDenied, message));
        }
    }
    let hints = checked(frame.hints.take().unwrap_or_default())?;
    let spool = daemon.spool(&name)?;
    let folder = daemon.paths.profile(&name);

    let mut file = spool.scratch()?;
    let mut hash = Sha256::new();
    let mut size = 0;
    loop {
        check_free_space(&folder, settings.of(Some(name.as_str())).min_free_megabytes)?;
        let written = block_in_place(|| {
            hash.update(&frame.data);
            file.write_all(&frame.data)
        });
        written.map_err(|cause| disk_error(&folder, &cause))?;
        size += frame.data.len() as u64;
        if let Some(grant) = &caller.grant {
            grant.check()?;
            if size > MAX_FILE_BYTES {
                let message = "The file is larger than WhatsApp takes. Use a smaller one.";
                let error = Error::new(Reason::InputTooLarge, message);
                return Err(error.detail("limit", MAX_FILE_BYTES));
            }
        }
        match next().await? {
            Some(more) => frame = more,
            None => break,
        }
    }
    let token = token(hex::encode(hash.finalize()), &hints, &caller)?;
    spool.keep(token.clone(), file, size, hints);
    Ok(UploadAnswer { token, size })
}

fn checked(hints: UploadHints) -> Result<UploadHints> {
    if hints.poster.len() > MAX_POSTER_BYTES {
        return Err(invalid("The poster is larger than 1 MB. Scale it down."));
    }
    if [hints.name(), hints.conversion()].iter().any(|it| it.chars().count() > MAX_NAME_CHARS) {
        return Err(invalid("A file's name or conversion has over 255 characters. Shorten it."));
    }
    Ok(hints)
}

/// The same in a repeat, and another for a file that would be sent differently.
fn token(sha256: String, hints: &UploadHints, caller: &Caller) -> Result<String> {
    if hints.name.is_none() && hints.conversion.is_none() && !hints.gif {
        return Ok(sha256);
    }
    // A conversion is only claimed, so no grant can put a file in the place of another caller's.
    let grant = caller.grant.as_ref().map(|grant| grant.stored.id);
    let content = hints.conversion.as_ref().unwrap_or(&sha256);
    let parts = (grant, hints.conversion.is_some(), content, &hints.name, hints.gif);
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(&parts).map_err(Error::bug)?)))
}

fn invalid(message: &str) -> Error {
    Error::new(Reason::InvalidValue, message)
}
