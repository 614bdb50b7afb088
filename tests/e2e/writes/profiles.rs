//! Pictures, about texts and business profiles.

use std::fs;

use image::ImageFormat;
use serde_json::json;
use wa_sim::{ACCOUNT, ALICE, BOB, BOOK_CLUB, Chat, GroupChange, Person};
use wa_tests::Bed;

use super::fixtures;

#[test]
fn the_picture_of_a_person_a_group_or_a_community_is_saved_as_it_is() {
    let bed = Bed::linked();
    let community = bed.sim.create_community(ALICE, "Mill Street");
    bed.wa(&["communities", "list"]).ok();
    bed.wa(&["pictures", "get", "Bob", "--output", "none.jpg"]).fails(6, "picture.not-found");
    assert!(!bed.folder().join("none.jpg").exists());
    for (side, chat) in
        (8..).zip([Chat::from(BOB), ACCOUNT.into(), BOOK_CLUB.into(), community.into()])
    {
        let jpeg = fixtures::picture(ImageFormat::Jpeg, side, side);
        bed.sim.set_picture(chat, &jpeg);
        bed.wa(&["pictures", "get", &chat.id(), "--output", "got.jpg", "--overwrite"]).ok();
        assert_eq!(fs::read(bed.folder().join("got.jpg")).unwrap(), jpeg);
    }
    assert_eq!(bed.wa(&["pictures", "get", "Bob", "--output", "got.jpg"]).code, 2);
}

#[test]
fn a_picture_is_set_as_a_square_jpeg_and_removed() {
    let bed = Bed::linked();
    fs::write(bed.folder().join("wide.png"), fixtures::picture(ImageFormat::Png, 900, 700))
        .unwrap();
    for (name, chat) in [("me", Chat::from(ACCOUNT)), ("Book club", BOOK_CLUB.into())] {
        bed.wa(&["pictures", "set", name, "wide.png"]).ok();
        let jpeg = bed.sim.picture(chat).unwrap();
        let picture = image::load_from_memory_with_format(&jpeg, ImageFormat::Jpeg).unwrap();
        // The size that Baileys gives it.
        assert_eq!((picture.width(), picture.height()), (640, 640));
        bed.wa(&["pictures", "remove", name, "--allow-dangerous"]).ok();
        assert_eq!(bed.sim.picture(chat), None);
    }

    bed.wa(&["pictures", "set", "Bob", "wide.png"]).fails(2, "write.unsupported");
    fs::write(bed.folder().join("notes.jpg"), "no picture").unwrap();
    bed.wa(&["pictures", "set", "me", "notes.jpg"]).fails(2, "media.wrong-format");
    let choir = bed.sim.create_group(ALICE, "Choir", &[]);
    bed.sim.change_group(choir, ALICE, GroupChange::Locked(true));
    bed.until(&["chats", "show", "Choir"], |_| true);
    let refusal = bed.wa(&["pictures", "set", "Choir", "wide.png"]).fails(11, "provider.refused");
    assert!(refusal["message"].as_str().unwrap().contains("admin"), "{refusal}");
}

#[test]
fn a_profile_has_the_about_text_and_what_a_business_says() {
    let bed = Bed::linked();
    bed.sim.set_about(BOB, "Gone fishing");
    let bob = bed.wa(&["contacts", "profile", "Bob"]).item();
    assert_eq!(
        json!([bob["id"], bob["about"], bob["business"]]),
        json!([BOB.id(), "Gone fishing", null])
    );

    bed.sim.add_business(Person::new("Corner Shop", 15550100073));
    let shop = bed.wa(&["contacts", "profile", "+15550100073"]).item()["business"].take();
    assert_eq!(
        json!([shop["description"], shop["categories"], shop["websites"], shop["time_zone"]]),
        json!(["Bread and cakes", ["Bakery"], ["https://example.com"], "Europe/Berlin"])
    );
    let monday =
        json!({ "day": "mon", "mode": "specific_hours", "opens": "06:30", "closes": "18:00" });
    assert_eq!(shop["hours"][0], monday);
}
