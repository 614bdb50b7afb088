//! Kept files go with their messages, into backups, and into exports.

use std::fs;
use std::io::{Cursor, Read};

use serde_json::json;
use wa_sim::{BOB, MediaKind, PhoneChange, Post};
use wa_tests::{Bed, PROFILE, column};

use super::{content, file, on_disk};
use crate::import::zip_of;
use crate::outbox::cut_link;

fn keep(bed: &Bed, posts: &[Post]) {
    bed.receive(posts);
    assert_eq!(bed.wa(&["store", "fetch-files"]).item()["fetched"], posts.len());
}

#[test]
fn a_file_goes_with_its_last_message() {
    let bed = Bed::linked();
    let posts =
        [&b"twice"[..], b"twice", b"pruned"].map(|content| file(&bed, MediaKind::Image, content));
    keep(&bed, &posts);
    bed.receive([&posts[0].revoke(BOB)]);
    assert_eq!(on_disk(&bed), ["pruned", "twice"]);
    bed.sim.change_on_phone(PhoneChange::DeleteForMe(&posts[1]));
    bed.sim.wait_until("the file to go", |_| {
        fs::read_dir(bed.profile_folder(PROFILE).join("files")).unwrap().count() == 1
    });

    // As a kill between the commit and the removal leaves it.
    fs::write(bed.profile_folder(PROFILE).join("files").join("ab".repeat(32)), "stray").unwrap();
    bed.wa(&["store", "compact"]).ok();
    assert_eq!(on_disk(&bed), ["pruned"]);
    bed.wa(&["store", "prune", "--older-than", "0s", "--allow-dangerous"]).ok();
    assert!(on_disk(&bed).is_empty());
    assert_eq!(bed.wa(&["store", "status"]).item()["files_bytes"], 0);
}

#[test]
fn a_backup_has_them_if_it_is_asked_to() {
    let bed = Bed::linked();
    let post = file(&bed, MediaKind::Voice, b"voice");
    keep(&bed, std::slice::from_ref(&post));
    assert_eq!(bed.wa(&["store", "backup", "full", "--with-files"]).item()["files"], 1);
    bed.wa(&["store", "backup", "bare"]).ok();
    let restore =
        |words: &[&str]| bed.wa(&[&["store", "restore", "--allow-dangerous"], words].concat());
    let full = fs::read(bed.folder().join("full")).unwrap();
    let mut altered = full.clone();
    altered[full.len() - 2] ^= 1;
    for bytes in [&altered[..], &full[..full.len() - 1], &full[..full.len() - 47]] {
        fs::write(bed.folder().join("damaged"), bytes).unwrap();
        restore(&["damaged"]).fails(2, "input.invalid");
    }
    cut_link(&bed);
    for (words, files) in
        [(&["bare"][..], 0), (&["full"], 1), (&["full", "--merge"], 1), (&["bare", "--merge"], 0)]
    {
        bed.wa(&["store", "prune", "--older-than", "0s", "--allow-dangerous"]).ok();
        assert_eq!(restore(words).item()["files"], files, "{words:?}");
        assert_eq!(on_disk(&bed).len(), files);
    }
    restore(&["full", "--merge"]).ok();
    assert_eq!(content(&bed, &post.id), "voice");
}

#[test]
fn a_restore_keeps_the_files_of_the_messages_that_it_has() {
    let bed = Bed::linked();
    let early = file(&bed, MediaKind::Image, b"early");
    bed.receive([&early]);
    bed.wa(&["store", "backup", "backup"]).ok();
    bed.receive([&file(&bed, MediaKind::Image, b"late")]);
    bed.wa(&["store", "fetch-files"]).ok();
    bed.wa(&["daemon", "stop"]).ok();
    let folder = bed.profile_folder(PROFILE);
    fs::write(folder.join("archive.redb"), "").unwrap();

    assert_eq!(bed.wa(&["store", "restore", "backup", "--allow-dangerous"]).item()["files"], 1);
    assert_eq!(on_disk(&bed), ["early"]);
    assert_eq!(bed.message("Bob", &early.id)["attachments"][0]["kept"], true);
    // The damaged archive is kept too, and may still give the other's message.
    let mut paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let aside = paths.find(|path| path.to_str().unwrap().contains("files.damaged-")).unwrap();
    assert_eq!(fs::read_dir(aside).unwrap().count(), 1);
}

#[test]
fn an_export_has_them_as_a_folder_or_a_zip() {
    let bed = Bed::linked();
    let mut page = file(&bed, MediaKind::Document, b"<script>");
    page.message.document_message.get_or_insert_default().file_name = Some("../a page.html".into());
    keep(&bed, &[file(&bed, MediaKind::Image, b"photo").with_id("3A01"), page]);
    bed.receive([&file(&bed, MediaKind::Video, b"not kept")]);
    let export = |more: &[&str]| bed.wa(&[&["store", "export", "--with-files"], more].concat());
    let answer = export(&["Bob", "--output", "site"]).ok();
    assert_eq!(json!([answer["item"]["messages"], answer["item"]["files"]]), json!([6, 2]));
    assert!(answer["missing"][0]["why"].as_str().unwrap().contains("only named: 1"));
    assert!(
        answer["missing"][0].to_string().contains(&format!("{} --kind video", BOB.id())),
        "{answer:#}"
    );
    export(&["Bob", "--output", "site.zip"]).ok();

    let mut zip =
        zip::ZipArchive::new(Cursor::new(fs::read(bed.folder().join("site.zip")).unwrap()))
            .unwrap();
    let mut names = Vec::new();
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index).unwrap();
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        names.push(entry.name().unwrap().to_string());
        assert_eq!(fs::read(bed.folder().join("site").join(&names[index])).unwrap(), content);
    }
    // The digits are those of `sha256sum`.
    assert_eq!(
        names,
        [
            "index.html",
            "files/55c64d0fcd6f9d5f.jpg",
            "files/5b63e5b2097fc690-___a_page.html.bin",
            "contents.html"
        ]
    );
    let page = fs::read_to_string(bed.folder().join("site/index.html")).unwrap();
    assert!(page.contains("+15550100002") && page.contains("3A01") && page.contains(&names[1]));

    export(&["--output", "site"]).fails(2, "file.exists");
    export(&["--output", "other", "--format", "jsonl"]).fails(2, "usage.conflicting-options");
    assert!(!bed.folder().join("other").exists());
    fs::create_dir(bed.folder().join("all")).unwrap();
    export(&["--output", "all"]).ok();
    assert!(fs::read_to_string(bed.folder().join("all/index.html")).unwrap().contains("Book club"));
    bed.settings("permissions.messages.download = \"deny\"");
    export(&["--output", "other"]).fails(5, "permission.denied");
}

#[test]
fn downloads_are_chosen_by_kind_and_time_and_named_by_a_template() {
    let bed = Bed::linked();
    let at = |kind, content, time| file(&bed, kind, content).at(time);
    bed.receive(&[
        at(MediaKind::Image, b"old", 1_700_000_000),
        at(MediaKind::Image, b"photo", 1_742_839_500),
        at(MediaKind::Video, b"video", 1_742_839_501),
        at(MediaKind::Voice, b"voice", 1_742_839_502),
    ]);
    let download = |more: &[&str]| bed.wa(&[&["messages", "download", "Bob"], more].concat());
    let name = "{chat}/{date} {time} {sender} {kind}";
    let saved =
        download(&["--kind", "image", "--kind", "voice", "--since", "2025-01-01", "--name", name])
            .ok();
    let expected =
        ["2025-03-24 18.05.00 Bob Sample image.jpg", "2025-03-24 18.05.02 Bob Sample voice.ogg"];
    let expected = expected.map(|name| bed.folder().join("Bob Sample").join(name));
    assert_eq!(column(&saved, "path"), expected.each_ref().map(|path| path.to_str().unwrap()));
    assert_eq!(fs::read(&expected[1]).unwrap(), b"voice");
    download(&["--all", "--name", "{when}"]).fails(2, "usage.invalid-value");
}

#[test]
fn a_merge_gives_an_imported_file_to_whatsapps_copy_of_its_message() {
    let bed = Bed::linked();
    let text = "24/03/2025, 18:05 - Bob: IMG-1.jpg (file attached)";
    fs::write(
        bed.folder().join("chat.zip"),
        zip_of(&[("_chat.txt", text), ("IMG-1.jpg", "photo")]),
    )
    .unwrap();
    bed.wa(&["store", "import", "chat.zip", "--chat", "Bob", "--me", ""]).ok();
    bed.wa(&["store", "backup", "backup", "--with-files"]).ok();
    bed.wa(&["store", "prune", "--older-than", "0s", "--allow-dangerous"]).ok();
    bed.receive([&file(&bed, MediaKind::Image, b"photo").at(1_742_839_500)]);
    bed.wa(&["store", "restore", "backup", "--merge", "--allow-dangerous"]).ok();
    assert_eq!((bed.messages("Bob").len(), on_disk(&bed)), (4, vec!["photo".to_owned()]));
}
