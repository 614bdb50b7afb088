//! The command line of `wad` itself.
//!
//! Because this package has a test, Cargo builds `wad` beside the unit tests. Otherwise the first
//! end-to-end test would build it after them, and every edit would wait for one after the other.

use std::process::Command;

#[test]
fn a_log_file_that_cannot_be_opened_stops_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let mut wad = Command::new(env!("CARGO_BIN_EXE_wad"));
    wad.env_clear().env("WA_STATE_DIR", folder.path()).env("WA_CONFIG_DIR", folder.path());
    wad.arg("--log-file").arg(folder.path().join("missing/wad.log"));

    let output = wad.output().unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(complaint.starts_with("wad: The log file cannot be opened: "), "{complaint}");
    assert_eq!(output.status.code(), Some(3));
}
