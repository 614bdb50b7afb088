//! The commands, who may run them, and what they keep to themselves.

use std::fs;

use serde_json::json;
use wa_tests::{Answer, Bed, PROFILE, Receiver, column};

use super::{add, hear, until, warnings};
use crate::grants::Holder;

#[test]
fn test_posts_one_event_and_tells_how_it_went() {
    let bed = Bed::linked();
    let receiver = add(&bed, "shop", &[]);
    assert_eq!(bed.wa(&["webhooks", "test", "shop"]).item()["status"], 204);
    assert_eq!(receiver.wait_for(0).body["type"], "wa.test");
    receiver.answer(Answer::Status(404));
    let refusal = bed.wa(&["webhooks", "test", "shop"]).fails(11, "webhook.refused");
    assert_eq!(refusal["details"]["status"], 404);
    receiver.answer(Answer::HangUp);
    bed.wa(&["webhooks", "test", "shop"]).fails(10, "webhook.unreachable");
    assert_eq!(bed.wa(&["webhooks", "show", "shop"]).item()["state"], "active");
}

#[test]
fn a_removed_webhook_leaves_nothing_to_one_of_its_name() {
    let bed = Bed::linked();
    let old = add(&bed, "shop", &[]);
    bed.wa(&["webhooks", "add", "shop", &old.url()]).fails(2, "webhook.exists");
    old.answer(Answer::Status(503));
    hear(&bed, &["for the old one"]);
    until(&bed, "shop", |shown| shown["state"] == "retrying");
    assert_eq!(bed.wa(&["webhooks", "remove", "shop"]).item()["state"], "removed");
    bed.wa(&["webhooks", "show", "shop"]).fails(6, "webhook.not-found");
    assert_eq!(fs::read_dir(bed.profile_folder(PROFILE).join("webhooks")).unwrap().count(), 0);

    let new = add(&bed, "shop", &[]);
    hear(&bed, &["for the new one"]);
    assert_eq!(new.accepted_until("for the new one"), ["for the new one"]);
    assert!(old.deliveries().iter().all(|delivery| delivery.text() == "for the old one"));
    assert_eq!(bed.checks("warning"), [""; 0]);
}

#[test]
fn what_cannot_work_is_refused_when_it_is_added() {
    let bed = Bed::linked();
    let url = Receiver::start().url();
    for (words, argument) in [
        (&["127.0.0.1:1/in"][..], "url"),
        (&["ftp://127.0.0.1/in"], "url"),
        (&["http://127.0.0.1:99999/in"], "url"),
        (&["http://ana:hunter2@127.0.0.1:1/in"], "url"),
        (&[&url, "--header", "X-Key hunter2"], "header"),
        (&[&url, "--header", "X-Key: hunter2\r\nHost: other"], "header"),
        (&[&url, "--header", "Webhook-Signature: hunter2"], "header"),
    ] {
        let ran = bed.wa(&[&["webhooks", "add", "shop"], words].concat());
        assert_eq!(ran.fails(2, "usage.invalid-value")["details"]["argument"], argument);
        assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    }
    assert_eq!(bed.wa(&["webhooks", "list"]).ok()["items"], json!([]));
}

#[test]
fn only_the_owner_manages_them() {
    let bed = Bed::linked();
    let url = add(&bed, "shop", &[]).url();
    let holder = Holder::new(&bed, "all", &["--read-all", "--write-all"]);
    for words in [
        &["add", "mine", &url][..],
        &["list"],
        &["show", "shop"],
        &["test", "shop"],
        &["retry", "shop"],
        &["remove", "shop"],
    ] {
        holder.wa(&[&["webhooks"], words].concat()).fails(5, "permission.denied");
    }
    assert!(!holder.wa(&["doctor"]).stdout.contains("shop"));
    assert_eq!(column(&bed.wa(&["webhooks", "list"]).ok(), "name"), ["shop"]);
}

#[test]
fn secrets_and_text_are_in_no_listing_log_or_journal() {
    let bed = Bed::linked();
    let receiver = Receiver::start();
    receiver.answer(Answer::With(500, "X-Echo: hunter2 marmalade".to_owned()));
    let url = format!("{}?key=hunter2", receiver.url());
    let added = bed.wa(&["webhooks", "add", "shop", &url, "--header", "X-Key: hunter2"]).item();
    let secret = added["secret"].as_str().unwrap().strip_prefix("whsec_").unwrap();
    hear(&bed, &["marmalade"]);
    assert_eq!(receiver.wait_for(0).target, "/in?key=hunter2");
    let mut seen = String::new();
    for words in ["webhooks retry shop", "webhooks test shop", "webhooks list", "doctor"] {
        let ran = bed.wa(&words.split(' ').collect::<Vec<_>>());
        seen += &(ran.stdout + &ran.stderr);
    }
    assert!(seen.contains("answered 500"));
    bed.wa(&["daemon", "stop"]).ok();
    seen += &bed.log();
    let journal = fs::read(bed.profile_folder(PROFILE).join("journal.redb")).unwrap();
    seen += &String::from_utf8_lossy(&journal);
    for private in [secret, "hunter2", "marmalade"] {
        assert!(!seen.contains(private), "{private}");
    }
}

#[test]
fn a_webhook_whose_file_is_lost_says_so_and_keeps_its_place() {
    let bed = Bed::linked();
    add(&bed, "shop", &[]);
    bed.wa(&["daemon", "stop"]).ok();
    fs::remove_dir_all(bed.profile_folder(PROFILE).join("webhooks")).unwrap();
    bed.ready();
    hear(&bed, &["meanwhile"]);
    assert!(warnings(&bed).contains("add it again"));
    let cursor = bed.wa(&["webhooks", "remove", "shop"]).item()["cursor"].take();
    let receiver = add(&bed, "shop", &["--after", cursor.as_str().unwrap()]);
    assert_eq!(receiver.wait_for(0).text(), "meanwhile");
}
