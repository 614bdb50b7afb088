//! The ways in which the server ends a connection.

use wa_sim::*;
use whatsapp_rust::types::events::Event;

use crate::device::Device;

fn ends_with(fault: Fault, is_it: fn(&Event) -> bool) {
    let device = Device::ready();
    device.sim.fault(fault);
    device.wait("the end of the session", is_it);
    assert!(!device.sim.status().connected);
}

#[test]
fn logged_out() {
    ends_with(Fault::LoggedOut, |event| matches!(event, Event::LoggedOut(_)));
}

#[test]
fn replaced() {
    ends_with(Fault::Replaced, |event| matches!(event, Event::StreamReplaced(_)));
}

#[test]
fn outdated() {
    ends_with(Fault::Outdated, |event| matches!(event, Event::ClientOutdated(_)));
}

#[test]
fn banned() {
    let is_it = |e: &Event| matches!(e, Event::TemporaryBan(b) if b.expire.num_seconds() == 90);
    ends_with(Fault::Banned { seconds: 90 }, is_it);
}

#[test]
fn a_device_that_was_unlinked_while_away_is_refused() {
    let device = Device::linked(Sim::start());
    device.sim.fault(Fault::LoggedOut);
    device.dial();
    device.wait("the refusal", |event| matches!(event, Event::LoggedOut(out) if out.on_connect));
}

#[test]
fn a_device_comes_back_after_a_dropped_link_and_can_unlink_itself() {
    let device = Device::ready();
    device.sim.fault(Fault::Disconnect);
    assert_eq!(device.text_of(&device.sim.say(BOB, "meanwhile")), "meanwhile");
    assert_eq!(device.sim.status().connections, 2);
    device.run(device.client.logout());
    assert_eq!(device.sim.linked_devices(), 0);
}
