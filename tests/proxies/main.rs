//! The `proxy` setting, against tinyproxy and microsocks. `run`, beside this file, installs them.

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use base64::prelude::*;
use nix::sys::signal::Signal;
use wa_sim::visits::{Visits, WEB_REVISION};
use wa_sim::{BOB, Fault, MediaKind, Post};
use wa_tests::{Bed, Ran, Running};

const PASSWORD: &str = "xQ7secretZ";
/// The proxies' connections start here, which tells them from wad's own, and keeps them on loopback.
const OUTLET: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
const SCHEMES: [&str; 2] = ["http", "socks5"];

struct Proxy {
    scheme: &'static str,
    port: u16,
    process: Running,
}

impl Proxy {
    fn start(bed: &Bed, scheme: &'static str) -> Self {
        let port = free_port();
        let mut command = Command::new(if scheme == "http" { "tinyproxy" } else { "microsocks" });
        if scheme == "http" {
            let file = bed.folder().join("tinyproxy.conf");
            let settings = format!(
                "Listen 127.0.0.1\nPort {port}\nBind {OUTLET}\nBasicAuth robin {PASSWORD}\n"
            );
            fs::write(&file, settings).unwrap();
            command.args(["-d", "-c"]).arg(file);
        } else {
            command.args(["-i", "127.0.0.1", "-p", &port.to_string(), "-b", &OUTLET.to_string()]);
            command.args(["-u", "robin", "-P", PASSWORD]);
        }
        let process = Running::start(&mut command, "");
        bed.sim.wait_until("the proxy", |_| TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { scheme, port, process }
    }

    fn url(&self, login: &str) -> String {
        format!("{}://{login}127.0.0.1:{}", self.scheme, self.port)
    }

    fn setting(&self) -> String {
        // With an escape, which the proxy must not see.
        format!("proxy = \"{}\"", self.url(&format!("r%6Fbin:{PASSWORD}@")))
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The message of the error that a send gets while there is no connection.
fn complaint(bed: &Bed, expected: &str) -> String {
    bed.sim.wait_for(expected, |_| {
        let sent = bed.wa(&["messages", "send", &BOB.id(), "hi", "--timeout", "1s", "--debug"]);
        assert_hides_password(&sent);
        let message = sent.fails(10, "network.unreachable")["message"].to_string();
        message.contains(expected).then_some(message)
    })
}

#[track_caller]
fn assert_hides_password(ran: &Ran) {
    assert!(!holds_password(format!("{ran:?}").as_bytes()), "{ran:#?}");
}

fn holds_password(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    text.contains(PASSWORD) || text.contains(&BASE64_STANDARD.encode(format!("robin:{PASSWORD}")))
}

fn assert_no_file_holds_password(folder: &Path) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            assert_no_file_holds_password(&path);
        } else if path.is_file() {
            assert!(!holds_password(&fs::read(&path).unwrap()), "{}", path.display());
        }
    }
}

#[test]
fn the_socket_the_files_and_the_version_all_go_through_the_proxy() {
    for scheme in SCHEMES {
        let bed = Bed::seeded();
        let proxy = Proxy::start(&bed, scheme);
        bed.settings(&proxy.setting());
        let mut wad = bed.program("wad");
        wad.env("NO_PROXY", "*").env("ALL_PROXY", format!("http://127.0.0.1:{}", free_port()));
        let _wad = Running::start(wad.arg("--log-file").arg(bed.paths.log_file()), "");
        bed.sim.wait_for("the daemon", |_| bed.daemon_pid());
        bed.ready();

        fs::write(bed.folder().join("up.txt"), "going up").unwrap();
        bed.wa(&["messages", "send", "Bob", "--file", "up.txt"]).ok();
        assert_eq!(bed.sim.download(&bed.sim.wait_received(1)[0].message), b"going up");
        let file = Post::new(BOB, bed.sim.attach(MediaKind::Document, b"coming down", None));
        bed.receive([&file]);
        let saved = bed.wa(&["messages", "download", "Bob", &file.id]).ok();
        let path = bed.folder().join(saved["items"][0]["path"].as_str().unwrap());
        assert_eq!(fs::read(path).unwrap(), b"coming down");

        let Visits { peers, payloads } = bed.sim.visits();
        assert_eq!(payloads[0].user_agent.app_version.tertiary, Some(WEB_REVISION));
        assert!(peers.len() >= 3 && peers.iter().all(|peer| *peer == OUTLET), "{peers:?}");
        assert_hides_password(&bed.wa(&["doctor", "--online"]));
        bed.wa(&["daemon", "stop"]).ok();
        assert_no_file_holds_password(&bed.paths.state);
    }
}

#[test]
fn a_change_of_the_proxy_applies_at_once() {
    let bed = Bed::linked();
    let proxy = Proxy::start(&bed, "socks5");
    let url = proxy.url(&format!("robin:{PASSWORD}@"));
    for (setting, peer) in
        [(&["--defaults", "proxy", &url][..], OUTLET), (&["proxy", "none"], Ipv4Addr::LOCALHOST)]
    {
        let before = bed.sim.visits().peers.len();
        bed.wa(&[&["config", "set"], setting].concat()).ok();
        bed.wa(&["messages", "send", "Bob", "hi"]).ok();
        let peers = bed.sim.visits().peers.split_off(before);
        assert!(!peers.is_empty() && peers.iter().all(|it| *it == peer), "{peers:?}");
    }
}

#[test]
fn a_proxy_that_fails_is_named_and_not_passed_by() {
    for scheme in SCHEMES {
        let bed = Bed::seeded();
        let proxy = Proxy::start(&bed, scheme);
        let set = |url: String| bed.settings(&format!("proxy = \"{url}\""));

        set(proxy.url(&format!("robin:not{PASSWORD}@")));
        let message = complaint(&bed, "refused the user name and password");
        assert!(message.contains(&proxy.url("robin:***@")), "{message}");
        set(proxy.url(""));
        complaint(&bed, "wants a user name and password");
        set(format!("{scheme}://robin:{PASSWORD}@127.0.0.1:{}", free_port()));
        complaint(&bed, "the proxy does not answer");
        let closed = free_port();
        bed.settings(&format!("{}\nendpoint = \"ws://127.0.0.1:{closed}/\"", proxy.setting()));
        complaint(&bed, &format!("does not connect to 127.0.0.1:{closed}"));

        assert!(bed.sim.visits().peers.is_empty());
        assert_hides_password(&bed.wa(&["doctor"]));
        assert_no_file_holds_password(&bed.paths.state);
    }
}

#[test]
fn a_proxy_that_refuses_the_media_host_is_named() {
    let bed = Bed::seeded();
    let proxy = Proxy::start(&bed, "http");
    bed.settings(&proxy.setting());
    bed.ready();
    let file = Post::new(BOB, bed.sim.attach(MediaKind::Document, b"out of reach", None));
    bed.receive([&file]);
    // The socket that is open stays so.
    let settings = bed.folder().join("tinyproxy.conf");
    fs::write(&settings, fs::read_to_string(&settings).unwrap() + "ConnectPort 1\n").unwrap();
    proxy.process.signal(Signal::SIGUSR1);
    bed.sim.wait_until("the refusal", |sim| {
        // So do those to the media host, until they break.
        sim.fault(Fault::MediaCut);
        let fetched = bed.wa(&["messages", "download", "Bob", &file.id, "--output", "-"]);
        assert_hides_password(&fetched);
        fetched.stderr.contains("403") && fetched.stderr.contains(&proxy.url("robin:***@"))
    });
}
