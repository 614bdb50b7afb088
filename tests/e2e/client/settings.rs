//! `config`.

use std::fs;

use serde_json::{Value, json};
use wa_tests::Bed;

use super::sh;

fn setting(shown: &Value, key: &str) -> Value {
    let all = shown["item"]["settings"].as_array().unwrap();
    let found = all.iter().find(|setting| setting["key"] == key).unwrap();
    json!([found["value"], found["source"]])
}

#[test]
fn a_change_keeps_comments_and_applies_at_once() {
    let bed = Bed::linked();
    bed.settings("# mind the neighbours\nkeep_runs_for_days = 3");
    bed.wa(&["config", "set", "permissions.messages", "readonly"]).ok();
    bed.wa(&["messages", "send", "Bob", "hi"]).fails(5, "permission.denied");
    let shown = bed.wa(&["config", "show"]).ok();
    assert_eq!(setting(&shown, "permissions.messages"), json!(["readonly", "profile"]));
    assert_eq!(setting(&shown, "sends_per_hour"), json!([0, "defaults"]));
    assert_eq!(setting(&shown, "permissions.session.end"), json!(["ask", "built_in"]));

    bed.wa(&["config", "unset", "permissions.messages"]).ok();
    bed.wa(&["messages", "send", "Bob", "hi"]).ok();
    let text = fs::read_to_string(bed.paths.settings_file()).unwrap();
    assert!(text.contains("# mind the neighbours\nkeep_runs_for_days = 3\n"), "{text}");
}

#[test]
fn changes_at_the_same_time_are_all_kept() {
    let bed = Bed::empty();
    let keys = ["chats", "inbox", "watch", "sends", "runs", "calls"]
        .map(|key| format!("permissions.{key}"));
    let racing = keys.each_ref().map(|key| bed.spawn(&["config", "set", key, "deny"]));
    racing.into_iter().for_each(|set| drop(set.finish().ok()));
    let shown = bed.wa(&["config", "show"]).ok();
    keys.iter().for_each(|key| assert_eq!(setting(&shown, key)[0], "deny"));
}

#[test]
fn a_wrong_file_is_shown_and_can_be_mended() {
    let bed = Bed::empty();
    bed.settings("sends_per_huor = 5\nkeep_runs_for_days = 3");
    let error = bed.wa(&["messages", "send", "Bob", "hi", "--dry-run"]).fails(3, "config.invalid");
    assert_eq!(
        (&error["details"]["key"], &error["details"]["line"]),
        (&json!("sends_per_huor"), &json!(7))
    );
    let shown = bed.wa(&["config", "show"]).ok();
    assert_eq!(setting(&shown, "keep_runs_for_days")[0], 3);
    assert!(shown["missing"][0]["why"].as_str().unwrap().contains("line 7"));
    assert_eq!(bed.wa(&["config", "unset", "sends_per_huor"]).ok()["missing"], json!([]));
}

#[test]
fn a_bad_or_forbidden_change_leaves_the_file_alone() {
    let bed = Bed::empty();
    let before = fs::read(bed.paths.settings_file()).unwrap();
    for change in
        ["set sends_per_hour many", "set endpoint wss://example.invalid", "set x 1", "unset x"]
    {
        sh(&bed, &format!("wa config {change}")).fails(2, "usage.invalid-value");
    }
    sh(&bed, "WA_PROFILE_LOCK=sandbox wa config set --defaults sends_per_hour 9")
        .fails(5, "profile.locked");
    assert_eq!(fs::read(bed.paths.settings_file()).unwrap(), before);

    bed.settings("permissions.config = \"ask\"");
    bed.wa(&["config", "set", "sends_per_hour", "9"]).fails(7, "confirmation.required");
    bed.wa(&["config", "set", "sends_per_hour", "9", "--yes"]).ok();
}
