//! The protobuf values in `ChatStorage.sqlite`, as far as they are known.

use prost::Message;

/// `ZWAMEDIAITEM.ZMETADATA`.
#[derive(Message)]
pub struct Metadata {
    #[prost(string, optional, tag = "5")]
    pub quoted_id: Option<String>,
    #[prost(message, optional, tag = "87")]
    pub call: Option<CallEnvelope>,
}

#[derive(Message)]
pub struct CallEnvelope {
    #[prost(message, optional, tag = "1")]
    pub log: Option<Call>,
}

#[derive(Message)]
pub struct Call {
    #[prost(bool, tag = "1")]
    pub video: bool,
    /// 0 is connected, and 1 missed.
    #[prost(int32, tag = "2")]
    pub outcome: i32,
    #[prost(uint32, optional, tag = "3")]
    pub seconds: Option<u32>,
}

/// `ZWAMEDIAITEM.ZMEDIAKEY`.
#[derive(Message)]
pub struct MediaKey {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", optional, tag = "2")]
    pub encrypted_sha256: Option<Vec<u8>>,
}

/// `ZWAMESSAGEINFO.ZRECEIPTINFO`.
#[derive(Message)]
pub struct Info {
    #[prost(message, optional, tag = "7")]
    pub reactions: Option<Reactions>,
    #[prost(message, optional, tag = "8")]
    pub poll: Option<Poll>,
}

#[derive(Message)]
pub struct Reactions {
    #[prost(message, repeated, tag = "1")]
    pub others: Vec<Reaction>,
    #[prost(message, optional, tag = "2")]
    pub own: Option<OwnReaction>,
}

#[derive(Message)]
pub struct Reaction {
    #[prost(string, tag = "2")]
    pub sender: String,
    #[prost(string, tag = "3")]
    pub emoji: String,
    #[prost(int64, tag = "4")]
    pub at_ms: i64,
}

#[derive(Message)]
pub struct OwnReaction {
    #[prost(string, tag = "2")]
    pub emoji: String,
    #[prost(int64, tag = "3")]
    pub at_ms: i64,
}

#[derive(Message)]
pub struct Poll {
    #[prost(string, optional, tag = "2")]
    pub question: Option<String>,
    #[prost(message, repeated, tag = "3")]
    pub options: Vec<PollOption>,
}

#[derive(Message)]
pub struct PollOption {
    #[prost(string, tag = "1")]
    pub name: String,
}
