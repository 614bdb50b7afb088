//! What people write, as a device decodes it.

use wa_sim::*;
use whatsapp_rust::types::events::Event;

use crate::device::Device;

const ADDRESSINGS: [Addressing; 4] =
    [Addressing::PnOnly, Addressing::LidOnly, Addressing::Lid, Addressing::Pn];

#[test]
fn every_chat_and_addressing_decrypts_at_the_first_try() {
    let device = Device::ready();
    for (addressing, number) in ADDRESSINGS.into_iter().zip(15550100020..) {
        // A new one for each form: when the engine learns that a number and a LID are one person,
        // it may replace their newest session with the number's, which costs a retry.
        let stranger = Person::new("Sam", number);
        let chats = [
            (stranger, stranger.into()),
            (BOB, BOOK_CLUB.into()),
            (BOB, Chat::Status),
            (ACCOUNT, BOB.into()),
        ];
        for (from, chat) in chats.into_iter().flat_map(|pair| [pair; 2]) {
            let post = Post::text(from, "hello").in_chat(chat).addressed(addressing);
            let id = device.sim.deliver(&post);
            assert_eq!(device.text_of(&id), "hello");
            let source = &device.message(&id).info.source;
            assert!([from.pn(), from.lid()].contains(&source.sender), "{source:?}");
            assert_eq!(source.is_from_me, from == ACCOUNT);
        }
    }
    device.sim.wait_delivered();
    assert!(!device.sim.wire().iter().any(|stanza| stanza.attr("type") == Some("retry")));
}

#[test]
fn a_backlog_waits_for_the_device() {
    let device = Device::linked(Sim::start());
    let ids: Vec<_> = (0..250).map(|n| device.sim.say(ALICE, &n.to_string())).collect();
    assert!(device.sim.status().queued >= 250);
    device.connect();
    device.sim.wait_delivered();
    assert!(device.message(&ids[0]).info.is_offline);
    assert_eq!(device.text_of(&ids[249]), "249");
}

#[test]
fn a_garbled_message_comes_again_when_asked_for() {
    let device = Device::ready();
    for chat in [Chat::from(ALICE), BOOK_CLUB.into()] {
        let id = device.sim.deliver(&Post::text(ALICE, "at last").in_chat(chat).garbled());
        device
            .wait("a failure", |e| matches!(e, Event::UndecryptableMessage(m) if m.info.id == id));
        assert_eq!(device.text_of(&id), "at last");
    }
    device.sim.wait_delivered();
}

#[test]
fn a_timer_arrives_as_a_setting() {
    let device = Device::ready();
    let setting = device.message(&device.sim.deliver(&Post::timer(BOB, 604_800)));
    assert_eq!(setting.message.protocol_message.ephemeral_expiration, Some(604_800));
}

#[test]
fn a_view_once_message_is_only_a_stub() {
    let device = Device::ready();
    device.sim.deliver(&Post::view_once_stub(ALICE));
    device.wait("the stub", |e| matches!(e, Event::UndecryptableMessage(m) if m.is_unavailable));
    device.sim.wait_delivered();
}

#[test]
fn the_client_opens_a_secret_edit_and_a_vote() {
    let device = Device::ready();
    let original = Post::text(ALICE, "old").with_secret();
    device.message(&device.sim.deliver(&original));
    let edit = device.message(&device.sim.deliver(&original.secret_edit(ALICE, "new")));
    assert_eq!(edit.message.protocol_message.edited_message.conversation.as_deref(), Some("new"));

    let poll = Post::poll(ALICE, "When?", &["Now", "Later"]).in_chat(BOOK_CLUB);
    let vote = device.message(&device.sim.deliver(&poll.vote(BOB, &["Later"])));
    let vote = &vote.message.poll_update_message.vote;
    let sealed = whatsapp_rust::PollVoteCiphertext {
        enc_payload: vote.enc_payload.as_deref().unwrap(),
        enc_iv: vote.enc_iv.as_deref().unwrap(),
    };
    let (secret, polls) = (poll.secret().unwrap(), device.client.polls());
    let chosen = device.run(polls.decrypt_vote(sealed, secret, &poll.id, &ALICE.lid(), &BOB.lid()));
    assert_eq!(chosen.unwrap(), [whatsapp_rust::wacore::poll::compute_option_hash("Later")]);
}

#[test]
fn channel_posts_calls_and_group_changes_arrive() {
    let device = Device::ready();
    let id = device.sim.deliver(&Post::text(ALICE, "news").in_chat(Chat::Channel(1203630001)));
    assert_eq!(device.text_of(&id), "news");
    let call = device.sim.call(BOB, true);
    device.wait("the call", |event| matches!(event, Event::IncomingCall(_)));
    device.sim.end_call(BOB, &call);
    let group = device.sim.create_group(BOB, "Chess", &[ALICE]);
    device.sim.change_group(group, BOB, GroupChange::Subject("Go"));
    device.wait("the new subject", |event| {
        matches!(event, Event::GroupUpdate(update) if format!("{:?}", update.action).contains("\"Go\""))
    });
    let metadata = device.run(device.client.groups().get_metadata(&group.jid())).unwrap();
    assert_eq!((&*metadata.subject, metadata.participants.len()), ("Go", 3));
    device.sim.wait_delivered();
}
