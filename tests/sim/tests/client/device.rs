//! A real client with a seeded key store, behind synchronous methods.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use wa_sim::{ACCOUNT, Person, Sim, wa};
use whatsapp_rust::http::{HttpClient, HttpRequest, HttpResponse, UreqHttpClient};
use whatsapp_rust::proto_helpers::MessageExt;
use whatsapp_rust::store::SqliteStore;
use whatsapp_rust::store::persistence_manager::PersistenceManager;
use whatsapp_rust::transport::TokioWebSocketTransportFactory;
use whatsapp_rust::types::events::{Event, EventHandler, InboundMessage};
use whatsapp_rust::{Client, ClientBuilder, ErrorChainExt, Jid, TokioRuntime, async_trait};

/// The code with which the server refused a request.
#[track_caller]
pub fn refusal<T>(outcome: Result<T, impl std::error::Error + 'static>) -> u16 {
    outcome.err().expect("a refusal").server_rejection().expect("the server's code").code
}

/// Fails its test, when dropped, if the simulator saw a problem.
pub struct Device {
    pub sim: Arc<Sim>,
    pub client: Arc<Client>,
    events: Arc<Events>,
    runtime: Runtime,
    _folder: TempDir,
}

impl Device {
    /// A connected device that has taken all that a new one gets.
    pub fn ready() -> Self {
        let device = Self::linked(Sim::start());
        device.connect();
        device.sim.wait_delivered();
        device.history(2);
        device
    }

    pub fn linked(sim: Sim) -> Self {
        Self::linked_as(ACCOUNT, Arc::new(sim))
    }

    pub fn linked_as(owner: Person, sim: Arc<Sim>) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("keys.db");
        sim.seed_linked_store_as(owner, &path).unwrap();
        let events = Arc::new(Events::default());
        let client = runtime.block_on(build(&sim, path.to_str().unwrap())).unwrap();
        client.subscribe_handler(events.clone()).detach();
        Self { sim, client, events, runtime, _folder: folder }
    }

    pub fn dial(&self) {
        let client = Arc::clone(&self.client);
        self.runtime.spawn(async move { client.run().await });
    }

    pub fn connect(&self) {
        self.dial();
        self.wait("a connection", |event| matches!(event, Event::Connected(_)));
    }

    pub fn run<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    pub fn events(&self) -> Vec<Arc<Event>> {
        self.events.0.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn find<T>(&self, what: &str, find: impl Fn(&Event) -> Option<T>) -> T {
        self.sim.wait_for(what, |_| self.events().iter().find_map(|event| find(event)))
    }

    #[track_caller]
    pub fn wait(&self, what: &str, is_it: impl Fn(&Event) -> bool) {
        self.find(what, |event| is_it(event).then_some(()));
    }

    /// The message with this id, apart from a sender key that came with it.
    #[track_caller]
    pub fn message(&self, id: &str) -> InboundMessage {
        let is_it = |inbound: &&InboundMessage| {
            inbound.info.id == id && inbound.message.sender_key_distribution_message.is_unset()
        };
        self.find("a message", |event| event.messages().find(is_it).cloned())
    }

    #[track_caller]
    pub fn text_of(&self, id: &str) -> String {
        self.message(id).message.text_content().unwrap().to_owned()
    }

    #[track_caller]
    pub fn send(&self, to: Jid, text: &str) -> String {
        let message = wa::Message { conversation: Some(text.into()), ..Default::default() };
        self.run(self.client.send_message(to, message)).unwrap().message_id
    }

    /// The error in the server's ack of a message, if any.
    #[track_caller]
    pub fn ack(&self, id: &str) -> Option<String> {
        self.find("an ack", |event| match event {
            Event::ServerAck(ack) if ack.id == id => Some(ack.error.clone()),
            _ => None,
        })
    }

    #[track_caller]
    pub fn history(&self, chunks: usize) -> Vec<wa::HistorySync> {
        self.sim.wait_for("history", |_| {
            let chunk = |event: &Arc<Event>| match &**event {
                Event::HistorySync(chunk) => Some(chunk.clone()),
                _ => None,
            };
            let found: Vec<_> = self.events().iter().filter_map(chunk).collect();
            (found.len() >= chunks)
                .then(|| found.iter().map(|c| c.get().unwrap().clone()).collect())
        })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.sim.problems(), [""; 0]);
        }
    }
}

async fn build(sim: &Sim, path: &str) -> Result<Arc<Client>> {
    let store = PersistenceManager::new(Arc::new(SqliteStore::new(path).await?)).await?;
    let (client, tasks) = ClientBuilder::new()
        .with_runtime(TokioRuntime)
        .with_persistence_manager(Arc::new(store))
        .with_transport_factory(TokioWebSocketTransportFactory::new().with_url(sim.endpoint()))
        .with_http_client(Loopback(sim.url()))
        .with_version_override((2, 3000, 1))
        .with_wanted_pre_key_count(20)
        .build()
        .await?
        .into_parts();
    let worker = Arc::clone(&client);
    tokio::spawn(async move {
        while let Ok(task) = tasks.recv().await {
            worker.process_sync_task(task).await;
        }
    });
    Ok(client)
}

#[derive(Default)]
struct Events(Mutex<Vec<Arc<Event>>>);

impl EventHandler for Events {
    fn handle_event(&self, event: Arc<Event>) {
        self.0.lock().unwrap().push(event);
    }
}

/// Reaches the simulator at this URL, without TLS, and nothing else.
struct Loopback(String);

#[async_trait]
impl HttpClient for Loopback {
    async fn execute(&self, mut request: HttpRequest) -> Result<HttpResponse> {
        request.url = request.url.replacen("https:", "http:", 1);
        request.url.strip_prefix(&format!("{}/", self.0)).context("not the simulator")?;
        UreqHttpClient::new().execute(request).await
    }
}
