//! What the account's own phone tells a device: history and app state.

use wa_sim::*;
use whatsapp_rust::sync_task::MajorSyncTask;
use whatsapp_rust::types::events::Event;
use whatsapp_rust::wacore::appstate::patch_decode::WAPatchName;

use crate::device::Device;

fn messages(chunks: &[wa::HistorySync]) -> usize {
    chunks.iter().flat_map(|chunk| &chunk.conversations).map(|chat| chat.messages.len()).sum()
}

fn wait_contact(device: &Device, name: &str) {
    device.wait(name, |event| {
        matches!(event, Event::ContactUpdate(c) if c.action.full_name.as_deref() == Some(name))
    });
}

#[test]
fn a_new_device_gets_the_history_and_the_address_book() {
    let sim = Sim::start();
    sim.generate_history(5_001);
    let device = Device::linked(sim);
    device.connect();
    assert_eq!(messages(&device.history(device.sim.history_chunks())), 12 + 5_001);
    ADDRESS_BOOK.iter().for_each(|contact| wait_contact(&device, contact.name));
    device.sim.wait_delivered();
}

#[test]
fn changes_on_the_phone_arrive_as_patches() {
    let device = Device::ready();
    let post = Post::text(BOB, "keep").in_chat(BOOK_CLUB);
    for change in [
        PhoneChange::Contact(STRANGER, "Dentist"),
        PhoneChange::Mute(BOB.into(), None),
        PhoneChange::Unmute(BOB.into()),
        PhoneChange::Star(&post, true),
        PhoneChange::Clear(ALICE.into()),
    ] {
        device.sim.change_on_phone(change);
    }
    // The bare client drops an announcement that comes during a fetch, so it is told to look.
    device.sim.wait_until("the last change", |_| {
        for name in [WAPatchName::CriticalUnblockLow, WAPatchName::RegularHigh] {
            let fetch = MajorSyncTask::AppStateSync { name, full_sync: false };
            device.run(device.client.process_sync_task(fetch));
        }
        device.events().iter().any(|event| matches!(**event, Event::ClearChatUpdate(_)))
    });
    wait_contact(&device, "Dentist");
    device.wait("unmute", |e| matches!(e, Event::MuteUpdate(m) if m.action.muted == Some(false)));
    device.wait("star", |e| matches!(e, Event::StarUpdate(star) if star.message_id == post.id));
    device.wait("clear", |e| matches!(e, Event::ClearChatUpdate(chat) if chat.jid == ALICE.lid()));
    device.sim.read_on_phone(&[&post]);
    device.wait("read", |e| matches!(e, Event::Receipt(r) if r.message_ids == [&*post.id]));
    device.sim.wait_delivered();
}

#[test]
fn late_keys_still_bring_the_address_book() {
    let sim = Sim::start();
    sim.hold(Hold::AppStateKeys);
    let device = Device::linked(sim);
    device.connect();
    assert!(!device.events().iter().any(|event| matches!(**event, Event::ContactUpdate(_))));
    device.sim.release(Hold::AppStateKeys);
    wait_contact(&device, BOB.name);
}

#[test]
fn older_history_comes_on_request_unless_the_anchor_is_ignored() {
    let device = Device::ready();
    let posts: Vec<_> = (0..9).map(|n| Post::text(STRANGER, "old").at(1_700_000_000 + n)).collect();
    device.sim.keep_on_phone(posts.clone());
    device.sim.ignore_history_anchor(&posts[8].id);
    let chat = STRANGER.lid();
    for anchor in [&posts[8], &posts[3]] {
        let time = anchor.time;
        device.run(device.client.fetch_message_history(&chat, &anchor.id, false, time, 5)).unwrap();
    }
    let first = device.sim.history_chunks();
    assert_eq!(messages(&device.history(first + 1)[first..]), 3);
    assert_eq!(device.sim.phone_requests().len(), 2);
}
