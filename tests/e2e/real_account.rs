//! The opt-in check for a real account, run against the simulator.

use wa_tests::{Bed, Running};

#[test]
fn the_check_for_a_real_account_does_what_it_says() {
    let bed = Bed::linked();
    let mut script = bed.program(concat!(env!("CARGO_MANIFEST_DIR"), "/real-account"));
    assert_eq!(Running::start(&mut script, "\n").finish().code, 2);
    let ran = Running::start(&mut script, "y\ny\ny\ny\nn\ny\n").finish();
    assert!(
        ran.code == 1 && ran.stdout.ends_with("FAILED: a repeated message id\nok: a file\n"),
        "{ran:#?}"
    );
    let [note, once, again, file] = &bed.sim.own_copies()[..] else {
        panic!("{:?}", bed.sim.own_copies())
    };
    assert!(note.id != once.id && once.id == again.id);
    assert_eq!(bed.sim.download(&file.message), b"wa check: a file\n");
    assert_eq!((bed.sim.received().len(), bed.sim.linked_devices()), (0, 0));
}
