//! Completion and the agent skill.

use std::fs;

use wa_sim::{BOB, Post};
use wa_tests::{Bed, Running};

use super::sh;

#[test]
fn tab_offers_profiles_commands_options_and_chats() {
    let bed = Bed::seeded();
    let offered = |words: &[&str]| bed.wa(&[&["complete", "zsh", "--"], words].concat()).stdout;
    assert_eq!(offered(&["sa"]), "sandbox\n");
    assert_eq!(offered(&["sandbox", "messages", "con"]), "context\n");
    assert_eq!(offered(&["chats", "list", "--unr"]), "--unread\n");
    assert_eq!(offered(&["chats", "list", "--kind", "g"]), "group\n");
    assert_eq!((offered(&["messages", "send", "Bo"]), bed.daemon_pid()), (String::new(), None));
    bed.ready();
    // Completion gives up on a slow daemon.
    bed.sim.wait_until("a chat to be offered", |_| {
        offered(&["messages", "send", "--timeout", "5s", "bob"]) == "Bob Sample\n"
    });
    assert_eq!(offered(&["messages", "send", "Bob", ""]), "");
}

#[test]
fn bash_inserts_a_strangers_title_as_one_harmless_word() {
    let bed = Bed::linked();
    let title = "Zoo $(touch owned) 'x'";
    let group = bed.sim.create_group(BOB, title, &[BOB]);
    bed.receive([&Post::text(BOB, "welcome").in_chat(group)]);
    bed.until(&["chats", "show", "Zoo"], |_| true);
    let script = r#"source <(wa complete bash); COMP_WORDS=(wa chats show Zo); COMP_CWORD=3; _wa
        eval "wa chats show ${COMPREPLY[0]}""#;
    let shown = bed.sim.wait_for("a completed command", |_| {
        let ran = Running::start(bed.program("bash").args(["-c", script]), "").finish();
        (ran.code == 0).then(|| ran.item())
    });
    assert_eq!(shown["title"], title);
    assert!(!bed.folder().join("owned").exists());
}

#[test]
fn every_command_of_the_installed_skill_works() {
    let bed = Bed::linked();
    let file = bed.wa(&["skill", "install"]).item()["file"].take();
    assert_eq!(file, bed.folder().join(".agents/skills/wa/SKILL.md").to_str().unwrap());
    let skill = fs::read_to_string(file.as_str().unwrap()).unwrap();
    assert!(skill.starts_with("---\nname: wa\ndescription: "));
    assert_eq!(bed.wa(&["skill", "show"]).stdout, skill);
    bed.wa(&["skill", "install", "--dir", "elsewhere"]).ok();
    assert_eq!(fs::read_to_string(bed.folder().join("elsewhere/wa/SKILL.md")).unwrap(), skill);

    let script: String =
        skill.split("```sh\n").skip(1).filter_map(|block| block.split("```").next()).collect();
    let answers = sh(&bed, &script).lines();
    assert_eq!(answers.len(), script.lines().filter(|line| line.starts_with("wa ")).count());
    // A field that `--json=` misnames would be noted, and nothing else would fail.
    assert!(answers.iter().all(|answer| !answer["missing"].to_string().contains("no such field")));
    let texts: Vec<_> = bed.sim.received().into_iter().filter_map(|copy| copy.text).collect();
    assert_eq!(texts, ["I'm ten minutes late."]);
}
