//! A disk that fails for a while, or is full.

use std::fs;

use diesel::{Connection, RunQueryDsl, SqliteConnection};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use wa_sim::{ALICE, BOB, BOOK_CLUB, Chat, Fault, Hold, Post};
use wa_tests::{ALL_WRITES, Bed, PROFILE, Running, Store, column};

fn fallible() -> Bed {
    let bed = Bed::seeded().fallible();
    bed.ready();
    bed.sim.wait_delivered();
    bed
}

fn deliver(bed: &Bed, count: usize, label: &str) -> Vec<Post> {
    let chats = [Chat::from(BOB), BOOK_CLUB.into()];
    let post = |n: usize| Post::text(BOB, format!("{label} {n}")).in_chat(chats[n % 2]);
    let posts: Vec<_> = (0..count).map(post).collect();
    for post in &posts {
        bed.sim.deliver(post);
    }
    posts
}

/// Waits until the server has nothing left, and the archive has each post once, with its text.
#[track_caller]
fn assert_stored_once(bed: &Bed, posts: &[Post]) {
    bed.sim.wait_delivered();
    bed.sim.wait_until("each message to be stored once", |_| {
        let export = bed.wa(&["store", "export"]);
        let rows = if export.code == 0 { export.lines() } else { Vec::new() };
        posts.iter().all(|post| {
            let copies: Vec<_> = rows.iter().filter(|row| row["id"] == post.id).collect();
            copies.len() == 1 && copies[0]["text"].as_str() == post.message.conversation.as_deref()
        })
    });
}

#[track_caller]
fn assert_doctor_names(bed: &Bed, store: Store, reason: &str) {
    let failed = bed.checks("failed");
    let names_it = |check: &serde_json::Value| {
        check["name"] == "stores"
            && check["reason"] == reason
            && check["message"].as_str().unwrap().contains(store.file())
    };
    assert!(failed.iter().any(names_it), "{failed:#?}");
}

#[test]
fn messages_wait_at_the_server_while_a_store_cannot_be_written() {
    for (store, errno, reason) in [
        (Store::Keys, Errno::EPERM, "store.damaged"),
        (Store::Keys, Errno::ENOSPC, "store.full"),
        (Store::Archive, Errno::EIO, "store.damaged"),
    ] {
        let bed = fallible();
        let (daemon, watcher) = (bed.daemon_pid(), bed.spawn(&["watch", "--after", "start"]));
        bed.receive([&Post::text(BOB, "before")]);
        watcher.line();
        bed.machine().fail_writes(&[store], 0, ALL_WRITES, errno);
        let posts = deliver(&bed, 40, "meanwhile");
        bed.sim.wait_until("the disconnect", |sim| !sim.status().connected);
        let connections = bed.sim.status().connections;
        assert_doctor_names(&bed, store, reason);
        bed.wa(&["messages", "send", "Bob", "hi"]).fails(3, reason);
        // The archive takes messages until the keys are next saved.
        let rows =
            if store == Store::Keys { bed.wa(&["store", "export"]).lines() } else { Vec::new() };
        let stored = posts.iter().filter(|post| rows.iter().any(|row| row["id"] == post.id));
        assert!(stored.count() + bed.sim.status().queued >= 40);
        assert_eq!(bed.sim.status().connections, connections);

        bed.machine().mend_disk();
        assert_stored_once(&bed, &posts);
        assert_eq!(bed.checks("failed"), [""; 0]);
        let mut announced: Vec<_> = (0..40).map(|_| watcher.line()["message_id"].take()).collect();
        announced.retain(|id| posts.iter().any(|post| *id == post.id));
        assert_eq!((announced.len(), bed.daemon_pid()), (40, daemon));
    }
}

#[test]
fn keys_that_fail_for_a_moment_lose_no_message() {
    let bed = fallible();
    bed.machine().fail_writes(&[Store::Keys], 0, ALL_WRITES, Errno::EPERM);
    let mut posts = deliver(&bed, 40, "meanwhile");
    bed.sim.wait_until("a write to fail", |_| bed.machine().failed_writes() > 0);
    bed.machine().mend_disk();
    // Storing this one saves the ratchet that those before it have advanced.
    posts.extend(deliver(&bed, 2, "afterwards"));
    bed.until(&["messages", "show", "Bob", &posts[40].id], |_| true);
    bed.sim.fault(Fault::Disconnect);
    assert_stored_once(&bed, &posts);
}

/// Fails the first write that two messages and a status cause, then the second, and so on to the last.
fn fail_each_write_in_turn(store: Store, as_backlog: bool) {
    let bed = fallible();
    for spared in 0.. {
        if as_backlog {
            bed.wa(&["daemon", "stop"]).ok();
        }
        bed.machine().fail_writes(&[store], spared, 1, Errno::EIO);
        let label = format!("write {spared}");
        let posts = deliver(&bed, 2, &label);
        bed.sim.deliver(&Post::text(ALICE, &label).in_chat(Chat::Status));
        bed.sim.wait_until("the acks", |sim| {
            // Unlike waiting, this dials as soon as the store works.
            bed.wa(&["doctor"]);
            sim.status().queued == 0
        });
        assert_stored_once(&bed, &posts);
        bed.until(&["statuses", "list", "--all"], |list| column(list, "text").contains(&label));
        if bed.machine().failed_writes() == 0 {
            assert!(spared > 5, "{store:?} was hardly written");
            break;
        }
    }
    bed.machine().mend_disk();
    bed.wa(&["store", "check"]).ok();
}

#[test]
fn whichever_write_of_the_keys_fails_each_message_is_stored_once() {
    fail_each_write_in_turn(Store::Keys, false);
}

#[test]
fn whichever_write_of_the_keys_fails_a_backlog_is_stored_once() {
    fail_each_write_in_turn(Store::Keys, true);
}

#[test]
fn whichever_write_of_the_archive_fails_each_message_is_stored_once() {
    fail_each_write_in_turn(Store::Archive, false);
}

#[test]
fn logins_grow_rarer_while_each_ends_at_its_first_write() {
    let bed = fallible();
    let fail = || bed.machine().fail_writes(&[Store::Keys], 0, ALL_WRITES, Errno::ENOSPC);
    let is_full = || bed.wa(&["account", "show"]).item()["reason"] == "store.full";
    let pause =
        || bed.wa(&["messages", "send", "Bob", "hi"]).fails(3, "store.full")["retry"].take();
    fail();
    let posts = deliver(&bed, 1, "meanwhile");
    bed.sim.wait_until("the failure", |_| is_full());
    let mut has_grown = false;
    for _ in 0..5 {
        // The disk passes the probe ahead of the dial, and fails after the login.
        bed.sim.hold(Hold::Connections);
        bed.machine().mend_disk();
        bed.until(&["account", "show"], |shown| shown["item"]["connection"] == "offline");
        fail();
        bed.sim.release(Hold::Connections);
        bed.sim.wait_until("the failure", |_| is_full());
        has_grown = pause()["after_ms"] == 4000;
        if has_grown {
            break;
        }
    }
    assert!(has_grown);
    bed.machine().mend_disk();
    assert_stored_once(&bed, &posts);
}

#[test]
fn a_message_whose_ratchet_step_was_saved_without_it_is_asked_for_again() {
    let bed = fallible();
    // A chore of the login may meet the failure first, and the message is then not decrypted.
    let post = bed.sim.wait_for("a message that was decrypted", |sim| {
        bed.ready();
        sim.wait_delivered();
        bed.machine().fail_writes(&[Store::Archive], 0, ALL_WRITES, Errno::EIO);
        let post = Post::text(BOB, "decrypted once");
        sim.deliver(&post);
        sim.wait_until("the disconnect", |sim| !sim.status().connected);
        bed.wa(&["daemon", "stop"]).ok();
        bed.machine().mend_disk();
        // The state after a kill between the engine's two writes.
        let keys = bed.profile_folder(PROFILE).join(Store::Keys.file());
        let mut keys = SqliteConnection::establish(keys.to_str().unwrap()).unwrap();
        let forget = format!("DELETE FROM pending_inbound_messages WHERE id = '{}'", post.id);
        (diesel::sql_query(forget).execute(&mut keys).unwrap() == 1).then_some(post)
    });

    bed.sim.hold(Hold::RetryAnswers);
    bed.until(&["messages", "show", "Bob", &post.id], |it| it["item"]["kind"] == "undecryptable");
    bed.sim.release(Hold::RetryAnswers);
    assert_stored_once(&bed, &[post]);
}

#[test]
fn what_the_server_sends_only_once_outlasts_a_failing_archive() {
    let bed = fallible();
    bed.machine().fail_writes(&[Store::Archive], 0, ALL_WRITES, Errno::EIO);
    let status = Post::text(ALICE, "On holiday").in_chat(Chat::Status);
    bed.sim.deliver(&status);
    bed.sim.wait_until("the disconnect", |sim| !sim.status().connected);
    bed.machine().mend_disk();
    bed.until(&["statuses", "list"], |list| column(list, "id").contains(&status.id));
}

#[test]
fn a_failing_journal_stops_sends_and_not_messages() {
    let bed = fallible();
    bed.machine().fail_writes(&[Store::Journal], 0, ALL_WRITES, Errno::EIO);
    bed.wa(&["messages", "send", "Bob", "held"]).fails(3, "store.damaged");
    assert_doctor_names(&bed, Store::Journal, "store.damaged");
    bed.wa(&["store", "reset-journal", "--allow-dangerous"]).fails(3, "store.damaged");
    assert_stored_once(&bed, &deliver(&bed, 2, "meanwhile"));
    bed.sim.fault(Fault::SlowDown);
    bed.until(&["account", "show"], |shown| shown["item"]["reason"] == "account.rate-limited");

    bed.machine().mend_disk();
    bed.until(&["flood", "show"], |it| it["item"]["holds"][0]["reason"] == "account.rate-limited");
    assert!(bed.sim.received().is_empty());
}

#[test]
fn a_send_whose_outcome_cannot_be_stored_is_unknown_until_it_is() {
    let bed = fallible();
    bed.sim.hold(Hold::Sends);
    bed.sim.hold(Hold::Receipts);
    let send = ["messages", "send", "Bob", "once", "--operation-id", "once", "--timeout", "5s"];
    let sending = bed.spawn(&send);
    bed.sim.wait_until("the send", |sim| sim.held(Hold::Sends) > 0);
    bed.machine().fail_writes(&[Store::Journal, Store::Archive], 0, ALL_WRITES, Errno::EIO);
    bed.sim.release(Hold::Sends);
    sending.finish().fails(14, "outcome.unknown");

    bed.machine().mend_disk();
    bed.until(&["sends", "show", "once"], |shown| shown["item"]["outcome"] == "sent");
    bed.until(&["messages", "list", "Bob"], |list| column(list, "text").contains(&"once".into()));
    assert_eq!(bed.wa(&send).item()["replayed"], true);
    assert_eq!(bed.sim.received().len(), 1);
}

#[test]
fn a_watch_that_waits_for_the_daemon_also_waits_for_its_disk() {
    let bed = fallible();
    let mut watcher = bed.spawn(&["watch", "--after", "start"]);
    let before = bed.sim.say(BOB, "before");
    while watcher.line()["message_id"] != before {}
    bed.kill_daemon();
    bed.machine().fail_writes(&[Store::Archive], 0, ALL_WRITES, Errno::EIO);
    bed.wa(&["chats", "list"]).fails(3, "store.damaged");
    // Each call tries to open the archive again.
    let failed = bed.machine().failed_writes();
    bed.sim.wait_until("the watch to ask twice", |_| {
        watcher.has_ended() || bed.machine().failed_writes() >= failed + 2
    });
    bed.machine().mend_disk();
    let after = bed.sim.say(BOB, "after");
    assert_eq!(watcher.line()["message_id"], after);
}

#[test]
fn a_failing_index_is_named_and_catches_up_unasked() {
    let bed = fallible();
    bed.machine().fail_writes(&[Store::Index], 0, ALL_WRITES, Errno::EIO);
    bed.receive([&Post::text(BOB, "xylophone")]);
    bed.wa(&["search", "messages", "xylophone"]).fails(3, "store.damaged");
    assert_doctor_names(&bed, Store::Index, "store.damaged");
    bed.machine().mend_disk();
    // Only the commit of a complete index has a revision.
    let meta = bed.profile_folder(PROFILE).join("index/meta.json");
    let is_complete = || fs::read_to_string(&meta).is_ok_and(|meta| meta.contains("revision"));
    bed.sim.wait_until("a new index", |_| is_complete());
    assert_eq!(column(&bed.wa(&["search", "messages", "xylophone"]).ok(), "text"), ["xylophone"]);
}

#[test]
fn a_file_system_that_fills_up_loses_no_message() {
    let bed = Bed::seeded().fallible();
    let Some(disk) = bed.machine().small_disk(&bed.profile_folder(PROFILE)) else {
        return eprintln!("skipped: this user may not mount a file system");
    };
    bed.settings("min_free_megabytes = 0");
    bed.ready();
    let daemon = bed.daemon_pid();
    disk.fill();
    let posts = deliver(&bed, 40, &"long ".repeat(4000));
    bed.sim.wait_until("the disconnect", |sim| !sim.status().connected);
    disk.free();
    assert_stored_once(&bed, &posts);
    assert_eq!((bed.checks("failed"), bed.daemon_pid()), (vec![], daemon));
}

/// setrlimit(2) refuses each write behind the limit, also within a file.
#[test]
fn what_only_the_log_holds_is_read_from_an_archive_that_cannot_be_written() {
    let bed = Bed::linked();
    let posts = deliver(&bed, 6, &"long ".repeat(4000));
    assert_stored_once(&bed, &posts);
    bed.kill_daemon();

    let limited = r#"trap '' XFSZ; ulimit -f 0; exec wad"#;
    let wad = Running::start(bed.program("sh").args(["-c", limited]), "");
    bed.sim.wait_for("the daemon", |_| bed.daemon_pid());
    assert_stored_once(&bed, &posts);
    assert_doctor_names(&bed, Store::Archive, "store.full");
    assert_stored_once(&bed, &posts);

    drop(wad);
    bed.ready();
    assert_stored_once(&bed, &posts);
    assert_eq!(bed.checks("failed"), Vec::<serde_json::Value>::new());
}

/// The kernel can refuse a write to a mapped file only with SIGBUS: mmap(2).
#[test]
fn no_store_is_written_through_a_mapping() {
    let bed = Bed::linked();
    let maps = fs::read_to_string(format!("/proc/{}/maps", bed.daemon_pid().unwrap())).unwrap();
    let is_written = |line: &&str| line.contains(" rw-s ") && line.contains("/profiles/");
    assert_eq!(maps.lines().find(is_written), None);
}

#[test]
fn a_bus_error_leaves_a_line_in_the_log() {
    let bed = Bed::linked();
    kill(bed.daemon_pid().unwrap(), Signal::SIGBUS).unwrap();
    bed.sim.wait_until("the daemon to die", |_| bed.daemon_pid().is_none());
    assert!(bed.log().lines().last().unwrap().contains("SIGBUS"), "{}", bed.log());
}
