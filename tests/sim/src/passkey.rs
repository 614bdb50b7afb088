//! Each person's passkey: the WebAuthn assertion that their browser makes, and the server's check.

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::*;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Person;

pub(crate) const RELYING_PARTY: &str = "whatsapp.com";
const ORIGIN: &str = "https://web.whatsapp.com";
/// The flags for "user present" and "user verified".
const VERIFIED: u8 = 0b101;

/// What `owner`'s browser answers, as JSON. `request` is the request's options, or a script that
/// holds them.
pub fn assertion(owner: Person, request: &str) -> Result<String> {
    let (_, rest) = request.split_once(r#""challenge":""#).context("the text has no challenge")?;
    let (challenge, _) = rest.split_once('"').context("the challenge is cut")?;
    let client = json!({ "type": "webauthn.get", "challenge": challenge, "origin": ORIGIN });
    let client = client.to_string();
    let sign_count = [0; 4];
    let authenticator = [&Sha256::digest(RELYING_PARTY)[..], &[VERIFIED], &sign_count].concat();
    let signature = key(owner)?.sign(&signed_bytes(&authenticator, client.as_bytes()));
    let id = BASE64_URL_SAFE_NO_PAD.encode(credential_id(owner));
    let response = json!({
        "clientDataJSON": BASE64_URL_SAFE_NO_PAD.encode(client),
        "authenticatorData": BASE64_URL_SAFE_NO_PAD.encode(authenticator),
        "signature": BASE64_URL_SAFE_NO_PAD.encode(signature),
        "userHandle": BASE64_URL_SAFE_NO_PAD.encode(owner.id()),
    });
    Ok(json!({ "id": id, "rawId": id, "type": "public-key", "response": response }).to_string())
}

/// Whether it is `owner`'s answer to `challenge`. One that is malformed is an error.
pub(crate) fn is_valid(
    owner: Person,
    challenge: &[u8],
    credential: &[u8],
    assertion: &[u8],
) -> Result<bool> {
    let assertion: Value = serde_json::from_slice(assertion)?;
    let bytes = |path: &str| -> Result<Vec<u8>> {
        let text = assertion.pointer(path).and_then(Value::as_str);
        Ok(BASE64_URL_SAFE_NO_PAD.decode(text.with_context(|| format!("no {path}"))?)?)
    };
    ensure!(assertion["type"] == "public-key", "the assertion has another type");
    ensure!(bytes("/rawId")? == credential && bytes("/id")? == credential, "another credential");
    let client_bytes = bytes("/response/clientDataJSON")?;
    let client: Value = serde_json::from_slice(&client_bytes)?;
    let authenticator = bytes("/response/authenticatorData")?;
    let signature = bytes("/response/signature")?;
    let key = key(owner)?;
    let signed = signed_bytes(&authenticator, &client_bytes);
    Ok(credential == credential_id(owner)
        && bytes("/response/userHandle")? == owner.id().as_bytes()
        && client["type"] == "webauthn.get"
        && client["challenge"] == BASE64_URL_SAFE_NO_PAD.encode(challenge)
        && client["origin"] == ORIGIN
        && authenticator.starts_with(&Sha256::digest(RELYING_PARTY))
        && authenticator.get(32).is_some_and(|flags| flags & VERIFIED == VERIFIED)
        && UnparsedPublicKey::new(&ED25519, key.public_key()).verify(&signed, &signature).is_ok())
}

fn signed_bytes(authenticator: &[u8], client: &[u8]) -> Vec<u8> {
    [authenticator, &Sha256::digest(client)].concat()
}

/// The same in every process, so that no simulator has to be asked for it.
fn key(owner: Person) -> Result<Ed25519KeyPair> {
    let seed = Sha256::digest(format!("the passkey of {}", owner.number));
    Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|cause| anyhow!("{cause}"))
}

fn credential_id(owner: Person) -> Vec<u8> {
    Sha256::digest(format!("the credential of {}", owner.number)).to_vec()
}
