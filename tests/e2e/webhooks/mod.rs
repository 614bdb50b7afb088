//! Webhooks, and what their tests share.

mod delivery;
mod filters;
mod managing;
mod refusals;

use serde_json::Value;
use wa_sim::{BOB, Post};
use wa_tests::{Bed, Receiver};

/// Adds a webhook with an endpoint of its own.
#[track_caller]
fn add(bed: &Bed, name: &str, options: &[&str]) -> Receiver {
    let receiver = Receiver::start();
    bed.wa(&[&["webhooks", "add", name, &receiver.url()], options].concat()).ok();
    receiver
}

#[track_caller]
fn hear(bed: &Bed, texts: &[&str]) {
    bed.receive(&texts.iter().map(|text| Post::text(BOB, *text)).collect::<Vec<_>>());
}

#[track_caller]
fn until(bed: &Bed, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
    bed.until(&["webhooks", "show", name], |shown| holds(&shown["item"]))["item"].take()
}

/// What `doctor` says of the webhooks.
fn warnings(bed: &Bed) -> String {
    let mut checks = bed.checks("warning");
    checks.retain(|check| check["name"] == "webhooks");
    checks.iter().map(|check| check["message"].as_str().unwrap()).collect()
}
