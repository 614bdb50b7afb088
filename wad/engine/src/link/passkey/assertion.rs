//! The browser's result: finding it in what a person pasted, checking it, and sending it.

use std::sync::Arc;

use base64::prelude::*;
use serde_json::{Deserializer, Value};
use sha2::{Digest, Sha256};
use wa_common::{Error, Reason, Result};
use whatsapp_rust::Client;
use whatsapp_rust::passkey::{self, build_webauthn_assertion_json};

use super::Challenge;

const HOST: &str = "web.whatsapp.com";

/// A WebAuthn assertion.
#[derive(Debug, PartialEq)]
pub struct Assertion {
    credential_id: Vec<u8>,
    client_data: Vec<u8>,
    authenticator_data: Vec<u8>,
    signature: Vec<u8>,
    user_handle: Option<Vec<u8>>,
}

impl Assertion {
    /// The last one in `pasted`, which may hold more of the console than the result.
    pub fn find_in(pasted: &str) -> Result<Self> {
        // A console escapes a string's quotes, and a terminal breaks lines. No value has either.
        let text = pasted.replace(|c: char| c == '\\' || c.is_whitespace(), "");
        for (start, _) in text.rmatch_indices('{') {
            if let Some(Ok(object)) = Deserializer::from_str(&text[start..]).into_iter().next()
                && let Some(assertion) = Self::of(&object)
            {
                return Ok(assertion);
            }
        }
        Err(not_a_result())
    }

    fn of(object: &Value) -> Option<Self> {
        let response = &object["response"];
        Some(Self {
            credential_id: bytes(&object["rawId"])?,
            client_data: bytes(&response["clientDataJSON"])?,
            authenticator_data: bytes(&response["authenticatorData"])?,
            signature: bytes(&response["signature"])?,
            user_handle: bytes(&response["userHandle"]),
        })
    }

    /// Refuses what the server would, since the server allows no second try.
    pub(crate) fn check(&self, challenge: &Challenge) -> Result<()> {
        let request = &challenge.request;
        let client: Value = serde_json::from_slice(&self.client_data).unwrap_or_default();
        if client["type"] != "webauthn.get" {
            return Err(not_a_result());
        }
        let site = Sha256::digest(request.rp_id.as_deref().unwrap_or(HOST));
        if client["origin"] != format!("https://{HOST}")
            || !self.authenticator_data.starts_with(&site)
        {
            let message =
                format!("That result is from another site. Run the script on https://{HOST}.");
            return Err(Error::new(Reason::PasskeyInvalid, message));
        }
        if bytes(&client["challenge"]).as_ref() != Some(&request.challenge) {
            let message = "That result answers an earlier request. Run the newest script.";
            return Err(Error::new(Reason::PasskeyInvalid, message));
        }
        Ok(())
    }

    pub(crate) async fn send(self, client: Arc<Client>) -> Result<()> {
        let assertion_json = build_webauthn_assertion_json(
            &self.credential_id,
            &self.client_data,
            &self.authenticator_data,
            &self.signature,
            self.user_handle.as_deref(),
        );
        let assertion = passkey::Assertion { assertion_json, credential_id: self.credential_id };
        let sent = client.send_passkey_response(assertion).await;
        sent.map_err(|cause| super::not_accepted(&cause.to_string()))
    }
}

/// Base64 in either alphabet, with or without padding.
fn bytes(value: &Value) -> Option<Vec<u8>> {
    let text = value.as_str()?.trim_end_matches('=').replace('+', "-").replace('/', "_");
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
    (!bytes.is_empty()).then_some(bytes)
}

fn not_a_result() -> Error {
    let message = "That is not the passkey's result. Copy the whole line that the script printed, \
                   from its first { to its last }.";
    Error::new(Reason::PasskeyInvalid, message)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn a_result_is_found_however_a_console_shows_it(
            parts in vec(vec(any::<u8>(), 1..80), 4),
            before in r#"[ -~é]{0,40}"#,
            after in r#"[ -~é]{0,40}"#,
            is_quoted: bool,
            columns in 20..200_usize,
        ) {
            let text = |index: usize| BASE64_URL_SAFE_NO_PAD.encode(&parts[index]);
            let response = json!({
                "clientDataJSON": text(1),
                "authenticatorData": text(2),
                "signature": BASE64_STANDARD.encode(&parts[3]),
                "userHandle": null,
            });
            let mut shown = json!({ "rawId": text(0), "response": response }).to_string();
            if is_quoted {
                shown = Value::from(shown).to_string();
            }
            let lines: Vec<_> = shown.as_bytes().chunks(columns).map(String::from_utf8_lossy).collect();
            let found = Assertion::find_in(&format!("{before}{}{after}", lines.join("\r\n")));
            let [credential_id, client_data, authenticator_data, signature] = parts.try_into().unwrap();
            let expected = Assertion {
                credential_id, client_data, authenticator_data, signature, user_handle: None,
            };
            prop_assert_eq!(found, Ok(expected));
        }

        #[test]
        fn other_text_is_refused(text in r#"([{}\[\]":,\\ é]|"rawId"|"response"|"QQ"|null){0,40}"#) {
            prop_assert!(Assertion::find_in(&text).is_err_and(|it| it.is(Reason::PasskeyInvalid)));
        }
    }
}
