//! The outbox. Its drafts are never put to the owner, so that no question counts as a sample's write.

use super::Sample;

pub const SAMPLES: &[Sample] = &[
    Sample("outbox list", |bed| {
        let refusals = (0..3).map(|_| wa_sim::Fault::Nack { code: 400 });
        refusals.for_each(|refusal| bed.sim.fault(refusal));
        for id in ["yes", "no", "never"] {
            bed.wa(&["messages", "send", "Bob", "hi", "--draft", "--at=1d", "--operation-id", id]);
        }
        let has_failed = |message: &&serde_json::Value| message["state"] == "failed";
        bed.until(&["outbox", "list"], |list| {
            list["items"].as_array().unwrap().iter().filter(has_failed).count() == 3
        });
        words![]
    }),
    Sample("outbox show", |_| words!["yes"]),
    Sample("outbox approve", |_| words!["yes"]),
    Sample("outbox reject", |_| words!["no"]),
    Sample("outbox cancel", |_| words!["never"]),
];
