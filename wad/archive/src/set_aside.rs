//! Keeps the facts that could not be stored, until a restore or a later release takes them in.

use redb::{ReadableTable, ReadableTableMetadata};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wa_common::{Error, Result};
use wad_runtime::clock::now_ms;

use super::facts::{Fact, Source};
use super::tables::{SET_ASIDE, key_time};
use super::{Archive, Reader, Writer};
use crate::store::TxResult;

/// The stored form, as JSON.
#[derive(Serialize, Deserialize)]
struct Entry<F> {
    at: u32,
    source: Source,
    fact: F,
}

impl Writer<'_> {
    pub(super) fn set_aside(&mut self, source: Source, fact: &Fact) -> TxResult<()> {
        // A fact that comes again takes no more room.
        let key = Sha256::digest(serde_json::to_vec(fact).map_err(Error::bug)?);
        let entry = Entry { at: key_time(now_ms() / 1000), source, fact };
        let entry = serde_json::to_vec(&entry).map_err(Error::bug)?;
        self.set_aside.insert(<[u8; 32]>::from(key), entry.as_slice())?;
        Ok(())
    }

    /// Removes what was set aside before a time.
    pub(super) fn prune_set_aside(&mut self, before: u32) -> TxResult<()> {
        let is_recent = |entry: Entry<serde::de::IgnoredAny>| entry.at >= before;
        self.set_aside.retain(|_, entry| serde_json::from_slice(entry).is_ok_and(is_recent))?;
        Ok(())
    }
}

impl Reader<'_> {
    pub fn set_aside_count(&self) -> TxResult<u64> {
        Ok(self.tx.open_table(SET_ASIDE)?.len()?)
    }
}

impl Archive {
    /// Takes in those that can be stored by now, oldest first.
    pub fn retry_set_aside(&self) -> Result<()> {
        let mut entries = Vec::new();
        self.store.read(|tx| {
            for stored in tx.open_table(SET_ASIDE)?.iter()? {
                let (key, entry) = stored?;
                // One that cannot be read stays, and `doctor` goes on counting it.
                if let Ok(entry) = serde_json::from_slice::<Entry<Fact>>(entry.value()) {
                    entries.push((key.value(), entry));
                }
            }
            Ok(())
        })?;
        entries.sort_by_key(|(_, entry)| entry.at);
        for (key, entry) in entries {
            let stored = self.write(|writer| {
                writer.set_aside.remove(key)?;
                writer.ingest(entry.source, &[entry.fact])
            });
            if let Err(error) = stored
                && self.is_to_blame(&error)
            {
                return Err(error);
            }
        }
        Ok(())
    }
}

/// Serde's form of the parts of a fact that have a stored form of their own: that form, in hex.
pub(super) mod encoded {
    use prost::Message;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use wa_proto::v1::Delivery;

    use crate::records::{Action, Addon, Content, Draft, StatePlace};

    pub trait Encoded: Sized {
        fn to_bytes(&self) -> Vec<u8>;
        fn from_bytes(bytes: &[u8]) -> Option<Self>;
    }

    pub fn serialize<S: Serializer>(value: &impl Encoded, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&hex::encode(value.to_bytes()))
    }

    pub fn deserialize<'de, T: Encoded, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        let bytes = hex::decode(String::deserialize(from)?).map_err(D::Error::custom)?;
        T::from_bytes(&bytes).ok_or_else(|| D::Error::custom("the record cannot be decoded"))
    }

    impl Encoded for Content {
        fn to_bytes(&self) -> Vec<u8> {
            self.encode_to_vec()
        }

        fn from_bytes(bytes: &[u8]) -> Option<Self> {
            Self::decode(bytes).ok()
        }
    }

    impl Encoded for StatePlace {
        fn to_bytes(&self) -> Vec<u8> {
            self.encode_to_vec()
        }

        fn from_bytes(bytes: &[u8]) -> Option<Self> {
            Self::decode(bytes).ok()
        }
    }

    impl Encoded for Action {
        fn to_bytes(&self) -> Vec<u8> {
            Addon { action: Some(self.clone()), ..Addon::default() }.encode_to_vec()
        }

        fn from_bytes(bytes: &[u8]) -> Option<Self> {
            Addon::decode(bytes).ok()?.action
        }
    }

    impl Encoded for Delivery {
        fn to_bytes(&self) -> Vec<u8> {
            vec![*self as u8]
        }

        fn from_bytes(bytes: &[u8]) -> Option<Self> {
            Self::try_from(i32::from(*bytes.first()?)).ok()
        }
    }

    /// No draft is empty, since each names its chat.
    impl Encoded for Option<Draft> {
        fn to_bytes(&self) -> Vec<u8> {
            self.as_ref().map(Draft::encode_to_vec).unwrap_or_default()
        }

        fn from_bytes(bytes: &[u8]) -> Option<Self> {
            if bytes.is_empty() {
                return Some(None);
            }
            Some(Some(Draft::decode(bytes).ok()?))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An entry for each kind of fact, as format 2 holds it.
    #[test]
    fn stored_entries_stay_readable() {
        for line in include_str!("../../../tests/fixtures/set-aside.jsonl").lines() {
            let entry: Entry<Fact> = serde_json::from_str(line).unwrap();
            assert_eq!(serde_json::to_string(&entry).unwrap(), line);
        }
    }
}
