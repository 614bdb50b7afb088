//! Linked devices writing to each other.

use std::sync::Arc;

use wa_sim::*;
use whatsapp_rust::types::events::Event;

use crate::device::Device;

#[test]
fn devices_read_what_the_server_passes_on() {
    let sim = Arc::new(Sim::start());
    let [ours, second, bobs] =
        [ACCOUNT, ACCOUNT, BOB].map(|owner| Device::linked_as(owner, Arc::clone(&sim)));
    [&ours, &second, &bobs].into_iter().for_each(Device::connect);
    for (to_bob, to_us) in [(BOB.pn(), ACCOUNT.pn()), (BOOK_CLUB.jid(), BOOK_CLUB.jid())] {
        let id = ours.send(to_bob, "ping");
        assert_eq!([bobs.text_of(&id), second.text_of(&id)], ["ping"; 2]);
        assert!(second.message(&id).info.source.is_from_me);
        ours.wait("the device's receipt", |event| {
            matches!(event, Event::Receipt(r) if r.message_ids == [&*id] && r.source.sender.device > 0)
        });
        assert_eq!(ours.text_of(&bobs.send(to_us, "pong")), "pong");
    }
    sim.wait_delivered();
    assert!(!sim.wire().iter().any(|stanza| stanza.attr("type") == Some("retry")));
}
