//! The test bed: the real `wa` and `wad` in throw-away folders, against a simulator of their own.

mod bed;
pub mod binaries;
mod grpc;
mod machine;
pub mod phone_backup;
mod process;
mod receiver;
mod terminal;

pub use bed::{Bed, PROFILE};
pub use machine::{ALL_WRITES, Machine, SmallDisk, Store};
pub use process::{Ran, Running};
pub use receiver::{Answer, Delivery, Receiver};
use serde_json::Value;
pub use terminal::Terminal;

/// One field of each item of a list, as text.
#[track_caller]
pub fn column(list: &Value, field: &str) -> Vec<String> {
    let items = list["items"].as_array().unwrap_or_else(|| panic!("not a list: {list}"));
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    items.iter().map(|item| text(&item[field])).collect()
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// A number from the environment, by which a test is made longer.
pub fn setting(name: &str, standard: u64) -> u64 {
    std::env::var(name).map_or(standard, |value| value.parse().expect("a whole number"))
}
