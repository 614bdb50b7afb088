//! Following channels, and writing in them.

use std::fs;

use image::ImageFormat;
use wa_sim::{ACCOUNT, ALICE, ChannelWrite, Fault, MediaKind, Post};
use wa_tests::{Bed, column};

use super::{fixtures, said};

#[test]
fn a_follower_reads_and_reacts_but_cannot_post() {
    let bed = Bed::linked();
    let channel = bed.sim.create_channel(ALICE, "Weather");
    let map = Post::new(ALICE, bed.sim.attach(MediaKind::Image, b"pixels", Some("map")));
    let [rain, map] =
        [Post::text(ALICE, "rain"), map].map(|it| bed.sim.deliver(&it.in_chat(channel.chat)));
    bed.wa(&["channels", "show", "https://whatsapp.com/channel/Unknown"])
        .fails(6, "chat.not-found");
    assert_eq!(bed.wa(&["channels", "show", &channel.link()]).item()["follower_count"], 1);
    bed.sim.fault(Fault::Refuse { code: 400 });
    bed.wa(&["channels", "follow", &channel.link()]).fails(11, "provider.refused");

    assert_eq!(bed.wa(&["channels", "follow", &channel.link()]).item()["chat"]["message_count"], 2);
    assert_eq!(bed.sim.channel(channel.chat).followers, [ACCOUNT, ALICE].into());
    assert_eq!(column(&bed.wa(&["channels", "list"]).ok(), "title"), ["Weather"]);
    bed.wa(&["reactions", "add", "Weather", &rain, "☔"]).ok();
    bed.wa(&["reactions", "remove", "Weather", &rain]).ok();
    let reaction = |write| match write {
        ChannelWrite::Reaction { id, emoji } if id == rain => emoji,
        other => panic!("{other:?}"),
    };
    assert_eq!(bed.sim.channel_writes().into_iter().map(reaction).collect::<Vec<_>>(), ["☔", ""]);
    bed.wa(&["messages", "send", "Weather", "mine"]).fails(11, "message.rejected");
    bed.wa(&["messages", "forward", "Weather", &map, "--to", "Bob"])
        .fails(2, "media.channel-file-forward");

    let sun = bed.sim.deliver(&Post::text(ALICE, "sun").in_chat(channel.chat));
    bed.until(&["chats", "show", "Weather"], |it| it["item"]["message_count"] == 3);
    bed.wa(&["chats", "mark-read", "Weather"]).ok();
    let receipt = bed.sim.read_receipts().pop().unwrap();
    assert_eq!((receipt.chat, &*receipt.kind), (channel.chat, "read-self"));
    assert!(receipt.ids.contains(&sun), "{receipt:?}");

    bed.wa(&["channels", "unfollow", "Bob"]).fails(2, "usage.invalid-value");
    bed.wa(&["channels", "unfollow", "Weather"]).ok();
    assert_eq!(bed.sim.channel(channel.chat).followers, [ALICE].into());
    assert_eq!(column(&bed.wa(&["channels", "list"]).ok(), "title"), [""; 0]);
}

#[test]
fn the_owner_posts_edits_and_deletes_under_the_posts_id() {
    let bed = Bed::linked();
    bed.sim.create_channel(ACCOUNT, "Mine");
    bed.wa(&["channels", "list"]).ok();
    let id = said(&bed, "Mine", "draft");
    assert_eq!(
        bed.wa(&["messages", "edit", "Mine", &id, "final"]).item()["message"]["text"],
        "final"
    );
    bed.wa(&["messages", "pin", "Mine", &id]).fails(2, "write.unsupported");
    bed.wa(&["messages", "send", "Mine", "--location", "1,2"]).fails(2, "write.unsupported");
    let delete = ["messages", "delete", "Mine", &id, "--for-everyone", "--allow-dangerous"];
    assert_eq!(bed.wa(&delete).item()["message"]["deleted"], true);

    let writes = bed.sim.channel_writes();
    let [ChannelWrite::Post(post), ChannelWrite::Edit(edit), ChannelWrite::Revoke { id: revoked }] =
        &writes[..]
    else {
        panic!("{writes:?}");
    };
    assert_eq!([&post.id, &edit.id, revoked], [&id; 3]);
    assert_eq!(
        [&post.message.conversation, &edit.message.conversation].map(Option::as_deref),
        [Some("draft"), Some("final")]
    );
}

#[test]
fn a_post_from_an_unknown_channel_brings_its_title() {
    let bed = Bed::linked();
    let channel = bed.sim.create_channel(ALICE, "Weather");
    bed.sim.follow_channel(channel.chat, ACCOUNT);
    bed.sim.deliver(&Post::text(ALICE, "rain").in_chat(channel.chat));
    bed.until(&["chats", "show", &channel.chat.id()], |it| it["item"]["title"] == "Weather");

    let listed = bed.wa(&["channels", "list"]).ok()["items"][0].take();
    let shown = bed.wa(&["channels", "show", "Weather"]).item();
    assert_eq!([&listed["follower_count"], &shown["follower_count"]], [0, 2]);
    for item in [listed, shown] {
        assert_eq!(item["link"], channel.link());
        assert_eq!(item["description"], "News from Alice Example");
        assert!(item["created_at"].is_string(), "{item}");
    }
}

#[test]
fn a_file_is_posted_unencrypted_and_names_its_upload() {
    let bed = Bed::linked();
    bed.sim.create_channel(ACCOUNT, "Mine");
    bed.wa(&["channels", "list"]).ok();
    let photo = fixtures::picture(ImageFormat::Png, 20, 10);
    fs::write(bed.folder().join("map.png"), &photo).unwrap();
    let sent = bed.wa(&["messages", "send", "Mine", "Today", "--file", "map.png"]).item();
    let [ChannelWrite::Post(post)] = &bed.sim.channel_writes()[..] else { panic!("no post") };
    assert_eq!(post.message.image_message.caption.as_deref(), Some("Today"));
    assert_eq!(bed.sim.download(&post.message), photo);
    assert!(bed.sim.wire().iter().any(|stanza| stanza.attr("media_id").is_some()));

    assert_eq!(sent["message"]["id"], post.id);
    bed.wa(&["messages", "download", "Mine", &post.id, "--output", "back"]).ok();
    assert_eq!(fs::read(bed.folder().join("back")).unwrap(), photo);
}

#[test]
fn a_channel_is_muted_at_the_server() {
    let bed = Bed::linked();
    let channel = bed.sim.create_channel(ALICE, "Weather");
    bed.wa(&["channels", "follow", &channel.link()]).ok();
    for (verb, is_muted) in [("mute", true), ("unmute", false)] {
        assert_eq!(bed.wa(&["chats", verb, "Weather"]).item()["chat"]["muted"], is_muted);
        assert_eq!(bed.sim.channel(channel.chat).muted_by.contains(&ACCOUNT), is_muted);
    }
    bed.wa(&["chats", "mute", "Weather", "--for", "1h"]).fails(2, "write.unsupported");
}
