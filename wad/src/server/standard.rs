//! gRPC's standard services: health and reflection.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::LazyLock;

use tonic::Status;
use tonic::body::Body;
use tonic::codegen::{Service, http};
use tonic::service::Routes;
use tonic_reflection::server::{Builder, Error};
use wa_proto::{COMMANDS, DESCRIPTORS};

use super::upload;

const HEALTH: &str = "grpc.health.v1.Health";

/// Built on first use, since most daemons are never asked.
static ROUTES: LazyLock<Result<Routes, Error>> = LazyLock::new(|| {
    let (_, health) = tonic_health::server::health_reporter();
    // Python's clients know only the older version of reflection.
    Ok(Routes::new(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?))
});

pub fn serves(method: &str) -> bool {
    method.starts_with("/grpc.")
}

pub async fn call(request: http::Request<Body>) -> http::Response<Body> {
    match &*ROUTES {
        Ok(routes) => {
            routes.clone().call(request).await.unwrap_or_else(|never: Infallible| match never {})
        }
        Err(cause) => Status::from(wa_common::Error::bug(cause)).into_http(),
    }
}

/// Lists only the services that the daemon serves.
fn reflection() -> Builder<'static> {
    let methods = COMMANDS.iter().filter(|command| !command.local).map(|command| command.method);
    let services: BTreeSet<_> =
        methods.chain([upload::METHOD]).filter_map(|it| it.split('/').nth(1)).collect();
    let described = Builder::configure()
        .register_encoded_file_descriptor_set(DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
    services.into_iter().chain([HEALTH]).fold(described, Builder::with_service_name)
}
