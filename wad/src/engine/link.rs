//! Linking a new device, and unlinking it.

use std::sync::Arc;

use tokio::sync::mpsc;
use wa_common::{Error, ProfileName, Reason, Result};
use whatsapp_rust::Client;
use whatsapp_rust::pair_code::PairCodeOptions;
use whatsapp_rust::wacore::iq::devices::RemoveCompanionDeviceSpec;
use whatsapp_rust::wacore::store::DevicePropsOverride;
use whatsapp_rust::wacore::store::device::default_history_sync_config;
use whatsapp_rust::wacore::types::events::Event;
use whatsapp_rust::waproto::whatsapp::device_props::{HistorySyncConfig, PlatformType};

use super::listener::Signal;
use super::{Session, errors};
use crate::ids::ChatId;

pub struct LinkOrder {
    pub full_history: bool,
    /// Asks for a pairing code for this number, instead of QR codes.
    pub number: Option<ChatId>,
    /// Linking stops when its receiver is dropped.
    pub events: mpsc::UnboundedSender<LinkEvent>,
}

pub enum LinkEvent {
    Qr(String),
    Code(String),
    /// The last event.
    Ended(Result<()>),
}

impl LinkOrder {
    pub(super) fn tell(&self, event: LinkEvent) {
        drop(self.events.send(event));
    }

    /// Sets what the phone learns of the new device.
    pub(super) async fn introduce(&self, client: &Client) {
        let mut device =
            DevicePropsOverride::new().with_os("wa").with_platform_type(PlatformType::CHROME);
        if self.full_history {
            // The phone sends years only to what calls itself a desktop app.
            let config = HistorySyncConfig {
                full_sync_days_limit: Some(3650),
                full_sync_size_mb_limit: Some(102_400),
                storage_quota_mb: Some(102_400),
                ..default_history_sync_config()
            };
            device = device.with_platform_type(PlatformType::UWP).with_history_sync_config(config);
        }
        client.set_device_props(device.with_require_full_sync(self.full_history)).await;
    }
}

pub(super) async fn pairing_code(client: &Arc<Client>, number: &ChatId) -> Result<String> {
    let phone_number = number.phone().unwrap_or_default().to_owned();
    let code = client.pair_with_code(PairCodeOptions { phone_number, ..Default::default() }).await;
    code.map_err(|cause| errors::of_request(&cause))
}

/// What an event means for a link that is under way.
pub(super) fn signal(event: &Event) -> Option<Signal> {
    let failed = |reason, message| Signal::Link(LinkEvent::Ended(Err(Error::new(reason, message))));
    Some(match event {
        Event::PairingQrCode(qr) => Signal::Link(LinkEvent::Qr(qr.code.clone())),
        Event::PairingQrCodesExhausted(_) => Signal::CodesRanOut,
        Event::PairPasskeyRequest(_) | Event::PairPasskeyError(_) => failed(
            Reason::PasskeyRequired,
            "WhatsApp asks for this account's passkey to link a device, and wa cannot give one. \
             Remove the passkey on the phone, under Settings > Account, and link again.",
        ),
        Event::PairError(_) => {
            failed(Reason::ProviderRefused, "The phone's answer did not check out. Link again.")
        }
        Event::QrScannedWithoutMultidevice(_) => {
            failed(Reason::ProviderRefused, "The phone's WhatsApp is too old to link. Update it.")
        }
        _ => return None,
    })
}

pub(super) fn other_account(profile: &ProfileName, owner: &ChatId) -> Error {
    let message = format!(
        "The profile {profile} holds the archive of {owner}, and this phone is another account. \
         Link it under a new profile name."
    );
    Error::new(Reason::OtherAccount, message)
}

/// Takes the device off the phone's list. The engine's own `logout` hides a failure.
pub(super) async fn remove_device(client: &Client) -> Result<()> {
    let Some(device) = client.pn() else { return Ok(()) };
    let removed = client.execute(RemoveCompanionDeviceSpec::new(&device)).await;
    removed.map_err(|cause| errors::of_request(&cause))
}

impl Session {
    pub async fn unlink(&self) -> Result<()> {
        remove_device(&self.client).await
    }
}
