//! Writes the committed pages of a `-wal` file into its database, as SQLite's file format has it.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use wa_common::Result;
use wad_archive::kept::Pulse;
use wad_archive::store::disk::disk_error;

use crate::unpack::damaged;

const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
/// Its last bit says whether the checksums read their words big-endian.
const MAGIC: u32 = 0x377F_0682;

type Checksum = [u32; 2];

pub fn apply(log: File, database: &File, folder: &Path, pulse: Pulse<'_>) -> Result<()> {
    let failed = |cause| disk_error(folder, &cause);
    let most_bytes =
        log.metadata().map_err(damaged)?.len() + database.metadata().map_err(failed)?.len();
    let mut log = BufReader::new(log);
    let mut header = [0; HEADER_BYTES];
    // Like SQLite, it takes a file without a valid header for an empty one.
    if log.read_exact(&mut header).is_err() {
        return Ok(());
    }
    let magic = word(&header, 0);
    let page_bytes = word(&header, 2);
    let read_word = if magic & 1 == 1 { u32::from_be_bytes } else { u32::from_le_bytes };
    let mut checksum = add([0, 0], &header[..24], read_word);
    if magic & !1 != MAGIC
        || !(page_bytes.is_power_of_two() && (512..=65_536).contains(&page_bytes))
        || checksum != [word(&header, 6), word(&header, 7)]
    {
        return Ok(());
    }

    // Frames count up to the last commit before the first that does not belong.
    let mut frame = vec![0; FRAME_HEADER_BYTES + page_bytes as usize];
    let mut valid = 0;
    let mut committed = 0;
    let mut pages = 0;
    while log.read_exact(&mut frame).is_ok() {
        checksum = add(checksum, &frame[..8], read_word);
        checksum = add(checksum, &frame[FRAME_HEADER_BYTES..], read_word);
        let has_salt = frame[8..16] == header[16..24];
        if !has_salt || checksum != [word(&frame, 4), word(&frame, 5)] {
            break;
        }
        valid += 1;
        if word(&frame, 1) > 0 {
            committed = valid;
            pages = word(&frame, 1);
        }
        pulse(frame.len() as u64)?;
    }
    let size = u64::from(pages) * u64::from(page_bytes);
    if size > most_bytes {
        return Err(damaged("its -wal file is of another database"));
    }

    log.seek(SeekFrom::Start(HEADER_BYTES as u64)).map_err(damaged)?;
    for _ in 0..committed {
        log.read_exact(&mut frame).map_err(damaged)?;
        let page = word(&frame, 0);
        if (1..=pages).contains(&page) {
            let offset = u64::from(page - 1) * u64::from(page_bytes);
            database.write_all_at(&frame[FRAME_HEADER_BYTES..], offset).map_err(failed)?;
        }
        pulse(frame.len() as u64)?;
    }
    if committed > 0 { database.set_len(size).map_err(failed) } else { Ok(()) }
}

fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_be_bytes(bytes.as_chunks().0[index])
}

fn add([mut first, mut second]: Checksum, bytes: &[u8], read_word: fn([u8; 4]) -> u32) -> Checksum {
    for [one, other] in bytes.as_chunks::<4>().0.as_chunks::<2>().0 {
        first = first.wrapping_add(read_word(*one)).wrapping_add(second);
        second = second.wrapping_add(read_word(*other)).wrapping_add(first);
    }
    [first, second]
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;
    use rusqlite::Connection;

    use super::*;

    fn count(path: &Path) -> i64 {
        let database = Connection::open(path).unwrap();
        database.query_row("SELECT count(*) FROM rows", [], |row| row.get(0)).unwrap()
    }

    proptest! {
        #![proptest_config(wa_seeded::config(32))]

        #[test]
        fn a_torn_log_gives_the_rows_that_sqlite_finds_in_it(
            sizes in prop::collection::vec(0..9000u32, 1..6),
            torn_at in any::<prop::sample::Index>(),
            is_cut in any::<bool>(),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let path = |name| folder.path().join(name);
            let open = Connection::open(path("open")).unwrap();
            open.execute_batch("PRAGMA synchronous = OFF; CREATE TABLE rows (it); PRAGMA journal_mode = WAL").unwrap();
            for size in sizes {
                open.execute("INSERT INTO rows VALUES (zeroblob(?))", [size]).unwrap();
            }
            let mut log = fs::read(path("open-wal")).unwrap();
            let torn_at = torn_at.index(log.len());
            if is_cut { log.truncate(torn_at) } else { log[torn_at] ^= 1 }
            fs::write(path("theirs-wal"), log).unwrap();
            fs::copy(path("open"), path("theirs")).unwrap();
            fs::copy(path("open"), path("ours")).unwrap();

            let ours = File::options().write(true).open(path("ours")).unwrap();
            apply(File::open(path("theirs-wal")).unwrap(), &ours, folder.path(), &mut |_| Ok(())).unwrap();
            prop_assert_eq!(count(&path("ours")), count(&path("theirs")));
        }
    }
}
