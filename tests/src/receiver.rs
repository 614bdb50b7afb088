//! A webhook's endpoint on loopback, which keeps what it is sent.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Receiver {
    address: SocketAddr,
    shared: Arc<Shared>,
}

/// One request, whatever the answer was.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub target: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Value,
    pub answer: Answer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Status(u16),
    /// With one more line in its head.
    With(u16, String),
    HangUp,
    /// The connection stays open, and nothing comes.
    Silence,
    /// Status 200, and a body without an end.
    Flood,
}

type Rule = Box<dyn FnMut(&Value) -> Answer + Send>;

struct Shared {
    rule: Mutex<Rule>,
    deliveries: Mutex<Vec<Delivery>>,
    arrived: Condvar,
}

impl Delivery {
    pub fn text(&self) -> String {
        self.body["data"]["message"]["text"].as_str().unwrap_or_default().to_owned()
    }
}

impl Receiver {
    /// It accepts everything, until it is told otherwise.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            rule: Mutex::new(Box::new(|_| Answer::Status(204))),
            deliveries: Mutex::default(),
            arrived: Condvar::new(),
        });
        let serving = Arc::clone(&shared);
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let shared = Arc::clone(&serving);
                thread::spawn(move || shared.converse(socket).ok());
            }
        });
        Self { address, shared }
    }

    pub fn url(&self) -> String {
        format!("http://{}/in", self.address)
    }

    pub fn answer(&self, answer: Answer) {
        self.answer_by(move |_| answer.clone());
    }

    /// The rule gets each request's body.
    pub fn answer_by(&self, rule: impl FnMut(&Value) -> Answer + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.shared.deliveries.lock().unwrap().clone()
    }

    /// The request with this number, counted from 0, once it has come.
    #[track_caller]
    pub fn wait_for(&self, number: usize) -> Delivery {
        let deliveries = self.shared.deliveries.lock().unwrap();
        let waited =
            self.shared.arrived.wait_timeout_while(deliveries, PATIENCE, |all| all.len() <= number);
        waited.unwrap().0.get(number).expect("a request to the endpoint").clone()
    }

    /// The texts that it has accepted, up to the first that is `last`.
    #[track_caller]
    pub fn accepted_until(&self, last: &str) -> Vec<String> {
        let mut texts = Vec::new();
        let mut number = 0;
        while texts.last().is_none_or(|text| text != last) {
            let delivery = self.wait_for(number);
            if matches!(delivery.answer, Answer::Status(200..=299) | Answer::Flood) {
                texts.push(delivery.text());
            }
            number += 1;
        }
        texts
    }
}

impl Shared {
    fn converse(&self, mut socket: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(socket.try_clone()?);
        while let Some((target, headers)) = read_head(&mut reader)? {
            let length = headers.get("content-length").map_or(0, |it| it.parse().unwrap());
            let mut body = vec![0; length];
            reader.read_exact(&mut body)?;
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let answer = self.rule.lock().unwrap()(&body);
            let delivery = Delivery { target, headers, body, answer: answer.clone() };
            self.deliveries.lock().unwrap().push(delivery);
            self.arrived.notify_all();
            let (status, line) = match answer {
                Answer::Status(status) => (status, "Server: test".to_owned()),
                Answer::With(status, line) => (status, line),
                Answer::HangUp => break,
                Answer::Silence => continue,
                Answer::Flood => {
                    socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                    return io::copy(&mut io::repeat(b'x'), &mut socket).map(drop);
                }
            };
            let head = format!("HTTP/1.1 {status} Any\r\n{line}\r\nContent-Length: 0\r\n\r\n");
            socket.write_all(head.as_bytes())?;
        }
        Ok(())
    }
}

fn read_head(reader: &mut impl BufRead) -> io::Result<Option<(String, HashMap<String, String>)>> {
    let mut lines = reader.lines();
    let Some(first) = lines.next().transpose()? else { return Ok(None) };
    let target = first.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut headers = HashMap::new();
    while let Some((name, value)) = lines.next().transpose()?.unwrap_or_default().split_once(": ") {
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    Ok(Some((target, headers)))
}
