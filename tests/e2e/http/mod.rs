//! The gateway, and what its tests share.

mod access;
mod commands;
mod events;
mod files;
mod limits;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;
use ureq::http::{HeaderMap, Request, Response, request};
use ureq::{Agent, Body};
use wa_tests::{Bed, PROFILE, Running};

use crate::grants::Holder;

const EVERYTHING: [&str; 2] = ["--read-all", "--write-all"];
const PATIENCE: Duration = Duration::from_secs(120);

/// A running `wa http`, and the token of one grant.
struct Gateway {
    url: String,
    token: String,
    process: Running,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Gateway {
    fn start(bed: &Bed, terms: &[&str]) -> Self {
        let token = Holder::new(bed, "remote", terms).token;
        let process = bed.spawn(&["http", "--listen", "127.0.0.1:0", "--host", "wa.example.org"]);
        Self { url: process.line()["url"].as_str().unwrap().to_owned(), token, process }
    }

    /// A path without a slash in front is one of the profile's.
    fn without_token(&self, method: &str, path: &str) -> request::Builder {
        let prefix = if path.starts_with('/') { String::new() } else { format!("/v1/{PROFILE}/") };
        Request::builder().method(method).uri(format!("{}{prefix}{path}", self.url))
    }

    fn request(&self, method: &str, path: &str) -> request::Builder {
        self.without_token(method, path).header("Authorization", format!("Bearer {}", self.token))
    }

    fn get(&self, path: &str) -> Reply {
        send(self.request("GET", path), "")
    }

    fn post(&self, path: &str, arguments: &Value) -> Reply {
        send_json(self.request("POST", path), arguments)
    }

    /// For what no HTTP library would send.
    fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    /// Sends the head of a POST, and leaves the body to the caller.
    fn begin_post(&self, path: &str, content_type: &str, length: u64) -> TcpStream {
        let mut socket = self.connect();
        let head = format!(
            "POST /v1/{PROFILE}/{path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
             Authorization: Bearer {}\r\nContent-Type: {content_type}\r\n\
             Content-Length: {length}\r\n\r\n",
            self.token
        );
        socket.write_all(head.as_bytes()).unwrap();
        socket
    }
}

fn open(request: request::Builder, body: &[u8]) -> Response<Body> {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = Agent::from(config.timeout_global(Some(PATIENCE)).build());
    let response = match body {
        [] => agent.run(request.body(()).unwrap()),
        bytes => agent.run(request.body(bytes).unwrap()),
    };
    response.unwrap()
}

fn send(request: request::Builder, body: impl AsRef<[u8]>) -> Reply {
    let (head, body) = open(request, body.as_ref()).into_parts();
    let mut bytes = Vec::new();
    body.into_reader().read_to_end(&mut bytes).unwrap();
    Reply { status: head.status.as_u16(), headers: head.headers, body: bytes }
}

fn send_json(request: request::Builder, arguments: &Value) -> Reply {
    send(request.header("Content-Type", "application/json"), arguments.to_string())
}

/// All that comes until the gateway closes the connection.
fn rest_of(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

impl Reply {
    #[track_caller]
    fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(&self.body));
        assert_eq!(self.header("content-type"), Some("application/json"));
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    fn item(&self) -> Value {
        self.json(200)["item"].take()
    }

    #[track_caller]
    fn fails(&self, status: u16, reason: &str) -> Value {
        let error = self.json(status)["error"].take();
        assert_eq!(error["reason"], reason, "{error:#}");
        error
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}
