use std::fs;
use std::io::ErrorKind;

use proptest::prelude::*;
use redb::{ReadableTable, TableDefinition};

use super::wal::OnDisk;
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

static LOGGED: Layout = Layout {
    prepare: |tx| {
        tx.open_table(wal::WAL_PLACE)?;
        append(tx, "")
    },
    ..FIRST
};

fn with_log(folder: &Path) -> Store {
    let replay: Replay = Box::new(|tx, change| append(tx, str::from_utf8(change).unwrap()));
    Store::new(&folder.join("store.redb"), &LOGGED).with_log(replay)
}

fn log(store: &Store, text: &str, on_disk: OnDisk) {
    store.write_logged(true, |tx| append(tx, text), |_, ()| Ok((text.into(), on_disk))).unwrap();
}

/// The files as a kill would leave them.
fn killed(store: &Store) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for path in [store.path().to_owned(), wal::path_beside(store.path())] {
        fs::copy(&path, copy.path().join(path.file_name().unwrap())).unwrap();
    }
    copy
}

proptest! {
    #![proptest_config(wa_seeded::config(12))]

    #[test]
    fn every_change_is_there_once_after_any_kills(
        steps in prop::collection::vec((0..60, "[a-z]{1,3}", prop::sample::select(&[1, 1, 3000])), 1..120),
    ) {
        let mut folder = tempfile::tempdir().unwrap();
        let (mut store, mut expected) = (with_log(folder.path()), String::new());
        for (step, text, repeats) in steps {
            let text = text.repeat(repeats);
            match step {
                0 => store.write(|tx| append(tx, &text)).unwrap(),
                1 => {
                    let frozen = store.freeze().unwrap();
                    log(&store, &text, OnDisk::Now);
                    frozen.erase_log().unwrap();
                }
                6..20 => log(&store, &text, OnDisk::WithTheNextSync),
                _ => log(&store, &text, OnDisk::Now),
            }
            expected += &text;
            match step {
                2 => store.close(),
                3 => store.verify().unwrap(),
                4..8 => {
                    let copy = killed(&store);
                    store = with_log(copy.path());
                    folder = copy;
                }
                _ => {}
            }
            prop_assert!(note(&store).unwrap() == expected);
        }
        drop((store, folder));
    }
}

#[test]
fn only_a_record_that_was_never_synced_may_be_broken() {
    let folder = tempfile::tempdir().unwrap();
    let store = with_log(folder.path());
    let with_broken = |text: &str| {
        let copy = killed(&store);
        let path = copy.path().join("store.redb-wal");
        let mut bytes = fs::read(&path).unwrap();
        let at = bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap();
        bytes[at] ^= 1;
        fs::write(&path, bytes).unwrap();
        note(&with_log(copy.path()))
    };
    log(&store, "stored", OnDisk::Now);
    log(&store, " first", OnDisk::Now);
    assert!(disk::is_damage(&with_broken("first").unwrap_err()));
    log(&store, " second", OnDisk::WithTheNextSync);
    log(&store, " third", OnDisk::WithTheNextSync);
    assert!(disk::is_damage(&with_broken("first").unwrap_err()));
    assert_eq!(with_broken("second").unwrap(), "stored first");
    log(&store, " fourth", OnDisk::Now);
    assert!(disk::is_damage(&with_broken("third").unwrap_err()));
}

#[test]
fn no_read_overlaps_a_write_until_the_disk_has_worked_again() {
    let (_folder, path) = first_format();
    let store = Store::new(&path, &FIRST);
    let admits_reads = || store.write(|_| Ok(store.database.try_read().is_ok())).unwrap();
    let full = || redb::StorageError::Io(ErrorKind::StorageFull.into());
    assert!(admits_reads());
    assert!(store.write::<()>(|_| Err(full().into())).unwrap_err().is(Reason::StoreFull));
    assert_eq!([admits_reads(), admits_reads()], [false, true]);
}

#[test]
fn damage_that_shows_on_a_full_disk_is_not_forgotten() {
    let (_folder, path) = first_format();
    let store = Store::new(&path, &FIRST);
    for kind in [ErrorKind::StorageFull, ErrorKind::UnexpectedEof] {
        store.write::<()>(|_| Err(redb::StorageError::Io(kind.into()).into())).unwrap_err();
    }
    assert!(disk::is_damage(&store.write(|_| Ok(())).unwrap_err()));
}
