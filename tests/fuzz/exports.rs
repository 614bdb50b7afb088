//! An exported chat, as text or in a zip.

use std::io::{Cursor, Write};

use jiff::civil::date;
use jiff::tz::TimeZone;
use wa_common::Result;
use wa_proto::v1::DateOrder;
use wad_archive::import::{Import, Overlap, Transcript, unpack};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::PROFILE;

const CHATS: [&str; 5] = [
    "24/03/2025, 18:05 - Robin: one\ntwo\n24/03/2025, 18:06 - Bob: IMG-1.jpg (file attached)\n\
     25/03/2025, 09:00 - Bob left\n25/03/2025, 09:01 - Bob: <Media omitted>\n",
    "[3/24/25, 6:05:01\u{202f}PM] Robin: hi \u{200e}<This message was edited>\r\n\
     \u{200e}[3/24/25, 6:06:00\u{202f}PM] ~\u{202f}Bob: \u{200e}<attached: 00000001-PHOTO.jpg>\r\n",
    "\u{feff}2025-03-24 18.05 - Robin: a: b\n2025-03-25 00.00 - +1 555-010-0002: null\n",
    "٢٤/٣/٢٠٢٥، ٦:٠٥ م - Robin: مرحبا\n",
    "2025/3/24 下午6:05 - Robin: 你好\n",
];

pub fn seeds() -> Vec<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [("_chat.txt", CHATS[0]), ("IMG-1.jpg", "pixels")] {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    CHATS.iter().map(|&chat| chat.into()).chain([zip.finish().unwrap().into_inner()]).collect()
}

pub fn parse(input: &[u8]) -> Result<()> {
    let (text, _) = unpack(Cursor::new(input))?;
    let transcript = Transcript::parse(&text, DateOrder::default(), date(2026, 1, 1))?;
    PROFILE.archive.read(|reader| {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let import = Import::plan(reader, &transcript, ("Old friends", false), "Robin", zone)?;
        Overlap::find(reader, &import)?;
        Ok(import.messages().try_for_each(|message| message.map(drop))?)
    })
}
