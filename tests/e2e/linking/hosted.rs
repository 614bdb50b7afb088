//! Hosted Business accounts, whose phones sign a new device in another way.

use wa_sim::{ACCOUNT, Fault, Hosted, OTHER_ACCOUNT};
use wa_tests::Bed;

use super::{
    ask_for_code, assert_link_and_messages_survive_a_restart, assert_unlinked, linking_daemon, scan,
};

#[test]
fn a_hosted_account_links_whichever_part_is_marked() {
    for part in [Hosted::Account, Hosted::Device, Hosted::Both] {
        let bed = Bed::empty();
        let _wad = linking_daemon(&bed);
        bed.sim.fault(Fault::Hosted { part });
        let account = scan(&bed, ACCOUNT, &["session", "start", "--timeout", "30s"]).item();
        assert_eq!(account["id"], ACCOUNT.id(), "{part:?}");
        assert_link_and_messages_survive_a_restart(&bed);
    }
}

#[test]
fn a_hosted_account_links_by_pairing_code() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    bed.sim.fault(Fault::Hosted { part: Hosted::Account });
    let (terminal, code) = ask_for_code(&bed);
    bed.sim.enter_code(&code).unwrap();
    assert_eq!(terminal.finish().0, 0);
    assert_link_and_messages_survive_a_restart(&bed);
}

#[test]
fn a_wrong_signature_links_nothing() {
    for part in [None, Some(Hosted::Account), Some(Hosted::Both)] {
        let bed = Bed::empty();
        let _wad = linking_daemon(&bed);
        if let Some(part) = part {
            bed.sim.fault(Fault::Hosted { part });
        }
        bed.sim.fault(Fault::ForgedLink);
        scan(&bed, ACCOUNT, &["session", "start"]).fails(11, "provider.refused");
        assert_unlinked(&bed);
        let problems = bed.sim.take_problems();
        assert!(matches!(&problems[..], [one] if one.contains("refused")), "{problems:?}");
    }
}

#[test]
fn a_hosted_account_does_not_get_another_accounts_profile() {
    let bed = Bed::seeded();
    let _wad = linking_daemon(&bed);
    bed.ready();
    bed.wa(&["session", "end", "--yes"]).ok();
    bed.sim.fault(Fault::Hosted { part: Hosted::Account });
    scan(&bed, OTHER_ACCOUNT, &["session", "start"]).fails(2, "session.other-account");
    assert_unlinked(&bed);
}
