//! Pairing codes that WhatsApp refuses or withdraws, or that run out.

use wa_sim::Fault;
use wa_tests::{Bed, Terminal};

use super::{ask_for_code, assert_unlinked, fallible_linking_daemon, linking_daemon};

const NEW_CODE: &str = "Type this one:\n";

/// The code that replaces the one before for the `nth` time.
fn replacement(terminal: &mut Terminal, nth: usize) -> String {
    let shown = terminal.text();
    let (before, _) = shown.rsplit_once('\n').unwrap();
    let code = terminal.line_after(&format!("{before}\nThat code no longer works. {NEW_CODE}"));
    assert_eq!(terminal.text().matches(NEW_CODE).count(), nth);
    code.trim().to_owned()
}

#[test]
fn a_refused_code_ends_the_link_at_once() {
    for (refusal, exit, words) in [(429, 8, "slow down"), (403, 11, "pairing code (403)")] {
        let bed = Bed::empty();
        let _wad = linking_daemon(&bed);
        bed.sim.fault(Fault::CodeRefused { code: refusal });
        let (terminal, code) = ask_for_code(&bed);
        bed.sim.enter_code(&code).unwrap();
        let (ended, shown) = terminal.finish();
        assert!(ended == exit && shown.contains(words), "{ended}: {shown}");
        assert_unlinked(&bed);
    }
}

#[test]
fn a_withdrawn_code_is_replaced() {
    let bed = Bed::empty();
    let _wad = linking_daemon(&bed);
    let (mut terminal, first) = ask_for_code(&bed);
    bed.sim.fault(Fault::CodeWithdrawn { manual: false });
    let second = replacement(&mut terminal, 1);
    assert_ne!(first, second);
    bed.sim.enter_code(&second).unwrap();
    assert_eq!(terminal.finish().0, 0);
    assert_eq!(bed.sim.linked_devices(), 1);
}

#[test]
fn codes_are_not_replaced_for_ever_nor_against_the_servers_word() {
    for (replacements, manual) in [(0, true), (2, false)] {
        let bed = Bed::empty();
        let _wad = linking_daemon(&bed);
        let (mut terminal, _) = ask_for_code(&bed);
        for nth in 1..=replacements {
            bed.sim.fault(Fault::CodeWithdrawn { manual: false });
            replacement(&mut terminal, nth);
        }
        bed.sim.fault(Fault::CodeWithdrawn { manual });
        let (exit, shown) = terminal.finish();
        assert!(exit == 9 && shown.contains("Link again"), "{shown}");
        assert_eq!(shown.matches(NEW_CODE).count(), replacements);
    }
}

#[test]
fn a_code_that_nobody_types_runs_out() {
    let bed = Bed::empty().fallible();
    let _wad = fallible_linking_daemon(&bed);
    let (terminal, _) = ask_for_code(&bed);
    bed.machine().suspend(200);
    let (exit, shown) = terminal.finish();
    assert!(exit == 9 && shown.contains("The pairing code ran out"), "{shown}");
    assert_unlinked(&bed);
}
