//! Photos and videos that come as several messages. The types are those of mautrix's
//! `handlewhatsapp.go`.

use wa_sim::wa::message_association::AssociationType as Part;
use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, MediaKind, Post, STRANGER, history};
use wa_tests::{Bed, column};

use super::file_of;

/// A captioned file, and its copy in high definition.
fn pair(bed: &Bed, parent: Post, kind: MediaKind) -> (Post, Post) {
    let mut parent = parent;
    parent.message = bed.sim.attach(kind, b"small", Some("the lake"));
    let part = match kind {
        MediaKind::Video => Part::HD_VIDEO_DUAL_UPLOAD,
        _ => Part::HD_IMAGE_DUAL_UPLOAD,
    };
    let child = parent.child(parent.from, part, bed.sim.attach(kind, b"much sharper", None));
    (parent, child)
}

#[test]
fn a_sharper_copy_takes_the_place_of_the_file_in_either_order() {
    let bed = Bed::linked();
    let (photo, hd_photo) = pair(&bed, Post::text(STRANGER, ""), MediaKind::Image);
    let (video, hd_video) = pair(&bed, Post::text(STRANGER, ""), MediaKind::Video);
    let (own, own_hd) = pair(&bed, Post::text(ACCOUNT, "").in_chat(STRANGER), MediaKind::Image);
    bed.receive([&photo, &hd_photo, &hd_video, &video, &own, &own_hd]);

    let chat = STRANGER.id();
    assert_eq!(bed.messages(&chat).len(), 3);
    for post in [&photo, &video, &own] {
        let shown = bed.message(&chat, &post.id);
        assert_eq!(
            (&shown["text"], &shown["attachments"][0]["size"]),
            (&"the lake".into(), &12.into())
        );
        assert!(shown["edited_at"].is_null(), "{shown}");
        assert_eq!(file_of(&bed, &chat, &post.id), "much sharper");
    }
    // The phone knows the sharper file by the id of the message that brought it.
    bed.sim.expire(&hd_photo.message.associated_child_message.message, 404);
    assert_eq!(file_of(&bed, &chat, &photo.id), "much sharper");
    assert_eq!(bed.sim.reupload_requests(), [hd_photo.id.as_str()]);

    // A new caption may name the child.
    let mut edit = hd_photo.edit(STRANGER, "the sea");
    edit.message.message_context_info = hd_photo.message.message_context_info.clone();
    bed.receive([&edit]);
    assert_eq!(bed.message(&chat, &photo.id)["text"], "the sea");
}

#[test]
fn only_its_author_can_replace_a_file() {
    let bed = Bed::linked();
    let (photo, _) = pair(&bed, Post::text(BOB, "").in_chat(BOOK_CLUB), MediaKind::Image);
    let other = bed.sim.attach(MediaKind::Image, b"forged", None);
    bed.receive([&photo, &photo.child(ALICE, Part::HD_IMAGE_DUAL_UPLOAD, other)]);
    assert_eq!(file_of(&bed, "Book club", &photo.id), "small");
}

#[test]
fn a_motion_photo_shows_once_and_an_album_shows_each_photo() {
    let bed = Bed::linked();
    let attach = |kind| bed.sim.attach(kind, b"bytes", None);
    let photo = Post::new(STRANGER, attach(MediaKind::Image));
    let clip = photo.child(STRANGER, Part::MOTION_PHOTO, attach(MediaKind::Video));
    let mut album = Post::text(STRANGER, "");
    album.message = Default::default();
    album.message.album_message.get_or_insert_default().expected_image_count = Some(2);
    let [one, two] =
        [(); 2].map(|()| album.child(STRANGER, Part::MEDIA_ALBUM, attach(MediaKind::Image)));
    bed.receive([&photo, &clip, &album, &one, &two]);
    let list = bed.wa(&["messages", "list", &STRANGER.id()]).ok();
    let mut ids = column(&list, "id");
    let mut expected = [photo.id, one.id, two.id];
    ids.sort();
    expected.sort();
    assert_eq!(ids, expected);
}

#[test]
fn history_joins_the_parts_and_keeps_a_copy_that_has_no_parent() {
    let bed = Bed::linked();
    let (photo, sharper) = pair(&bed, Post::text(STRANGER, ""), MediaKind::Image);
    let (_, orphan) = pair(&bed, Post::text(STRANGER, ""), MediaKind::Image);
    bed.sim.push_history(&history::chunk([photo.clone(), sharper, orphan.clone()]));
    let chunks = bed.sim.history_chunks() + 1;
    bed.until(&["account", "show"], |it| it["item"]["history"]["chunks"] == chunks);
    assert_eq!(bed.messages(&STRANGER.id()).len(), 2);
    for id in [&photo.id, &orphan.id] {
        assert_eq!(file_of(&bed, &STRANGER.id(), id), "much sharper");
    }
}

#[test]
fn history_joins_parts_that_come_in_different_chunks() {
    let bed = Bed::linked();
    let (early, early_copy) = pair(&bed, Post::text(STRANGER, ""), MediaKind::Image);
    let (late, late_copy) = pair(&bed, Post::text(STRANGER, ""), MediaKind::Image);
    let before = bed.sim.history_chunks();
    for (count, posts) in [(1, [early.clone(), late_copy]), (2, [late.clone(), early_copy])] {
        bed.sim.push_history(&history::chunk(posts));
        let chunks = before + count;
        bed.until(&["account", "show"], |it| it["item"]["history"]["chunks"] == chunks);
    }
    assert_eq!(bed.messages(&STRANGER.id()).len(), 2);
    for id in [&early.id, &late.id] {
        assert_eq!(file_of(&bed, &STRANGER.id(), id), "much sharper");
    }
}
