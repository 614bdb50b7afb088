//! A backlog that the server sends only in the windows that are asked for.

use wa_sim::{BOB, Fault, Hold, Side};
use wa_tests::{Bed, Running};

/// More than three of the engine's windows.
const WAITING: usize = 650;

/// Lets messages pile up, and checks that all arrive, and that live ones follow.
fn take_backlog(options: &[&str]) -> Bed {
    let bed = Bed::linked();
    bed.sim.wait_delivered();
    let before = bed.messages("Bob").len();
    bed.sim.hold(Hold::Connections);
    bed.sim.fault(Fault::Disconnect);
    let set = Running::start(bed.program("wa-sim").arg("windows").args(options), "").finish();
    assert_eq!(set.code, 0, "{set:?}");
    for number in 0..WAITING {
        bed.sim.say(BOB, &number.to_string());
    }
    bed.sim.release(Hold::Connections);
    bed.sim.wait_delivered();
    bed.sim.say(BOB, "live");
    bed.sim.wait_delivered();

    let messages = bed.messages("Bob");
    let texts: Vec<_> = messages[before..].iter().map(|it| it["text"].as_str().unwrap()).collect();
    let expected: Vec<_> = (0..WAITING).map(|number| number.to_string()).collect();
    assert_eq!(texts[..WAITING], expected);
    assert_eq!(texts[WAITING..], ["live"]);
    let wire = bed.sim.wire();
    let requests = wire.iter().filter(|it| it.node.get_optional_child("offline_batch").is_some());
    assert!(requests.filter(|it| it.from == Side::Client).count() >= 4);
    bed
}

#[test]
fn a_backlog_that_a_reconnect_cuts_is_resumed() {
    let bed = take_backlog(&["--cut"]);
    assert_eq!(bed.sim.status().connections, 3);
}

#[test]
fn a_backlog_longer_than_announced_arrives_whole() {
    let bed = take_backlog(&["--announce", "1"]);
    assert_eq!(bed.sim.status().connections, 2);
}
