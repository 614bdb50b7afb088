//! `doctor report` counts what wad did not understand, and gives nothing private away.

use serde_json::{Value, json};
use wa_sim::{
    ACCOUNT, ADDRESS_BOOK, BOOK_CLUB, Fault, MediaKind, Person, PhoneChange, Post, future, history,
};
use wa_tests::{Bed, Terminal};

/// In lower case, it could pass for a word of the protocol.
const MARK: &str = "zebrafinch";
const NUMBER: u64 = 15550107777;

fn count(report: &Value, kind: &str, what: &str) -> Value {
    let all = report["unknowns"].as_array().unwrap();
    let found = all.iter().find(|it| it["kind"] == kind && it["what"] == what);
    found.map_or(0.into(), |it| it["count"].clone())
}

#[test]
fn a_quiet_account_has_nothing_unknown() {
    let bed = Bed::linked();
    bed.receive([&Post::text(ADDRESS_BOOK[0], "hello")]);
    bed.wa(&["messages", "send", "Book club", "hello"]).ok();
    let report = bed.wa(&["doctor", "report"]).item();
    assert_eq!(json!([report["connection"], report["unknowns"]]), json!(["connected", []]));
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    let manifest = include_str!("../../../Cargo.toml");
    let pinned = report["engine"].as_str().unwrap().replace(' ', " = { version = \"=");
    assert!(manifest.contains(&pinned), "{pinned}");
}

#[test]
fn the_report_counts_the_unknown_and_holds_none_of_the_planted_markers() {
    let bed = Bed::empty();
    bed.seed(MARK);
    let wa = |args: &[&str]| bed.wa(&[&[MARK], args].concat());
    let spy = Person::new(MARK, NUMBER);
    bed.sim.change_on_phone(PhoneChange::Contact(spy, MARK));
    bed.until(&[MARK, "account", "show"], |it| it["item"]["contacts"] == 4);
    bed.until(&[MARK, "account", "show"], |it| it["item"]["connection"] == "connected");

    let group = bed.sim.create_group(spy, MARK, &[]);
    let file = bed.sim.attach(MediaKind::Document, MARK.as_bytes(), Some(MARK));
    let key = file.document_message.media_key.clone().unwrap();
    let novel = || Post::new(spy, future::message(1));
    bed.receive([&Post::new(spy, file).with_id(MARK), &novel().in_chat(group)]);
    bed.sim.push_history(&history::chunk([novel()]));
    let digits = NUMBER.to_string();
    bed.sim.send_stanza(MARK, &[("type", MARK), (MARK, MARK)], MARK);
    bed.sim.send_stanza("notification", &[("type", MARK)], MARK);
    bed.sim.send_stanza("notification", &[("type", "psa")], MARK);
    bed.sim.send_stanza("receipt", &[("type", &digits)], MARK);
    bed.sim.send_stanza("ib", &[], MARK);
    bed.sim.send_stanza("ack", &[("class", "message"), ("error", &digits)], MARK);
    bed.sim.fault(Fault::Nack { code: 479 });
    assert_ne!(wa(&["messages", "send", &spy.id(), MARK, "--operation-id", MARK]).code, 0);
    bed.sim.fault(Fault::Refuse { code: 418 });
    assert_ne!(wa(&["chats", "update", "Book club", "--title", MARK]).code, 0);
    bed.sim.fault(Fault::Refuse { code: 419 });
    assert_ne!(wa(&["account", "update", "--about", MARK]).code, 0);

    let expected = [
        ("stanza", "unlisted unlisted", 1),
        ("stanza", "notification unlisted", 1),
        ("stanza", "notification psa", 1),
        ("stanza", "receipt unlisted", 1),
        ("stanza", "ib unlisted", 1),
        ("message_field", "2000", 2),
        ("refusal", "ack unlisted", 1),
        ("refusal", "ack 479", 1),
        ("refusal", "iq 418", 1),
        ("refusal", "graphql 419", 1),
    ];
    let counted =
        |it: &Value| expected.iter().all(|(kind, what, n)| count(&it["item"], kind, what) == *n);
    bed.until(&[MARK, "doctor", "report"], counted);
    // The simulator does not know the engine's answers to such stanzas.
    bed.sim.take_problems();

    let mut secrets = vec![
        MARK.to_owned(),
        key.iter().map(|byte| format!("{byte:02x}")).collect(),
        BOOK_CLUB.0.to_string(),
        group.0.to_string(),
    ];
    secrets.extend([bed.folder().display().to_string(), "127.0.0.1".to_owned()]);
    for person in [ACCOUNT, spy] {
        secrets.extend([
            person.name.to_owned(),
            person.number.to_string(),
            person.lid().user.to_string(),
        ]);
    }
    let assert_clean = |state: &str| {
        let json = wa(&["doctor", "report"]);
        let (_, drawn) = Terminal::start(bed.command(&[MARK, "doctor", "report"]), 100).finish();
        for output in [json.stdout + &json.stderr, drawn] {
            assert!(output.contains(state), "{output}");
            for secret in &secrets {
                assert!(
                    !output.to_lowercase().contains(&secret.to_lowercase()),
                    "{secret} in {output}"
                );
            }
        }
    };
    assert_clean("connected");
    // The messages of failed checks are the likeliest to name something.
    bed.sim.fault(Fault::Banned { seconds: 600 });
    bed.until(&[MARK, "account", "show"], |it| it["item"]["connection"] != "connected");
    assert_clean("banned");
}
