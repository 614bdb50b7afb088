//! The version of the web client, which a login has to name.

use wa_sim::Hold;
use wa_sim::visits::WEB_REVISION;
use wa_tests::Bed;

fn revision_at_login(bed: &Bed) -> u32 {
    bed.sim.visits().payloads[0].user_agent.app_version.tertiary.unwrap()
}

#[test]
fn a_login_names_the_version_that_the_server_has() {
    assert_eq!(revision_at_login(&Bed::linked()), WEB_REVISION);
}

#[test]
fn a_version_that_does_not_come_gives_way_to_the_last_one() {
    let bed = Bed::seeded();
    bed.sim.hold(Hold::WebVersion);
    bed.ready();
    assert_eq!((bed.sim.held(Hold::WebVersion), bed.sim.visits().payloads.len()), (1, 1));
    assert!((1..WEB_REVISION).contains(&revision_at_login(&bed)));
}
