//! One connection per profile: how it is shared, lost and replaced.

mod proxy_password;
mod web_version;

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde_json::Value;
use wa_sim::{BOB, Fault, Hold, Post, Side};
use wa_tests::Bed;

fn from_client(bed: &Bed, tag: &str, attribute: &str) -> Vec<String> {
    let stanzas = bed.sim.wire().into_iter().filter(|it| it.from == Side::Client && it.tag == tag);
    stanzas.map(|it| it.attr(attribute).unwrap_or_default().to_owned()).collect()
}

fn is_stale(answer: &Value) -> bool {
    answer["missing"][0]["why"].as_str().is_some_and(|why| why.contains("offline"))
}

#[test]
fn watchers_and_commands_share_one_connection() {
    let bed = Bed::linked();
    let watchers = [0, 1].map(|_| bed.spawn(&["watch", "--after", "start", "--count", "10"]));
    let commands = [&["messages", "send", "Bob", "hi"][..], &["messages", "list", "Bob"]];
    let racers: Vec<_> =
        commands.iter().cycle().take(20).map(|command| bed.spawn(command)).collect();
    racers.into_iter().for_each(|racer| drop(racer.finish().ok()));
    assert_eq!(watchers.map(|watcher| watcher.finish().lines().len()), [10, 10]);
    assert_eq!((bed.sim.status().connections, bed.sim.wait_received(10).len()), (1, 10));
}

#[test]
fn an_unreachable_server_is_a_network_error_and_nothing_goes_out_later() {
    let bed = Bed::linked();
    bed.sim.hold(Hold::Connections);
    bed.sim.fault(Fault::Disconnect);
    bed.until(&["messages", "list", "Bob"], is_stale);
    let error = bed
        .wa(&["messages", "send", "Bob", "lost", "--timeout", "2s"])
        .fails(10, "network.unreachable");
    assert_eq!(
        (&error["retry"]["safe"], &error["details"]["next"][0]["step"]),
        (&true.into(), &"doctor".into())
    );
    let missed = Post::text(BOB, "meanwhile");
    bed.sim.deliver(&missed);

    let waiting = bed.spawn(&["messages", "send", "Bob", "patient"]);
    bed.sim.release(Hold::Connections);
    waiting.finish().ok();
    assert_eq!(
        bed.sim.wait_received(1).into_iter().map(|copy| copy.text.unwrap()).collect::<Vec<_>>(),
        ["patient"]
    );
    assert_eq!(bed.message("Bob", &missed.id)["text"], "meanwhile");
    assert!(!is_stale(&bed.wa(&["messages", "list", "Bob"]).ok()));
}

#[test]
fn a_new_endpoint_applies_at_once() {
    let bed = Bed::linked();
    let other = wa_sim::Sim::start();
    other.hold(Hold::Connections);
    bed.settings(&format!("endpoint = \"{}\"", other.endpoint()));
    bed.wa(&["messages", "send", "Bob", "hi", "--timeout", "3s"]).fails(10, "network.unreachable");
    bed.settings("");
    bed.wa(&["messages", "send", "Bob", "hi"]).ok();
    assert_eq!(bed.sim.wait_received(1).len(), 1);
}

#[test]
fn a_quiet_connection_is_kept_and_a_silent_one_replaced() {
    let bed = Bed::seeded();
    bed.settings("keepalive_seconds = 2");
    bed.ready();
    let pings = || from_client(&bed, "iq", "xmlns").iter().filter(|it| *it == "w:p").count();
    let before = pings();
    bed.sim.wait_until("two pings", |_| pings() >= before + 2);
    assert_eq!(bed.sim.status().connections, 1);

    bed.sim.hold(Hold::Connections);
    bed.sim.hold(Hold::Pings);
    bed.until(&["chats", "list"], is_stale);
    bed.sim.release(Hold::Pings);
    bed.sim.release(Hold::Connections);
    bed.until(&["chats", "list"], |answer| !is_stale(answer));
    assert_eq!(bed.sim.status().connections, 2);
}

#[test]
fn a_session_that_whatsapp_ends_is_not_dialled_again() {
    for (fault, code, reason) in [
        (Fault::LoggedOut, 4, "device.logged-out"),
        (Fault::Replaced, 12, "device.replaced"),
        (Fault::Outdated, 12, "client.outdated"),
        (Fault::LoginRefused { code: 400 }, 11, "provider.refused"),
        (Fault::AccountBanned, 5, "account.banned"),
    ] {
        let bed = Bed::linked();
        bed.sim.fault(fault);
        bed.until(&["account", "show"], |it| it["item"]["reason"] == reason);
        let connections = bed.sim.status().connections;
        for _ in 0..3 {
            bed.wa(&["messages", "send", "Bob", "hi"]).fails(code, reason);
        }
        let read = bed.wa(&["messages", "list", "Bob"]).ok();
        assert!(is_stale(&read) && read["items"][2].is_object(), "{read}");
        let diagnosis = bed.wa(&["doctor"]).item();
        let failed = diagnosis["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["status"] == "failed");
        assert!(
            failed.is_some_and(|check| check["reason"] == reason && check["step"].is_object()),
            "{diagnosis}"
        );
        assert_eq!(bed.sim.status().connections, connections, "{reason}");
        if code >= 11 {
            assert_eq!(bed.wa(&["doctor", "--online"]).item()["healthy"], true);
        }
    }
}

#[test]
fn reading_shows_no_presence_and_marks_nothing_read() {
    let bed = Bed::linked();
    for round in 1..=2 {
        let watcher = bed.spawn(&["watch", "--after", "start", "--count", &round.to_string()]);
        bed.receive([&Post::text(BOB, "unread")]);
        watcher.finish().lines();
        bed.wa(&["messages", "list", "Bob"]).ok();
        bed.wa(&["inbox"]).ok();
        bed.sim.wait_until("the last presence to be unavailable", |_| {
            let presences = from_client(&bed, "presence", "type");
            presences.iter().filter(|it| *it == "available").count() >= round
                && presences.last().is_some_and(|last| last == "unavailable")
        });
        bed.sim.fault(Fault::Disconnect);
    }
    assert!(bed.sim.read_receipts().is_empty());
}

#[test]
fn a_nearly_full_disk_disconnects_and_loses_nothing() {
    let bed = Bed::linked();
    bed.settings("min_free_megabytes = 4000000000");
    bed.until(&["account", "show"], |it| it["item"]["reason"] == "store.full");
    bed.sim.wait_until("the disconnect", |sim| !sim.status().connected);
    let waiting = Post::text(BOB, "waits at the server");
    bed.sim.deliver(&waiting);
    bed.wa(&["messages", "send", "Bob", "hi"]).fails(3, "store.full");
    assert_eq!(bed.sim.status().queued, 1);
    bed.settings("");
    bed.until(&["messages", "show", "Bob", &waiting.id], |_| true);
}

#[test]
fn the_pause_before_a_redial_grows_only_while_the_server_drops_us_at_once() {
    let bed = Bed::seeded();
    bed.settings("keepalive_seconds = 2");
    bed.ready();
    let drop_and_time_redial = || {
        let (connections, dropped) = (bed.sim.status().connections, Instant::now());
        bed.sim.fault(Fault::Disconnect);
        bed.sim.wait_until("a redial", |sim| sim.status().connections > connections);
        let pause = dropped.elapsed();
        bed.ready();
        pause
    };
    let longest = bed.sim.wait_for("the pause to grow", |_| {
        Some(drop_and_time_redial()).filter(|pause| *pause > Duration::from_secs(4))
    });

    // Two unprompted pings show that the connection has lasted.
    let pings = || from_client(&bed, "iq", "xmlns").iter().filter(|it| *it == "w:p").count();
    let before = pings();
    bed.sim.wait_until("two pings", |_| pings() >= before + 2);
    assert!(drop_and_time_redial() < longest);
}

#[test]
fn a_connection_from_another_user_is_closed_unread() {
    let bed = Bed::seeded().fallible();
    bed.ready();
    // An HTTP/2 server speaks first.
    let is_greeted =
        || UnixStream::connect(bed.paths.socket()).unwrap().read(&mut [0]).unwrap() > 0;
    assert!(is_greeted());
    bed.machine().change_user(true);
    assert!(!is_greeted());
    assert!(bed.log().contains("refused a connection from another user"));
    bed.machine().change_user(false);
    bed.wa(&["messages", "send", "Bob", "hi"]).ok();
}
