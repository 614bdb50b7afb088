//! Webhooks, and the secret of a new one.

use wa_proto::v1::{ChatKind, FailedEvent, Webhook, WebhookTest};
use wa_proto::{Named, Time};

use super::screen::{Screen, Style};
use super::table::{Fit, table};

pub fn one(screen: &mut Screen, webhook: &Webhook) {
    let when = |time: Time| screen.when(time.timestamp());
    let mut pairs = vec![
        ("webhook", webhook.name.clone()),
        ("url", webhook.url.clone()),
        ("state", webhook.state().name().to_owned()),
        ("gets", filters(webhook)),
        ("delivered", webhook.delivered.to_string()),
    ];
    if let Some(last) = webhook.last_delivered_at {
        pairs.push(("last delivery", when(last)));
    }
    pairs.push(("cursor", webhook.cursor.clone()));
    pairs.push(("lines behind", webhook.lag.to_string()));
    if let Some(problem) = &webhook.problem {
        pairs.push(("problem", problem.clone()));
    }
    if let Some(waiting) = &webhook.waiting {
        pairs.push(("waiting", event(screen, waiting)));
    }
    if let Some(next) = webhook.next_attempt_at {
        pairs.push(("next attempt", when(next)));
    }
    for failed in &webhook.set_aside {
        pairs.push(("set aside", format!("{}. {}", event(screen, failed), failed.problem)));
    }
    if let Some(missed) = webhook.missed_at {
        pairs.push(("missed lines", when(missed)));
    }
    let pairs: Vec<_> =
        pairs.into_iter().map(|(name, value)| (Style::Dim.on(name), value.into())).collect();
    screen.pairs(0, &pairs);
    if let Some(secret) = &webhook.secret {
        screen.gap();
        screen.line(["The secret of its signatures is shown only now:"]);
        // Unwrapped, so that it can be copied.
        screen.line([Style::Bold.on(secret)]);
    }
}

pub fn list(screen: &mut Screen, webhooks: &[Webhook]) {
    let row = |webhook: &Webhook| {
        vec![
            Style::Bold.on(&webhook.name),
            webhook.state().name().into(),
            webhook.delivered.to_string().into(),
            webhook.lag.to_string().into(),
            webhook.url.clone().into(),
        ]
    };
    let rows: Vec<_> = webhooks.iter().map(row).collect();
    let columns = [
        ("WEBHOOK", Fit::Whole),
        ("STATE", Fit::Whole),
        ("DELIVERED", Fit::Whole),
        ("BEHIND", Fit::Whole),
        ("URL", Fit::Text),
    ];
    table(screen, &columns, &rows);
}

pub fn test(screen: &mut Screen, test: &WebhookTest) {
    screen
        .line([format!("{} accepted the test event, with the status {}.", test.name, test.status)]);
}

fn filters(webhook: &Webhook) -> String {
    let mut text = if webhook.incoming { "other people's " } else { "all " }.to_owned();
    text += if webhook.events { "events" } else { "messages" };
    if let Some(chat) = &webhook.chat_id {
        text += &format!(" in {chat}");
    }
    if webhook.kind() != ChatKind::Unspecified {
        text += &format!(" in {} chats", webhook.kind().name());
    }
    if let Some(query) = &webhook.query {
        text += &format!(" that fit `{query}`");
    }
    if let Some(grant) = &webhook.grant {
        text += &format!(", within the grant {grant}");
    }
    text
}

fn event(screen: &Screen, event: &FailedEvent) -> String {
    let subject = event.message_id.as_deref().unwrap_or("an event");
    let since = screen.when(event.since.unwrap_or_default().timestamp());
    format!("{subject} in {}, attempts since {since}: {}", event.chat_id, event.attempts)
}
