//! Following channels, and writing in them.

use wa_sim::*;

use crate::device::Device;

#[test]
fn a_follower_reads_and_reacts_but_cannot_post() {
    let device = Device::ready();
    let (channel, api) = (device.sim.create_channel(ALICE, "Weather"), device.client.newsletter());
    let ids = ["rain", "sun"]
        .map(|text| device.sim.deliver(&Post::text(ALICE, text).in_chat(channel.chat)));
    let jid: whatsapp_rust::Jid = channel.chat.id().parse().unwrap();
    device.run(api.join(&jid)).unwrap();
    assert_eq!(device.sim.channel(channel.chat).followers, [ACCOUNT, ALICE].into());
    // The server numbers posts from 100.
    device.run(api.send_reaction(&jid, 101, "☀️")).unwrap();
    assert_eq!(device.ack(&device.send(jid.clone(), "mine")).as_deref(), Some("401"));
    let writes = device.sim.channel_writes();
    assert!(
        matches!(&writes[..], [ChannelWrite::Reaction { id, .. }] if *id == ids[1]),
        "{writes:?}"
    );
    device.run(api.leave(&jid)).unwrap();
    assert_eq!(device.sim.channel(channel.chat).followers, [ALICE].into());
}

#[test]
fn the_owner_posts_edits_and_deletes() {
    let device = Device::ready();
    let jid: whatsapp_rust::Jid =
        device.sim.create_channel(ACCOUNT, "Mine").chat.id().parse().unwrap();
    let (id, api) = (device.send(jid.clone(), "draft"), device.client.newsletter());
    assert_eq!(device.ack(&id), None);
    let text = wa::Message { conversation: Some("final".into()), ..Default::default() };
    device.run(api.edit_message(&jid, &id, text.clone())).unwrap();
    device.run(api.revoke_message(&jid, &id)).unwrap();
    device.sim.wait_until("three writes", |sim| sim.channel_writes().len() == 3);
    let writes = device.sim.channel_writes();
    let [ChannelWrite::Post(post), ChannelWrite::Edit(edit), ChannelWrite::Revoke { .. }] =
        &writes[..]
    else {
        panic!("{writes:?}");
    };
    assert_eq!((&post.id, &edit.id, &edit.message), (&id, &id, &text));
}

/// whatsapp-rust's own queries leave variables out.
#[test]
fn a_query_without_a_declared_variable_is_refused() {
    let device = Device::ready();
    let (channel, api) = (device.sim.create_channel(ACCOUNT, "Mine"), device.client.newsletter());
    let one = device.run(api.get_metadata_by_invite(&channel.invite)).unwrap_err();
    let list = device.run(api.list_subscribed()).unwrap_err();
    for refusal in [one, list] {
        assert!(format!("{refusal:?}").contains("code=400"), "{refusal:?}");
    }
}
