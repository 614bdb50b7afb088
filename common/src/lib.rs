//! What `wa` and `wad` share: paths, settings, permissions, argument rules and the error catalogue.

pub mod arguments;
pub mod details;
pub mod error;
pub mod grant;
pub mod ids;
pub mod media;
pub mod paths;
pub mod permissions;
pub mod phone_backup;
pub mod preview;
pub mod reason;
pub mod rules;
pub mod schema;
pub mod settings;
pub mod step;
pub mod time;
pub mod workflow;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{Error, Result};
pub use ids::{OperationId, ProfileName, RunId};
pub use paths::Paths;
pub use reason::{Exit, Reason};
pub use settings::Settings;

/// The version of `wa` and `wad`.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Locks a mutex. One request's panic must not fail all later ones.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
