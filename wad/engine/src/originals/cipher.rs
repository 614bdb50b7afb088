//! The engine's own ciphers, unchanged, with a look at what AES-CBC decrypts.

use whatsapp_rust::wacore::libsignal::crypto::{
    CryptoProviderError, RustCryptoProvider as Own, SignalCryptoProvider, TransportAead,
    set_crypto_provider,
};

use super::set_aside;

type Done<T = ()> = Result<T, CryptoProviderError>;
type Key = [u8; 32];

/// Takes effect only before the engine's first use of a cipher.
pub fn watch_plaintexts() {
    set_crypto_provider(Watched).ok();
}

struct Watched;

impl SignalCryptoProvider for Watched {
    fn aes_256_cbc_decrypt(&self, key: &Key, iv: &[u8; 16], from: &[u8], to: &mut Vec<u8>) -> Done {
        Own.aes_256_cbc_decrypt(key, iv, from, to)?;
        set_aside(to);
        Ok(())
    }

    fn aes_256_cbc_decrypt_in_place(&self, key: &Key, iv: &[u8; 16], text: &mut Vec<u8>) -> Done {
        Own.aes_256_cbc_decrypt_in_place(key, iv, text)?;
        set_aside(text);
        Ok(())
    }

    fn aes_256_cbc_encrypt(&self, key: &Key, iv: &[u8; 16], from: &[u8], to: &mut Vec<u8>) -> Done {
        Own.aes_256_cbc_encrypt(key, iv, from, to)
    }

    fn aes_256_gcm_encrypt(
        &self,
        key: &Key,
        nonce: &[u8; 12],
        aad: &[u8],
        from: &[u8],
        to: &mut Vec<u8>,
    ) -> Done {
        Own.aes_256_gcm_encrypt(key, nonce, aad, from, to)
    }

    fn aes_256_gcm_decrypt(
        &self,
        key: &Key,
        nonce: &[u8; 12],
        aad: &[u8],
        from: &[u8],
        to: &mut Vec<u8>,
    ) -> Done {
        Own.aes_256_gcm_decrypt(key, nonce, aad, from, to)
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> [u8; 32] {
        Own.hmac_sha256(key, input)
    }

    fn hmac_sha256_two_part(&self, key: &[u8], first: &[u8], second: &[u8]) -> [u8; 32] {
        Own.hmac_sha256_two_part(key, first, second)
    }

    fn transport_aead(&'static self, key: &Key) -> Done<Box<dyn TransportAead>> {
        Own.transport_aead(key)
    }
}
