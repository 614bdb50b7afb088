//! `keep_files` and `store fetch-files`.

use std::fs;

use serde_json::json;
use wa_sim::wa::message_association::AssociationType;
use wa_sim::{BOB, Fault, Hold, MediaKind, Reupload};
use wa_tests::{Bed, PROFILE};

use super::{await_kept, content, file, on_disk};
use crate::outbox::cut_link;

#[test]
fn files_of_the_chosen_kinds_are_kept_once_as_they_arrive_and_served_offline() {
    let bed = Bed::linked();
    bed.wa(&["config", "set", "keep_files", "image, voice"]).ok();
    let posts = [
        file(&bed, MediaKind::Image, b"photo"),
        file(&bed, MediaKind::Video, b"video"),
        file(&bed, MediaKind::Image, b"photo"),
        file(&bed, MediaKind::Voice, b"voice"),
    ];
    bed.receive(&posts);
    await_kept(&bed, &posts[3]);
    assert_eq!(on_disk(&bed), ["photo", "voice"]);
    let status = bed.wa(&["store", "status"]).item();
    assert_eq!([&status["files"], &status["files_bytes"]], [2, 10]);

    cut_link(&bed);
    assert_eq!([0, 2, 3].map(|index| content(&bed, &posts[index].id)), ["photo", "photo", "voice"]);
}

#[test]
fn a_kill_or_a_failing_host_loses_no_file_and_a_bad_one_holds_up_none() {
    let bed = Bed::linked();
    bed.settings("keep_files = \"all\"");
    bed.sim.hold(Hold::Media);
    let posts =
        [&b"bad"[..], b"first", b"second"].map(|content| file(&bed, MediaKind::Document, content));
    bed.receive(&posts);
    bed.sim.wait_until("the first download", |sim| sim.held(Hold::Media) > 0);
    bed.kill_daemon();
    bed.sim.expire(&posts[0].message, 410);
    bed.sim.fault(Fault::Reupload { answer: Reupload::NotOnPhone });
    bed.sim.release(Hold::Media);
    await_kept(&bed, &posts[2]);

    bed.sim.fault(Fault::MediaError { status: 500 });
    let later = file(&bed, MediaKind::Document, b"third");
    bed.receive([&later]);
    await_kept(&bed, &later);
    assert_eq!(on_disk(&bed), ["first", "second", "third"]);
}

#[test]
fn the_caps_hold_whatever_size_a_sender_claims() {
    let bed = Bed::linked();
    bed.settings(
        "keep_files = [\"document\"]\nkeep_files_max_megabytes = 1\nkeep_files_total_megabytes = 2",
    );
    let sized = |letter, bytes| file(&bed, MediaKind::Document, &vec![letter; bytes]);
    let mut liar = sized(b'l', 1_500_000);
    liar.message.document_message.get_or_insert_default().file_length = Some(10);
    let posts = [
        liar,
        sized(b'x', 1_000_001),
        sized(b'a', 950_000),
        sized(b'b', 950_000),
        sized(b'c', 950_000),
        sized(b'a', 950_000),
        sized(b'd', 1),
    ];
    bed.receive(&posts);
    await_kept(&bed, &posts[6]);
    await_kept(&bed, &posts[5]);
    assert_eq!(on_disk(&bed).iter().map(|it| &it[..1]).collect::<String>(), "abd");
    assert_eq!(bed.checks("warning")[0]["name"], "files");
    assert_eq!(
        bed.wa(&["store", "fetch-files"]).item(),
        json!({"fetched": 0, "bytes": 0, "too_large": 1, "no_room": 1, "failed": [{"type": "media.damaged", "count": 1}]})
    );
}

#[test]
fn fetch_files_catches_up_newest_first_and_within_the_pace() {
    let bed = Bed::linked();
    let posts = [
        file(&bed, MediaKind::Image, b"gone").at(1_700_000_000),
        file(&bed, MediaKind::Image, b"expired").at(1_742_839_500),
        file(&bed, MediaKind::Voice, b"voice"),
    ];
    bed.receive(&posts);
    posts[..2].iter().for_each(|post| bed.sim.expire(&post.message, 410));
    let fetch = |more: &[&str]| bed.wa(&[&["store", "fetch-files"], more].concat());
    assert_eq!(fetch(&["Bob", "--kind", "image", "--since", "2025-01-01"]).item()["fetched"], 1);
    bed.sim.fault(Fault::Reupload { answer: Reupload::NotOnPhone });
    let item = fetch(&[]).item();
    assert_eq!(
        json!([item["fetched"], item["failed"]]),
        json!([1, [{"type": "media.not-on-phone", "count": 1}]])
    );
    assert_eq!(on_disk(&bed), ["expired", "voice"]);

    // The command takes one turn of the burst of 20, and each file another.
    let many: Vec<_> = (10..35)
        .map(|number| file(&bed, MediaKind::Sticker, format!("{number}").as_bytes()))
        .collect();
    bed.receive(&many);
    bed.settings("requests_per_minute = 1");
    let stopped = fetch(&["--kind", "sticker", "--timeout", "50s"]).fails(8, "limit.pace");
    let fetched = stopped["details"]["fetched"].as_u64().unwrap();
    assert_eq!((fetched, on_disk(&bed)[0].as_str()), (19, "16"));
}

#[test]
fn a_damaged_copy_is_never_served_and_is_fetched_again() {
    let bed = Bed::linked();
    let post = file(&bed, MediaKind::Image, b"photo");
    bed.receive([&post]);
    bed.wa(&["store", "fetch-files"]).ok();
    let kept = fs::read_dir(bed.profile_folder(PROFILE).join("files")).unwrap().next().unwrap();
    fs::write(kept.unwrap().path(), "rotten").unwrap();
    assert_eq!(bed.wa(&["store", "check"]).item()["files_lost"], 1);
    assert_eq!(content(&bed, &post.id), "photo");
    assert_eq!(on_disk(&bed), ["photo", "rotten"]);
    bed.receive([&post.revoke(BOB)]);
    assert!(on_disk(&bed).is_empty());
}

#[test]
fn a_photo_stays_until_its_sharper_copy_is_kept() {
    let bed = Bed::linked();
    let post = file(&bed, MediaKind::Image, b"blurred");
    bed.receive([&post]);
    bed.wa(&["store", "fetch-files"]).ok();
    let sharper = bed.sim.attach(MediaKind::Image, b"sharp", None);
    bed.receive([&post.child(BOB, AssociationType::HD_IMAGE_DUAL_UPLOAD, sharper)]);
    assert_eq!(on_disk(&bed), ["blurred"]);
    bed.wa(&["store", "fetch-files"]).ok();
    assert_eq!(on_disk(&bed), ["sharp"]);
}
