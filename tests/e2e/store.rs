//! `store export`, `backup`, `restore`, `prune`, `compact`, `check` and `status`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use wa_sim::{ALICE, BOB, BOOK_CLUB, OTHER_ACCOUNT, PhoneChange, Post, history};
use wa_tests::{Bed, PROFILE, Terminal, column, now};

const SURE: &str = "--allow-dangerous";

fn with_history(messages: usize) -> Bed {
    let bed = Bed::empty();
    bed.sim.generate_history(messages);
    bed.seed(PROFILE);
    bed.ready();
    bed
}

/// Every message, by id.
fn everything(bed: &Bed) -> Vec<Value> {
    let mut messages = bed.wa(&["store", "export"]).lines();
    messages.sort_by_cached_key(|message| message["id"].to_string());
    messages
}

fn hits(bed: &Bed, query: &str) -> usize {
    column(&bed.wa(&["search", "messages", query]).ok(), "id").len()
}

/// Whether any file in `path` holds the word, plainly or in hex, as the archive's log has it.
fn holds(path: &Path, word: &str) -> bool {
    match fs::read_dir(path) {
        Ok(mut entries) => entries.any(|entry| holds(&entry.unwrap().path(), word)),
        Err(_) => {
            let bytes = fs::read(path).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            text.contains(word) || text.contains(&hex::encode(word))
        }
    }
}

#[test]
fn an_export_has_each_message_once_as_the_list_gives_it() {
    let bed = with_history(3000);
    let exported = bed.wa(&["store", "export", "Alice Example", "--max-output-bytes", "9"]).lines();
    assert_eq!(exported, bed.messages("Alice Example"));

    let saved = bed.wa(&["store", "export", "--output", "all.jsonl"]).item();
    let file = bed.folder().join("all.jsonl");
    let text = fs::read_to_string(&file).unwrap();
    assert_eq!(saved, json!({"path": file, "messages": 3012, "bytes": text.len()}));
    assert_eq!(text.lines().collect::<std::collections::HashSet<_>>().len(), 3012);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    bed.wa(&["store", "export", "Bob", "--output", "all.jsonl"]).fails(2, "file.exists");
    bed.wa(&["store", "export", "Nobody", "--output", "all.jsonl", "--overwrite"])
        .fails(6, "chat.not-found");
    assert_eq!(fs::read_to_string(&file).unwrap(), text);
    let recent = bed
        .wa(&["store", "export", "--since", "1h", "--output", "all.jsonl", "--overwrite"])
        .item();
    assert_eq!((&recent["messages"], file.metadata().unwrap().len()), (&json!(0), 0));
    bed.wa(&["store", "export", "--output", "config/workflows"]).fails(5, "file.denied");
    bed.wa(&["store", "export", "--output", "state/profiles/sandbox/keys.db", "--overwrite"])
        .fails(5, "file.denied");
}

#[test]
fn text_stays_text_in_markdown_and_html() {
    let bed = Bed::linked();
    let post =
        Post::text(BOB, "<script>alert(1)</script>\n# no heading \u{1b}[2J").at(1_742_839_500);
    bed.receive([&post, &post.reaction(BOB, "👍")]);
    let export = |format| {
        bed.wa(&["store", "export", "Bob", "--format", format, "--until", "2025-04-01"]).stdout
    };
    assert_eq!(
        export("markdown"),
        "# Bob Sample\n\n## Monday, 24 March 2025\n\n**Bob Sample** 18:05  \n\
         \\<script>alert(1)\\</script>  \n\\# no heading \\[2J  \n👍 Bob Sample\n\n"
    );
    let page = export("html");
    assert!(page.contains("&lt;script&gt;alert(1)&lt;/script&gt;\n# no heading [2J</p>"), "{page}");
    assert!(!page.contains("<script") && page.ends_with("</html>\n"));
    bed.wa(&["store", "export", "Bob", "--until", "2025-04-01", "--output", "bob.html"]).ok();
    assert_eq!(fs::read_to_string(bed.folder().join("bob.html")).unwrap(), page);
}

#[test]
fn a_backup_taken_under_writes_restores_to_one_moment() {
    let bed = with_history(2000);
    let before = everything(&bed);
    let live = |n: usize| format!("live {n}");
    (0..20).for_each(|n| drop(bed.sim.say(BOB, &live(n))));
    let mut backup = bed.spawn(&["store", "backup", "b"]);
    let mut sent = 20;
    while !backup.has_ended() {
        bed.receive([&Post::text(BOB, live(sent))]);
        sent += 1;
    }
    let saved = backup.finish().item()["messages"].as_u64().unwrap() as usize;
    bed.receive([&Post::text(BOB, "afterwards")]);
    let send = ["messages", "send", "Bob", "once", "--operation-id", "only-once"];
    bed.wa(&send).ok();

    bed.wa(&["store", "restore", "b", "--yes"]).fails(7, "confirmation.required");
    assert_eq!(hits(&bed, "afterwards"), 1);
    assert_eq!(
        bed.wa(&["store", "restore", "b", SURE]).item(),
        json!({"restored": saved, "messages": saved, "files": 0})
    );
    let is_live = |message: &Value| message["text"].as_str().unwrap().starts_with("live ");
    assert_eq!(everything(&bed).into_iter().filter(|it| !is_live(it)).collect::<Vec<_>>(), before);
    let kept: Vec<_> =
        bed.messages("Bob").into_iter().filter(is_live).map(|it| it["text"].clone()).collect();
    assert_eq!(kept, (0..saved - before.len()).map(live).collect::<Vec<_>>());
    assert_eq!((hits(&bed, "afterwards"), hits(&bed, "ladder")), (0, 1));

    // The journal and the link have outlived it.
    assert_eq!(bed.wa(&send).item()["replayed"], true);
    bed.receive([&Post::text(BOB, "afterwards")]);
    assert_eq!((hits(&bed, "afterwards"), bed.sim.received().len()), (1, 1));
}

#[test]
fn a_backup_merges_into_a_newly_linked_profile() {
    let bed = Bed::linked();
    let old = Post::text(ALICE, "only the old device had this").in_chat(BOOK_CLUB);
    bed.receive([&old, &old.reaction(BOB, "👍")]);
    bed.wa(&["store", "backup", "b"]).ok();
    bed.seed("new");
    bed.until(&["new", "store", "status"], |status| status["item"]["messages"] == 12);
    bed.receive([&Post::text(BOB, "since the backup")]);

    let merge = ["new", "store", "restore", "-", "--merge", SURE];
    let backup = fs::read(bed.folder().join("b")).unwrap();
    assert_eq!(
        bed.wa_with_stdin(&merge, &*backup).item(),
        json!({"restored": 1, "messages": 14, "files": 0})
    );
    assert_eq!(
        bed.wa_with_stdin(&merge, backup).item(),
        json!({"restored": 0, "messages": 14, "files": 0})
    );
    assert_eq!(
        bed.wa(&["new", "messages", "show", "Book club", &old.id]).item(),
        bed.message("Book club", &old.id)
    );
    bed.wa(&["new", "store", "check"]).ok();
}

#[test]
fn a_bad_backup_changes_nothing() {
    let bed = Bed::linked();
    bed.wa(&["store", "backup", "b"]).ok();
    bed.receive([&Post::text(BOB, "precious")]);
    let (before, good) = (everything(&bed), fs::read(bed.folder().join("b")).unwrap());
    let restore = |bytes: &[u8]| bed.wa_with_stdin(&["store", "restore", "-", SURE], bytes);
    for at in [0, 40, good.len() / 2, good.len() - 6] {
        restore(&good[..at]).fails(2, "input.invalid");
        let mut flipped = good.clone();
        flipped[at] ^= 0x10;
        restore(&flipped).fails(2, "input.invalid");
    }
    restore(b"wa backup, format 99\n").fails(3, "store.too-new");
    bed.wa(&["store", "restore", "absent", SURE]).fails(6, "file.not-found");
    fs::hard_link(bed.profile_folder(PROFILE).join("keys.db"), bed.folder().join("link")).unwrap();
    bed.wa(&["store", "restore", "link", SURE]).fails(5, "file.denied");

    let other = bed.profile_folder("other");
    wa_common::paths::create_private(&other).unwrap();
    bed.sim.seed_linked_store_as(OTHER_ACCOUNT, &other.join("keys.db")).unwrap();
    bed.until(&["other", "account", "show"], |shown| shown["item"]["id"].is_string());
    bed.wa(&["other", "store", "restore", "b", SURE]).fails(2, "session.other-account");
    assert_eq!(everything(&bed), before);
    assert!(!bed.profile_folder(PROFILE).join("archive.redb.new").exists());
}

#[test]
fn a_damaged_archive_is_noticed_and_restored() {
    let bed = Bed::linked();
    let (before, archive) = (everything(&bed), bed.profile_folder(PROFILE).join("archive.redb"));
    bed.wa(&["store", "backup", "b"]).ok();
    let one_letter = |bytes: &mut Vec<u8>| {
        let places: Vec<_> =
            (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"ladder")).collect();
        places.into_iter().for_each(|at| bytes[at] = b'm');
    };
    let harms: [fn(&mut Vec<u8>); 3] = [one_letter, |bytes| bytes[..4096].fill(7), Vec::clear];
    for (harm, harmed) in harms.into_iter().zip(1..) {
        bed.wa(&["daemon", "stop"]).ok();
        let mut bytes = fs::read(&archive).unwrap();
        harm(&mut bytes);
        fs::write(&archive, bytes).unwrap();
        for command in [
            &["store", "compact"][..],
            &["store", "backup", "b", "--overwrite"],
            &["store", "check"],
        ] {
            bed.wa(command).fails(3, "store.damaged");
        }
        bed.wa(&["store", "restore", "b", SURE]).ok();
        let files = fs::read_dir(bed.profile_folder(PROFILE)).unwrap();
        let names = files.map(|it| it.unwrap().file_name().into_string().unwrap());
        let kept = names.filter(|name| name.contains(".damaged-") && !name.ends_with("-wal"));
        assert_eq!(kept.count(), harmed);
        assert_eq!(everything(&bed), before);
        assert_eq!(bed.wa(&["store", "check"]).item()["messages"], 12);
    }
}

#[test]
fn pruned_words_leave_the_search_and_then_the_disk() {
    let bed = Bed::linked();
    let old = |from, text| Post::text(from, text).at(now() - 400 * 86_400);
    let posts = [old(BOB, "xylophonist"), old(BOB, "starred"), old(ALICE, "elsewhere")];
    bed.receive(&posts);
    bed.sim.change_on_phone(PhoneChange::Star(&posts[1], true));
    bed.until(&["search", "messages", "is:starred"], |found| found["items"] != json!([]));
    let folder = bed.profile_folder(PROFILE);
    assert!(holds(&folder, "xylophonist"));

    bed.wa(&["store", "prune", "--older-than", "365d"]).fails(7, "confirmation.required");
    bed.wa(&["store", "prune", "--older-than", "2999-01-01", SURE]).fails(2, "usage.invalid-value");
    let prune = ["store", "prune", "--older-than", "365d", SURE, "--chat", "Bob", "--keep-starred"];
    assert_eq!(bed.wa(&prune).item(), json!({"removed": 1, "messages": 14}));
    assert_eq!(["xylophonist", "starred", "elsewhere"].map(|word| hits(&bed, word)), [0, 1, 1]);
    assert_eq!(bed.wa(&["chats", "show", "Bob"]).item()["message_count"], 4);
    assert_eq!(bed.wa(&prune[..5]).item(), json!({"removed": 2, "messages": 12}));

    let before = everything(&bed);
    bed.wa(&["store", "compact"]).ok();
    bed.wa(&["daemon", "stop"]).ok();
    assert!(!holds(&folder, "xylophonist"));
    assert_eq!(everything(&bed), before);
    let status = bed.wa(&["store", "status"]).item();
    assert_eq!(
        json!(["messages", "chats", "index", "indexed"].map(|it| &status[it])),
        json!([12, 4, "ready", 12])
    );
    assert_eq!(
        bed.wa(&["store", "check"]).item(),
        json!({"ok": true, "messages": 12, "index_rebuilt": false})
    );
}

#[test]
fn a_kill_during_a_restore_a_compaction_or_a_pruning_loses_nothing() {
    let bed = with_history(9000);
    bed.wa(&["store", "backup", "b"]).ok();
    let backed_up = everything(&bed);
    bed.sim.push_history(&history::chunk([Post::text(BOB, "later")]));
    bed.until(&["search", "messages", "\"later\" after:1h"], |found| found["items"] != json!([]));
    let held = everything(&bed);
    let kill_when = |args: &[&str], is_time: &dyn Fn() -> bool| {
        let mut running = bed.spawn(args);
        while !is_time() && !running.has_ended() {
            std::thread::yield_now();
        }
        bed.kill_daemon();
        running.finish();
        bed.wa(&["store", "check"]).ok();
        everything(&bed)
    };

    let staging = bed.profile_folder(PROFILE).join("archive.redb.new");
    assert!(kill_when(&["store", "compact"], &|| staging.exists()) == held);
    let left = kill_when(&["store", "restore", "b", SURE], &|| staging.exists());
    assert!(left == held || left == backed_up);
    assert!(!staging.exists());

    let prune = ["store", "prune", "--older-than", "30d", SURE];
    let recent = bed.wa(&["store", "export", "--since", "29d"]).lines();
    let count = || bed.wa(&["account", "show"]).item()["messages"].as_u64().unwrap() as usize;
    let left = kill_when(&prune, &|| count() < backed_up.len());
    assert!(recent.iter().all(|message| left.contains(message)));
    bed.wa(&prune).ok();
    assert_eq!(bed.wa(&["store", "export", "--until", "31d"]).lines(), Vec::<Value>::new());
}

#[test]
fn what_comes_and_goes_during_a_compaction_or_a_check_is_kept() {
    let bed = with_history(9000);
    let mut ids = Vec::new();
    for verb in ["compact", "check"] {
        let mut upkeep = bed.spawn(&["store", verb]);
        while !upkeep.has_ended() {
            ids.push(bed.sim.say(BOB, "meanwhile"));
            let sent = bed.wa(&["messages", "send", "Bob Sample", "meanwhile"]).item();
            ids.push(sent["message"]["id"].as_str().unwrap().to_owned());
        }
        upkeep.finish().ok();
        bed.sim.wait_delivered();
        bed.kill_daemon();
    }
    let mut stored = column(&bed.wa(&["search", "messages", "meanwhile", "--all"]).ok(), "id");
    stored.sort();
    ids.sort();
    assert_eq!(stored, ids);
}

#[test]
fn a_prune_takes_no_m_for_minutes() {
    let bed = Bed::linked();
    let prune = |age| bed.wa(&["store", "prune", "--older-than", age, "--allow-dangerous"]);
    prune("3m").fails(2, "usage.invalid-value");
    assert_eq!(prune("3mo").item()["messages"], 12);
}

#[test]
fn a_person_is_asked_before_a_restore_and_sees_its_progress() {
    let bed = Bed::linked();
    bed.wa(&["store", "backup", "b"]).ok();
    let mut terminal = Terminal::start(bed.command(&["store", "restore", "b"]), 80);
    terminal.wait_for("[y/N]");
    terminal.type_in("y\n");
    let (code, shown) = terminal.finish();
    assert_eq!(code, 0, "{shown}");
    assert!(
        shown.contains("Checking the backup") && shown.contains("Restored 12 messages."),
        "{shown}"
    );
}
