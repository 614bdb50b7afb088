//! `search messages`.

use std::fs;

use serde_json::{Value, json};
use wa_sim::history::{self, COMMON_WORD};
use wa_sim::{ACCOUNT, ALICE, Addressing, BOB, BOOK_CLUB, MediaKind, Person, Post};
use wa_tests::{Bed, PROFILE, Terminal, column, now};

fn search(bed: &Bed, query: &str) -> Value {
    bed.wa(&["search", "messages", "--newest", "--", query]).ok()
}

fn texts(bed: &Bed, query: &str) -> Vec<String> {
    column(&search(bed, query), "text")
}

#[test]
fn every_script_is_found_and_highlighted() {
    let bed = Bed::linked();
    let cases = [
        ("明天下午开会讨论预算", "预算", "预算"),
        ("สวัสดีครับพี่", "ครับ", "ครับ"),
        ("o orçamento da semana", "orcamento", "orçamento"),
        ("Ёлка стоит", "елка", "Ёлка"),
        ("مَرْحَبًا بك", "مرحبا", "مَرْحَبًا"),
        ("die Straße", "strasse", "Straße"),
        ("w Łódź", "lodz", "Łódź"),
        ("fine👍🏽", "👍", "👍🏽"),
        ("paid INV-2024/07.", "INV-2024/07", "INV-2024/07"),
        ("the \"open end", "\"open", "open"),
        ("ratio a:b", "a:b", "a:b"),
        ("up 50%", "%", "%"),
    ];
    bed.receive(&cases.map(|(text, ..)| Post::text(BOB, text)));
    for (text, query, marked) in cases {
        let found = search(&bed, query);
        assert_eq!(column(&found, "text"), [text], "{query}");
        let hit = &found["items"][0];
        let [start, end] =
            ["start", "end"].map(|it| hit["highlights"][0][it].as_u64().unwrap() as usize);
        let excerpt = hit["excerpt"].as_str().unwrap().chars();
        assert_eq!(excerpt.take(end).skip(start).collect::<String>(), marked);
    }
    assert_eq!(texts(&bed, "ana"), [""; 0]);
    assert_eq!(texts(&bed, "算预"), [""; 0]);
    assert!(!bed.log().contains("orcamento"), "a query reached the log");
}

#[test]
fn operators_and_filters_narrow_the_hits() {
    let bed = Bed::linked();
    let mut file = bed.sim.attach(MediaKind::Document, b"%PDF", Some("red tape"));
    file.document_message.get_or_insert_default().file_name = Some("tax_return.pdf".into());
    let day = 86_400;
    bed.receive(&[
        Post::text(ALICE, "red fox").at(now() - 9 * day),
        Post::text(BOB, "fox, red").in_chat(BOOK_CLUB).at(now() - 4),
        Post::text(ACCOUNT, "redwood at https://example.com").in_chat(BOB).at(now() - 3),
        Post::new(BOB, file).at(now() - 2),
    ]);
    let [alice, club, link, tape] =
        ["red fox", "fox, red", "redwood at https://example.com", "red tape"];
    for (query, expected) in [
        ("fox red", vec![club, alice]),
        ("\"red fox\"", vec![alice]),
        ("red -fox", vec![tape]),
        ("tape OR redwood", vec![tape, link]),
        ("red*", vec![tape, link, club, alice]),
        ("\"red f\"*", vec![alice]),
        ("tax", vec![tape]),
        ("\"tape tax\"", vec![]),
        ("red from:Bob", vec![tape, club]),
        ("red* from:me", vec![link]),
        ("red chat:\"Book club\"", vec![club]),
        ("red -chat:Bob -from:+15550100001", vec![club]),
        ("has:document OR has:link", vec![tape, link]),
        ("red* is:outgoing", vec![link]),
        ("red before:7d", vec![alice]),
        ("fox after:7d", vec![club]),
    ] {
        assert_eq!(texts(&bed, query), expected, "{query}");
    }
    let in_chat = bed.wa(&["search", "messages", "red", "--chat", "Alice Example"]).ok();
    assert_eq!(column(&in_chat, "text"), [alice]);
    bed.wa(&["search", "messages", "red from:Alice"]).fails(2, "chat.ambiguous");
    bed.wa(&["search", "messages", "red chat:Nobody"]).fails(6, "chat.not-found");
}

#[test]
fn the_best_hit_leads_unless_the_newest_is_asked_for() {
    let bed = Bed::linked();
    let long = "some words about a kiwi and then a good many more words about other things";
    bed.receive(&[Post::text(BOB, "kiwi kiwi").at(now() - 60), Post::text(BOB, long)]);
    assert_eq!(column(&bed.wa(&["search", "messages", "kiwi"]).ok(), "text"), ["kiwi kiwi", long]);
    assert_eq!(texts(&bed, "kiwi"), [long, "kiwi kiwi"]);
}

#[test]
fn the_index_follows_sends_edits_deletions_and_merges() {
    let bed = Bed::linked();
    bed.wa(&["messages", "send", "Bob", "a fresh mango"]).ok();
    assert_eq!(texts(&bed, "mango"), ["a fresh mango"]);

    let post = Post::text(ALICE, "papaya");
    bed.receive([&post]);
    assert_eq!(texts(&bed, "papaya"), ["papaya"]);
    bed.receive([&post.edit(ALICE, "guava")]);
    assert_eq!(texts(&bed, "papaya OR guava"), ["guava"]);
    assert_eq!(texts(&bed, "papaya"), [""; 0]);
    bed.receive([&post.revoke(ALICE)]);
    // The deletion is stored, but the index has not heard of it.
    bed.kill_daemon();
    assert_eq!(texts(&bed, "guava"), [""; 0]);
    assert_eq!(column(&search(&bed, "is:deleted"), "id"), [post.id]);

    bed.ready();
    let sam = Person::new("Sam Twice", 15550100077);
    let forms = [Addressing::PnOnly, Addressing::LidOnly, Addressing::default()];
    for post in forms.map(|form| Post::text(sam, "lychee").addressed(form)) {
        bed.receive([&post]);
        search(&bed, "lychee");
    }
    let found = search(&bed, "lychee from:15550100077 chat:15550100077");
    assert_eq!(column(&found, "chat_id"), [sam.id(), sam.id(), sam.id()]);
}

#[test]
fn pages_have_no_gap_or_repeat_while_messages_arrive() {
    let bed = Bed::empty();
    bed.sim.generate_history(300);
    bed.seed(PROFILE);
    bed.ready();
    let all = column(&bed.wa(&["search", "messages", COMMON_WORD, "--all"]).ok(), "id");
    assert_eq!(all.len(), 21);

    let mut page = bed.wa(&["search", "messages", COMMON_WORD, "--limit", "8"]).ok();
    let cursor = page["page"]["cursor"].as_str().unwrap().to_owned();
    let mut paged = column(&page, "id");
    while page["page"]["has_more"] == true {
        // These make the word much less rare, and are better hits than any that was read.
        let flood = (0..40).map(|_| Post::text(BOB, [COMMON_WORD; 3].join(" ")));
        bed.sim.push_history(&history::chunk(flood));
        let held = bed.wa(&["store", "status"]).item()["messages"].as_u64();
        bed.sim.say(BOB, "sync");
        bed.until(&["account", "show"], |it| {
            it["item"]["history"]["pending"] == 0 && it["item"]["messages"].as_u64() > held
        });
        let step =
            page["next"].as_array().unwrap().iter().find(|it| it["step"] == "page.next").unwrap();
        let argv: Vec<_> =
            step["argv"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
        assert!(!argv.contains(&COMMON_WORD));
        page = bed.wa(&argv[1..]).ok();
        paged.extend(column(&page, "id"));
    }
    assert_eq!(paged, all);
    bed.wa(&["search", "messages", "other", "--cursor", &cursor]).fails(2, "usage.invalid-value");
}

#[test]
fn a_lost_or_damaged_index_rebuilds_itself() {
    let bed = Bed::linked();
    let index = bed.profile_folder(PROFILE).join("index");
    let garble = |extension: &str| {
        let files = fs::read_dir(&index).unwrap().map(|entry| entry.unwrap().path());
        let files: Vec<_> =
            files.filter(|it| it.extension().is_some_and(|it| it == extension)).collect();
        assert!(!files.is_empty());
        for file in files {
            let mut bytes = fs::read(&file).unwrap();
            bytes[..8].iter_mut().for_each(|byte| *byte ^= 0xff);
            fs::write(file, bytes).unwrap();
        }
    };
    let harms: [&dyn Fn(); 3] =
        [&|| garble("idx"), &|| garble("json"), &|| fs::remove_dir_all(&index).unwrap()];
    for harm in harms {
        assert_eq!(texts(&bed, "ladder").len(), 1);
        bed.kill_daemon();
        harm();
    }
    assert_eq!(texts(&bed, "ladder").len(), 1);

    bed.ready();
    fs::remove_dir_all(&index).unwrap();
    bed.receive([&Post::text(BOB, "a taller ladder")]);
    assert_eq!(texts(&bed, "ladder").len(), 2);
    garble("pos");
    assert_eq!(bed.wa(&["store", "check"]).item()["index_rebuilt"], true);
    assert_eq!(bed.wa(&["store", "check"]).item()["index_rebuilt"], false);
}

#[test]
fn an_answer_says_so_while_the_index_is_being_built() {
    let bed = Bed::empty();
    bed.sim.generate_history(10_000);
    bed.seed(PROFILE);
    bed.ready();
    let count = |answer: &Value| answer["item"]["total"].as_u64().unwrap();
    let stats = ["stats", "messages", "show", "--timeout", "100ms"];
    let is_partial = |answer: &Value| answer["missing"].to_string().contains("search index");
    // An answer may be partial only if it says so, and a rebuild must come to show one.
    bed.sim.wait_until("a partial answer", |_| {
        let mut rebuild = bed.spawn(&["store", "rebuild"]);
        let mut was_partial = false;
        while !rebuild.has_ended() {
            let ran = bed.wa(&stats);
            if ran.code == 0 {
                assert!(count(&ran.ok()) == 10_012 || is_partial(&ran.ok()), "{ran:#?}");
                was_partial |= is_partial(&ran.ok());
            }
        }
        assert_eq!(rebuild.finish().item(), json!({"indexed": 10_012}));
        was_partial
    });
}

#[test]
fn an_empty_answer_says_where_the_phone_has_more() {
    let bed = Bed::linked();
    let casey = Person::new("Casey Old", 15550100078);
    let posts: Vec<_> =
        (0..30).map(|n| Post::text(casey, format!("note{n}")).at(1_700_000_000 + n)).collect();
    bed.sim.keep_on_phone(posts.clone());
    let mut pushed = history::chunk(posts[20..].to_vec());
    pushed.conversations[0].end_of_history_transfer_type =
        Some(wa_sim::wa::conversation::EndOfHistoryTransferType::COMPLETE_BUT_MORE_MESSAGES_REMAIN_ON_PRIMARY);
    bed.sim.add_person(casey);
    bed.sim.push_history(&pushed);
    bed.until(&["search", "messages", "note29"], |found| {
        found["items"] != json!([]) && found["missing"] == json!([])
    });

    let found = search(&bed, "note3");
    assert_eq!(found["items"], json!([]));
    assert!(
        found["missing"][0]["why"].as_str().unwrap().contains("2023-11-14T22:13:40Z"),
        "{found:#}"
    );
    let fetch = found["missing"][0]["step"]["argv"].as_array().unwrap();
    bed.wa(&fetch[1..].iter().map(|it| it.as_str().unwrap()).collect::<Vec<_>>()).ok();
    assert_eq!(texts(&bed, "note3"), ["note3"]);
}

#[test]
fn denying_messages_denies_every_way_to_read_them() {
    let bed = Bed::linked();
    bed.settings("permissions.messages = \"deny\"");
    for command in
        [["search", "messages", "ladder"], ["store", "export", "Bob"], ["store", "backup", "b"]]
    {
        bed.wa(&command).fails(5, "permission.denied");
    }
    assert!(!bed.folder().join("b").exists());
}

#[test]
fn a_terminal_shows_the_match_and_none_of_the_senders_escapes() {
    let bed = Bed::linked();
    bed.receive([&Post::text(BOB, "\u{1b}[2J a Café here")]);
    let (_, shown) = Terminal::start(bed.command(&["search", "messages", "cafe"]), 80).finish();
    assert!(shown.contains("\u{fffd}[2J a \u{1b}[1;4;33mCafé\u{1b}[0m here"), "{shown}");
}

#[test]
fn a_filter_with_a_wrong_value_is_text_and_the_answer_says_so() {
    let bed = Bed::linked();
    bed.receive([&Post::text(BOB, "ladder")]);
    assert_eq!(search(&bed, "after:2025-01-01 ladder")["missing"], json!([]));
    let answer = search(&bed, "after:2025/01/01 ladder");
    assert_eq!(answer["items"], json!([]));
    assert!(answer["missing"][0]["why"].as_str().unwrap().contains("`after:`"), "{answer}");
}

#[test]
fn a_phrase_is_excluded_wherever_it_stands() {
    let bed = Bed::linked();
    let all = ["zebra", "zebra red fox", "zebra fox red", "a red fox zebra", "zebra fox"];
    bed.receive(&all.map(|text| Post::text(BOB, text)));
    assert_eq!(texts(&bed, r#"zebra -"red fox""#), ["zebra fox", "zebra fox red", "zebra"]);
    assert_eq!(texts(&bed, r#"zebra -"fox zebra red""#).len(), all.len());
}
