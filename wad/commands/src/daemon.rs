//! The daemon itself, and previews.

use std::sync::Arc;

use jiff::ZonedDateTime;
use serde_json::Value;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result, arguments, preview};
use wa_proto::{Command, rpc, v1};
use wad_profile::Context;

use crate::Handler;

fn status(cx: &Context, running: bool) -> Result<v1::DaemonAnswer> {
    let profiles = if running { cx.visible_profiles() } else { Vec::new() };
    let status = v1::DaemonStatus {
        running,
        pid: Some(std::process::id()),
        version: Some(wa_common::VERSION.to_owned()),
        socket: cx.whole_daemon()?.paths.socket().to_string_lossy().into_owned(),
        profiles: profiles.iter().map(|name| cx.account_of(name)).collect(),
    };
    Ok(v1::DaemonAnswer { item: Some(status), notes: None })
}

impl Handler for rpc::DaemonStatus {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::DaemonAnswer> {
        status(cx, true)
    }
}

impl Handler for rpc::DaemonStop {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::DaemonAnswer> {
        require_of_any_profile(cx)?;
        cx.whole_daemon()?.stopping.cancel();
        status(cx, false)
    }
}

/// A stop disconnects every profile, so naming none, or one that does not exist, is no way around
/// their permissions.
fn require_of_any_profile(cx: &Context) -> Result<()> {
    let mut outcome = Ok(());
    for profile in cx.visible_profiles() {
        match cx.require_of(Some(&profile), cx.command) {
            Ok(()) => return Ok(()),
            Err(refusal) => outcome = Err(refusal.detail("profile", profile.as_str())),
        }
    }
    outcome
}

impl Handler for rpc::Preview {
    async fn handle(cx: &Arc<Context>, request: v1::PreviewRequest) -> Result<v1::PreviewAnswer> {
        let command = Command::by_path(&request.command).ok_or_else(|| {
            let message = format!(
                "There is no command {}. `wa commands` lists them.",
                quoted(&request.command)
            );
            Error::new(Reason::UnknownCommand, message)
        })?;
        let given = match request.arguments.as_ref().map(wa_proto::Json::value) {
            None => Default::default(),
            Some(Ok(Value::Object(given))) => given,
            Some(_) => {
                return Err(Error::new(Reason::InvalidValue, "`arguments` must be a JSON object."));
            }
        };
        let given = arguments::normalise(command, given, &ZonedDateTime::now())?;
        let profile = cx.profile_name.as_ref();
        let grant = cx.caller.grant.as_ref().map(|grant| &grant.rules);
        let item = preview::preview(command, profile, &cx.call, given, &cx.settings, grant)?;
        Ok(v1::PreviewAnswer { item: Some(item), notes: None })
    }
}
