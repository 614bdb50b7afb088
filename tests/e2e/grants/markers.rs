//! To a grant, another chat does not exist. Markers are planted everywhere else, and looked for in
//! the answer of every command.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Map, Value, json};
use wa_client::Daemon;
use wa_proto::v1::Effect;
use wa_proto::{Arg, COMMANDS, Command, Kind};
use wa_sim::{
    ACCOUNT, ALICE, ALICE_OTHER, BOB, BOOK_CLUB, Chat, MediaKind, PhoneChange, Post, STRANGER,
};
use wa_tests::{Bed, column};

use super::{CLUB, Holder, READ_AND_WRITE};
use crate::table::any_value;

const SCOPE: &str = r#"
version = 1
name = "hush-flow"
start = "wait"
nodes.wait = { gate = "Hush?", next = "end" }
"#;

struct Planted {
    /// In lower case. No answer to the grant may hold one.
    markers: Vec<String>,
    /// Ways to name a hidden chat, each with a like way to name none.
    hidden: Vec<(String, &'static str)>,
    /// Of the hidden things, for arguments that take an id.
    ids: Vec<String>,
}

fn plant(bed: &Bed) -> Planted {
    let sim = &bed.sim;
    let society = sim.create_group(ALICE_OTHER, "Hush society", &[ACCOUNT]);
    let channel = sim.create_channel(ALICE_OTHER, "Hush news");
    bed.wa(&["channels", "follow", &channel.link()]).ok();
    let photo = Post::new(BOB, sim.attach(MediaKind::Document, b"hush file", Some("pin hush")));
    let posts = [
        Post::text(BOB, "my pin is hush-4711").with_id("HUSHID1"),
        Post::poll(BOB, "Hush poll", &["hush"]),
        Post::text(ALICE_OTHER, "the pin of the hush society").in_chat(society),
        Post::text(STRANGER, "pin hush"),
        Post::text(ACCOUNT, "note to self: pin hush"),
        Post::text(ALICE, "hush status with a pin").in_chat(Chat::Status),
        photo.clone(),
        Post::text(BOB, "a safety pin").in_chat(BOOK_CLUB).with_id("CLUBID1"),
    ];
    bed.receive(&posts);
    sim.change_on_phone(PhoneChange::Label("7", "Hush list"));
    sim.change_on_phone(PhoneChange::Labelled("7", BOOK_CLUB.into(), true));
    let community = sim.create_community(ALICE_OTHER, "Hush street");
    sim.link_group(community, BOOK_CLUB, ALICE, true);
    bed.until(&["chats", "show", CLUB], |club| {
        club["item"]["labels"].get(0).is_some() && club["item"]["community_id"].is_string()
    });
    sim.call(ALICE_OTHER, false);
    bed.until(&["calls", "list"], |calls| calls["items"].get(0).is_some());
    bed.until(&["chats", "show", "Hush society"], |_| true);
    fs::write(bed.folder().join("flow.toml"), SCOPE).unwrap();
    assert_eq!(bed.wa(&["workflows", "run", "flow.toml", "--wf-run-id", "hush-scope"]).code, 15);
    let sent = bed.wa(&["messages", "send", "Bob", "pin hush", "--operation-id", "hush-op"]).ok();
    let run = sent["meta"]["run_id"].as_str().unwrap().to_owned();
    for words in [
        &["contacts", "alias", "Alice Other", "Hush neighbour"][..],
        &["messages", "send", "Bob", "hush later", "--at=1d", "--operation-id=hush-later"],
        &["messages", "send", CLUB, "hush never", "--at=1d", "--operation-id=hush-never"],
        &["outbox", "cancel", "hush-never"],
        &["contacts", "block", &STRANGER.id()],
        &["grants", "create", "hush-grant", "--read", "Bob"],
        &["recipients", "add", CLUB],
        &["recipients", "add", &ALICE_OTHER.id()],
    ] {
        bed.wa(words).ok();
    }
    bed.seed("hush-profile");

    let channel = bed.wa(&["chats", "show", "Hush news"]).item()["id"].as_str().unwrap().to_owned();
    let hidden = vec![
        ("Hush society".to_owned(), "Nobody there"),
        ("Bob Sample".to_owned(), "Nobody there"),
        (BOB.id(), "100000000000777@lid"),
        (format!("+{}", ALICE_OTHER.number), "+15550100777"),
        (society.to_string(), "120363000000000777@g.us"),
        (channel.clone(), "120363000000000777@newsletter"),
    ];
    let mut markers =
        ["hush", "ladder", "parcel", "lunch", "alice other", "casey"].map(str::to_owned).to_vec();
    markers.extend([society.to_string(), community.to_string(), channel, run.clone()]);
    for person in [ALICE_OTHER, STRANGER] {
        markers.extend([person.id(), person.number.to_string()]);
    }
    let ids = [
        "CLUBID1",
        "HUSHID1",
        &photo.id,
        "hush-op",
        "hush-scope",
        "hush-grant",
        "hush-later",
        &run,
    ];
    Planted { markers, hidden, ids: ids.map(str::to_owned).to_vec() }
}

fn names_a_chat(arg: &Arg) -> bool {
    arg.target || ["chat", "person", "number", "channel"].contains(&arg.field.name)
}

fn takes_an_id(arg: &Arg) -> bool {
    arg.field.name == "id" || (arg.field.name == "name" && arg.required)
}

/// Every argument that the command needs, with `chat` and `id` wherever one fits.
fn arguments(command: &Command, chat: Option<&str>, id: &str) -> Map<String, Value> {
    let mut arguments = Map::new();
    for arg in command.args {
        let name = arg.field.name;
        let is_needed = arg.required || command.needs_one_of.first() == Some(&name);
        let one = |text: &str| if arg.field.repeated { json!([text]) } else { json!(text) };
        let value = match (name, chat) {
            (_, Some(chat)) if names_a_chat(arg) => one(chat),
            _ if names_a_chat(arg) && is_needed => one(CLUB),
            _ if takes_an_id(arg) => one(id),
            ("query", _) => json!("pin"),
            ("emoji", _) => json!("👍"),
            ("options", _) => json!(["yes", "no"]),
            ("after", _) if matches!(arg.field.kind, Kind::Text) => json!("start"),
            ("count", _) => json!(1),
            ("events" | "finished", _) => json!(true),
            ("limit", _) => json!(1000),
            _ if is_needed => any_value(arg),
            _ => continue,
        };
        arguments.insert(name.to_owned(), value);
    }
    arguments
}

/// All the bytes that the daemon gives, as text.
async fn answer(daemon: &Daemon, command: &'static Command, given: Map<String, Value>) -> String {
    let mut text = String::new();
    let outcome = async {
        let mut frames = daemon.open(command, given).await?;
        while let Some(frame) = frames.next().await? {
            text += &String::from_utf8_lossy(&frame);
        }
        Ok::<_, wa_common::Error>(())
    };
    match outcome.await {
        Ok(()) => text,
        Err(error) => {
            let mut details = error.details();
            details.remove("operation_id");
            format!("{text} failed: {} {} {}", error.reason(), error.message(), json!(details))
        }
    }
}

/// The commands whose answers hold a marker that the caller did not type.
fn leaks(
    bed: &Bed,
    token: Option<&str>,
    planted: &Planted,
    commands: &[&'static Command],
) -> BTreeSet<&'static str> {
    let mut leaking = BTreeSet::new();
    bed.connected_as(token, async |daemon| {
        for &command in commands {
            let takes_id = command.args.iter().any(takes_an_id);
            for id in planted.ids.iter().take(if takes_id { usize::MAX } else { 1 }) {
                for chat in [None, Some(CLUB)] {
                    let text = answer(&daemon, command, arguments(command, chat, id)).await;
                    let typed = if text.contains(" failed: ") { id.as_str() } else { "\0\0\0\0" };
                    let text = text.replace(typed, "").to_lowercase();
                    if let Some(marker) = planted.markers.iter().find(|it| text.contains(*it)) {
                        eprintln!("`{}` shows {marker}", command.path);
                        leaking.insert(command.path);
                    }
                }
            }
        }
    });
    leaking
}

#[test]
fn no_command_shows_a_one_chat_grant_anything_else() {
    let bed = Bed::linked();
    let planted = plant(&bed);
    let holder = Holder::new(&bed, "club", &READ_AND_WRITE);
    let mut served: Vec<_> = COMMANDS.iter().filter(|command| !command.local).collect();
    // Leaving the group would spoil the writes after it.
    served.sort_by_key(|command| (command.changes_anything(), command.path == "chats leave"));

    // The same search finds plenty as the owner, so it can fail.
    let mut reads = served.clone();
    reads.retain(|command| {
        !command.changes_anything() && !["store backup", "workflows next"].contains(&command.path)
    });
    let shown = leaks(&bed, None, &planted, &reads);
    for path in "account list,calls list,channels list,chats list,communities list,labels list,contacts blocked,contacts list,\
                 grants list,grants show,inbox,outbox list,outbox show,recipients list,runs list,runs show,search messages,\
                 sends list,sends show,stats messages show,statuses list,store export,watch,\
                 workflows list,workflows show"
        .split(',')
    {
        assert!(shown.contains(path), "no marker is planted for `{path}`");
    }

    bed.connected_as(Some(&holder.token), async |daemon| {
        for &command in served.iter().filter(|command| command.args.iter().any(names_a_chat)) {
            for (hidden, absent) in &planted.hidden {
                let about = async |chat: &str| {
                    let given = arguments(command, Some(chat), "HUSHID1");
                    answer(&daemon, command, given).await.replace(chat, "CHAT")
                };
                let refusal = about(hidden).await;
                assert_eq!(refusal, about(absent).await, "`{}` with {hidden}", command.path);
                let is_refused = ["chat.not-found", "permission.denied", "usage.invalid-value"]
                    .iter()
                    .any(|reason| refusal.starts_with(&format!(" failed: {reason}")));
                assert!(is_refused, "`{}` with {hidden}: {refusal}", command.path);
            }
        }
    });
    assert_eq!(leaks(&bed, Some(&holder.token), &planted, &served), BTreeSet::new());
    let written = served.iter().filter(|command| command.has(Effect::RemoteWrite)).count();
    let journal = holder.wa(&["sends", "list", "--outcome", "sent", "--all"]).ok();
    let done: BTreeSet<_> = column(&journal, "kind").into_iter().collect();
    assert!(done.len() * 3 > written, "too few writes got as far as an answer: {done:?}");
    assert_eq!(bed.wa(&["workflows", "show", "hush-scope"]).item()["state"], "waiting");
}

#[test]
fn the_command_line_shows_a_grant_its_chat_and_nothing_else() {
    let bed = Bed::linked();
    let planted = plant(&bed);
    let holder = Holder::new(&bed, "club", &READ_AND_WRITE);
    let mention = format!("+{}", ALICE_OTHER.number);
    holder.wa(&["messages", "send", CLUB, &format!("hi @{mention}"), "--mention", &mention]).ok();
    for (words, expected) in [
        ("search messages pin", "a safety pin"),
        ("search messages from:Bob", "Something short"),
        ("search messages -- -novel", "a safety pin"),
        ("store export", "a safety pin"),
        ("store export --format html", "Book club"),
        ("complete fish -- messages list B", "Book club"),
        ("stats messages show --by sender", "Bob Sample"),
        ("account list", "sandbox"),
        ("grants show club", "Book club"),
    ] {
        let ran = holder.wa(&words.split(' ').collect::<Vec<_>>());
        assert!(ran.stdout.contains(expected), "`{words}`: {ran:#?}");
        let text = ran.stdout.replace(&ALICE_OTHER.number.to_string(), "").to_lowercase();
        let found = planted.markers.iter().find(|marker| text.contains(*marker));
        assert_eq!(found, None, "`{words}`: {text}");
    }
    assert_eq!(holder.wa(&["complete", "fish", "--", "messages", "list", "Bob"]).stdout, "");
    let last = Post::text(BOB, "the last line").in_chat(BOOK_CLUB);
    bed.sim.deliver(&last);
    let watch = holder.spawn(&["watch", "--events", "--after", "start"]);
    for line in std::iter::repeat_with(|| watch.line()).take_while(|it| it["message_id"] != last.id)
    {
        assert!(
            line["chat_id"] == BOOK_CLUB.to_string() && !line.to_string().contains("hush"),
            "{line}"
        );
    }
    let held = bed.wa(&["chats", "show", CLUB]).item()["message_count"].take();
    assert_eq!(holder.wa(&["account", "show"]).item()["messages"], held);
    assert_eq!(holder.wa(&["stats", "messages", "show"]).item()["total"], held);

    // The owner has two of that name.
    let candidates = holder.wa(&["messages", "send", "Alice", "hi"]).fails(6, "chat.not-found");
    assert_eq!(candidates["details"]["candidates"], json!([]));
    holder.wa(&["messages", "forward", "Bob", "HUSHID1", "--to", CLUB]).fails(6, "chat.not-found");
    holder.wa(&["search", "messages", "pin chat:Bob"]).fails(6, "chat.not-found");
    holder.wa(&["messages", "download", "status@broadcast", "--all"]).fails(6, "chat.not-found");
    holder.wa(&["messages", "list", "me"]).fails(6, "chat.not-found");
}

#[test]
fn a_search_cursor_does_not_tell_how_common_a_word_is_elsewhere() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "club", &READ_AND_WRITE);
    let guess = || Post::text(BOB, "4711").in_chat(BOOK_CLUB);
    bed.receive([&guess(), &guess()]);
    let cursor = || holder.wa(&["search", "messages", "4711", "--limit", "1"]).ok()["page"].take();
    let before = cursor();
    let elsewhere: Vec<_> = (0..40).map(|_| Post::text(ALICE, "4711")).collect();
    bed.receive(&elsewhere);
    assert_eq!((cursor(), &before["has_more"]), (before.clone(), &json!(true)));
}

#[test]
fn the_limit_on_a_prefix_does_not_tell_of_words_elsewhere() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "club", &READ_AND_WRITE);
    let words = |range: std::ops::Range<u32>| range.map(|n| format!("47{n} ")).collect::<String>();
    bed.receive([
        &Post::text(ALICE, words(0..5_001)),
        &Post::text(ALICE, words(5_001..10_001)),
        &Post::text(BOB, "probe 47z").in_chat(BOOK_CLUB),
    ]);
    bed.wa(&["store", "rebuild"]).ok();
    assert_eq!(
        column(&holder.wa(&["search", "messages", "probe-47*"]).ok(), "text"),
        ["probe 47z"]
    );
}

#[test]
fn reading_all_chats_leaves_out_statuses_until_they_are_named() {
    let bed = Bed::linked();
    let status = Post::text(ALICE, "on holiday").in_chat(Chat::Status);
    bed.receive([&status, &Post::text(BOB, "after it")]);
    let reader = Holder::new(&bed, "reader", &["--read-all"]);
    reader.wa(&["statuses", "list"]).fails(5, "permission.denied");
    assert_eq!(reader.wa(&["search", "messages", "holiday"]).ok()["items"], json!([]));
    let fed = reader.wa(&["watch", "--after", "start", "--count", "1"]).lines();
    assert_eq!(fed[0]["message"]["text"], "after it");

    let named = Holder::new(&bed, "named", &["--permission", "statuses.list=allow"]);
    assert_eq!(column(&named.wa(&["statuses", "list"]).ok(), "text"), ["on holiday"]);
}
