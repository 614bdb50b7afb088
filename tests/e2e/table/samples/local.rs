//! The daemon, the settings, and what `wa` says about itself.

use super::Sample;

pub const SAMPLES: &[Sample] = &[
    Sample("commands", |_| words![]),
    Sample("commands info", |_| words!["messages", "send"]),
    Sample("complete", |_| words!["bash"]),
    Sample("manual", |_| words![]),
    Sample("mcp config", |_| words!["--root", "."]),
    Sample("skill show", |_| words![]),
    Sample("skill install", |_| words![]),
    Sample("config set", |_| words!["keep_runs_for_days", 7]),
    Sample("config show", |_| words![]),
    Sample("config unset", |_| words!["keep_runs_for_days"]),
    Sample("doctor", |_| words![]),
    Sample("doctor report", |_| words![]),
    Sample("serve", |_| words![]),
    Sample("daemon status", |_| words![]),
    Sample("daemon logs", |_| words![]),
    Sample("daemon stop", |_| words![]),
    Sample("daemon start", |_| words![]),
    Sample("daemon restart", |_| words![]),
    Sample("daemon install", |_| words![]),
    Sample("daemon uninstall", |_| words![]),
];
