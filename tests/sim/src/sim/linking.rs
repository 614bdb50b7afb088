//! What a person does to link a device.

use anyhow::Result;

use super::Sim;
use crate::visits::Visits;
use crate::world::World;
use crate::{ACCOUNT, Person};

impl Sim {
    /// The account's phone scans a QR code, given as its text.
    pub fn scan(&self, qr_text: &str) -> Result<()> {
        self.scan_as(ACCOUNT, qr_text)
    }

    pub fn scan_as(&self, owner: Person, qr_text: &str) -> Result<()> {
        self.shared.change(|world| world.scan(owner, qr_text))
    }

    /// Types a pairing code into the phone whose number the device gave. After a wrong code the
    /// device goes on waiting, as it does with a real phone.
    pub fn enter_code(&self, code: &str) -> Result<()> {
        self.shared.change(|world| world.enter_code(code))
    }

    /// The code that the phone shows during a link with a passkey.
    pub fn passkey_code(&self) -> Option<String> {
        self.shared.change(World::passkey_code)
    }

    /// How many devices are linked to the account.
    pub fn linked_devices(&self) -> usize {
        self.shared.read(|world| world.devices_of(ACCOUNT).len())
    }

    pub fn visits(&self) -> Visits {
        self.shared.visits().clone()
    }

    /// For each device that came to be linked, whether it asked for the full history.
    pub fn full_history_wishes(&self) -> Vec<bool> {
        self.shared.read(|world| world.log.full_history_wishes.clone())
    }
}
