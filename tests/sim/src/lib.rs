//! A WhatsApp server, a phone and a few people on loopback.
//!
//! The simulator speaks the real wire protocol, so a real client runs against it unchanged.
//! [`Sim`] starts one and steers it:
//!
//! ```no_run
//! use wa_sim::{ALICE, Sim};
//!
//! let sim = Sim::start();
//! sim.seed_linked_store("keys.db".as_ref()).unwrap();
//! // Point a client with that key store at `sim.endpoint()`, then:
//! sim.say(ALICE, "hello");
//! sim.wait_delivered();
//! assert!(sim.problems().is_empty());
//! ```

mod cast;
pub mod control;
mod fault;
pub mod future;
pub mod history;
mod media;
mod net;
pub mod passkey;
mod phone;
mod post;
mod record;
mod seed;
mod sim;
mod stanza;
pub mod visits;
mod world;

pub use cast::*;
pub use fault::{Fault, Hold, Hosted, Reupload};
pub use media::MediaKind;
pub use net::Page;
pub use phone::PhoneChange;
pub use post::Post;
pub use record::{ChatState, Patch, ReadReceipt, Receipt, Received, Side, Stanza, Status};
pub use sim::Sim;
pub use whatsapp_rust::waproto::{self, buffa::MessageField, whatsapp as wa};
pub use world::{Account, Channel, ChannelWrite, Group, GroupChange, StatusPrivacy};
