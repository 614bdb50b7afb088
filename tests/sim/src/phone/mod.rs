//! A person's phone: the end of the end-to-end encryption, and the owner of the app state.

mod app_state;
mod change;
mod signal;
mod stores;

pub use app_state::AppState;
pub use change::PhoneChange;
pub use signal::{Cipher, Phone};
