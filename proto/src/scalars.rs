//! Times, durations and free JSON: messages on the wire, single values in JSON.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::Value;

/// A `google.protobuf.Timestamp`; RFC 3339 in JSON.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Time {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl Time {
    pub fn from_seconds(seconds: i64) -> Self {
        Self { seconds, nanos: 0 }
    }

    /// The first whole second that is not before it.
    pub fn seconds_up(self) -> i64 {
        self.seconds.saturating_add((self.nanos > 0).into())
    }

    /// The instant. A caller or a sender may name one beyond the calendar; that is clamped.
    pub fn timestamp(self) -> Timestamp {
        const END_OF_9999: i64 = 253_402_207_199;
        let nanos = self.nanos.clamp(0, 999_999_999);
        Timestamp::new(self.seconds.clamp(0, END_OF_9999), nanos).unwrap_or_default()
    }
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.timestamp().serialize(to)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Timestamp::deserialize(from).map(Self::from)
    }
}

/// A `google.protobuf.Duration`; a text such as `2h 30m` in JSON.
#[derive(Clone, Copy, PartialEq, Eq, Hash, prost::Message)]
pub struct Span {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl Span {
    /// The length, kept between nothing and a century so that adding it to a clock cannot overflow.
    pub fn duration(self) -> Duration {
        const CENTURY: i64 = 100 * 366 * 24 * 3600;
        let nanos = self.nanos.clamp(0, 999_999_999).unsigned_abs();
        Duration::new(self.seconds.clamp(0, CENTURY).unsigned_abs(), nanos)
    }
}

impl From<Duration> for Span {
    fn from(length: Duration) -> Self {
        let seconds = i64::try_from(length.as_secs()).unwrap_or(i64::MAX);
        Self { seconds, nanos: length.subsec_nanos().cast_signed() }
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let length = SignedDuration::try_from(self.duration()).map_err(ser::Error::custom)?;
        to.collect_str(&format_args!("{length:#}"))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        SignedDuration::deserialize(from).map(|length| length.unsigned_abs().into())
    }
}

/// A `wa.v1.Json`: any JSON value, which travels as text.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
pub struct Json {
    #[prost(string, tag = "1")]
    pub text: String,
}

impl Json {
    pub fn value(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.text)
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self { text: value.to_string() }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.value().map_err(ser::Error::custom)?.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Value::deserialize(from).map(Self::from)
    }
}
