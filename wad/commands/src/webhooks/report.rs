//! A webhook as `show` and `doctor` describe it.

use wa_common::Result;
use wa_proto::v1::{self, Step, WebhookState};
use wa_proto::{Time, rpc};
use wad_outbox::webhooks::{FailedEvent, Webhook};
use wad_profile::{Context, Profile};

use super::definition::Definition;
use super::rights;

fn time(at_ms: i64) -> Time {
    Time::from_seconds(at_ms / 1000)
}

pub fn shown(profile: &Profile, webhook: &Webhook) -> Result<v1::Webhook> {
    let cursors = profile.outbox.cursors()?;
    let cursor = cursors.iter().find(|cursor| cursor.name == webhook.cursor_name());
    let worker = profile.workers.report().into_iter().rfind(|it| it.name == webhook.worker_name());
    let mut item = v1::Webhook {
        name: webhook.name.clone(),
        grant: webhook.grant.as_ref().map(|grant| grant.name.clone()),
        created_at: Some(time(webhook.created_at_ms)),
        cursor: cursor.map(|cursor| cursor.position.to_string()).unwrap_or_default(),
        lag: worker.and_then(|worker| worker.lag).unwrap_or_default(),
        delivered: webhook.delivered,
        last_delivered_at: webhook.delivered_at_ms.map(time),
        waiting: webhook.waiting.as_ref().map(failed_event),
        set_aside: webhook.set_aside.iter().map(failed_event).collect(),
        missed_at: cursor.and_then(|cursor| cursor.overrun_at_ms).map(time),
        ..v1::Webhook::default()
    };
    let definition = Definition::load(profile, webhook);
    if let Ok(Definition { endpoint, criteria }) = &definition {
        item.url = endpoint.shown_url();
        item.header_count = endpoint.headers.len() as u32;
        item.chat_id = criteria.chat.as_ref().map(ToString::to_string);
        item.incoming = criteria.incoming;
        item.events = criteria.events;
        item.kind = criteria.kind;
        item.query = criteria.search.as_ref().map(|search| search.text.clone());
    }
    if let Err(error) = definition.and(rights(profile, webhook)) {
        item.set_state(WebhookState::Stopped);
        item.problem = Some(error.message().to_owned());
    } else if let Some(waiting) = &webhook.waiting {
        item.problem = Some(waiting.problem.clone());
        if webhook.is_disabled {
            item.set_state(WebhookState::Disabled);
        } else {
            item.set_state(WebhookState::Retrying);
            item.next_attempt_at = webhook.next_attempt_at_ms.map(time);
        }
    } else {
        item.set_state(WebhookState::Active);
    }
    Ok(item)
}

fn failed_event(event: &FailedEvent) -> v1::FailedEvent {
    v1::FailedEvent {
        cursor: event.cursor.clone(),
        chat_id: event.chat_id.clone(),
        message_id: event.change.message_id.clone(),
        attempts: event.attempts,
        since: Some(time(event.since_ms)),
        status: event.status,
        problem: event.problem.clone(),
    }
}

/// What the owner should know about it, each with the step that helps.
pub fn concerns(cx: &Context, webhook: &v1::Webhook) -> Vec<(String, Step)> {
    let name = webhook.name.as_str();
    let problem = webhook.problem();
    let retry = |why| cx.step(rpc::WebhooksRetry, &[name], why);
    let mut concerns = Vec::new();
    match webhook.state() {
        WebhookState::Retrying => concerns.push((
            format!("The webhook {name} is held up. {problem} Lines that wait: {}.", webhook.lag),
            retry("To try now"),
        )),
        WebhookState::Disabled => concerns.push((
            format!("The webhook {name} is switched off. {problem}"),
            retry("To switch it on"),
        )),
        WebhookState::Stopped => concerns.push((
            format!("The webhook {name} has stopped. {problem}"),
            cx.step(rpc::WebhooksRemove, &[name], "To give up on it, and on what waits"),
        )),
        _ => {}
    }
    if !webhook.set_aside.is_empty() {
        let count = webhook.set_aside.len();
        concerns.push((
            format!("Events that the webhook {name} has set aside: {count}."),
            retry("To try what was set aside"),
        ));
    }
    if webhook.missed_at.is_some() {
        concerns.push((
            format!(
                "The feed dropped lines before the webhook {name} had read them. `messages list` \
                 has their messages."
            ),
            cx.step(rpc::WebhooksRetry, &[name, "--forget"], "Once its receiver has caught up"),
        ));
    }
    concerns
}
