//! A device changes its chats and its account.

use wa_sim::*;
use whatsapp_rust::privacy_settings::{PrivacyCategory, PrivacyValue};
use whatsapp_rust::types::events::Event;

use crate::device::{Device, refusal};

#[test]
fn the_phone_reads_a_patch_even_after_a_conflict() {
    let device = Device::ready();
    let (actions, bob) = (device.client.chat_actions(), BOB.lid());
    device.run(actions.pin_chat(&bob)).unwrap();
    device.sim.hold(Hold::Changes);
    std::thread::scope(|scope| {
        scope.spawn(|| device.run(actions.unpin_chat(&bob)).unwrap());
        device.sim.wait_until("the patch", |sim| sim.held(Hold::Changes) == 1);
        device.sim.change_on_phone(PhoneChange::Pin(ALICE.into(), true));
        device.sim.release(Hold::Changes);
    });
    let patches = device.sim.patches();
    assert!(patches.iter().all(|patch| patch.index == ["pin_v1", &BOB.id()]));
    let pinned: Vec<_> = patches.iter().map(|patch| patch.value.pin_action.pinned).collect();
    assert_eq!(pinned, [Some(true), Some(false)]);
    device.wait("the other pin", |e| matches!(e, Event::PinUpdate(pin) if pin.jid == ALICE.lid()));
}

#[test]
fn a_change_can_be_refused_or_lose_its_answer() {
    let device = Device::ready();
    let mute = || device.run(device.client.chat_actions().mute_chat(&BOB.lid()));
    device.sim.fault(Fault::Refuse { code: 429 });
    assert_eq!(refusal(mute()), 429);
    assert!(device.sim.patches().is_empty());
    device.sim.fault(Fault::AnswerLost);
    assert!(mute().is_err());
    assert_eq!(device.sim.patches()[0].value.mute_action.muted, Some(true));
}

#[test]
fn the_server_keeps_the_profile_the_blocklist_and_the_privacy_settings() {
    let device = Device::ready();
    let client = &device.client;
    device.run(async {
        client.profile().set_push_name("Robin").await.unwrap();
        client.set_privacy_setting(PrivacyCategory::Last, PrivacyValue::None).await.unwrap();
        let settings = client.fetch_privacy_settings().await.unwrap();
        assert_eq!(settings.get_value(&PrivacyCategory::Last), Some(&PrivacyValue::None));
        client.blocking().block(&ALICE.pn()).await.unwrap();
        client.blocking().block(&BOB.pn()).await.unwrap();
        client.blocking().unblock(&ALICE.pn()).await.unwrap();
        assert!(client.blocking().is_blocked(&BOB.pn()).await.unwrap());
    });
    let account = device.sim.account();
    assert_eq!(account.name, "Robin");
    assert_eq!((account.blocked, account.privacy["last"]), ([BOB].into(), "none"));
}

#[test]
fn read_receipts_and_chat_states_are_recorded() {
    let device = Device::ready();
    let ids = ["3A01", "3A02"];
    device.run(device.client.mark_as_read(&BOOK_CLUB.jid(), Some(&BOB.lid()), &ids)).unwrap();
    device.run(device.client.chatstate().send_recording(&BOB.pn())).unwrap();
    device
        .sim
        .wait_until("the state", |sim| sim.chat_states() == [(BOB.into(), ChatState::Recording)]);
    let (chat, ids) = (BOOK_CLUB.into(), ids.map(String::from).into());
    let expected = ReadReceipt { chat, author: Some(BOB), ids, kind: "read".into() };
    assert_eq!(device.sim.read_receipts(), [expected]);
}

#[test]
fn a_status_reaches_the_people_it_lists() {
    let device = Device::ready();
    for (count, text) in [(2, "sunrise"), (4, "sunset")] {
        let message = wa::Message { conversation: Some(text.into()), ..Default::default() };
        let (status, audience) = (device.client.status(), [ALICE.pn(), BOB.pn()]);
        device.run(status.send_raw(message, &audience, Default::default())).unwrap();
        let copy = device.sim.wait_received(count).pop().unwrap();
        assert_eq!((copy.to, copy.chat_id), (BOB.id(), Chat::Status.id()));
        assert_eq!(copy.text.as_deref(), Some(text));
    }
    device.sim.wait_delivered();
}
