//! The ways in which the other side can be made to misbehave.

use serde::{Deserialize, Serialize};

/// Something that goes wrong. Faults "for the next send" line up, one send each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::Subcommand)]
pub enum Fault {
    /// Next send: the server takes it, then drops the link. No receipt follows.
    AckLost,
    /// Next send: the server takes it, with no ack and no receipt.
    AckSilent,
    /// Next send: the server refuses it.
    Nack { code: u16 },
    /// Next send: all goes well, so that the fault behind this one meets a later send.
    Spare,
    /// Next change to a group, a channel, a chat or the account: the server refuses it.
    Refuse { code: u16 },
    /// Next such change: the server makes it, and drops the link instead of answering.
    AnswerLost,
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
    /// The server refuses a login with this code, once.
    LoginRefused { code: u16 },
    /// A permanent ban, which arrives as a logout with reason 403.
    AccountBanned,
    /// The server ends the stream with error 429.
    SlowDown,
    /// Sends to people who never wrote get error 463, for this long.
    Restricted { seconds: u32 },
    /// Next download: the media host answers with this HTTP status.
    MediaError { status: u16 },
    /// Next download: the connection breaks halfway.
    MediaCut,
    /// Next download: the bytes are wrong.
    MediaDamaged,
    /// Next upload: the media host answers with this HTTP status.
    UploadError { status: u16 },
    /// Next request for an expired file: the phone does not upload it.
    Reupload { answer: Reupload },
    /// Next chunk of history: its announcement lacks the pointer, as when a client replays one
    /// after a crash. The answer to a retry request has it.
    PointerLost,
    /// Next lookup of a phone number: the answer lists nobody.
    LookupEmpty,
    /// Next link: the server asks for the account's passkey first.
    Passkey,
    /// The same, and the device has to ask for the challenge.
    PasskeyBare,
    /// Next link: the account is a hosted Business account.
    Hosted { part: Hosted },
    /// Next link: the phone's signature on the device is wrong.
    ForgedLink,
    /// Next device that comes to be linked: it gets one QR code instead of six.
    OneQrCode,
    /// Next pairing code that is typed: the server refuses the device's answer.
    CodeRefused { code: u16 },
    /// The server withdraws the pairing codes that are on show.
    CodeWithdrawn {
        /// It wants a person to ask for the next one.
        #[arg(long)]
        manual: bool,
    },
}

/// What a phone marks as hosted. Each mark changes the prefix of another signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Hosted {
    Account,
    Device,
    Both,
}

/// How the phone fails a request for an expired file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Reupload {
    /// It no longer has the file, and says so unencrypted.
    NotOnPhone,
    /// The same, encrypted.
    NotFound,
    /// It could not decrypt the request.
    CannotDecrypt,
    /// A general error.
    Failed,
    /// Its answer cannot be decrypted.
    Unreadable,
    /// It reports success, but the new copy is not there.
    DeadLink,
}

/// Something that the other side can leave undone, and catch up on when released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
pub enum Hold {
    /// New connections are turned away with HTTP 503.
    Connections,
    /// Requests for the version of the web client stall.
    WebVersion,
    /// The phone does not take up a link for which a passkey was given.
    PasskeyPhone,
    /// The phone shows the code of such a link, and its owner does not confirm it.
    PasskeyCode,
    /// Pings go unanswered.
    Pings,
    /// Lookups of other people's numbers and devices go unanswered.
    Lookups,
    /// Sends wait at the server, neither acknowledged nor delivered.
    Sends,
    /// Changes to groups, channels, chats and the account wait at the server.
    Changes,
    /// People's phones send no delivery receipts.
    Receipts,
    /// People's phones leave the device's retry requests unanswered.
    RetryAnswers,
    /// The server does not say which of its features are on.
    Switches,
    /// Reads of the state that the account's devices share fail with error 500.
    AppState,
    /// The phone does not share its app-state keys.
    AppStateKeys,
    /// The phone pushes no history, whether first or asked for.
    History,
    /// Downloads stall.
    Media,
    /// Uploads arrive, but get no answer.
    Uploads,
    /// The phone leaves requests for expired files unanswered.
    Reuploads,
}
