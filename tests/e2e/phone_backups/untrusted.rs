//! A database that no phone made.

use std::fs;
use std::os::unix::fs::symlink;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use wa_tests::Bed;
use wa_tests::phone_backup::{ANDROID, ANDROID_OLDER, IOS};

use super::{import, says, write};

#[test]
fn its_own_sql_does_not_run_and_a_huge_value_costs_one_row() {
    let bed = Bed::linked();
    let endless = "CREATE VIEW message AS WITH RECURSIVE n(key_id) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n";
    write(&bed, "view.db", &[], endless);
    says(import(&bed, &["view.db"]), "input.invalid", "not one of WhatsApp's");
    let computed = "ALTER TABLE message ADD COLUMN huge AS (hex(zeroblob(400000000)))";
    write(&bed, "computed.db", ANDROID, computed);
    assert_eq!(import(&bed, &["computed.db"]).item()["imported"], 15);
    write(
        &bed,
        "large.db",
        ANDROID,
        "UPDATE message SET text_data = zeroblob(17000000) WHERE _id = 3",
    );
    assert_eq!(import(&bed, &["large.db"]).item()["skipped"], 14);
}

#[test]
fn its_paths_stay_in_the_media_folder() {
    let bed = Bed::linked();
    let secret = bed.folder().join("secret");
    fs::write(&secret, "secret").unwrap();
    fs::create_dir(bed.folder().join("Media")).unwrap();
    symlink(&secret, bed.folder().join("Media/link")).unwrap();
    let paths = format!(
        "UPDATE message_media SET file_hash = NULL, file_path = CASE message_row_id \
         WHEN 7 THEN 'Media/../secret' WHEN 8 THEN '{}' ELSE 'Media/link' END",
        secret.display()
    );
    write(&bed, "msgstore.db", ANDROID, &paths);
    let files = &import(&bed, &["msgstore.db", "--media", "Media"]).item()["files"];
    assert_eq!(*files, json!({"kept": 0, "missing": 3, "different": 0}));
}

#[test]
fn any_value_in_any_column_is_survived() {
    let bed = Bed::linked();
    let values = [
        "NULL",
        "-1",
        "9223372036854775807",
        "1e999",
        "x'ff00fe'",
        "CAST(x'ff' AS TEXT)",
        "hex(zeroblob(200000))",
    ];
    let mut random = StdRng::seed_from_u64(1);
    for scripts in [ANDROID, ANDROID_OLDER, IOS].repeat(6) {
        let path = bed.folder().join("odd.db");
        let database = wa_tests::phone_backup::database(&path, scripts, "");
        let all = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE NOT c.pk";
        let mut all = database.prepare(all).unwrap();
        let columns =
            all.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)));
        let mut changes = String::from("BEGIN;");
        for (table, column) in columns.unwrap().map(Result::unwrap) {
            let value = values[random.random_range(0..values.len())];
            let row = random.random_range(0..6);
            changes += &format!(
                "UPDATE OR IGNORE {table} SET {column} = {value} WHERE rowid % 6 = {row};"
            );
        }
        database.execute_batch(&(changes + "COMMIT")).unwrap();
        import(&bed, &["odd.db", "--former-number"]).ok();
    }
    assert!(bed.wa(&["store", "export"]).lines().len() > 30);
    assert_eq!(bed.checks("warning"), [] as [serde_json::Value; 0]);
    assert_eq!(bed.wa(&["store", "check"]).item()["ok"], true);
}

#[test]
fn damaged_pages_are_reported() {
    let bed = Bed::linked();
    write(&bed, "whole.db", ANDROID, "");
    let whole = fs::read(bed.folder().join("whole.db")).unwrap();
    for length in [16, 100, 5000, whole.len() / 2] {
        fs::write(bed.folder().join("cut.db"), &whole[..length]).unwrap();
        import(&bed, &["cut.db"]).fails(2, "input.invalid");
    }
}
