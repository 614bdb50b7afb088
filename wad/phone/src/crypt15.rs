//! Opens Android's end-to-end encrypted backup: AES-256-GCM with a nonce of 16 bytes.
//!
//! It is too large for memory, so the tag is checked in one pass and the text is read in another.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use aes::Aes256;
use aes::cipher::{BlockCipherEncrypt, KeyInit, KeyIvInit, StreamCipher};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use hkdf::Hkdf;
use sha2::Sha256;
use wa_common::phone_backup::{Crypt15, Key};
use wa_common::{Error, Result};
use wad_archive::kept::Pulse;

use crate::unpack::{BUFFER_BYTES, ZIP_MAGIC, damaged};

const BLOCK: usize = 16;

type Keystream = ctr::Ctr32BE<Aes256>;

pub struct Plaintext {
    ciphertext: io::Take<File>,
    keystream: Keystream,
}

impl Read for Plaintext {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.ciphertext.read(buffer)?;
        self.keystream
            .try_apply_keystream(&mut buffer[..count])
            .map_err(|_| io::ErrorKind::FileTooLarge)?;
        Ok(count)
    }
}

/// Gives nothing before the tag has been checked.
pub fn open(mut file: File, header: &Crypt15, key: &Key, pulse: Pulse<'_>) -> Result<Plaintext> {
    let mut secret = [0; 32];
    let derivation = Hkdf::<Sha256>::new(Some(&[0; 32]), key);
    derivation.expand(b"backup encryption", &mut secret).map_err(Error::bug)?;

    let mut subkey = [0; BLOCK].into();
    Aes256::new(&secret.into()).encrypt_block(&mut subkey);
    let hash = GHash::new(&subkey);
    let first_counter = finish(hash.clone(), &header.nonce, header.nonce.len() as u64);
    // The first block of the stream hides the tag, and the others the text.
    let start_stream = || {
        let mut keystream = Keystream::new(&secret.into(), &first_counter.into());
        let mut mask = [0; BLOCK];
        keystream.apply_keystream(&mut mask);
        (mask, keystream)
    };
    let (mask, mut keystream) = start_stream();

    let start = SeekFrom::Start(header.header_bytes);
    let length = file.metadata().map_err(damaged)?.len() - header.header_bytes;
    file.seek(start).map_err(damaged)?;
    // Its first bytes tell a wrong key at once, and from a file that is cut short.
    let mut head = [0; 2];
    file.read_exact(&mut head).map_err(damaged)?;
    keystream.apply_keystream(&mut head);
    let is_zlib = head[0] == 0x78 && u16::from_be_bytes(head).is_multiple_of(31);
    if !is_zlib && !ZIP_MAGIC.starts_with(&head) {
        return Err(header.wrong_key());
    }

    file.seek(start).map_err(damaged)?;
    let length = authentic_length(&mut file, length, hash, mask, pulse)?;
    file.seek(start).map_err(damaged)?;
    Ok(Plaintext { ciphertext: file.take(length), keystream: start_stream().1 })
}

/// The length of the ciphertext. The tag follows it, and after that there may be an MD5.
fn authentic_length(
    file: &mut File,
    length: u64,
    mut hash: GHash,
    mask: [u8; BLOCK],
    pulse: Pulse<'_>,
) -> Result<u64> {
    let block = BLOCK as u64;
    let certain = length.saturating_sub(2 * block) / block * block;
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut left = certain;
    while left > 0 {
        let piece = &mut buffer[..left.min(BUFFER_BYTES as u64) as usize];
        file.read_exact(piece).map_err(damaged)?;
        hash.update_padded(piece);
        left -= piece.len() as u64;
        pulse(piece.len() as u64)?;
    }
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).map_err(damaged)?;
    for trailer in [2 * BLOCK, BLOCK] {
        let Some(end) = tail.len().checked_sub(trailer) else { continue };
        let length = certain + end as u64;
        let tag = u128::from_be_bytes(finish(hash.clone(), &tail[..end], length));
        if tail[end..].starts_with(&(tag ^ u128::from_be_bytes(mask)).to_be_bytes()) {
            return Ok(length);
        }
    }
    Err(damaged("its tag is wrong"))
}

/// The hash of a text of `length` bytes that ends in `rest`, without associated data.
fn finish(mut hash: GHash, rest: &[u8], length: u64) -> [u8; BLOCK] {
    hash.update_padded(rest);
    hash.update_padded(&(u128::from(length) * 8).to_be_bytes());
    hash.finalize().into()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use aes_gcm::AesGcm;
    use aes_gcm::aead::Aead;
    use aes_gcm::aead::consts::U16;
    use proptest::prelude::*;

    use super::*;

    fn opened(bytes: &[u8], nonce: [u8; 16], key: &Key) -> Result<Vec<u8>> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        let header = Crypt15 { header_bytes: 0, nonce, number_ending: None, has_password: false };
        let mut text = Vec::new();
        open(file, &header, key, &mut |_| Ok(()))?.read_to_end(&mut text).unwrap();
        Ok(text)
    }

    proptest! {
        #![proptest_config(wa_seeded::config(128))]

        #[test]
        fn it_opens_what_aes_gcm_seals_and_nothing_else(
            key in any::<Key>(),
            nonce in any::<[u8; 16]>(),
            rest in prop::collection::vec(any::<u8>(), 0..70),
            md5 in prop::option::of(any::<[u8; 16]>()),
            flipped in any::<prop::sample::Index>(),
        ) {
            let text = [&[0x78, 0x01], &rest[..]].concat();
            let mut secret = [0; 32];
            Hkdf::<Sha256>::new(None, &key).expand(b"backup encryption", &mut secret).unwrap();
            let cipher = AesGcm::<Aes256, U16>::new(&secret.into());
            let mut sealed = cipher.encrypt(&nonce.into(), &*text).unwrap();
            let flipped = flipped.index(sealed.len());
            sealed.extend(md5.into_iter().flatten());
            prop_assert_eq!(opened(&sealed, nonce, &key), Ok(text));
            sealed[flipped] ^= 1;
            prop_assert!(opened(&sealed, nonce, &key).is_err());
        }
    }
}
