//! Adding, showing, trying and removing webhooks.

mod definition;
mod endpoint;
mod report;
mod retries;
mod worker;

use std::sync::Arc;

use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, Step, WebhookState};
use wa_proto::{Rpc, Time, rpc};
use wad_archive::store::disk;
use wad_outbox::cursors;
use wad_outbox::webhooks::Webhook;
use wad_profile::{ActiveGrant, Context, Profile};
use wad_runtime::clock::now_ms;
use wad_runtime::{Supervision, Worker};

use self::definition::Definition;
use self::endpoint::{Endpoint, Event};
use self::retries::MAX_SET_ASIDE;
use self::worker::Deliverer;
use crate::feed::{self, Criteria};
use crate::paging::Pager;
use crate::{Handler, grants};

pub fn start_workers(profile: &Arc<Profile>) {
    match profile.outbox.webhooks() {
        Ok(webhooks) => {
            // No request runs yet, so no file is on its way to having a webhook.
            definition::sweep(profile, &webhooks);
            start_missing(profile, webhooks);
        }
        Err(error) if disk::is_damage(&error) => {}
        Err(_) => profile.workers.start(LateStart(Arc::clone(profile))),
    }
}

fn start_missing(profile: &Arc<Profile>, webhooks: Vec<Webhook>) {
    for webhook in webhooks {
        profile.workers.start(Deliverer::new(profile, webhook));
    }
}

/// Starts the webhooks once a journal on a failing disk can be read.
struct LateStart(Arc<Profile>);

impl Worker for LateStart {
    fn name(&self) -> &str {
        "webhooks"
    }

    async fn run(&mut self, supervision: &Supervision) -> Result<()> {
        start_missing(&self.0, self.0.outbox.webhooks()?);
        supervision.retire();
        Ok(())
    }
}

/// For `doctor`.
pub fn concerns(cx: &Context, profile: &Profile) -> Result<Vec<(String, Step)>> {
    let mut concerns = Vec::new();
    for webhook in profile.outbox.webhooks()? {
        concerns.extend(report::concerns(cx, &report::shown(profile, &webhook)?));
    }
    Ok(concerns)
}

/// Whether it may post at this moment, and under which grant.
fn rights(profile: &Profile, webhook: &Webhook) -> Result<Option<Arc<ActiveGrant>>> {
    profile.permit(rpc::Watch::command())?;
    profile.grant_of(webhook.grant.as_ref())
}

fn find(cx: &Context, profile: &Profile, name: &str) -> Result<Webhook> {
    profile.outbox.webhook(name)?.ok_or_else(|| not_found(cx, name))
}

fn not_found(cx: &Context, name: &str) -> Error {
    let list = cx.step(rpc::WebhooksList, &[], "To see the webhooks");
    Error::new(Reason::WebhookNotFound, format!("There is no webhook {}.", quoted(name))).next(list)
}

fn answer(cx: &Context, profile: &Profile, webhook: &Webhook) -> Result<v1::WebhookAnswer> {
    let item = report::shown(profile, webhook)?;
    cx.suggest_all(report::concerns(cx, &item).into_iter().map(|(_, step)| step).collect());
    Ok(v1::WebhookAnswer { item: Some(item), notes: None })
}

impl Handler for rpc::WebhooksAdd {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::AddWebhookRequest,
    ) -> Result<v1::WebhookAnswer> {
        grants::check_name(&request.name, "webhook")?;
        let endpoint = Endpoint::parse(&request.url, &request.header)?;
        let profile = cx.whole_profile()?;
        let grant = match &request.grant {
            Some(name) => Some(grants::named(cx, &profile, name)?),
            None => None,
        };
        cx.require_under(grant.as_deref(), rpc::Watch::command())?;
        let v1::AddWebhookRequest { name, chat, incoming, events, query, kind, after, .. } =
            request;
        let filters =
            v1::WatchRequest { chat, incoming, events, query, kind, ..Default::default() };
        let (start, criteria) = profile.read_for(grant.as_deref(), |reader| {
            let start = feed::start(reader, after.as_deref())?;
            Ok((start, Criteria::resolve(reader, &filters, &cx.call.time_zone)?))
        })?;
        let webhook = Webhook {
            id: rand::random(),
            name,
            grant: grant.map(|grant| grant.stored.reference()),
            created_at_ms: now_ms(),
            ..Webhook::default()
        };
        let secret = Some(endpoint.secret());
        let stored = Definition { endpoint, criteria }
            .store(&profile, &webhook)
            .and_then(|()| profile.outbox.add_webhook(&webhook, start));
        if stored.is_err() && profile.outbox.store().trouble().is_none() {
            // After a failed commit it may exist all the same, and the next sweep finds out.
            definition::remove(&profile, &webhook);
        }
        stored?;
        // A new journal may have left one of that name, which has not noticed yet.
        profile.workers.remove(&webhook.worker_name());
        start_missing(&profile, vec![webhook.clone()]);
        profile.keep_feed_for_cursors()?;
        cx.suggest(cx.step(rpc::WebhooksTest, &[&webhook.name], "To post a test event"));
        let item = v1::Webhook { secret, ..report::shown(&profile, &webhook)? };
        Ok(v1::WebhookAnswer { item: Some(item), notes: None })
    }
}

impl Handler for rpc::WebhooksList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::WebhookList> {
        let pager = Pager::<String>::new(request.paging.as_ref())?;
        let profile = cx.whole_profile()?;
        let mut webhooks = profile.outbox.webhooks()?;
        webhooks.retain(|webhook| Some(&webhook.name) > pager.after.as_ref());
        let mut found = Vec::new();
        for webhook in webhooks.iter().take(pager.wanted()) {
            found.push((webhook.name.clone(), report::shown(&profile, webhook)?));
        }
        let (items, page) = pager.finish(cx, found);
        Ok(v1::WebhookList { items, page, notes: None })
    }
}

impl Handler for rpc::WebhooksShow {
    async fn handle(cx: &Arc<Context>, request: v1::WebhookRequest) -> Result<v1::WebhookAnswer> {
        let profile = cx.whole_profile()?;
        answer(cx, &profile, &find(cx, &profile, &request.name)?)
    }
}

impl Handler for rpc::WebhooksTest {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::WebhookRequest,
    ) -> Result<v1::WebhookTestAnswer> {
        let profile = cx.whole_profile()?;
        let webhook = find(cx, &profile, &request.name)?;
        let id = format!("test-{:016x}", rand::random::<u64>());
        let data = serde_json::json!({ "webhook": webhook.name });
        let event = Event::new(&id, "test", Time::from_seconds(now_ms() / 1000), data);
        let endpoint = Definition::load(&profile, &webhook)?.endpoint;
        let outcome = endpoint.post(&endpoint::client(), &event).await?;
        let problem = outcome.problem();
        match outcome.status() {
            Some(status) if outcome.is_accepted() => {
                let item = v1::WebhookTest { name: webhook.name, status: status.into() };
                Ok(v1::WebhookTestAnswer { item: Some(item), notes: None })
            }
            Some(status) => {
                let message = format!("{problem} Only 2xx counts as delivered. See its own log.");
                Err(Error::new(Reason::WebhookRefused, message).detail("status", status))
            }
            None => {
                let message =
                    format!("{problem} Check that it listens at {}", endpoint.shown_url());
                Err(Error::new(Reason::WebhookUnreachable, message))
            }
        }
    }
}

impl Handler for rpc::WebhooksRetry {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::RetryWebhookRequest,
    ) -> Result<v1::WebhookAnswer> {
        let profile = cx.whole_profile()?;
        let known = find(cx, &profile, &request.name)?;
        // Its worker could not try.
        Definition::load(&profile, &known)?;
        rights(&profile, &known)?;
        let mut changes = profile.outbox.webhook_changes();
        let ordered = profile.outbox.update_webhook(&known, |tx, stored| {
            if request.forget {
                forget_set_aside(stored);
                return cursors::forget_overrun(tx, &stored.cursor_name());
            }
            if request.skip {
                skip(stored)?;
            }
            stored.is_disabled = false;
            stored.retries_asked = stored.retries_asked.wrapping_add(1);
            Ok(())
        })?;
        let mut webhook = ordered.ok_or_else(|| not_found(cx, &request.name))?;
        while webhook.retries_done != webhook.retries_asked {
            changes.changed().await.map_err(Error::bug)?;
            cx.progress(v1::Progress { label: "Trying".to_owned(), ..Default::default() });
            webhook = find(cx, &profile, &request.name)?;
        }
        answer(cx, &profile, &webhook)
    }
}

fn forget_set_aside(webhook: &mut Webhook) {
    // The worker has yet to learn that it is to skip that one.
    let waiting = webhook.waiting.as_ref().map(|waiting| &waiting.cursor);
    webhook.set_aside.retain(|event| Some(&event.cursor) == waiting);
}

fn skip(webhook: &mut Webhook) -> Result<()> {
    let Some(waiting) = webhook.waiting.clone() else {
        let message = format!("No event holds up {}. Leave out --skip.", webhook.name);
        return Err(Error::new(Reason::InvalidValue, message).detail("argument", "skip"));
    };
    webhook.set_aside.retain(|event| event.cursor != waiting.cursor);
    if webhook.set_aside.len() >= MAX_SET_ASIDE {
        let message = format!(
            "{MAX_SET_ASIDE} events are set aside already. Note them, and then use --forget."
        );
        return Err(Error::new(Reason::InputTooLarge, message).detail("limit", MAX_SET_ASIDE));
    }
    webhook.set_aside.push(waiting);
    Ok(())
}

impl Handler for rpc::WebhooksRemove {
    async fn handle(cx: &Arc<Context>, request: v1::WebhookRequest) -> Result<v1::WebhookAnswer> {
        let profile = cx.whole_profile()?;
        let webhook = find(cx, &profile, &request.name)?;
        let mut item = report::shown(&profile, &webhook)?;
        profile.outbox.remove_webhook(&webhook)?;
        profile.workers.remove(&webhook.worker_name());
        definition::remove(&profile, &webhook);
        profile.keep_feed_for_cursors()?;
        item.set_state(WebhookState::Removed);
        item.next_attempt_at = None;
        Ok(v1::WebhookAnswer { item: Some(item), notes: None })
    }
}
