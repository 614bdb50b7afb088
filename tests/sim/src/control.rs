//! The HTTP API through which the `wa-sim` command steers a running simulator.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::world::{Shared, World};
use crate::{ACCOUNT, Addressing, Chat, Fault, Hold, Person, Post, Receipt, Received, Stanza};

pub const PATH: &str = "/control";

/// The JSON body of a POST to [`PATH`]. The answer is the lines to print, or status 400 and why.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Say {
        from: String,
        chat: Option<String>,
        addressing: Addressing,
        reply_to: Option<String>,
        texts: Vec<String>,
    },
    React {
        from: String,
        id: String,
        emoji: String,
    },
    Read {
        id: String,
    },
    Received,
    Wire,
    Status,
    Problems,
    RootKey,
    Fault(Fault),
    Hold(Hold),
    Release(Hold),
    Scan {
        text: String,
        account: String,
    },
    EnterCode {
        code: String,
    },
}

pub(crate) async fn serve(
    State(shared): State<Arc<Shared>>,
    Json(request): Json<Request>,
) -> Result<String, (StatusCode, String)> {
    match shared.change(|world| perform(world, shared.keys.root_key(), request)) {
        Ok(lines) => Ok(lines.into_iter().map(|line| line + "\n").collect()),
        Err(error) => Err((StatusCode::BAD_REQUEST, format!("{error:#}"))),
    }
}

fn perform(world: &mut World, root_key: &[u8], request: Request) -> Result<Vec<String>> {
    match request {
        Request::Say { from, chat, addressing, reply_to, texts } => {
            let from = world.directory.find(&from)?;
            let chat = chat.map_or(Ok(from.into()), |chat| find_chat(world, from, &chat))?;
            let quoted = reply_to.map(|id| find_sent(world, &id)).transpose()?;
            let say = |text: String| {
                let post = match &quoted {
                    Some(quoted) => quoted.reply(from, &text),
                    None => Post::text(from, text).in_chat(chat),
                };
                let post = post.addressed(addressing);
                let id = post.id.clone();
                world.deliver(post).map(|()| id)
            };
            return texts.into_iter().map(say).collect();
        }
        Request::React { from, id, emoji } => {
            world.deliver(find_sent(world, &id)?.reaction(world.directory.find(&from)?, &emoji))?;
        }
        Request::Received => return json_lines(&world.log.received),
        Request::Wire => {
            let wire = world.log.wire.iter();
            return json_lines(wire.map(|(from, node)| Stanza::new(*from, Arc::clone(node))));
        }
        Request::Status => return json_lines([world.status()]),
        Request::Problems => return Ok(world.log.problems.clone()),
        Request::RootKey => return Ok(vec![hex::encode(root_key)]),
        Request::Read { id } => {
            let copies = world.log.received.iter().filter(|copy| copy.id == id);
            let routes: Vec<_> = copies.map(|copy| copy.route.clone()).collect();
            ensure!(!routes.is_empty(), "nobody received {id:?}; `wa-sim received` lists the ids");
            routes.iter().try_for_each(|route| world.send_receipt(&id, route, Receipt::Read))?;
        }
        Request::Fault(fault) => world.fault(fault),
        Request::Hold(hold) => world.hold(hold),
        Request::Release(hold) => world.release(hold),
        Request::Scan { text, account } => world.scan(world.directory.find(&account)?, &text)?,
        Request::EnterCode { code } => world.enter_code(&code)?,
    }
    Ok(Vec::new())
}

fn find_sent(world: &World, id: &str) -> Result<Post> {
    let mut copies = world.log.received.iter().chain(&world.log.own_copies);
    let sent = copies.find(|copy| copy.id == id).map(Received::post);
    sent.with_context(|| format!("no linked device sent {id:?}"))
}

fn find_chat(world: &World, from: Person, text: &str) -> Result<Chat> {
    if let Some(group) = world.find_group(text) {
        ensure!(world.members(group).contains(&from), "{} is not in {text:?}", from.name);
        Ok(group.into())
    } else if from == ACCOUNT {
        world.directory.find(text).map(Chat::from)
    } else {
        bail!("there is no group {text:?}; give a subject, such as \"Book club\", or an id")
    }
}

fn json_lines(items: impl IntoIterator<Item = impl Serialize>) -> Result<Vec<String>> {
    items.into_iter().map(|item| Ok(serde_json::to_string(&item)?)).collect()
}
