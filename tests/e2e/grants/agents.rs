//! MCP with a grant, and what no agent may do with or without one.

use std::fs;

use serde_json::{Value, json};
use wa_sim::{ALICE_OTHER, BOB, Post, STRANGER};
use wa_tests::{Bed, column};

use super::{CLUB, Holder, texts};
use crate::mcp::Agent;

#[test]
fn an_agent_with_a_grant_gets_its_chat_and_the_tools_for_it() {
    let bed = Bed::linked();
    bed.wa(&["mcp", "--grant", "club"]).fails(4, "grant.invalid");
    bed.wa(&["mcp", "config", "--grant", "club"]).fails(6, "grant.not-found");
    let terms = ["--read", CLUB, "--permission", "*=deny", "--permission", "search=allow"];
    Holder::new(&bed, "narrow", &terms);
    let mut narrow = Agent::connect(&bed, &["--grant", "narrow"]);
    assert_eq!(narrow.tool_names(), ["wa_search_messages", "wa_commands", "wa_read"]);

    Holder::new(&bed, "club", &["--read", CLUB]);
    let entry = bed.wa(&["mcp", "config", "--grant", "club"]).ok();
    let args = json!(["sandbox", "mcp", "--compact", "--grant=club"]);
    assert_eq!(entry["mcpServers"]["wa-sandbox"]["args"], args);
    let mut agent = Agent::connect(&bed, &["--grant", "club"]);
    assert!(!agent.tool_names().contains(&"wa_messages_send".to_owned()));
    assert_eq!(column(&agent.call("wa_chats_list", json!({})), "title"), [CLUB]);
    assert_eq!(agent.call("wa_search_messages", json!({ "query": "ladder" }))["items"], json!([]));
    assert_eq!(agent.refusal("wa_messages_list", json!({ "chat": "Bob" })), "chat.not-found");
    let send = json!({ "chat": CLUB, "text": "hi" });
    assert_eq!(agent.refusal("wa_messages_send", send), "permission.denied");
    let create = json!({ "command": "grants create", "arguments": { "name": "mine" } });
    assert_eq!(agent.refusal("wa_write", create), "permission.denied");

    bed.wa(&["grants", "revoke", "club"]).ok();
    assert_eq!(agent.refusal("wa_chats_list", json!({})), "grant.invalid");
    assert!(bed.sim.received().is_empty());
}

#[test]
fn an_agents_alias_never_picks_the_target_of_a_write() {
    let bed = Bed::linked();
    bed.receive([&Post::text(STRANGER, "hello")]);
    bed.wa(&["contacts", "alias", "Alice Other", "Neighbour"]).ok();
    let mut agent = Agent::connect(&bed, &["--permission", "messages.send=deny"]);
    let mut alias = |arguments: Value| {
        agent.call("wa_write", json!({ "command": "contacts alias", "arguments": arguments }))
    };
    alias(json!({ "person": "Alice Other", "remove": true }));
    alias(json!({ "person": "Alice Example", "name": "Plumber" }));
    alias(json!({ "person": STRANGER.id(), "name": "Bob" }));

    let sent = bed.wa(&["messages", "send", "Bob", "for Bob"]).item();
    assert_eq!(sent["message"]["chat_title"], "Bob Sample");
    bed.wa(&["messages", "send", "Neighbour", "for the neighbour"]).ok();
    let readers: Vec<_> = bed.sim.wait_received(2).into_iter().map(|copy| copy.to).collect();
    assert_eq!(readers, [BOB.id(), ALICE_OTHER.id()]);
    // A script may take the id for its write from a read.
    assert_eq!(bed.wa(&["chats", "show", "Bob"]).item()["id"], BOB.id());
    bed.wa(&["chats", "show", "Plumber"]).fails(6, "chat.not-found");
    let stranger = bed.wa(&["contacts", "show", &STRANGER.id()]).item();
    assert_eq!([&stranger["name"], &stranger["agent_alias"]], ["Casey Stranger", "Bob"]);

    let mut sender = Agent::connect(&bed, &[]);
    sender.call("wa_messages_list", json!({ "chat": "Plumber" }));
    let send = json!({ "chat": "Plumber", "text": "by its own alias" });
    assert_eq!(sender.refusal("wa_messages_send", send), "chat.not-found");
    let file = "version = 1\nname = 'find'\nstart = 'who'\n\
                nodes.who = { run = 'chats show', args.chat = 'Plumber', next = 'end' }";
    fs::write(bed.folder().join("find.toml"), file).unwrap();
    bed.wa(&["workflows", "run", "find.toml", "--wf-run-id", "a"]).fails(6, "chat.not-found");
    assert_eq!(sender.refusal("resume_workflow", json!({ "id": "a" })), "chat.not-found");
    assert_eq!(texts(&bed).len(), 2);
}

#[test]
fn a_readonly_agent_saves_no_file() {
    let bed = Bed::linked();
    let root = bed.folder().join("root");
    fs::create_dir(&root).unwrap();
    Holder::new(&bed, "reader", &["--read-all", "--permission", "*=readonly"]);
    for limit in ["--permission=*=readonly", "--grant=reader"] {
        let mut agent = Agent::connect(&bed, &[limit, "--root", "root"]);
        let tools = agent.tools();
        assert!(tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true), "{limit}");
        for (command, arguments) in [
            ("store export", json!({ "output": "all.jsonl" })),
            ("store backup", json!({ "file": "backup" })),
            ("messages download", json!({ "chat": "Bob", "all": true })),
        ] {
            let call = json!({ "command": command, "arguments": arguments });
            assert_eq!(agent.refusal("wa_write", call), "permission.denied", "{limit} {command}");
        }
    }
    assert_eq!(fs::read_dir(root).unwrap().count(), 0);
}
