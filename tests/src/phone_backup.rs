//! A phone's backups, made from the SQL in `tests/backups`.

use std::fs;
use std::io::Write;
use std::path::Path;

use aes_gcm::aead::consts::U16;
use aes_gcm::aead::{Aead, KeyInit};
use aes_gcm::{AesGcm, aes::Aes256};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use hkdf::Hkdf;
use rusqlite::Connection;
use sha2::Sha256;

pub const KEY: &str = "00112233445566778899aabbccddeeff0123456789abcdef0123456789abcdef";

pub const ANDROID_TABLES: &str = include_str!("../backups/android-tables.sql");
const ANDROID_JIDS: &str = include_str!("../backups/android-jids.sql");
pub const ANDROID: &[&str] =
    &[ANDROID_TABLES, ANDROID_JIDS, include_str!("../backups/android.sql")];
pub const ANDROID_OLDER: &[&str] =
    &[ANDROID_TABLES, ANDROID_JIDS, include_str!("../backups/android-older.sql")];
pub const CONTACTS: &[&str] = &[include_str!("../backups/wa.sql")];
pub const IOS: &[&str] = &[include_str!("../backups/ios.sql")];

/// Makes the file anew from `scripts`, and then runs `more`.
pub fn database(path: &Path, scripts: &[&str], more: &str) -> Connection {
    if path.exists() {
        fs::remove_file(path).unwrap();
    }
    let connection = Connection::open(path).unwrap();
    connection.execute_batch(&format!("BEGIN; {}\n{more}; COMMIT", scripts.concat())).unwrap();
    connection
}

/// What the header of a crypt15 file says.
pub struct Crypt15<'a> {
    pub number_ending: &'a str,
    /// 2 is a password, and 3 the 64 digits.
    pub key_type: u8,
    pub has_md5: bool,
}

impl Crypt15<'_> {
    pub const USUAL: Self = Self { number_ending: "00", key_type: 3, has_md5: true };

    pub fn encrypt(&self, plain: &[u8]) -> Vec<u8> {
        let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(plain).unwrap();
        let mut secret = [0; 32];
        let derivation = Hkdf::<Sha256>::new(None, &hex::decode(KEY).unwrap());
        derivation.expand(b"backup encryption", &mut secret).unwrap();
        let nonce: [u8; 16] = rand::random();
        let cipher = AesGcm::<Aes256, U16>::new(&secret.into());
        let sealed = cipher.encrypt(&nonce.into(), &*packed.finish().unwrap()).unwrap();
        let ending = self.number_ending.as_bytes();
        // Its version is long, since a phone's header needs two bytes for its length.
        let about = [&[0x22, 106, 0x0A, 100], &[b'2'; 100][..], &[0x1A, 2], ending].concat();
        let header =
            [&[8, 1, 0x1A, 18, 0x0A, 16], &nonce[..], &about, &[0x30, self.key_type]].concat();
        // The tag makes the MD5 needless, so any 16 bytes do.
        let md5: &[u8] = if self.has_md5 { &[7; 16] } else { &[] };
        [&[header.len() as u8, 1], &header[..], &sealed, md5].concat()
    }
}
