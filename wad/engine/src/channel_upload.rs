//! Puts a channel's file on the media host as whatsmeow does. whatsapp-rust only uploads encrypted
//! ones, which no follower could open.

use std::io::{self, Seek};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use serde_json::Value;
use tokio::task::spawn_blocking;
use wa_common::{Error, Reason, Result};
use wad_archive::kept::read_through;
use wad_archive::spool::Spooled;
use whatsapp_rust::download::MediaType;
use whatsapp_rust::wacore::net::{HttpRequest, WHATSAPP_WEB_ORIGIN};

use super::meter::{Meter, Metered};
use super::upload::{Uploaded, host_failure, transfer_failure};
use super::{Session, errors};
use crate::Transfer;

impl Session {
    pub(super) async fn upload_plain(
        &self,
        transfer: &Transfer,
        Spooled { file, size, .. }: Spooled,
        kind: MediaType,
    ) -> Result<Uploaded> {
        let meter = Meter::default();
        let mut content = Metered(file, meter.clone());
        let hashing = spawn_blocking(move || -> Result<_> {
            let sha256 = read_through(&mut content, |_| Ok(()))?.sha256;
            content.0.rewind().map_err(Error::bug)?;
            Ok((content.0, sha256))
        });
        let hashed = meter.watch(transfer, "Reading", Some(size), hashing).await?;
        let (file, sha256) = hashed.map_err(Error::bug)??;

        // Posts are rare, and a fresh permit spares a second upload after a stale one.
        let permit = self.ask(self.client.refresh_media_conn(true)).await?;
        let host = &permit.hosts.first().ok_or_else(unreadable)?.hostname;
        let token = BASE64_URL_SAFE.encode(&sha256);
        let url = format!(
            "https://{host}/newsletter/newsletter-{}/{token}?auth={}&token={}",
            kind.mms_type(),
            permit.auth,
            token.replace('=', "%3D")
        );
        let request = HttpRequest::post(url)
            .with_header("Content-Type", "application/octet-stream")
            .with_header("Origin", WHATSAPP_WEB_ORIGIN);
        let meter = Meter::default();
        let body: Box<dyn io::Read + Send> = Box::new(Metered(file, meter.clone()));
        let http = Arc::clone(&self.client.http_client);
        let uploading = spawn_blocking(move || http.execute_upload(request, body, size));
        let answer = meter.watch(transfer, "Uploading", Some(size), uploading).await?;
        let answer = answer.map_err(Error::bug)?;
        let answer = answer.map_err(|cause| transfer_failure(errors::plain(&cause)))?;
        if answer.status_code != 200 {
            return Err(host_failure(answer.status_code));
        }
        let answer: Value = serde_json::from_slice(&answer.body).map_err(|_| unreadable())?;
        let text = |key: &str| answer[key].as_str().map(str::to_owned);
        Ok(Uploaded {
            url: text("url").ok_or_else(unreadable)?,
            direct_path: text("direct_path").ok_or_else(unreadable)?,
            handle: text("handle"),
            sha256,
            length: size,
            ..Uploaded::default()
        })
    }
}

fn unreadable() -> Error {
    let message = "WhatsApp did not say where the file goes, and nothing was posted. Try again.";
    Error::new(Reason::InvalidResponse, message)
}
