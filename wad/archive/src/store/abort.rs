//! Why a transaction ends early.

use wa_common::Error;

#[derive(Debug)]
pub enum Abort {
    Storage(Box<redb::Error>),
    /// A stored value is not what was written.
    Corrupt(String),
    /// Our own bug, or redb's answer to a damaged page.
    Panicked,
    /// The work itself said no.
    Refused(Error),
}

pub type TxResult<T> = Result<T, Abort>;

macro_rules! abort_from {
    ($($error:ident)*) => {$(
        impl From<redb::$error> for Abort {
            fn from(cause: redb::$error) -> Self {
                Self::Storage(Box::new(cause.into()))
            }
        }
    )*};
}

abort_from!(StorageError TableError TransactionError CommitError DatabaseError CompactionError);

impl From<prost::DecodeError> for Abort {
    fn from(cause: prost::DecodeError) -> Self {
        Self::Corrupt(cause.to_string())
    }
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// Decodes what a table's `get` or `remove` found.
pub fn decoded<T: prost::Message + Default>(
    found: Option<redb::AccessGuard<'_, &'static [u8]>>,
) -> TxResult<Option<T>> {
    Ok(found.map(|value| T::decode(value.value())).transpose()?)
}

impl Abort {
    pub(super) fn io_error(&self) -> Option<&std::io::Error> {
        let Self::Storage(cause) = self else { return None };
        match &**cause {
            redb::Error::Io(cause) => Some(cause),
            _ => None,
        }
    }
}
