//! The daemon's life: one instance per state folder, gRPC on a private socket, a clean stop.

pub mod parent;
mod route;
mod socket;
mod standard;
mod systemd;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use wa_common::{Error, Paths, Result};
use wad_profile::{Daemon, Hooks};

use crate::pipeline;

/// How long a stop waits for requests to end. They have been told to.
const DRAIN: Duration = Duration::from_secs(5);

/// Serves until a signal or `daemon stop`.
pub async fn serve(paths: Paths) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::bug)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::bug)?;
    let _instance = socket::lock_instance(&paths).await?;
    let (listener, socket_file) = match systemd::activated_socket(&paths)? {
        Some(listener) => (listener, None),
        None => socket::bind(&paths).map(|(listener, file)| (listener, Some(file)))?,
    };
    let daemon = Daemon::new(
        paths,
        Hooks { run: pipeline::run, start_workers: wad_commands::start_workers },
    );
    tracing::info!(version = wa_common::VERSION, pid = std::process::id(), "wad started");

    let opening = Arc::clone(&daemon);
    daemon.tasks.spawn_blocking(move || opening.open_all());
    let server = tokio::spawn(tonic::transport::Server::builder().serve_with_incoming_shutdown(
        route::Route::new(Arc::clone(&daemon)),
        socket::own_connections(listener),
        daemon.stopping.clone().cancelled_owned(),
    ));
    systemd::ready();
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = daemon.stopping.cancelled() => {}
    }

    systemd::stopping();
    daemon.stopping.cancel();
    drop(socket_file);
    daemon.tasks.close();
    if tokio::time::timeout(DRAIN, daemon.tasks.wait()).await.is_err() {
        tracing::warn!("some requests did not end in time");
    }
    // A client that has stopped reading must not keep the daemon alive.
    let last_answers = tokio::time::timeout(Duration::from_millis(500), server);
    let (_delivered, ()) = tokio::join!(last_answers, daemon.close());
    tracing::info!("wad stopped");
    Ok(())
}
