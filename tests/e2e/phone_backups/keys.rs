//! Encrypted backups, their key, and the advice for each that does not open.

use std::fs;

use serde_json::json;
use wa_tests::phone_backup::{ANDROID, CONTACTS, Crypt15, IOS, KEY};
use wa_tests::{Bed, Terminal};

use super::{counts, import, says, write, write_encrypted};

/// As the phone shows it: four rows of four groups.
fn in_rows(line_end: &str) -> String {
    let groups: Vec<_> = (0..16).map(|index| KEY[index * 4..][..4].to_uppercase()).collect();
    groups.chunks(4).map(|row| row.join(" ") + line_end).collect()
}

#[test]
fn the_key_comes_from_a_file_from_stdin_or_from_a_person_and_stays_nowhere() {
    let bed = Bed::linked();
    write_encrypted(&bed, "backup", ANDROID, &Crypt15::USUAL);
    write_encrypted(&bed, "names", CONTACTS, &Crypt15 { has_md5: false, ..Crypt15::USUAL });
    fs::write(bed.folder().join("key.txt"), format!("\u{FEFF}{}", in_rows("\r\n"))).unwrap();
    assert_eq!(
        counts(import(&bed, &["backup", "--key-file", "key.txt", "--contacts", "names"])),
        json!([15, 0])
    );
    assert_eq!(bed.wa(&["contacts", "show", "Dana Old"]).item()["phone"], "15550100077");
    for words in
        [&["store", "import", "backup"][..], &["store", "import", "backup", "--key-file", "-"]]
    {
        assert_eq!(counts(bed.wa_with_stdin(words, KEY)), json!([0, 15]));
    }
    let piped = fs::read(bed.folder().join("backup")).unwrap();
    assert_eq!(
        counts(bed.wa_with_stdin(&["store", "import", "-", "--key-file", "key.txt"], piped)),
        json!([0, 15])
    );

    let mut terminal = Terminal::start(bed.command(&["store", "import", "backup"]), 100);
    terminal.wait_for("64-digit key");
    terminal.type_in(&in_rows("\n"));
    let (code, shown) = terminal.finish();
    assert!(code == 0 && shown.contains("from 2 chats") && !shown.contains("AABB"), "{shown}");

    let mistake = import(&bed, &["backup", "--key-file", KEY]);
    mistake.fails(6, "file.not-found");
    assert!(!mistake.stderr.contains(&KEY[..16]) && !mistake.stdout.contains(&KEY[..16]));
    bed.wa(&["daemon", "stop"]).ok();
    let folder = fs::read_dir(bed.profile_folder(wa_tests::PROFILE)).unwrap();
    let files = folder.map(|entry| entry.unwrap().path()).chain([bed.paths.log_file()]);
    for content in files.filter(|path| path.is_file()).map(|path| fs::read(path).unwrap()) {
        for secret in [KEY.as_bytes(), &hex::decode(KEY).unwrap(), b"message_add_on_reaction"] {
            assert!(!content.windows(secret.len()).any(|window| window == secret));
        }
    }
}

#[test]
fn each_backup_that_does_not_open_has_its_own_advice() {
    let bed = Bed::linked();
    let with_key = |name: &str, key: &str| bed.wa_with_stdin(&["store", "import", name], key);
    let put = |name: &str, bytes: &[u8]| fs::write(bed.folder().join(name), bytes).unwrap();
    write_encrypted(&bed, "backup", ANDROID, &Crypt15::USUAL);
    says(with_key("backup", ""), "usage.missing-argument", "--key-file");
    says(with_key("backup", &KEY.replace('0', "1")), "backup.wrong-key", "Check its digits");
    says(with_key("backup", &KEY[1..]), "backup.wrong-key", "63 digits");
    says(with_key("backup", "my secret words"), "backup.password-protected", "64-digit key");
    write_encrypted(&bed, "locked", ANDROID, &Crypt15 { key_type: 2, ..Crypt15::USUAL });
    says(with_key("locked", ""), "backup.password-protected", "back up again");
    put("increment", &Crypt15::USUAL.encrypt(b"PK\x03\x04messages.bin"));
    says(with_key("increment", KEY), "backup.increment", "msgstore.db.crypt15");
    put("crypt14", b"\x08\x08\x00\x12\x04\x0a\x02\x00\x01 and its ciphertext");
    says(with_key("crypt14", KEY), "backup.old-encryption", "back up again");

    let whole = fs::read(bed.folder().join("backup")).unwrap();
    let mut altered = whole.clone();
    altered[whole.len() / 2] ^= 1;
    for bytes in [&altered[..], &whole[..whole.len() - 20], &whole[..140]] {
        put("damaged", bytes);
        says(with_key("damaged", KEY), "input.invalid", "Copy it from the phone again");
    }
    write(&bed, "wa.db", CONTACTS, "");
    says(import(&bed, &["wa.db"]), "input.invalid", "--contacts");
    says(import(&bed, &["wa.db", "--chat", "Bob"]), "usage.conflicting-options", "exported chat");
    put("chat.txt", b"24/03/2025, 18:05 - Bob: hi");
    says(import(&bed, &["chat.txt"]), "usage.missing-argument", "--chat");
    assert_eq!(bed.wa(&["store", "status"]).item()["messages"], 12);
}

#[test]
fn another_accounts_backup_is_refused() {
    let bed = Bed::linked();
    fs::write(bed.folder().join("key.txt"), KEY).unwrap();
    write_encrypted(&bed, "encrypted", ANDROID, &Crypt15 { number_ending: "50", ..Crypt15::USUAL });
    says(
        import(&bed, &["encrypted", "--key-file", "key.txt"]),
        "session.other-account",
        "ends in 50",
    );
    write(&bed, "plain", ANDROID, "UPDATE jid SET user = '15550100050' WHERE _id = 6");
    write(&bed, "iphone", IOS, "UPDATE ZWAMESSAGE SET ZTOJID = '15550100050@s.whatsapp.net'");
    for name in ["plain", "iphone"] {
        says(import(&bed, &[name]), "session.other-account", "+15550100050");
    }
    assert_eq!(counts(import(&bed, &["plain", "--former-number"])), json!([15, 0]));
}
