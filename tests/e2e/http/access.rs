//! Who gets in, and that nobody gets in as the owner.

use std::fs;

use serde_json::json;
use wa_proto::COMMANDS;
use wa_proto::v1::UnderGrant;
use wa_tests::{Bed, PROFILE, column};

use super::{EVERYTHING, Gateway, send, send_json};
use crate::grants::{CLUB, Holder, texts};

#[test]
fn everything_but_the_description_needs_a_token_that_works() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    assert_eq!(
        send(gateway.without_token("GET", "/openapi.json"), "").json(200)["openapi"],
        "3.1.0"
    );
    let forged = format!("Bearer wa_{PROFILE}_{}", "0".repeat(64));
    for path in ["chats/list", "watch", "messages/send", "/mcp", "/", "no/such"] {
        let refusal = send(gateway.without_token("POST", path), "");
        refusal.fails(401, "grant.invalid");
        assert!(refusal.header("www-authenticate").unwrap().starts_with("Bearer"));
        for wrong in ["Bearer", "Bearer  ", "Bearer wa_other_1", "Basic YTpi", &forged] {
            let request = gateway.without_token("POST", path).header("Authorization", wrong);
            send(request, "").fails(401, "grant.invalid");
        }
    }
    gateway.get("chats/list").json(200);
    bed.wa(&["grants", "revoke", "remote"]).ok();
    gateway.get("chats/list").fails(401, "grant.invalid");
}

#[test]
fn a_request_has_its_grants_rights_and_no_more() {
    let bed = Bed::linked();
    bed.seed("work");
    let gateway = Gateway::start(&bed, &["--read", CLUB, "--write", CLUB]);
    assert_eq!(column(&gateway.get("chats/list").json(200), "title"), [CLUB]);
    gateway.get("messages/list?chat=Alice+Example").fails(404, "chat.not-found");
    assert_eq!(gateway.get("/v1/work/chats/list").status / 100, 4);
    for smuggled in
        [json!({"call": {"grant": ""}}), json!({"profile": "work"}), json!({"token": ""})]
    {
        gateway.post("chats/list", &smuggled).fails(400, "usage.unknown-option");
    }
    let description = gateway.get("/openapi.json").json(200);
    for command in COMMANDS {
        let is_owners = command.owner_only || command.under_grant == UnderGrant::Never;
        if command.hidden || command.local || is_owners {
            let path = command.path.replace(' ', "/");
            assert!(description["paths"][format!("/v1/{{profile}}/{path}")].is_null(), "{path}");
            let status = gateway.post(&path, &json!({})).status;
            assert!([403, 404].contains(&status), "`{}`: {status}", command.path);
        }
    }
}

#[test]
fn a_permission_shuts_a_grant_out_of_the_gateway_or_its_mcp() {
    let bed = Bed::linked();
    let mut gateway = Gateway::start(&bed, &["--read-all", "--permission=http=deny"]);
    gateway.get("chats/list").fails(403, "permission.denied");
    gateway.token = Holder::new(&bed, "rest", &["--read-all", "--permission=mcp=deny"]).token;
    gateway.get("chats/list").json(200);
    gateway.post("/mcp", &json!({})).fails(403, "permission.denied");
    let terms = ["--read-all", "--permission=*=deny", "--permission=chats=allow"];
    gateway.token = Holder::new(&bed, "narrow", &terms).token;
    gateway.get("chats/list").json(200);
    bed.settings("permissions.http = 'deny'");
    gateway.get("chats/list").fails(403, "permission.denied");
}

#[test]
fn yes_answers_ask_only_for_a_grant_that_may_confirm() {
    let bed = Bed::linked();
    bed.settings("permissions.messages = 'ask'");
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let arguments = json!({"chat": "Bob", "text": "hi", "yes": true, "allow_dangerous": true});
    assert_eq!(gateway.post("messages/send", &arguments).status, 403);
    assert!(bed.sim.received().is_empty());
    let trusted = bed.wa(&["grants", "create", "trusted", "--write-all", "--may-confirm"]).item();
    let gateway = Gateway { token: trusted["token"].as_str().unwrap().to_owned(), ..gateway };
    gateway.post("messages/send", &arguments).item();
    assert_eq!(texts(&bed), ["hi"]);
}

#[test]
fn a_web_page_cannot_call_it() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    for path in ["/openapi.json", "/mcp", "chats/list"] {
        for (name, value) in [
            ("Host", "rebound.example"),
            ("Host", "localhost.rebound.example"),
            ("Origin", "https://page.example"),
            ("Origin", "http://127.0.0.1:1"),
            ("Origin", "null"),
        ] {
            send(gateway.request("GET", path).header(name, value), "").fails(403, "http.foreign");
        }
    }
    for (name, value) in [("Host", "WA.example.org:443"), ("Origin", gateway.url.as_str())] {
        let reply = send(gateway.request("GET", "chats/list").header(name, value), "");
        assert_eq!((reply.status, reply.header("access-control-allow-origin")), (200, None));
    }
    let by_link = gateway.get("messages/send?chat=Bob&text=hi");
    by_link.fails(405, "http.method");
    assert_eq!(by_link.header("allow"), Some("POST"));
    assert!(bed.sim.received().is_empty());
}

#[test]
fn no_argument_is_a_path() {
    let bed = Bed::linked();
    let gateway = Gateway::start(&bed, &EVERYTHING);
    let secret = bed.folder().join("secret.txt");
    fs::write(&secret, "private").unwrap();
    let made = bed.folder().join("made");
    for (path, arguments) in [
        ("messages/send", json!({"chat": "Bob", "file": secret})),
        ("messages/download", json!({"chat": "Bob", "id": ["3A01"], "output_dir": made})),
        ("messages/download", json!({"chat": "Bob", "id": ["3A01"], "output": made})),
        ("store/export", json!({"output": made})),
        ("workflows/run", json!({"file": "../../job"})),
        ("workflows/run", json!({"file": "job.toml"})),
    ] {
        gateway.post(path, &arguments).fails(403, "file.denied");
    }
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
        "name": "wa_messages_send", "arguments": {"chat": "Bob", "file": secret}}});
    let request =
        gateway.request("POST", "/mcp").header("Accept", "application/json, text/event-stream");
    let result = send_json(request, &call).json(200)["result"].take();
    assert!(result["content"][0]["text"].as_str().unwrap().contains("file.denied"), "{result}");
    assert!(bed.sim.received().is_empty() && !made.exists());
}

#[test]
fn a_workflows_program_gets_the_grant_and_not_the_owners_rights() {
    let bed = Bed::linked();
    let folder = bed.paths.config.join("workflows");
    fs::create_dir(&folder).unwrap();
    let file = "version = 1\nname = 'job'\nstart = 'look'\n\
                nodes.look = { exec = ['sh', '-c', 'wa chats list > \"$HOME/seen\"'], next = 'end' }";
    fs::write(folder.join("job.toml"), file).unwrap();
    let terms =
        ["--read", CLUB, "--permission=workflows=allow", "--permission=workflows.exec=allow"];
    let gateway = Gateway::start(&bed, &terms);
    assert_eq!(gateway.post("workflows/run", &json!({"file": "job"})).item()["state"], "completed");
    let seen = serde_json::from_slice(&fs::read(bed.folder().join("seen")).unwrap()).unwrap();
    assert_eq!(column(&seen, "title"), [CLUB]);
}
