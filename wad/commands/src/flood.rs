//! The limits on writing, and the holds.

use std::sync::Arc;

use wa_common::Result;
use wa_proto::{rpc, v1};
use wad_outbox::{Hold, HoldKind};
use wad_profile::Context;

use crate::Handler;

/// The lower of the profile's and the grant's.
pub fn hourly_limit(cx: &Context) -> Option<u32> {
    let of_profile = Some(cx.limits().sends_per_hour).filter(|&limit| limit > 0);
    let of_grant = cx.caller.grant.as_ref().and_then(|grant| grant.stored.sends_per_hour);
    of_profile.into_iter().chain(of_grant).min()
}

fn limits(cx: &Context) -> Result<v1::LimitsAnswer> {
    let journal = cx.journal()?;
    let limits = v1::Limits {
        sends_per_hour: hourly_limit(cx).unwrap_or(0),
        sends_last_hour: journal.sends_last_hour()?,
        requests_per_minute: cx.limits().requests_per_minute,
        recipients_enabled: journal.recipients()?.0.is_some(),
        holds: journal.holds()?.iter().map(Hold::shown).collect(),
    };
    Ok(v1::LimitsAnswer { item: Some(limits), notes: None })
}

impl Handler for rpc::FloodShow {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::LimitsAnswer> {
        limits(cx)
    }
}

impl Handler for rpc::FloodClear {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::LimitsAnswer> {
        let profile = cx.whole_profile()?;
        let was_held = !profile.outbox.holds()?.is_empty();
        profile.outbox.lift(&HoldKind::ALL)?;
        if was_held {
            profile.engine.resume().await?;
        }
        limits(cx)
    }
}
