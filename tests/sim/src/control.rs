//! The HTTP API through which the `wa-sim` command steers a running simulator.

mod file;
mod transcript;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use base64::prelude::*;
pub(crate) use file::upload;
pub use file::{Attachment, Form, UPLOAD_PATH};
use serde::{Deserialize, Serialize};
use serde_json::json;
pub use transcript::Mark;
use whatsapp_rust::waproto::codec;

use crate::world::{Shared, World};
use crate::{
    ACCOUNT, Addressing, Chat, Fault, GroupChange, Hold, Page, Person, Post, Receipt, Received,
    Stanza,
};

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
        file: Option<Attachment>,
    },
    /// Delivers any message, given as a protobuf in base64. One line: its id.
    Post {
        from: String,
        message: String,
    },
    /// Serves a web page. One line: its address.
    HostPage {
        html: String,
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
    /// One line: where the record ends, for a later `Transcript`.
    Mark,
    /// One line: all that devices have sent since, whole and decrypted.
    Transcript(Mark),
    Status,
    Problems,
    RootKey,
    Fault(Fault),
    Hold(Hold),
    Release(Hold),
    Windows(Windows),
    /// Makes a group with `creator` as its admin. One line: its `id` and `link`.
    CreateGroup {
        creator: String,
        subject: String,
        members: Vec<String>,
    },
    AskToJoin {
        person: String,
        group: String,
    },
    /// One line: its `id` and `link`.
    CreateChannel {
        owner: String,
        name: String,
    },
    /// The media host stops serving every file that the account's phone has so far.
    ExpireFiles,
    /// Gives the account a privacy token.
    GrantToken {
        from: String,
    },
    Scan {
        text: String,
        account: String,
    },
    Passkey {
        text: String,
        account: String,
    },
    EnterCode {
        code: String,
    },
}

/// A backlog that comes only in the portions that a device asks for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, clap::Args)]
pub struct Windows {
    /// Announce at most this many stanzas, however many wait.
    #[arg(long, value_name = "N")]
    pub announce: Option<usize>,
    /// Drop the link once, when the device asks for its second window.
    #[arg(long)]
    pub cut: bool,
}

pub(crate) async fn serve(
    State(shared): State<Arc<Shared>>,
    Json(request): Json<Request>,
) -> Result<String, (StatusCode, String)> {
    let outcome = tokio::task::spawn_blocking(move || perform(&shared, request)).await;
    match outcome.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(lines) => Ok(lines.into_iter().map(|line| line + "\n").collect()),
        Err(error) => Err((StatusCode::BAD_REQUEST, format!("{error:#}"))),
    }
}

fn perform(shared: &Shared, request: Request) -> Result<Vec<String>> {
    // Outside the world's lock, since a large file takes a while.
    let hosted = match &request {
        Request::Say { file: Some(file), .. } => Some(file.host(&shared.shelf)?),
        _ => None,
    };
    shared.change(|world| change(world, shared.keys.root_key(), request, hosted))
}

fn change(
    world: &mut World,
    root_key: &[u8],
    request: Request,
    hosted: Option<file::Hosted>,
) -> Result<Vec<String>> {
    match request {
        Request::Say { from, chat, addressing, reply_to, texts, .. } => {
            let from = world.directory.find(&from)?;
            let chat = chat.map_or(Ok(from.into()), |chat| find_chat(world, from, &chat))?;
            let quoted = reply_to.map(|id| find_sent(world, &id)).transpose()?;
            let write = |text: &str| match &quoted {
                Some(quoted) => quoted.reply(from, text).addressed(addressing),
                None => Post::text(from, text).in_chat(chat).addressed(addressing),
            };
            let mut ids = Vec::new();
            if let Some(hosted) = hosted {
                ids.push(hosted.deliver(world, write(""))?);
            }
            for text in texts {
                let post = write(&text);
                ids.push(post.id.clone());
                world.deliver(post)?;
            }
            return Ok(ids);
        }
        Request::Post { from, message } => {
            let message = codec::message_decode(&BASE64_STANDARD.decode(message)?)?;
            let post = Post::new(world.directory.find(&from)?, message);
            let id = post.id.clone();
            world.deliver(post)?;
            return Ok(vec![id]);
        }
        Request::HostPage { html } => {
            let name = world.pages.len().to_string();
            let url = format!("http://{}/pages/{name}", world.media.shelf.host);
            world.pages.insert(name, Page::Content { media_type: "text/html", body: html.into() });
            return Ok(vec![url]);
        }
        Request::React { from, id, emoji } => {
            world.deliver(find_sent(world, &id)?.reaction(world.directory.find(&from)?, &emoji))?;
        }
        Request::Received => return json_lines(&world.log.received),
        Request::Wire => {
            let wire = world.log.wire.iter();
            return json_lines(wire.map(|(from, node)| Stanza::new(*from, Arc::clone(node))));
        }
        Request::Mark => return json_lines([Mark::end_of(world)]),
        Request::Transcript(mark) => return json_lines([transcript::since(world, mark)]),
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
        Request::Windows(windows) => world.send_backlogs_in(windows)?,
        Request::CreateGroup { creator, subject, members } => {
            let members = members.iter().map(|member| world.directory.find(member));
            let members = members.collect::<Result<Vec<_>>>()?;
            let id = world.create_group(world.directory.find(&creator)?, &subject, &members)?;
            return json_lines([
                json!({ "id": Chat::from(id).id(), "link": world.group(id)?.link() }),
            ]);
        }
        Request::AskToJoin { person, group } => {
            let id =
                world.find_group(&group).with_context(|| format!("there is no group {group:?}"))?;
            world.change_group(id, world.directory.find(&person)?, GroupChange::AskToJoin)?;
        }
        Request::CreateChannel { owner, name } => {
            let channel = world.create_channel(world.directory.find(&owner)?, &name);
            return json_lines([json!({ "id": channel.chat.id(), "link": channel.link() })]);
        }
        Request::ExpireFiles => {
            for message in world.media.on_phone.clone() {
                world.media.expire(&message, 410)?;
            }
        }
        Request::GrantToken { from } => {
            world.grant_token(world.directory.find(&from)?, &rand::random::<[u8; 11]>())?;
        }
        Request::Scan { text, account } => world.scan(world.directory.find(&account)?, &text)?,
        Request::Passkey { text, account } => {
            return Ok(vec![crate::passkey::assertion(world.directory.find(&account)?, &text)?]);
        }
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
