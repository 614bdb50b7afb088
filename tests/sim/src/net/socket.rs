//! One client's WebSocket: frames and encryption, between the socket and the world.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::BytesMut;
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use whatsapp_rust::wacore::framing::{FrameDecoder, append_frame_into, encode_frame};
use whatsapp_rust::wacore::noise::NoiseCipher;
use whatsapp_rust::wacore_binary::consts::WA_CONN_HEADER;
use whatsapp_rust::wacore_binary::{marshal, util};

use super::noise::{Greeting, Session};
use crate::Hold;
use crate::stanza::NodeExt;
use crate::world::{LinkId, Outgoing, Shared};

/// Stanzas per WebSocket message, when many are waiting.
const BURST: usize = 64;
/// How long a client has to read the last stanza and close its side.
const LINGER: Duration = Duration::from_secs(5);
/// How long a client that was told to restart has to hang up by itself. whatsmeow drops the order
/// if the close comes with it.
const TIME_TO_RESTART: Duration = Duration::from_secs(2);

type Sink = SplitSink<WebSocket, Message>;

pub async fn upgrade(State(shared): State<Arc<Shared>>, request: WebSocketUpgrade) -> Response {
    if shared.change(|world| world.turns_away(Hold::Connections)) {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    request.on_upgrade(async move |socket| {
        let outcome = converse(&shared, socket).await;
        shared.run(|_| outcome.context("a connection broke the protocol"));
    })
}

/// Runs a connection to its end. A client that merely goes away is no error.
async fn converse(shared: &Shared, socket: WebSocket) -> Result<()> {
    let (mut sink, stream) = socket.split();
    let mut frames = Frames { stream, decoder: FrameDecoder::new() };
    let Some(session) = handshake(shared, &mut sink, &mut frames).await? else { return Ok(()) };
    let (sender, outgoing) = unbounded_channel();
    shared.visits().payloads.push(session.payload.clone());
    let link = shared.change(|world| world.connect(sender, &session.client_key, &session.payload));
    let outcome = tokio::select! {
        outcome = read(shared, link, frames, &session.read) => outcome,
        outcome = write(sink, outgoing, &session.write) => outcome,
    };
    shared.change(|world| world.close(link));
    outcome
}

async fn handshake(
    shared: &Shared,
    sink: &mut Sink,
    frames: &mut Frames,
) -> Result<Option<Session>> {
    let Some(Ok(Message::Binary(first))) = frames.stream.next().await else { return Ok(None) };
    frames.decoder.feed(first.strip_prefix(&WA_CONN_HEADER).context("unknown connection header")?);
    let Some(hello) = frames.next().await else { return Ok(None) };
    let (reply, greeting) = shared.keys.greet(&hello)?;
    if sink.send(Message::binary(encode_frame(&reply, None)?)).await.is_err() {
        return Ok(None);
    }
    match greeting {
        Greeting::Done(session) => Ok(Some(*session)),
        Greeting::Pending(xx) => frames.next().await.map(|frame| xx.finish(&frame)).transpose(),
    }
}

async fn read(shared: &Shared, link: LinkId, mut frames: Frames, key: &NoiseCipher) -> Result<()> {
    let mut counter = 0;
    while let Some(mut frame) = frames.next().await {
        key.decrypt_in_place_with_counter(counter, &mut frame)?;
        counter += 1;
        let stanza = marshal::unmarshal_ref(&util::unpack(&frame)?)?.to_owned();
        shared.change(|world| world.handle(link, stanza));
    }
    Ok(())
}

async fn write(
    mut sink: Sink,
    mut outgoing: UnboundedReceiver<Outgoing>,
    key: &NoiseCipher,
) -> Result<()> {
    let (mut counter, mut burst) = (0, Vec::new());
    let mut restarts = false;
    while outgoing.recv_many(&mut burst, BURST).await > 0 {
        let (mut bytes, mut cut) = (Vec::new(), false);
        for item in burst.drain(..) {
            let Outgoing::Stanza(stanza) = item else {
                cut = true;
                break;
            };
            restarts = stanza.tag == "stream:error" && stanza.is("code", "515");
            let sealed = key.encrypt_with_counter(counter, &marshal::marshal(&stanza)?)?;
            counter += 1;
            append_frame_into(&sealed, None, &mut bytes)?;
        }
        let gone = !bytes.is_empty() && sink.send(Message::binary(bytes)).await.is_err();
        if cut || gone {
            return Ok(());
        }
    }
    if restarts {
        tokio::time::sleep(TIME_TO_RESTART).await;
    }
    // Dropping a socket with unread input resets it, which could lose what was just written.
    if sink.close().await.is_ok() {
        tokio::time::sleep(LINGER).await;
    }
    Ok(())
}

struct Frames {
    stream: SplitStream<WebSocket>,
    decoder: FrameDecoder,
}

impl Frames {
    async fn next(&mut self) -> Option<BytesMut> {
        loop {
            if let Some(frame) = self.decoder.decode_frame() {
                return Some(frame);
            }
            if let Message::Binary(bytes) = self.stream.next().await?.ok()? {
                self.decoder.feed(&bytes);
            }
        }
    }
}
