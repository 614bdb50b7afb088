//! Builds one whatsapp-rust client, with the defaults that would lose data put right.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use wa_common::settings::{Endpoint, Server};
use wa_common::{Error, Reason, Result};
use whatsapp_rust::wacore::noise::HandshakeUtils;
use whatsapp_rust::wacore::types::events::Subscription;
use whatsapp_rust::waproto::buffa::{Message, MessageField};
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::{CacheConfig, Client, ClientBuilder, RawNodeLease, TokioRuntime};

use super::dial::{Dialer, KeyGuard};
use super::http::Fenced;
use super::keys::Keys;
use super::link::{HostedPairing, LinkEvent};
use super::listener::{Listener, Signal};
use super::secrets::Secrets;
use super::{Shared, backlog, history, redelivery, upkeep};

/// A peer's phone can be off for this long, and then ask for a message again.
const KEEP_SENT_FOR: Duration = Duration::from_secs(14 * 24 * 3600);

/// A client with all that must live exactly as long as it does.
pub struct Running {
    pub client: Arc<Client>,
    pub listener: Arc<Listener>,
    pub signals: mpsc::UnboundedReceiver<Signal>,
    tasks: JoinSet<()>,
    _events: ([Subscription; 2], RawNodeLease),
}

impl Running {
    pub async fn build(shared: &Arc<Shared>, keys: &Keys, endpoint: &Endpoint) -> Result<Self> {
        if endpoint.server == Server::WhatsApp && !verifies_certificates() {
            let message = "This wad was built without the check of the server's certificate, so it \
                           connects only to a loopback endpoint. Install a normal build.";
            return Err(Error::new(Reason::ConfigInvalid, message));
        }
        let (signal, signals) = mpsc::unbounded_channel();
        let (drain, drains) = mpsc::unbounded_channel();
        let listener = Listener::new(Arc::clone(shared), keys.clone(), signal.clone(), drain);
        let listener = Arc::new(listener);
        let guard = KeyGuard {
            keys: Arc::clone(&keys.store),
            unwritten_sends: shared.unwritten_sends.clone(),
            client: Arc::default(),
        };
        let dialer = Dialer { endpoint: endpoint.clone(), signal, guard: guard.clone() };
        let secrets = Secrets(Arc::clone(&shared.wiring.archive));
        let built = ClientBuilder::new()
            .with_runtime(TokioRuntime)
            .with_persistence_manager(Arc::clone(&keys.device))
            .with_transport_factory(dialer)
            .with_http_client(Fenced::new(endpoint.clone(), Arc::clone(&keys.device))?)
            .with_cache_config(CacheConfig {
                sent_message_ttl_secs: KEEP_SENT_FOR.as_secs(),
                // The archive keeps these.
                seed_msg_secrets_from_history: false,
                original_message_resolver: Some(Arc::new(secrets)),
                ..CacheConfig::default()
            })
            .with_inbound_durability_hook_arc(listener.clone())
            .with_background_saver_interval(Duration::from_secs(5))
            .build()
            .await;
        let built =
            built.map_err(|cause| keys.store.failure().unwrap_or_else(|| Error::bug(cause)));
        let (client, sync_tasks) = built?.into_parts();
        guard.client.get_or_init(|| Arc::downgrade(&client));
        let hosted = Arc::new(HostedPairing::new(&client, Arc::clone(&listener)));
        let handlers =
            [client.subscribe_handler(listener.clone()), client.subscribe_handler(hosted)];
        let events = (handlers, client.acquire_raw_node_forwarding());
        let mut tasks = JoinSet::new();
        tasks.spawn(history::take_pointers(
            Arc::clone(&client),
            Arc::clone(&listener),
            sync_tasks,
            drains,
        ));
        tasks.spawn(redelivery::ask_for_missed(Arc::clone(&client), Arc::clone(&listener)));
        tasks.spawn(upkeep::stay_unavailable(Arc::clone(&client)));
        tasks.spawn(backlog::ask_to_the_end(Arc::clone(&client), Arc::clone(&keys.store)));
        Ok(Self { client, listener, signals, tasks, _events: events })
    }

    pub fn dial(&mut self) {
        let client = Arc::clone(&self.client);
        let listener = Arc::clone(&self.listener);
        self.tasks.spawn(async move {
            client.run().await;
            listener.signal(Signal::GaveUp);
        });
    }

    /// Runs a step of a link beside the connection's worker, which hears of it only if it fails.
    pub fn spawn_link_step(&mut self, step: impl Future<Output = Result<()>> + Send + 'static) {
        let listener = Arc::clone(&self.listener);
        self.tasks.spawn(async move {
            if let Err(error) = step.await {
                listener.signal(Signal::Link(LinkEvent::Failed(error)));
            }
        });
    }

    /// Lets the engine store and acknowledge what it holds, then ends its tasks.
    pub async fn stop(mut self) {
        let requests = &self.listener.pointer_requests;
        requests.close();
        // One that fails says so itself.
        tokio::time::timeout(Duration::from_secs(2), requests.wait()).await.ok();
        if tokio::time::timeout(Duration::from_secs(12), self.client.disconnect()).await.is_err() {
            tracing::warn!("the connection did not close in time");
        }
        self.listener.close();
        self.tasks.shutdown().await;
        self.listener.keys.store.redeliveries.clear();
    }
}

/// Cargo can switch the check off from anywhere in the build, so the only proof is to try it on a
/// chain that nobody signed.
pub fn verifies_certificates() -> bool {
    use wa::cert_chain::NoiseCertificate;
    use wa::cert_chain::noise_certificate::Details;
    let key = [7; 32];
    let unsigned = |serial: u32| {
        let details = Details {
            serial: Some(serial),
            issuer_serial: Some(serial - 1),
            key: Some(key.to_vec()),
            not_before: Some(0),
            not_after: Some(u32::MAX.into()),
        };
        let details = Some(details.encode_to_vec());
        let signature = Some(vec![0; 64]);
        MessageField::some(NoiseCertificate { details, signature })
    };
    let chain = wa::CertChain { intermediate: unsigned(1), leaf: unsigned(2) };
    HandshakeUtils::verify_server_cert(&chain.encode_to_vec(), &key).is_err()
}
