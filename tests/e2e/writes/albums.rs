//! Several files in one write. The form of an album is that of Baileys and neonize.

use std::collections::BTreeSet;
use std::fs;

use image::ImageFormat;
use serde_json::json;
use wa_sim::wa::message_association::AssociationType;
use wa_sim::{Fault, Hold, Received};
use wa_tests::{Bed, column};

use super::fixtures;
use crate::outbox::{cut_link, mend_link};

const SEND: [&str; 12] = [
    "messages",
    "send",
    "Bob",
    "Trip",
    "--file",
    "1.png",
    "--file",
    "2.mp4",
    "--file",
    "3.png",
    "--operation-id",
    "trip",
];

fn with_files() -> (Bed, [Vec<u8>; 3]) {
    let bed = Bed::linked();
    let files = [
        fixtures::picture(ImageFormat::Png, 10, 10),
        fixtures::mp4(64, 48, 2),
        fixtures::picture(ImageFormat::Png, 30, 30),
    ];
    for (name, content) in ["1.png", "2.mp4", "3.png"].iter().zip(&files) {
        fs::write(bed.folder().join(name), content).unwrap();
    }
    (bed, files)
}

/// As a phone has them, which shows each id once.
#[track_caller]
fn assert_one_album(bed: &Bed, files: &[Vec<u8>; 3]) {
    let mut ids = BTreeSet::new();
    let mut copies = bed.sim.received();
    copies.retain(|copy| ids.insert(copy.id.clone()));
    let [album, children @ ..] = &copies[..] else { panic!("nothing came") };
    let counts = &album.message.album_message;
    assert_eq!((counts.expected_image_count, counts.expected_video_count), (Some(2), Some(1)));
    assert_eq!(children.len(), 3);
    for (Received { message, .. }, file) in children.iter().zip(files) {
        let association = &message.message_context_info.message_association;
        assert_eq!(association.association_type, Some(AssociationType::MEDIA_ALBUM));
        assert_eq!(association.parent_message_key.id.as_ref(), Some(&album.id));
        assert!(bed.sim.download(message) == *file);
    }
    let captions: Vec<_> = children.iter().map(|copy| copy.text.as_deref()).collect();
    assert_eq!(captions, [Some("Trip"), None, None]);

    let stored = bed.messages("Bob");
    let stored = json!({ "items": stored[stored.len() - 3..] });
    assert_eq!(column(&stored, "kind"), ["image", "video", "image"]);
    assert!(children.iter().map(|copy| &copy.id).eq(&column(&stored, "id")));
}

#[test]
fn photos_and_videos_go_as_an_album_once() {
    let (bed, files) = with_files();
    let item = bed.wa(&SEND).item();
    assert_eq!(item["earlier_messages"].as_array().unwrap().len(), 2);
    assert_eq!(bed.wa(&SEND).item()["replayed"], true);
    assert_one_album(&bed, &files);
    assert_eq!(bed.sim.received().len(), 4);
    assert_eq!(column(&bed.wa(&["sends", "list"]).ok(), "operation_id"), ["trip"]);

    fs::write(bed.folder().join("3.png"), &files[0]).unwrap();
    bed.wa(&SEND).fails(2, "operation.conflict");
}

#[test]
fn a_repeat_completes_it_wherever_it_broke_off() {
    for spared in 0..4 {
        for fault in [Fault::AckLost, Fault::Nack { code: 500 }] {
            let (bed, files) = with_files();
            (0..spared).for_each(|_| bed.sim.fault(Fault::Spare));
            bed.sim.fault(fault);
            let failed = bed.wa(&SEND);
            assert_ne!(failed.code, 0);
            if spared > 1 {
                let error = failed.fails(14, "outcome.unknown");
                assert_eq!(error["details"]["files_sent"], spared - 1, "{error:#}");
            }
            bed.ready();
            assert_eq!(bed.wa(&SEND).item()["replayed"], false);
            assert_one_album(&bed, &files);
        }
    }
}

#[test]
fn a_repeat_completes_it_after_a_kill() {
    let (bed, files) = with_files();
    for fault in [Fault::Spare, Fault::Spare, Fault::AckSilent] {
        bed.sim.fault(fault);
    }
    let sending = bed.spawn(&SEND);
    bed.sim.wait_received(3);
    bed.kill_daemon();
    assert_eq!(sending.finish().code, 14);
    bed.ready();
    assert_eq!(bed.wa(&["sends", "show", "trip"]).item()["outcome"], "outcome_unknown");
    bed.wa(&SEND).ok();
    assert_one_album(&bed, &files);
}

#[test]
fn a_bad_file_or_a_failed_upload_sends_none() {
    let (bed, _) = with_files();
    bed.wa(&[&SEND[..], &["--file", "absent"]].concat()).fails(6, "file.not-found");
    fs::write(bed.folder().join("empty"), "").unwrap();
    let error = bed.wa(&[&SEND[..], &["--file", "empty"]].concat()).fails(2, "input.empty");
    assert_eq!(error["details"]["file_number"], 4);
    let too_many = ["--file", "1.png"].repeat(28);
    assert_eq!(bed.wa(&[&SEND[..], &too_many].concat()).code, 2);

    bed.sim.hold(Hold::Uploads);
    let sending = bed.spawn(&SEND);
    bed.sim.wait_until("the first upload", |sim| sim.held(Hold::Uploads) == 1);
    bed.sim.fault(Fault::UploadError { status: 500 });
    bed.sim.release(Hold::Uploads);
    sending.finish().fails(11, "media.host-failed");
    assert!(bed.sim.received().is_empty());
}

#[test]
fn documents_go_one_by_one_under_their_names_and_each_counts() {
    let bed = Bed::linked();
    bed.settings("sends_per_hour = 3");
    for name in ["a.log", "b.log"] {
        fs::write(bed.folder().join(name), "the same").unwrap();
    }
    let send = ["messages", "send", "Bob", "--file", "a.log", "--file", "b.log"];
    bed.wa(&send).ok();
    bed.wa(&send).fails(8, "limit.hourly");
    let name = |copy: &Received| copy.message.document_message.file_name.clone().unwrap();
    assert_eq!(bed.sim.received().iter().map(name).collect::<Vec<_>>(), ["a.log", "b.log"]);
}

#[test]
fn the_outbox_keeps_all_its_files_through_a_kill() {
    let (bed, files) = with_files();
    cut_link(&bed);
    let queued = bed.wa(&[&SEND[..], &["--queue"]].concat()).item();
    assert_eq!(queued["outbox"]["more_filenames"], json!(["2.mp4", "3.png"]));
    bed.kill_daemon();
    mend_link(&bed);
    bed.until(&["outbox", "show", "trip"], |shown| shown["item"]["state"] == "sent");
    assert_one_album(&bed, &files);
}

#[test]
fn a_queued_album_that_waits_for_the_limit_holds_up_no_other_chat() {
    let (bed, _) = with_files();
    let queue = [&SEND[..], &["--queue"]].concat();
    bed.settings("sends_per_hour = 2");
    bed.wa(&queue).fails(8, "limit.hourly");
    bed.settings("sends_per_hour = 3");
    bed.wa(&["messages", "send", "Bob", "first"]).ok();
    bed.wa(&queue).ok();
    bed.until(&["sends", "show", "trip"], |shown| shown["item"]["reason"] == "limit.hourly");
    bed.wa(&["messages", "send", "Alice Example", "second", "--queue"]).ok();
    assert_eq!(bed.sim.wait_received(2)[1].text.as_deref(), Some("second"));
}
