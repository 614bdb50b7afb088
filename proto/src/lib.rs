//! The commands of wa. Each is declared once, in `wa/v1/*.proto`; the message types, their JSON
//! form and the command table are generated from there.

pub mod codec;
pub mod names;
pub mod scalars;
pub mod table;

/// The message types.
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/wa.v1.rs"));

    impl Message {
        /// The text as the phone shows it.
        pub fn shown_text(&self) -> Option<&str> {
            self.text_with_names.as_deref().or(self.text.as_deref())
        }
    }
}

mod generated {
    use crate::names::{Named, Names};
    use crate::table::{Answer, Arg, Command, Field, Kind, Request, Rpc, Type};
    use crate::v1;

    include!(concat!(env!("OUT_DIR"), "/table.rs"));
}

pub use generated::{COMMANDS, rpc, types};
pub use names::Named;
pub use scalars::{Json, Span, Time};
pub use table::{Answer, Arg, Command, Field, Kind, Noted, Request, Rpc, Type};

/// The compiled `.proto` files, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
