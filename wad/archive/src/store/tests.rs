use std::fs;

use redb::{ReadableTable, TableDefinition};

use super::*;

const NOTE: TableDefinition<(), &str> = TableDefinition::new("note");

fn note(store: &Store) -> Result<String> {
    store.read(|tx| Ok(tx.open_table(NOTE)?.get(())?.unwrap().value().to_owned()))
}

fn append(tx: &WriteTransaction, text: &str) -> TxResult<()> {
    let mut table = tx.open_table(NOTE)?;
    let before = table.get(())?.map(|note| note.value().to_owned()).unwrap_or_default();
    table.insert((), (before + text).as_str())?;
    Ok(())
}

static FIRST: Layout = Layout {
    migrations: &[],
    prepare: |_| Ok(()),
    cache_bytes: 0,
    verifies_at_opening: false,
    remedy: |error, _| error,
};
static SECOND: Layout = Layout { migrations: &[|tx| append(tx, " 2")], ..FIRST };
static THIRD: Layout =
    Layout { migrations: &[|tx| append(tx, " 2"), |tx| append(tx, " 3")], ..FIRST };
static FAULTY: Layout =
    Layout { migrations: &[|tx| append(tx, " 2"), |_| Err(Error::bug("").into())], ..FIRST };
static PANICKING: Layout = Layout { migrations: &[|_| panic!("on purpose")], ..FIRST };

fn first_format() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.redb");
    Store::new(&path, &FIRST).write(|tx| append(tx, "written")).unwrap();
    (folder, path)
}

#[test]
fn each_migration_runs_once_and_in_order() {
    for layouts in [[&SECOND, &THIRD], [&THIRD, &THIRD]] {
        let (_folder, path) = first_format();
        let notes = layouts.map(|layout| note(&Store::new(&path, layout)).unwrap());
        assert_eq!(notes[1], "written 2 3");
    }
}

#[test]
fn a_migration_that_fails_leaves_the_old_format() {
    let (_folder, path) = first_format();
    for layout in [&FAULTY, &PANICKING] {
        assert!(Store::new(&path, layout).open().unwrap_err().is(Reason::Crashed));
        assert_eq!(note(&Store::new(&path, &FIRST)).unwrap(), "written");
    }
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let (_folder, path) = first_format();
    Store::new(&path, &SECOND).open().unwrap();
    let before = fs::read(&path).unwrap();
    assert!(Store::new(&path, &FIRST).open().unwrap_err().is(Reason::StoreTooNew));
    assert!(before == fs::read(&path).unwrap());
}

fn panic_in_a_write(store: &Store) -> Error {
    let outcome: Result<()> = store.write(|tx| {
        append(tx, " half")?;
        panic!("on purpose")
    });
    outcome.unwrap_err()
}

#[test]
fn a_panic_in_a_sound_file_is_a_bug() {
    let (_folder, path) = first_format();
    let store = Store::new(&path, &FIRST);
    assert!(panic_in_a_write(&store).is(Reason::Crashed));
    store.write(|tx| append(tx, " on")).unwrap();
    assert_eq!((note(&store).unwrap().as_str(), store.trouble()), ("written on", None));
}

#[test]
fn a_panic_in_a_damaged_file_stops_its_writes() {
    let (_folder, path) = first_format();
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(7).position(|window| window == b"written").unwrap();
    bytes[at] = b'W';
    fs::write(&path, bytes).unwrap();
    let store = Store::new(&path, &FIRST);
    assert!(disk::is_damage(&panic_in_a_write(&store)));
    assert!(disk::is_damage(&store.write(|_| Ok(())).unwrap_err()));
}
