//! Our own backup. The input is its tables unpacked, since gzip's checksum would stop any change.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use wa_common::Result;
use wad_archive::backup::Staged;

use crate::PROFILE;
use crate::phone_backups::file_of;

const BACKUPS: [&[u8]; 2] = [
    include_bytes!("../fixtures/format-1/backup.wabackup"),
    include_bytes!("../fixtures/format-3/backup.wabackup"),
];
const FIRST_LINE_BYTES: usize = "wa backup, format 1\n".len();
/// The end of the kept files, of which there are none.
const NO_FILES: u8 = 0;

pub fn seeds() -> Vec<Vec<u8>> {
    let unpacked = |backup: &[u8]| {
        let (first_line, packed) = backup.split_at(FIRST_LINE_BYTES);
        let mut seed = first_line.to_vec();
        GzDecoder::new(packed).read_to_end(&mut seed).unwrap();
        seed
    };
    BACKUPS.map(unpacked).into()
}

pub fn parse(input: &[u8]) -> Result<()> {
    let (first_line, tables) = input.split_at(input.len().min(FIRST_LINE_BYTES));
    let mut packed = GzEncoder::new(first_line.to_vec(), Compression::none());
    packed.write_all(tables).unwrap();
    let file = file_of(&[&packed.finish().unwrap()[..], &[NO_FILES]].concat());
    let target = PROFILE.folder.path().join("restored.redb");
    let (backup, _) = Staged::from_backup(file, &target, &mut |_| Ok(()))?;
    // What was accepted must be fit to show.
    backup.read(|reader| {
        for (_, party) in reader.chats(None, usize::MAX, |_| true)? {
            reader.chat(&party)?;
            reader.contact(&party);
        }
        for row in reader.rows(..)? {
            let (place, row) = row?;
            reader.poll(&row)?;
            reader.quoted(place, &row)?;
            reader.message(place, row)?;
        }
        Ok(())
    })
}
