//! What a command really does, seen from outside and without a look at its declaration.

use std::fs;

use serde_json::{Value, json};
use wa_sim::Side;
use wa_tests::Bed;

/// Between them, they show all that the owner has set or that wa has kept for them.
const READS: [&str; 9] = [
    "store export",
    "chats list --json=id,title,muted,archived,pinned,marked_unread,unread_count",
    "sends list --json=operation_id,outcome,attempts",
    "recipients list",
    "outbox list",
    "grants list",
    "webhooks list --json=name,state",
    "flood show",
    "workflows list --finished",
];

#[derive(Debug, PartialEq)]
pub struct World {
    at_whatsapp: Value,
    on_this_machine: Value,
}

impl World {
    pub fn observe(bed: &Bed) -> Self {
        // Before the reads, which would start a daemon.
        let daemon = bed.daemon_pid().map(|pid| pid.as_raw());
        let mut answers = Vec::new();
        for read in READS {
            let mut lines = bed.wa(&read.split(' ').collect::<Vec<_>>()).lines();
            for line in &mut lines {
                // Receipts come at their own pace.
                let is_passing = |name: &str| ["meta", "missing", "delivery"].contains(&name);
                line.as_object_mut().unwrap().retain(|name, _| !is_passing(name));
            }
            answers.push(lines);
        }
        let settings = fs::read_to_string(bed.paths.settings_file()).unwrap();
        Self {
            at_whatsapp: at_whatsapp(bed),
            on_this_machine: json!([daemon, bed.sim.status().connections, settings, answers]),
        }
    }
}

/// What other people, or the owner's phone, could notice.
pub fn at_whatsapp(bed: &Bed) -> Value {
    let sim = &bed.sim;
    // A request to the owner's own phone shows nowhere.
    let messages = sim.wire().into_iter().filter(|it| {
        it.from == Side::Client && it.tag == "message" && it.attr("category") != Some("peer")
    });
    json!({
        "messages": messages.count(),
        "patches": sim.patches().len(),
        "read receipts": sim.read_receipts().len(),
        "chat states": sim.chat_states().len(),
        "channel writes": sim.channel_writes().len(),
        "groups": format!("{:?}", sim.groups()),
        "account": format!("{:?}", sim.account()),
        "devices": sim.linked_devices(),
    })
}
