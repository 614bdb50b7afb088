//! What a grant may send and change.

use std::fs;

use futures::stream;
use serde_json::json;
use wa_proto::{COMMANDS, Rpc, rpc};
use wa_sim::{ACCOUNT, Addressing, BOB, BOOK_CLUB, GroupChange, Post, STRANGER};
use wa_tests::{Bed, column};

use super::{CLUB, Holder, READ_AND_WRITE, texts};
use crate::table::any_value;

#[test]
fn it_writes_only_where_it_may_and_the_records_name_it() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "club", &["--read", CLUB, "--read", "Bob", "--write", CLUB]);
    let sent = holder.wa(&["messages", "send", CLUB, "hello", "--operation-id", "one"]).ok();
    holder.wa(&["messages", "send", "Bob", "read only"]).fails(5, "permission.denied");
    holder.wa(&["messages", "send", &STRANGER.id(), "unknown"]).fails(6, "chat.not-found");
    bed.sim.wait_received(2);
    assert_eq!(texts(&bed), ["hello"]);

    assert_eq!(bed.wa(&["sends", "show", "one"]).item()["grant"], "club");
    let run = sent["meta"]["run_id"].as_str().unwrap();
    assert_eq!(bed.wa(&["runs", "show", run]).item()["grant"], "club");

    // An id is one write's, whoever made it. Another caller neither sees it nor replays it.
    let other = Holder::new(&bed, "other", &READ_AND_WRITE);
    other.wa(&["sends", "show", "one"]).fails(6, "operation.not-found");
    let again = other.wa(&["messages", "send", CLUB, "hello", "--operation-id", "one"]);
    assert_eq!(again.fails(2, "operation.conflict")["details"]["differs"], "caller");
}

#[test]
fn writing_to_a_chat_does_not_open_it() {
    let bed = Bed::linked();
    let theirs = Post::text(BOB, "private");
    bed.receive([&theirs]);
    let holder = Holder::new(&bed, "alerts", &["--write", "Bob"]);
    fs::write(bed.folder().join("df.log"), "93%").unwrap();
    let sent = holder.wa(&["messages", "send", "Bob", "Disk full", "--file", "df.log"]).item();
    assert_eq!(sent["message"]["text"], "Disk full");
    assert_eq!(bed.sim.download(&bed.sim.wait_received(1)[0].message), b"93%");

    holder.wa(&["messages", "list", "Bob"]).fails(6, "chat.not-found");
    holder.wa(&["messages", "star", "Bob", &theirs.id]).fails(6, "message.not-found");
    holder.wa(&["chats", "mark-read", "Bob"]).fails(5, "permission.denied");
    assert_eq!(holder.wa(&["chats", "typing", "Bob"]).item()["chat"]["message_count"], 0);
    assert_eq!(holder.wa(&["chats", "list"]).ok()["items"], json!([]));
}

#[test]
fn its_own_limit_and_the_profiles_guards_both_hold() {
    let bed = Bed::linked();
    bed.settings("sends_per_hour = 4");
    let holder = Holder::new(&bed, "few", &["--write-all", "--sends-per-hour", "2"]);
    bed.wa(&["messages", "send", "Bob", "owner 1"]).ok();
    holder.wa(&["messages", "send", "Bob", "grant 1"]).ok();
    holder.wa(&["messages", "send", "Bob", "grant 2"]).ok();
    bed.restart_daemon();
    let refusal = holder.wa(&["messages", "send", "Bob", "grant 3"]).fails(8, "limit.hourly");
    assert_eq!(refusal["details"]["limit"], 2);
    let limits = holder.wa(&["flood", "show"]).item();
    assert_eq!([&limits["sends_per_hour"], &limits["sends_last_hour"]], [2, 2]);
    bed.wa(&["messages", "send", "Bob", "owner 2"]).ok();

    let free = Holder::new(&bed, "free", &["--write-all", "--permission", "messages=allow"]);
    free.wa(&["messages", "send", "Bob", "fifth"]).fails(8, "limit.hourly");
    bed.settings("permissions.messages = 'readonly'");
    free.wa(&["messages", "send", "Bob", "forbidden"]).fails(5, "permission.denied");
    bed.settings("");
    bed.wa(&["recipients", "add", CLUB]).ok();
    free.wa(&["messages", "send", "Bob", "unlisted"]).fails(7, "recipient.not-listed");
    bed.sim.wait_received(4);
    assert_eq!(texts(&bed), ["owner 1", "grant 1", "grant 2", "owner 2"]);
}

#[test]
fn whatsapps_three_pins_count_the_chats_that_it_cannot_see() {
    let bed = Bed::linked();
    for chat in ["Bob", "Alice Example", "Alice Other"] {
        bed.wa(&["chats", "pin", chat]).ok();
    }
    let holder = Holder::new(&bed, "club", &READ_AND_WRITE);
    holder.wa(&["chats", "pin", CLUB]).fails(2, "usage.invalid-value");
}

#[test]
fn a_token_says_yes_only_if_its_grant_may() {
    let bed = Bed::linked();
    let terms = ["--write", "Bob", "--permission", "messages.send=ask"];
    let plain = Holder::new(&bed, "plain", &terms);
    let send = |text| ["messages", "send", "Bob", text, "--yes", "--allow-dangerous"];
    plain.wa(&send("unconfirmed")).fails(7, "confirmation.required");
    let trusted = Holder::new(&bed, "trusted", &[&terms[..], &["--may-confirm"]].concat());
    trusted.wa(&["messages", "send", "Bob", "unasked"]).fails(7, "confirmation.required");
    trusted.wa(&send("confirmed")).ok();
    bed.sim.wait_received(1);
    assert_eq!(texts(&bed), ["confirmed"]);
}

#[test]
fn text_for_no_named_chat_needs_a_permission_of_its_own() {
    let bed = Bed::linked();
    let wide = Holder::new(&bed, "wide", &["--read-all", "--write-all", "--permission", "*=allow"]);
    wide.wa(&["account", "update", "--about", "leak"]).fails(5, "permission.denied");
    wide.wa(&["statuses", "post", "leak"]).fails(5, "permission.denied");
    wide.wa(&["chats", "create", "leak", "Bob"]).fails(5, "permission.denied");
    wide.wa(&["chats", "update", CLUB, "--title", "leak"]).fails(5, "permission.denied");
    assert!(!format!("{:?}{:?}", bed.sim.account(), texts(&bed)).contains("leak"));

    let terms = ["--permission", "account.update=allow", "--permission", "statuses.post=allow"];
    let named = Holder::new(&bed, "named", &terms);
    named.wa(&["account", "update", "--about", "Reading"]).ok();
    named.wa(&["statuses", "post", "Out now"]).ok();
    assert!(format!("{:?}", bed.sim.account()).contains("Reading"));
    assert_eq!(bed.sim.wait_received(1)[0].text.as_deref(), Some("Out now"));
}

#[test]
fn the_daemon_refuses_a_token_all_that_is_the_owners() {
    let bed = Bed::linked();
    let terms = ["--read-all", "--write-all", "--may-confirm", "--permission", "*=allow"];
    let holder = Holder::new(&bed, "wide", &terms);
    let reader = Holder::new(&bed, "reader", &["--read-all"]);
    bed.connected_as(Some(&holder.token), async |daemon| {
        for command in COMMANDS.iter().filter(|command| command.owner_only && !command.local) {
            let required = command.args.iter().filter(|arg| arg.required);
            let given = required.map(|arg| (arg.field.name.to_owned(), any_value(arg))).collect();
            let refusal = daemon.envelope(command, given).await.expect_err(command.path);
            assert_eq!(refusal.reason(), "permission.denied", "`{}`", command.path);
        }
    });
    for (token, command, reason) in [
        (&*holder.token, rpc::StoreRestore::command(), "permission.denied"),
        (&*reader.token, rpc::MessagesSend::command(), "permission.denied"),
        ("wa_sandbox_00", rpc::MessagesSend::command(), "grant.invalid"),
    ] {
        let refusal = bed.connected_as(Some(token), async |daemon| {
            daemon
                .upload(command, Default::default(), stream::iter([b"bytes".to_vec()]))
                .await
                .unwrap_err()
        });
        assert_eq!(refusal.reason(), reason, "`{}`", command.path);
    }
    for words in ["config set sends_per_hour 0", "config show", "daemon restart", "store backup b"]
    {
        holder.wa(&words.split(' ').collect::<Vec<_>>()).fails(5, "permission.denied");
    }
}

#[test]
fn a_new_title_or_a_merged_id_changes_nothing() {
    let bed = Bed::linked();
    let number = format!("+{}", STRANGER.number);
    let holder = Holder::new(&bed, "two", &["--read", CLUB, "--read", &number, "--write", &number]);
    bed.sim.change_group(BOOK_CLUB, BOB, GroupChange::Subject("Readers"));
    let impostor = bed.sim.create_group(BOB, CLUB, &[ACCOUNT]);
    bed.receive([
        &Post::text(BOB, "another group").in_chat(impostor),
        &Post::text(STRANGER, "by LID").addressed(Addressing::LidOnly),
    ]);
    bed.until(&["chats", "show", "Readers"], |_| true);
    assert_eq!(column(&holder.wa(&["chats", "list"]).ok(), "id"), [BOOK_CLUB.to_string()]);
    holder.wa(&["messages", "list", CLUB]).fails(6, "chat.not-found");

    bed.receive([&Post::text(STRANGER, "with both ids")]);
    let list = holder.wa(&["messages", "list", &STRANGER.id()]).ok();
    assert_eq!(column(&list, "text"), ["by LID", "with both ids"]);
    holder.wa(&["messages", "send", &STRANGER.id(), "hello"]).ok();
    assert_eq!(bed.sim.wait_received(1)[0].to, STRANGER.id());
}
