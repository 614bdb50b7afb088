//! The ways in which the other side can be made to misbehave.

use serde::{Deserialize, Serialize};

/// Something that goes wrong. Faults "for the next send" line up, one send each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::Subcommand)]
pub enum Fault {
    /// Next send: the server takes it, then drops the link. No receipt follows.
    AckLost,
    /// Next send: the server takes it, with no ack and no receipt.
    AckSilent,
    /// Next send: the server refuses it. Code 463 also starts an hour of `restricted`.
    Nack { code: u16 },
    /// The link drops.
    Disconnect,
    /// The phone unlinks its devices.
    LoggedOut,
    /// Another client takes the session over.
    Replaced,
    /// A temporary ban: logins fail until it ends.
    Banned { seconds: u32 },
    /// The server calls the client too old, once.
    Outdated,
    /// A permanent ban, which arrives as a logout with reason 403.
    AccountBanned,
    /// The server ends the stream with error 429.
    SlowDown,
    /// Sends to people who never wrote get error 463, for this long.
    Restricted { seconds: u32 },
    /// Next download: the media host answers with this HTTP status.
    MediaError { status: u16 },
    /// Next link: the server asks for a passkey instead of linking.
    Passkey,
}

/// Something that the other side can leave undone, and catch up on when released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
pub enum Hold {
    /// New connections are turned away with HTTP 503.
    Connections,
    /// Pings go unanswered.
    Pings,
    /// Lookups of other people's numbers and devices go unanswered.
    Lookups,
    /// Sends wait at the server, neither acknowledged nor delivered.
    Sends,
    /// People's phones send no delivery receipts.
    Receipts,
    /// People's phones leave the device's retry requests unanswered.
    RetryAnswers,
    /// The phone does not share its app-state keys.
    AppStateKeys,
    /// The phone pushes no history, whether first or asked for.
    History,
    /// Downloads stall.
    Media,
}
