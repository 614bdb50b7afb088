//! Every handler behind one type, so that the pipeline is compiled once and not for each command.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use prost::Message;
use wa_common::{Error, Result};
use wa_proto::{Answer, Command, rpc};
use wad_archive::resolve::Target;
use wad_engine::Attempt;
use wad_profile::Context;

use crate::{Done, Handler, Performed, Repeat, Write};

type EncodedAnswer<'a> = BoxFuture<'a, Result<Vec<u8>>>;

/// Each takes the encoded request.
pub enum Entry {
    Handler(fn(&Arc<Context>, Bytes) -> EncodedAnswer<'_>),
    Write(fn(Bytes) -> Result<Arc<dyn AnyWrite>>),
}

/// A [`Write`] with its request.
pub trait AnyWrite: Send + Sync {
    fn repeat(&self) -> Repeat;
    fn cost(&self) -> u32;
    fn prepare(&self, cx: &Context, targets: &[Target]) -> Result<Perform>;
    fn answer<'a>(&self, cx: &'a Context, done: Done) -> EncodedAnswer<'a>;
}

/// [`Write::perform`] with its plan.
pub type Perform = Box<dyn FnOnce(&Attempt) -> BoxFuture<'_, Result<Performed>> + Send>;

/// `None` for a command that runs in `wa` itself.
pub fn entry(command: &Command) -> Option<Entry> {
    macro_rules! look_up {
        ($($write:ident)*; $($other:ident)*) => {
            $(if command.is(rpc::$write) {
                return Some(Entry::Write(decode::<rpc::$write>));
            })*
            $(if command.is(rpc::$other) {
                return Some(Entry::Handler(handle::<rpc::$other>));
            })*
        };
    }
    wa_proto::served_rpcs!(look_up);
    None
}

fn handle<H: Handler>(cx: &Arc<Context>, request: Bytes) -> EncodedAnswer<'_> {
    Box::pin(async move {
        let request = H::Request::decode(request).map_err(Error::bug)?;
        Ok(H::handle(cx, request).await?.to_bytes())
    })
}

fn decode<W: Write>(request: Bytes) -> Result<Arc<dyn AnyWrite>> {
    Ok(Arc::new(Requested::<W>(W::Request::decode(request).map_err(Error::bug)?)))
}

struct Requested<W: Write>(W::Request);

impl<W: Write> AnyWrite for Requested<W> {
    fn repeat(&self) -> Repeat {
        W::repeat(&self.0)
    }

    fn cost(&self) -> u32 {
        W::cost(&self.0)
    }

    fn prepare(&self, cx: &Context, targets: &[Target]) -> Result<Perform> {
        let plan = W::prepare(cx, &self.0, targets)?;
        Ok(Box::new(move |attempt| Box::pin(W::perform(attempt, plan))))
    }

    fn answer<'a>(&self, cx: &'a Context, done: Done) -> EncodedAnswer<'a> {
        let request = self.0.clone();
        Box::pin(async move { Ok(W::answer(cx, request, done).await?.to_bytes()) })
    }
}
