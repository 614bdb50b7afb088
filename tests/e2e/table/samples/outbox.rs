//! The outbox. Its drafts are never put to the owner, so that no question counts as a sample's write.

use super::Sample;

pub const SAMPLES: &[Sample] = &[
    Sample("outbox list", |bed| {
        for id in ["yes", "no", "never"] {
            bed.sim.fault(wa_sim::Fault::Nack { code: 400 });
            bed.wa(&["messages", "send", "Bob", "hi", "--draft", "--at=1d", "--operation-id", id]);
        }
        bed.until(&["outbox", "list"], |list| {
            wa_tests::column(list, "reason") == ["message.rejected"; 3]
        });
        words![]
    }),
    Sample("outbox show", |_| words!["yes"]),
    Sample("outbox approve", |_| words!["yes"]),
    Sample("outbox reject", |_| words!["no"]),
    Sample("outbox cancel", |_| words!["never"]),
];
