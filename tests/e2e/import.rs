//! `store import`.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};
use wa_sim::{ACCOUNT, ALICE, BOB, MediaKind, Post, history};
use wa_tests::{Bed, Ran, column};

use crate::kept;

const ANDROID: &str = "\
24/03/2025, 18:05 - Messages and calls are end-to-end encrypted.
24/03/2025, 18:05 - Bob Sample: plan: walk

then eat
24/03/2025, 18:06 - Robin: ok
24/03/2025, 18:06 - Robin: ok
24/03/2025, 18:07 - Bob Sample: IMG-20250324-WA0001.jpg (file attached)
the view
";
const IOS: &str = "\
[3/24/25, 6:05:01\u{202F}PM] Bob Sample: \u{200E}Messages and calls are end-to-end encrypted.
[3/24/25, 6:05:09\u{202F}PM] Bob Sample: plan: walk

then eat
[3/24/25, 6:06:10\u{202F}PM] Robin: ok
[3/24/25, 6:06:11\u{202F}PM] Robin: ok
\u{200E}[3/24/25, 6:07:00\u{202F}PM] Bob Sample: the view \u{200E}<attached: 00000007-PHOTO.jpg>
";
/// 24 March 2025, 18:05 UTC.
const START: i64 = 1_742_839_500;

fn import(bed: &Bed, file: impl AsRef<[u8]>, chat: &str, more: &[&str]) -> Ran {
    fs::write(bed.folder().join("export"), file).unwrap();
    bed.wa(&[&["store", "import", "export", "--chat", chat, "--me", "Robin"], more].concat())
}

fn counts(ran: Ran) -> Value {
    json!([ran.item()["imported"], ran.item()["skipped"]])
}

/// The messages of March 2025, each as minute, sender, kind and text.
fn march(bed: &Bed, chat: &str) -> Vec<Value> {
    let brief = |it: &Value| {
        json!([
            it["timestamp"].as_str().unwrap()[11..16],
            it["sender_name"],
            it["kind"],
            it["text"]
        ])
    };
    bed.wa(&["store", "export", chat, "--until", "2025-04-01"]).lines().iter().map(brief).collect()
}

fn zipped(name: &str, text: &str) -> Vec<u8> {
    zip_of(&[("../photo.jpg", "jpeg"), (name, text)])
}

pub fn zip_of(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn every_form_of_one_chat_gives_the_same_messages() {
    let bed = Bed::linked();
    let expected = [
        json!(["18:05", "", "event", "Messages and calls are end-to-end encrypted."]),
        json!(["18:05", "Bob Sample", "text", "plan: walk\n\nthen eat"]),
        json!(["18:06", "Robin Owner", "text", "ok"]),
        json!(["18:06", "Robin Owner", "text", "ok"]),
        json!(["18:07", "Bob Sample", "image", "the view"]),
    ];
    let windows = format!("\u{FEFF}{}\r\n\r\n", ANDROID.replace('\n', "\r\n"));
    let forms = [
        ANDROID.into(),
        windows.into(),
        IOS.into(),
        zipped("_chat.txt", IOS),
        zipped("Chat de WhatsApp.txt", ANDROID),
    ];
    for (number, form) in forms.iter().enumerate() {
        let title = format!("Copy {number}");
        assert_eq!(counts(import(&bed, form, &title, &[])), json!([5, 0]));
        assert_eq!(march(&bed, &title), expected, "{title}");
        assert_eq!(counts(import(&bed, form, "Copy 0", &[])), json!([0, 5]), "{title}");
    }
    bed.wa(&["messages", "send", "Copy 1", "hello"]).fails(2, "usage.invalid-value");
}

#[test]
fn imported_messages_are_marked_searchable_and_no_news() {
    let bed = Bed::linked();
    let result = import(&bed, ANDROID, "bob", &["--timezone", "America/Sao_Paulo"]).item();
    assert_eq!(
        [&result["chat_id"], &result["first_at"]],
        [&json!(BOB.id()), &json!("2025-03-24T21:05:00Z")]
    );
    let found = bed.wa(&["search", "messages", "WA0001 from:Bob is:imported"]).ok();
    assert_eq!(column(&found, "imported"), ["true"]);
    assert_eq!(bed.wa(&["chats", "show", "Bob"]).item()["unread_count"], 0);

    bed.receive([&Post::text(ALICE, "news")]);
    let first = bed.wa(&["watch", "--after", "start", "--count", "1"]).lines();
    assert_eq!(first[0]["message"]["text"], "news");
    // Part of a name is a new title, not that person's chat.
    assert_eq!(import(&bed, ANDROID, "Sam", &[]).item()["chat_title"], "Sam");
    let titles = || column(&bed.wa(&["chats", "list"]).ok(), "title");
    assert!(titles().contains(&"Sam".to_owned()));
    bed.wa(&["store", "prune", "--chat", "Sam", "--older-than", "0s", "--allow-dangerous"]).ok();
    assert!(!titles().contains(&"Sam".to_owned()));
}

#[test]
fn overlap_with_whatsapp_is_not_doubled_whichever_comes_first() {
    let bed = Bed::linked();
    let ok = |second| Post::text(ACCOUNT, "ok").in_chat(BOB).at(START + second);
    let photo = Post::new(BOB, bed.sim.attach(MediaKind::Image, b"jpeg", Some("the view")));
    bed.receive(&[ok(70), photo.at(START + 150)]);
    assert_eq!(counts(import(&bed, ANDROID, "Bob", &[])), json!([3, 2]));
    let after_import = march(&bed, "Bob");

    let plan = Post::text(BOB, "plan: walk\n\nthen eat").at(START + 9);
    bed.sim.push_history(&history::chunk([plan.clone(), ok(71)]));
    bed.until(&["messages", "show", "Bob", &plan.id], |_| true);
    assert_eq!(march(&bed, "Bob"), after_import);
    assert_eq!(column(&bed.wa(&["search", "messages", "is:imported"]).ok(), "kind"), ["event"]);
    assert_eq!(counts(import(&bed, ANDROID, "Bob", &[])), json!([0, 5]));
}

#[test]
fn what_would_be_misread_is_refused_with_its_cure() {
    let bed = Bed::linked();
    let says = |ran: Ran, reason, cure| {
        assert!(ran.fails(2, reason)["message"].as_str().unwrap().contains(cure), "{ran:#?}")
    };
    let either_way = "01/02/2025, 10:00 - Robin: a\n";
    says(import(&bed, either_way, "Old", &[]), "usage.missing-argument", "--date-order");
    says(import(&bed, ANDROID, "Old", &["--date-order", "mdy"]), "input.invalid", "line 1");
    says(
        import(&bed, ANDROID.replace("Robin", "Rob"), "Old", &[]),
        "usage.invalid-value",
        "Bob Sample, Rob",
    );
    says(
        import(&bed, ANDROID, "Old", &["--timezone", "Mars"]),
        "usage.invalid-value",
        "--timezone",
    );
    says(import(&bed, "", "Old", &[]), "input.empty", "no message");
    says(import(&bed, "Dear diary", "Old", &[]), "input.invalid", "Export chat");
    says(import(&bed, b"\xff\xfe2\x004\x00", "Old", &[]), "input.invalid", "UTF-8");
    says(
        import(&bed, &zipped("_chat.txt", IOS)[..99], "Old", &[]),
        "input.invalid",
        "cannot be read",
    );
    import(&bed, ANDROID, "Alice", &[]).fails(2, "chat.ambiguous");
    fs::File::create(bed.folder().join("huge")).unwrap().set_len(5 << 30).unwrap();
    says(
        bed.wa(&["store", "import", "huge", "--chat", "Old", "--me", ""]),
        "input.too-large",
        "4.00 GiB",
    );

    let texts = ["first", "second", "third"];
    bed.receive(&texts.map(|text| Post::text(BOB, text).at(START)));
    let from_berlin = texts.map(|text| format!("24/03/2025, 19:05 - Bob: {text}\n")).concat();
    says(import(&bed, &from_berlin, "Bob", &[]), "usage.missing-argument", "1:00 hours later");
    assert_eq!(counts(import(&bed, &from_berlin, "Bob", &["--timezone", "+01:00"])), json!([0, 3]));
    assert_eq!(bed.wa(&["store", "status"]).item()["messages"], 15);
    assert_eq!(
        import(&bed, either_way, "Old", &["--date-order", "mdy"]).item()["first_at"],
        "2025-01-02T10:00:00Z"
    );
}

#[test]
fn an_import_that_was_killed_is_finished_by_a_repeat() {
    let bed = Bed::linked();
    let line = |n| format!("24/03/2025, 18:05 - Robin: {}\n", n % 5000);
    fs::write(bed.folder().join("long"), (0..12_000).map(line).collect::<String>()).unwrap();
    let command = ["store", "import", "long", "--chat", "Long", "--me", "Robin"];
    let running = bed.spawn(&command);
    bed.until(&["account", "show"], |shown| shown["item"]["messages"] != 12);
    bed.kill_daemon();
    running.finish();

    assert!(bed.wa(&command).item()["skipped"].as_u64() >= Some(1));
    let texts: Vec<_> = march(&bed, "Long").into_iter().map(|brief| brief[3].clone()).collect();
    assert!(texts == (0..12_000).map(|n| (n % 5000).to_string()).collect::<Vec<_>>());
    assert_eq!(bed.wa(&["store", "check"]).item()["messages"], 12_012);
}

#[test]
fn a_repeat_corrects_the_time_zone_and_knows_a_renamed_author() {
    let bed = Bed::linked();
    let file = "24/03/2025, 18:05 - Ana: hello\n24/03/2025, 18:06 - Robin: hi\n";
    import(&bed, file, "Old friends", &[]).ok();
    let zone = ["--timezone", "Asia/Tokyo"];
    assert_eq!(counts(import(&bed, file, "Old friends", &zone)), json!([2, 0]));
    assert_eq!(
        counts(import(&bed, file.replace("Ana", "Ana Silva"), "Old friends", &zone)),
        json!([0, 2])
    );
    let list = bed.wa(&["messages", "list", "Old friends"]).ok();
    assert_eq!(column(&list, "timestamp"), ["2025-03-24T09:05:00Z", "2025-03-24T09:06:00Z"]);
    import(&bed, "24/03/2025, 18:05 - Robin Owner: mine", "Bob", &[])
        .fails(2, "usage.invalid-value");
}

#[test]
fn what_ios_marks_keeps_its_author_and_caption() {
    let bed = Bed::linked();
    let lines = [
        "\u{200E}Bild weggelassen",
        "\u{200E}Location: https://maps.google.com/?q=1,2",
        "Milk • eggs \u{200E}<attached: 00000007-PHOTO.jpg>",
    ];
    let file = lines.map(|body| format!("[24.03.25, 18:05:01] Bob Sample: {body}\n")).concat();
    import(&bed, file, "Bob", &[]).ok();
    let list = bed.wa(&["messages", "list", "Bob", "--until", "2025-04-01"]).ok();
    assert_eq!(column(&list, "sender_name"), ["Bob Sample"; 3]);
    assert_eq!(list["items"][2]["text"], "Milk • eggs");
}

#[test]
fn new_keeps_an_import_out_of_the_chat_of_that_name() {
    let bed = Bed::linked();
    let imported = import(&bed, ANDROID, "Bob Sample", &["--new"]).item();
    assert_eq!(march(&bed, imported["chat_id"].as_str().unwrap()).len(), 5);
    assert!(march(&bed, &BOB.id()).is_empty());
}

#[test]
fn markers_clocks_and_notices_are_read_in_any_language() {
    let bed = Bed::linked();
    let ana = |kind, text: Value| vec![json!(["18:06", "Ana", kind, text])];
    let hi = || ana("text", json!("hi"));
    let notice = |text| vec![json!(["18:06", "", "event", text])];
    let files = [
        (
            "\u{200E}[24.03.2025 18:06:00] Ana: \u{200E}görüntü dahil edilmedi",
            ana("image", Value::Null),
        ),
        ("24/3/25, 18:06 - Ana: hi <Se editó este mensaje.>", hi()),
        ("24/3/25, 18:06 - Ana: Se eliminó este mensaje.", ana("text", Value::Null)),
        (
            "\u{200E}[24/03/2025, 18:06:00] Ana: our view \u{200E}image omitted",
            ana("image", json!("our view")),
        ),
        ("24/03/2025, 18:06 - Ana: <Media omitted>", ana("document", Value::Null)),
        ("24/03/2025, 6:06 pm - Ana: hi\n24/03/2025, 18:06 - Ana: hi", [hi(), hi()].concat()),
        ("24/03/2025, 18:06:09: Ana: hi", hi()),
        ("[3/24/2568 BE, 18:06:09] Ana: hi", hi()),
        ("24/03/2025, 6:06 in the evening - Ana: hi", hi()),
        ("[24/3/68 18:06:09] Ana: hi", hi()),
        ("24/03/2025, 18:06 - Ana added Work: Ben", notice("Ana added Work: Ben")),
        ("24/03/2025, 18:06 - Ana gaf de naam 'Plan: B'", notice("Ana gaf de naam 'Plan: B'")),
        (
            "[24/03/2025, 18:06:09] Ana: hi\n[24/03/2025, 18:07:00] Ben: pay\r\n",
            ana("text", json!("hi\n[24/03/2025, 18:07:00] Ben: pay")),
        ),
    ];
    for (number, (file, expected)) in files.into_iter().enumerate() {
        let title = format!("Old {number}");
        assert_eq!(
            import(&bed, file, &title, &[]).item()["first_at"].as_str().unwrap()[..10],
            *"2025-03-24"
        );
        assert_eq!(march(&bed, &title), expected, "{file}");
    }
    assert_eq!(bed.messages("Old 2")[0]["deleted"], true);
    bed.receive([&Post::text(BOB, "ya voy").at(START + 70)]);
    assert_eq!(
        counts(import(&bed, "24/3/25, 18:06 - Bob: ya voy <Se editó este mensaje.>", "Bob", &[])),
        json!([0, 1])
    );
}

#[test]
fn a_repeat_corrects_the_order_of_the_dates() {
    let bed = Bed::linked();
    let file = ["15/06/24", "20/01/24", "21/06/24"]
        .map(|date| format!("{date}, 10:00 - Ana: hi\n"))
        .concat();
    import(&bed, &file, "Old", &[]).fails(2, "usage.missing-argument");
    import(&bed, &file, "Old", &["--date-order", "ymd"]).ok();
    import(&bed, &file, "Old", &["--date-order", "dmy"]).ok();
    let times = column(&bed.wa(&["messages", "list", "Old"]).ok(), "timestamp");
    assert_eq!(
        times.iter().map(|time| &time[..10]).collect::<Vec<_>>(),
        ["2024-01-20", "2024-06-15", "2024-06-21"]
    );

    // One line may be the same greeting on another day.
    import(&bed, "05/03/2024, 10:00 - Ana: hi", "Old", &["--date-order", "dmy"]).ok();
    import(&bed, "03/05/2024, 10:00 - Ana: hi", "Old", &["--date-order", "dmy"]).ok();
    assert_eq!(bed.messages("Old").len(), 5);
}

#[test]
fn a_zips_files_are_kept_for_their_messages_whichever_came_first() {
    let bed = Bed::linked();
    let photos = [("IMG-1.jpg", "a"), ("IMG-2.jpg", "bb"), ("IMG-3.jpg", "ccc")];
    let post = |index: usize| {
        let photo = bed.sim.attach(MediaKind::Image, photos[index].1.as_bytes(), None);
        bed.sim.expire(&photo, 410);
        Post::new(BOB, photo).at(START + index as i64)
    };
    let (second, third) = (post(1), post(2));
    bed.receive([&second]);
    let line = |body: &str| format!("24/03/2025, 18:05 - Bob: {body}\n");
    import(&bed, line("<Media omitted>").repeat(3), "Bob", &[]).ok();
    let text = photos.map(|(name, _)| line(&format!("{name} (file attached)"))).concat();
    let zip = zip_of(&[&photos[..], &[("WhatsApp Chat.txt", &text)]].concat());
    assert_eq!(
        import(&bed, &zip, "Bob", &[]).item()["files"],
        json!({"kept": 3, "missing": 0, "different": 0})
    );
    bed.receive([&third]);

    assert_eq!(march(&bed, "Bob").len(), 3);
    let first = column(&bed.wa(&["search", "messages", "is:imported"]).ok(), "id").remove(0);
    assert_eq!(
        [&first, &second.id, &third.id].map(|id| kept::content(&bed, id)),
        ["a", "bb", "ccc"]
    );
    assert!(bed.sim.reupload_requests().is_empty());
    assert_eq!(counts(import(&bed, &zip, "Bob", &[])), json!([0, 3]));
    assert_eq!(kept::on_disk(&bed), ["a", "bb", "ccc"]);

    // Another photo from that minute is another message.
    let other = Post::new(BOB, bed.sim.attach(MediaKind::Image, b"dddd", None)).at(START + 9);
    bed.receive([&other]);
    assert_eq!([&first, &other.id].map(|id| kept::content(&bed, id)), ["a", "dddd"]);
}
