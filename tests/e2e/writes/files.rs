//! Sending files.

use std::fs;

use image::ImageFormat;
use serde_json::json;
use wa_sim::{BOB, Fault, Hold, wa};
use wa_tests::{Bed, PROFILE, Ran};

use super::{arrives, fixtures};

fn command<'a>(bed: &Bed, name: &'a str, content: &[u8], more: &[&'a str]) -> Vec<&'a str> {
    fs::write(bed.folder().join(name), content).unwrap();
    [&["messages", "send", "Bob", "--file", name], more].concat()
}

/// The message on Bob's phone, which has opened the file and found it whole.
#[track_caller]
fn sent(bed: &Bed, name: &str, content: &[u8], more: &[&str]) -> wa::Message {
    let message = arrives(bed, BOB, &command(bed, name, content, more));
    assert!(bed.sim.download(&message) == content, "{name} arrived changed");
    message
}

fn tried(bed: &Bed, name: &str, content: &[u8], more: &[&str]) -> Ran {
    bed.wa(&command(bed, name, content, more))
}

#[test]
fn a_photo_has_its_size_a_thumbnail_and_a_caption_whatever_its_name() {
    let bed = Bed::linked();
    let content = fixtures::picture(ImageFormat::Png, 300, 150);
    let photo = sent(&bed, "view.dat", &content, &["The view"]).image_message;
    assert_eq!((photo.width, photo.height), (Some(300), Some(150)));
    assert_eq!(
        (photo.mimetype.as_deref(), photo.caption.as_deref()),
        (Some("image/png"), Some("The view"))
    );
    let thumbnail = photo.jpeg_thumbnail.as_deref().unwrap();
    let thumbnail = image::load_from_memory_with_format(thumbnail, ImageFormat::Jpeg).unwrap();
    assert_eq!((thumbnail.width(), thumbnail.height()), (72, 36));

    let row = bed.messages("Bob").pop().unwrap();
    assert_eq!([&row["kind"], &row["text"]], ["image", "The view"]);
    assert_eq!(row["attachments"][0]["size"], content.len());
    bed.wa(&["messages", "download", "Bob", row["id"].as_str().unwrap(), "--output", "back"]).ok();
    assert_eq!(fs::read(bed.folder().join("back")).unwrap(), content);
}

#[test]
fn video_audio_voice_and_stickers_say_what_they_hold() {
    let bed = Bed::linked();
    let video = sent(&bed, "a.mp4", &fixtures::mp4(640, 360, 12), &[]).video_message;
    assert_eq!((video.width, video.height, video.seconds), (Some(640), Some(360), Some(12)));
    for (name, content, flags, media_type, is_voice) in [
        ("a.m4a", fixtures::mp4(0, 0, 7), &[][..], "audio/mp4", false),
        ("a.mp3", fixtures::mp3(7), &[], "audio/mpeg", false),
        ("a.opus", fixtures::opus(7), &[], "audio/ogg; codecs=opus", false),
        ("a.ogg", fixtures::opus(7), &["--voice"], "audio/ogg; codecs=opus", true),
    ] {
        let audio = sent(&bed, name, &content, flags).audio_message;
        let seen = (audio.mimetype.as_deref(), audio.seconds, audio.ptt);
        assert_eq!(seen, (Some(media_type), Some(7), Some(is_voice)), "{name}");
    }
    let content = fixtures::picture(ImageFormat::WebP, 64, 48);
    let sticker = sent(&bed, "a.webp", &content, &["--sticker"]).sticker_message;
    assert_eq!(
        (sticker.width, sticker.height, sticker.is_animated),
        (Some(64), Some(48), Some(false))
    );
}

#[test]
fn anything_else_is_a_document_under_its_name() {
    let bed = Bed::linked();
    let photo = fixtures::picture(ImageFormat::Jpeg, 20, 20);
    for (name, content, flags, shown, media_type) in [
        ("Plan é.PDF", &fixtures::noise(700_000)[..], &[][..], "Plan é.PDF", "application/pdf"),
        ("a.jpg", &photo, &["--as-file", "--filename", "scan.jpg"], "scan.jpg", "image/jpeg"),
        ("utf16.txt", &[b"\xff\xfeh\0i\0", &[0; 60][..]].concat(), &[], "utf16.txt", "text/plain"),
        ("app.log", b"started\n", &[], "app.log", "text/plain"),
        ("cut.png", &photo[..3], &[], "cut.png", "image/png"),
    ] {
        let document = sent(&bed, name, content, flags).document_message;
        assert_eq!(
            (document.file_name.as_deref(), document.mimetype.as_deref()),
            (Some(shown), Some(media_type))
        );
    }
}

#[test]
fn without_ffmpeg_it_says_what_would_help() {
    let bed = Bed::linked();
    let says_ffmpeg =
        |text: &serde_json::Value| assert!(text.as_str().unwrap().contains("ffmpeg"), "{text}");
    for (name, content) in [("a.mp4", fixtures::mp4(64, 48, 1)), ("a.gif", b"GIF89a".to_vec())] {
        says_ffmpeg(&tried(&bed, name, &content, &[]).ok()["missing"][0]["why"]);
    }
    for flag in ["--voice", "--sticker", "--convert"] {
        says_ffmpeg(
            &tried(&bed, "a.gif", b"GIF89a", &[flag]).fails(2, "media.wrong-format")["message"],
        );
    }
    assert_eq!(bed.sim.received().len(), 2);
}

#[test]
fn a_file_from_stdin_is_not_held_to_the_limit_on_text() {
    let bed = Bed::linked();
    let content = fixtures::noise(600_000);
    let send =
        ["messages", "send", "Bob", "--file", "-", "--filename", "a.zip", "--max-input-bytes", "9"];
    assert_eq!(bed.wa_with_stdin(&send, &content[..]).item()["message"]["kind"], "document");
    assert!(bed.sim.download(&bed.sim.wait_received(1)[0].message) == content);
}

#[test]
fn a_file_that_cannot_go_is_refused_before_anything_leaves() {
    let bed = Bed::linked();
    let renamed =
        tried(&bed, "song.ogg", &fixtures::mp3(1), &["--voice"]).fails(2, "media.wrong-format");
    assert!(renamed["message"].as_str().unwrap().contains("audio/mpeg"), "{renamed}");
    let png = fixtures::picture(ImageFormat::Png, 8, 8);
    tried(&bed, "a.webp", &png, &["--sticker"]).fails(2, "media.wrong-format");
    tried(&bed, "a.ogg", &fixtures::opus(1), &["--voice", "words"])
        .fails(2, "usage.conflicting-options");
    tried(&bed, "a.png", &png, &["--voice", "--sticker"]).fails(2, "usage.conflicting-options");
    tried(&bed, "empty", b"", &[]).fails(2, "input.empty");
    bed.wa(&["messages", "send", "Bob", "hi", "--voice"]).fails(2, "usage.missing-argument");

    let send = |file: &str| bed.wa(&["messages", "send", "Bob", "--file", file]);
    send("absent").fails(6, "file.not-found");
    fs::File::create(bed.folder().join("huge")).unwrap().set_len(2_000_000_001).unwrap();
    send("huge").fails(2, "input.too-large");

    let keys = bed.profile_folder(PROFILE).join("keys.db");
    std::os::unix::fs::symlink(&keys, bed.folder().join("soft")).unwrap();
    fs::hard_link(&keys, bed.folder().join("hard")).unwrap();
    for file in [keys.to_str().unwrap(), "soft", "hard"] {
        send(file).fails(5, "file.denied");
    }
    let by_path = bed.grpc("messages send", json!({ "chat": "Bob", "file": keys }));
    assert_eq!(by_path.unwrap_err().reason(), "file.not-found");
    assert!(bed.sim.received().is_empty());
}

#[test]
fn a_failed_or_late_upload_sends_nothing() {
    let bed = Bed::linked();
    bed.sim.fault(Fault::UploadError { status: 500 });
    let failed = tried(&bed, "a", b"pages", &[]).fails(11, "media.host-failed");
    assert_eq!(failed["retry"]["safe"], true);

    bed.sim.hold(Hold::Uploads);
    tried(&bed, "a", b"pages", &["--timeout", "2s"]).fails(9, "command.timed-out");
    bed.sim.release(Hold::Uploads);
    sent(&bed, "b", b"other pages", &[]);
    assert_eq!(bed.sim.received().len(), 1);
}

#[test]
fn a_repeat_is_the_same_file_under_the_same_id() {
    let bed = Bed::linked();
    let id = ["--operation-id", "file"];
    bed.sim.fault(Fault::AckLost);
    tried(&bed, "a", b"pages", &id).fails(14, "outcome.unknown");
    tried(&bed, "a", b"other", &id).fails(2, "operation.conflict");
    assert_eq!(tried(&bed, "a", b"pages", &id).item()["replayed"], false);
    assert_eq!(tried(&bed, "a", b"pages", &id).item()["replayed"], true);
    let [first, second] = &bed.sim.wait_received(2)[..] else { panic!("a third copy") };
    assert_eq!(
        (&first.id, &first.message.document_message),
        (&second.id, &second.message.document_message)
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_daemon_keeps_no_copy_of_a_sent_replayed_or_limited_file() {
    let bed = Bed::linked();
    bed.settings("sends_per_hour = 1");
    for replayed in [false, true] {
        assert_eq!(
            tried(&bed, "a", b"pages", &["--operation-id", "a"]).item()["replayed"],
            replayed
        );
    }
    tried(&bed, "a", b"pages", &[]).fails(8, "limit.hourly");
    let open = fs::read_dir(format!("/proc/{}/fd", bed.daemon_pid().unwrap())).unwrap();
    let open = open.flatten().flat_map(|entry| fs::read_link(entry.path()));
    let nameless: Vec<_> = open
        .filter(|path| path.parent() == Some(&bed.profile_folder(PROFILE)) && !path.exists())
        .collect();
    assert!(nameless.is_empty(), "{nameless:?}");
}
