//! Linking a new device, and unlinking it.

mod hosted;
pub mod passkey;

use std::sync::Arc;
use std::time::Duration;

pub(super) use hosted::HostedPairing;
use tokio::sync::mpsc;
use wa_common::{Error, ProfileName, Reason, Result};
use wad_archive::ids::ChatId;
use whatsapp_rust::pair_code::PairCodeOptions;
use whatsapp_rust::store::commands::DeviceCommand;
use whatsapp_rust::wacore::iq::devices::RemoveCompanionDeviceSpec;
use whatsapp_rust::wacore::store::DevicePropsOverride;
use whatsapp_rust::wacore::store::device::default_history_sync_config;
use whatsapp_rust::wacore::types::events::{Event, PairingCodeError};
use whatsapp_rust::wacore_binary::SERVER_JID;
use whatsapp_rust::waproto::whatsapp::device_props::{HistorySyncConfig, PlatformType};
use whatsapp_rust::{Client, NodeBuilder};

use self::passkey::Challenge;
use super::listener::Signal;
use super::{Session, errors, status};

/// How long the engine shows each QR code but the first.
const QR_CODE_LASTS: Duration = Duration::from_secs(20);

pub struct LinkOrder {
    pub full_history: bool,
    /// Asks for a pairing code for this number, instead of QR codes.
    pub number: Option<ChatId>,
    /// Linking stops when its receiver is dropped.
    pub events: mpsc::UnboundedSender<LinkUpdate>,
}

/// What the caller of a link is told.
pub enum LinkUpdate {
    Qr(String),
    Code(String),
    Passkey(Challenge),
    /// The code to compare with the phone's.
    PasskeyCode(String),
    /// The last one.
    Ended(Result<()>),
}

/// What the engine says of a link that is under way.
pub enum LinkEvent {
    Qr(String),
    /// The pairing code is void. `is_final` if the server wants no new one without a person's word.
    CodeWithdrawn {
        is_final: bool,
    },
    PasskeyWanted(Challenge),
    PasskeyCode(String),
    Failed(Error),
}

impl LinkOrder {
    pub(super) fn tell(&self, event: LinkUpdate) {
        // If the caller has gone, the connection's worker ends the link.
        self.events.send(event).ok();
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
                on_demand_ready: Some(true),
                complete_on_demand_ready: Some(true),
                ..default_history_sync_config()
            };
            device = device.with_platform_type(PlatformType::UWP).with_history_sync_config(config);
        }
        client.set_device_props(device.with_require_full_sync(self.full_history)).await;
        // With a passkey, whatsmeow proves that it knows the QR code's secret. The engine does so
        // only for a device that has had an account. The link replaces this empty one.
        let placeholder = DeviceCommand::SetAccount(Some(Default::default()));
        client.persistence_manager().process_command(placeholder).await;
    }
}

pub(super) async fn pairing_code(client: &Arc<Client>, number: &ChatId) -> Result<String> {
    let phone_number = number.phone().unwrap_or_default().to_owned();
    let code = client.pair_with_code(PairCodeOptions { phone_number, ..Default::default() }).await;
    code.map_err(|cause| errors::of_request(&cause))
}

/// Keeps the engine from hanging up for this long. It does so when its QR codes have run out, so it
/// is given made-up ones, which must not be shown.
pub(super) async fn outlast_qr_codes(client: &Arc<Client>, length: Duration) {
    let count = length.as_secs().div_ceil(QR_CODE_LASTS.as_secs());
    let codes = (0..count).map(|_| NodeBuilder::new("ref").bytes(b"unused".to_vec()).build());
    let offer = NodeBuilder::new("pair-device").children(codes).build();
    // Without an id, the engine acknowledges nothing to the server.
    let offer = NodeBuilder::new("iq").attr("from", SERVER_JID).children([offer]).build();
    whatsapp_rust::pair::handle_iq(client, &offer.as_node_ref()).await;
}

/// What an event means for a link that is under way.
pub(super) fn signal(event: &Event) -> Option<Signal> {
    let refused = |message| LinkEvent::Failed(Error::new(Reason::ProviderRefused, message));
    Some(Signal::Link(match event {
        Event::PairingQrCode(qr) => LinkEvent::Qr(qr.code.clone()),
        // The connection stays while a pairing code is valid.
        Event::PairingQrCodesExhausted(end) if end.disconnected => {
            return Some(Signal::CodesRanOut);
        }
        Event::PairingCodeRefresh(refresh) => {
            LinkEvent::CodeWithdrawn { is_final: refresh.force_manual }
        }
        Event::PairingCodeError(failure) => LinkEvent::Failed(code_refused(failure)),
        Event::PairPasskeyRequest(request) => match Challenge::parse(&request.request_options_json)
        {
            Ok(challenge) => LinkEvent::PasskeyWanted(challenge),
            Err(error) => LinkEvent::Failed(error),
        },
        Event::PairPasskeyConfirmation(it) => LinkEvent::PasskeyCode(it.code.clone()),
        Event::PairPasskeyError(failure) => LinkEvent::Failed(passkey::broke_off(&failure.error)),
        Event::PairError(_) => refused("The phone's answer did not check out. Link again."),
        Event::QrScannedWithoutMultidevice(_) => {
            refused("The phone's WhatsApp is too old to link. Update it.")
        }
        _ => return None,
    }))
}

fn code_refused(failure: &PairingCodeError) -> Error {
    let Some(code) = failure.rejection.map(|rejection| rejection.code()) else {
        let message = "The link by pairing code broke off. Link again.";
        return Error::new(Reason::ProviderRefused, message).caused_by(&failure.error);
    };
    let mut error = if code == 429 {
        status::slow_down()
    } else {
        let message =
            format!("WhatsApp refused the pairing code ({code}). Link by QR code instead.");
        Error::new(Reason::ProviderRefused, message)
    };
    if let Some(wait) = failure.backoff {
        error = error.retry_after(wait);
    }
    error.detail("code", code)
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
