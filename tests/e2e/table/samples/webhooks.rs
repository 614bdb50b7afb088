//! Webhooks, and the gateway.

use wa_tests::Receiver;

use super::Sample;

pub const SAMPLES: &[Sample] = &[
    Sample("webhooks add", |_| {
        words!["shop", Receiver::start().url(), "--query", "invoice", "--header", "X-Key: 81c4"]
    }),
    Sample("webhooks list", |_| words![]),
    Sample("webhooks show", |_| words!["shop"]),
    Sample("webhooks test", |_| words!["shop"]),
    Sample("webhooks retry", |_| words!["shop"]),
    Sample("webhooks remove", |_| words!["shop"]),
    Sample("http", |_| words!["--listen", "127.0.0.1:0"]),
];
