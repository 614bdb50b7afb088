//! What the server and the phones do with a device's messages.

use wa_sim::*;
use whatsapp_rust::Jid;
use whatsapp_rust::types::events::Event;
use whatsapp_rust::types::presence::ReceiptType;

use crate::device::Device;

fn wait_receipt(device: &Device, id: &str, kind: ReceiptType) {
    device.wait(
        "a receipt",
        |event| matches!(event, Event::Receipt(r) if r.message_ids == [id] && r.r#type == kind),
    );
}

#[test]
fn a_private_message_reaches_the_person_and_the_own_phone() {
    let device = Device::ready();
    let id = device.send(BOB.pn(), "hello");
    assert_eq!(device.ack(&id), None);
    let [copy] = &device.sim.wait_received(1)[..] else { panic!("one copy") };
    assert_eq!((&copy.id, &copy.to, copy.text.as_deref()), (&id, &BOB.id(), Some("hello")));
    assert_eq!(device.sim.own_copies()[0].text.as_deref(), Some("hello"));
    wait_receipt(&device, &id, ReceiptType::Delivered);
    device.sim.receipt(copy, Receipt::Read);
    wait_receipt(&device, &id, ReceiptType::Read);
    assert_eq!(device.text_of(&device.sim.say(BOB, "hi")), "hi");
    device.send(BOB.lid(), "again");
    assert_eq!(device.sim.wait_received(2)[1].text.as_deref(), Some("again"));
    device.sim.wait_delivered();
}

#[test]
fn a_note_to_oneself_reaches_only_the_own_phone() {
    let device = Device::ready();
    assert_eq!(device.ack(&device.send(ACCOUNT.lid(), "note")), None);
    assert_eq!(device.sim.own_copies()[0].text.as_deref(), Some("note"));
    assert!(device.sim.received().is_empty());
}

#[test]
fn every_member_decrypts_a_group_message() {
    let device = Device::ready();
    for text in ["first", "second"] {
        device.send(BOOK_CLUB.jid(), text);
    }
    let copies = device.sim.wait_received(4).into_iter();
    let copies: Vec<_> = copies.map(|copy| (copy.to, copy.text.unwrap())).collect();
    let both = |text: &str| [ALICE, BOB].map(|person| (person.id(), text.to_owned()));
    assert_eq!(copies, [both("first"), both("second")].concat());
    device.sim.wait_delivered();
}

#[test]
fn a_retry_request_brings_a_second_readable_copy() {
    let device = Device::ready();
    for (to, before) in [(BOB.lid(), 1), (BOOK_CLUB.jid(), 4)] {
        let id = device.send(to, "twice");
        device.sim.receipt(&device.sim.wait_received(before)[before - 1], Receipt::Retry);
        let again = &device.sim.wait_received(before + 1)[before];
        assert_eq!((&again.id, again.text.as_deref()), (&id, Some("twice")));
    }
}

#[test]
fn a_refused_send_reaches_nobody_and_463_spares_known_chats() {
    let device = Device::ready();
    device.sim.fault(Fault::Restricted { seconds: 3600 });
    for _ in 0..2 {
        assert_eq!(device.ack(&device.send(STRANGER.pn(), "no")).as_deref(), Some("463"));
    }
    let timelock = device.run(device.client.mex().fetch_reachout_timelock()).unwrap();
    assert_eq!(timelock.is_active, Some(true));
    assert_eq!(device.ack(&device.send(BOB.pn(), "yes")), None);
    assert_eq!(device.sim.received().len(), 1);
}

#[test]
fn a_send_can_be_taken_without_an_ack() {
    let device = Device::ready();
    device.sim.fault(Fault::AckSilent);
    device.sim.fault(Fault::AckLost);
    let ids = [device.send(BOB.pn(), "silent"), device.send(BOB.pn(), "lost")];
    device.sim.wait_received(2);
    device.sim.wait_until("a new connection", |sim| sim.status().connections == 2);
    let mut answers = device.sim.wire().into_iter().filter(|stanza| stanza.from == Side::Server);
    assert!(!answers.any(|stanza| ids.iter().any(|id| stanza.attr("id") == Some(id))));
}

#[test]
fn a_held_send_arrives_when_released() {
    let device = Device::ready();
    device.sim.hold(Hold::Sends);
    let id = device.send(BOB.pn(), "later");
    device.sim.wait_until("the send", |sim| sim.held(Hold::Sends) == 1);
    assert!(device.sim.received().is_empty());
    device.sim.release(Hold::Sends);
    assert_eq!(device.ack(&id), None);
    assert_eq!(device.sim.received().len(), 1);
}

#[test]
fn a_lookup_knows_who_is_on_whatsapp_under_which_id() {
    let device = Device::ready();
    device.sim.alias_number(155501000020, BOB);
    let look_up = |number: u64| {
        let asked = [Jid::pn(number.to_string())];
        device.run(device.client.contacts().is_on_whatsapp(&asked)).unwrap().remove(0)
    };
    assert!(look_up(STRANGER.number).is_registered);
    assert!(!look_up(NOT_ON_WHATSAPP).is_registered);
    assert!([BOB.pn(), BOB.lid()].contains(&look_up(155501000020).jid));
}
