//! Saving the files of messages.

use std::fs;

use serde_json::{Value, json};
use wa_sim::{ALICE, BOB, BOOK_CLUB, Chat, Fault, Hold, MediaKind, Post, Reupload};
use wa_tests::{Bed, Ran, column};

use super::{fixtures, held};

fn document(bed: &Bed, name: &str, content: &[u8]) -> Post {
    let mut message = bed.sim.attach(MediaKind::Document, content, None);
    message.document_message.get_or_insert_default().file_name = Some(name.to_owned());
    Post::new(BOB, message)
}

fn download(bed: &Bed, chat: &str, more: &[&str]) -> Ran {
    bed.wa(&[&["messages", "download", chat, "--output-dir", "saved"], more].concat())
}

/// The folder's names and contents, by name.
fn saved(bed: &Bed) -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(bed.folder().join("saved")).unwrap().map(Result::unwrap);
    let read =
        |it: fs::DirEntry| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap());
    let mut files: Vec<_> = entries.map(read).collect();
    files.sort();
    files
}

fn content_at(item: &Value) -> Vec<u8> {
    fs::read(item["path"].as_str().unwrap()).unwrap()
}

#[test]
fn a_file_is_saved_whole_or_printed() {
    let bed = Bed::linked();
    let content = fixtures::noise(900_000);
    let photo = Post::new(BOB, bed.sim.attach(MediaKind::Image, &content, None)).with_id("3A01");
    bed.receive([&photo, &document(&bed, "a.txt", b"plain").with_id("3A02")]);
    assert!(content_at(&download(&bed, "Bob", &["3A01"]).ok()["items"][0]) == content);
    assert_eq!(saved(&bed)[0].0, "3A01.jpg");
    assert_eq!(bed.wa(&["messages", "download", "Bob", "3A02", "--output", "-"]).stdout, "plain");
    bed.wa(&["messages", "download", "Bob", "3A02", "--output", "saved/3A01.jpg"])
        .fails(2, "file.exists");

    let text = held(&bed, Post::text(BOB, "no file"));
    download(&bed, "Bob", &[&text.id]).fails(6, "media.none");
    download(&bed, "Bob", &[]).fails(2, "usage.missing-argument");
    let inside = bed.paths.state.join("new");
    bed.wa(&["messages", "download", "Bob", "3A01", "--output-dir", inside.to_str().unwrap()])
        .fails(5, "file.denied");
    assert!(!inside.exists());
}

#[test]
fn all_keeps_files_of_one_name_apart_and_resumes() {
    let bed = Bed::linked();
    let posts = [b"one", b"two", b"six"].map(|content| document(&bed, "a.pdf", content));
    bed.receive(&posts);
    bed.sim.fault(Fault::MediaDamaged);
    let first = download(&bed, "Bob", &["--all"]).ok();
    assert_eq!(first["items"][0]["error"]["reason"], "media.damaged");
    assert_eq!(first["missing"][0]["field"], "items.path");

    // The files that it has are not asked for again.
    posts[1..].iter().for_each(|post| bed.sim.expire(&post.message, 410));
    assert_eq!(
        column(&download(&bed, "Bob", &["--all"]).ok(), "existed"),
        ["false", "true", "true"]
    );
    assert!(bed.sim.reupload_requests().is_empty());
    let expected = [("a (2).pdf", b"six"), ("a (3).pdf", b"one"), ("a.pdf", b"two")];
    assert_eq!(saved(&bed), expected.map(|(name, content)| (name.to_owned(), content.to_vec())));
}

#[test]
fn a_cut_or_wrong_download_leaves_no_file() {
    let bed = Bed::linked();
    let post = held(&bed, document(&bed, "a.pdf", &fixtures::noise(900_000)));
    for (fault, code, reason) in [
        (Fault::MediaCut, 10, "network.unreachable"),
        (Fault::MediaDamaged, 13, "media.damaged"),
        (Fault::MediaError { status: 500 }, 11, "media.host-failed"),
    ] {
        bed.sim.fault(fault);
        download(&bed, "Bob", &[&post.id]).fails(code, reason);
    }
    let mut other_hash = document(&bed, "b", b"content");
    other_hash.message.document_message.get_or_insert_default().file_sha256 = Some(vec![1; 32]);
    download(&bed, "Bob", &[&held(&bed, other_hash).id]).fails(13, "media.damaged");
    assert_eq!(saved(&bed), []);
}

#[test]
fn a_senders_name_or_id_stays_in_the_folder() {
    let bed = Bed::linked();
    let outside = bed.folder().join("outside");
    let long = "é".repeat(150);
    let names =
        ["../x", outside.to_str().unwrap(), "a\0b", &long, "..", ".profile", "-rf", "a\x1b[2J"];
    for (index, name) in names.into_iter().enumerate() {
        let photo = bed.sim.attach(MediaKind::Image, &[1, index as u8], None);
        bed.receive([
            &document(&bed, name, &[0, index as u8]),
            &Post::new(BOB, photo).with_id(name),
        ]);
    }
    let list = download(&bed, "Bob", &["--all"]).ok();
    assert_eq!((&list["missing"], saved(&bed).len()), (&json!([]), names.len() * 2));
    assert!(
        saved(&bed).iter().all(|(name, _)| !name.starts_with(['.', '-']) && !name.contains('\x1b'))
    );
    assert!(!outside.exists() && !bed.folder().join("x").exists());
}

#[test]
fn an_id_that_names_no_one_message_stops_no_other_file() {
    let bed = Bed::linked();
    let post = |from, id: &str, content| {
        Post::new(from, document(&bed, "a", content).message).with_id(id).in_chat(BOOK_CLUB)
    };
    bed.receive(&[
        post(BOB, "SAME", b"1"),
        post(ALICE, "SAME", b"2"),
        post(BOB, " ", b"3"),
        post(BOB, "LAST", b"4"),
    ]);
    let list = download(&bed, "Book club", &["--all"]).ok();
    let reasons = [1, 2].map(|index| &list["items"][index]["error"]["reason"]);
    assert_eq!(reasons, ["media.none"; 2]);
    assert_eq!([0, 3].map(|index| content_at(&list["items"][index])), [b"1", b"4"]);
}

#[test]
fn an_expired_file_comes_from_the_phone_in_the_same_command() {
    let bed = Bed::linked();
    for (status, chat) in [(403, Chat::from(BOB)), (404, BOOK_CLUB.into()), (410, Chat::Status)] {
        let post = held(&bed, document(&bed, "a", chat.id().as_bytes()).in_chat(chat));
        // A status is acknowledged before it is stored.
        bed.until(&["messages", "download", &chat.id(), &post.id, "--list"], |_| true);
        bed.sim.expire(&post.message, status);
        let item = &download(&bed, &chat.id(), &[&post.id]).ok()["items"][0];
        assert_eq!(content_at(item), chat.id().as_bytes());
        assert_eq!(bed.sim.reupload_requests().last(), Some(&post.id));
    }
}

#[test]
fn each_answer_of_the_phone_has_its_reason() {
    let bed = Bed::linked();
    let post = held(&bed, Post::new(ALICE, bed.sim.attach(MediaKind::Video, b"frames", None)));
    bed.sim.expire(&post.message, 410);
    for (answer, code, reason) in [
        (Reupload::NotOnPhone, 6, "media.not-on-phone"),
        (Reupload::NotFound, 6, "media.not-on-phone"),
        (Reupload::CannotDecrypt, 6, "media.phone-cannot-decrypt"),
        (Reupload::Failed, 11, "media.phone-failed"),
        (Reupload::Unreadable, 11, "media.phone-answer-unreadable"),
        (Reupload::DeadLink, 11, "media.retry-failed"),
    ] {
        bed.sim.fault(Fault::Reupload { answer });
        download(&bed, &ALICE.id(), &[&post.id]).fails(code, reason);
    }
    bed.sim.hold(Hold::Reuploads);
    download(&bed, &ALICE.id(), &[&post.id, "--timeout", "4s"]).fails(9, "media.phone-timeout");
    assert_eq!(saved(&bed), []);
}
