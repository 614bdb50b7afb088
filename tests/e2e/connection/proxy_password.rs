//! A proxy's password, in commands that work and in mistyped ones. `tests/proxies` has real proxies.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use wa_tests::{Bed, Ran, Terminal};

const PASSWORD: &str = "xQ7secretZ";

#[track_caller]
fn assert_hides_password(ran: &Ran) {
    assert!(!format!("{ran:?}").contains(PASSWORD), "{ran:#?}");
}

#[test]
fn no_output_shows_the_password() {
    let bed = Bed::seeded();
    // Something listens there, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let url = format!("http://robin:{PASSWORD}@{address}");
    let set = bed.wa_with_stdin(&["config", "set", "proxy", "-"], format!("{url}\n"));
    assert_eq!(set.item()["value"], format!("http://robin:***@{address}"));
    let mode = fs::metadata(bed.paths.settings_file()).unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
    bed.wa(&["daemon", "start"]).ok();
    for line in [
        "config show".to_owned(),
        "doctor".to_owned(),
        "runs list".to_owned(),
        "daemon status".to_owned(),
        "daemon logs".to_owned(),
        format!("config set proxy {url} --dry-run"),
        format!("config set proxy {url}"),
    ] {
        let ran = bed.wa(&line.split(' ').collect::<Vec<_>>());
        ran.ok();
        assert_hides_password(&ran);
    }
    for line in [
        format!("config set proxy {url}x"),
        format!("config set proxy robin:{PASSWORD}@host"),
        format!("config set porxy {url}"),
        format!("config set proxy={url}"),
        format!("config set proxy = {url}"),
        format!("config set {url} proxy"),
        format!("config unset {url}"),
        format!("config unset proxy {url}"),
        format!("config proxy {url}"),
        format!("config {url}"),
        format!("setup --proxy={url}"),
        format!("setup --proxy {url}"),
    ] {
        let ran = bed.wa(&[&line.split(' ').collect::<Vec<_>>()[..], &["--debug"]].concat());
        assert_eq!(ran.code, 2, "{line}: {ran:?}");
        assert_hides_password(&ran);
    }

    bed.settings(&format!("proxy = \"{url}\"\npermissions.config = \"ask\""));
    let mut asking = Terminal::start(bed.command(&["config", "set", "proxy", &url]), 200);
    asking.wait_for("[y/N]");
    assert!(asking.text().contains("robin:***@") && !asking.text().contains(PASSWORD));

    for line in
        [format!("proxy = {url}"), format!("proxy: \"{url}\""), format!("proxy = \"{url}x\"")]
    {
        bed.settings(&line);
        let refused = bed.wa(&["chats", "list", "--debug"]);
        refused.fails(3, "config.invalid");
        for ran in [refused, bed.wa(&["config", "show"]), bed.wa(&["doctor"])] {
            assert_hides_password(&ran);
        }
    }
    assert!(!bed.log().contains(PASSWORD) && bed.sim.visits().peers.is_empty());
}
