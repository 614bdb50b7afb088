//! Opens a TCP connection through a proxy, which also resolves the target's name.

use anyhow::{Result, anyhow};
use async_http_proxy::{HttpError, http_connect_tokio, http_connect_tokio_with_basic_auth};
use tokio::net::TcpStream;
use tokio_socks::Error as SocksError;
use tokio_socks::tcp::Socks5Stream;
use wa_common::settings::proxy::{Login, Protocol, Proxy};

/// An error says in words what went wrong, and has no further cause.
pub async fn open(proxy: &Proxy, host: &str, port: u16) -> Result<TcpStream> {
    let socket = TcpStream::connect(format!("{}:{}", proxy.host, proxy.port)).await;
    let socket = socket.map_err(|cause| anyhow!("the proxy does not answer: {cause}"))?;
    let login = proxy.login.as_ref();
    match proxy.protocol {
        Protocol::Http => connect(socket, login, host, port).await,
        Protocol::Socks5 => socks5(socket, login, host, port).await,
    }
}

async fn connect(
    mut socket: TcpStream,
    login: Option<&Login>,
    host: &str,
    port: u16,
) -> Result<TcpStream> {
    let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
    let opened = match login {
        Some(Login { user, password }) => {
            http_connect_tokio_with_basic_auth(&mut socket, &host, port, user, password).await
        }
        None => http_connect_tokio(&mut socket, &host, port).await,
    };
    match opened {
        Ok(()) => Ok(socket),
        // tinyproxy answers a wrong password with 401.
        Err(HttpError::HttpCode200(401 | 407)) => Err(login_refused(login)),
        Err(HttpError::HttpCode200(status)) => {
            Err(anyhow!("the proxy does not connect to {host}:{port}: status {status}"))
        }
        // Its words stay out, since they may repeat the request with the password.
        Err(_) => Err(anyhow!("its answer is not that of an HTTP proxy")),
    }
}

async fn socks5(
    socket: TcpStream,
    login: Option<&Login>,
    host: &str,
    port: u16,
) -> Result<TcpStream> {
    let opened = match login {
        Some(Login { user, password }) => {
            Socks5Stream::connect_with_password_and_socket(socket, (host, port), user, password)
                .await
        }
        None => Socks5Stream::connect_with_socket(socket, (host, port)).await,
    };
    match opened {
        Ok(stream) => Ok(stream.into_inner()),
        Err(
            SocksError::PasswordAuthFailure(_)
            | SocksError::NoAcceptableAuthMethods
            | SocksError::AuthorizationRequired,
        ) => Err(login_refused(login)),
        Err(SocksError::Io(_) | SocksError::InvalidResponseVersion) => {
            Err(anyhow!("its answer is not that of a SOCKS5 proxy"))
        }
        Err(cause) => Err(anyhow!("the proxy does not connect to {host}:{port}: {cause}")),
    }
}

fn login_refused(login: Option<&Login>) -> anyhow::Error {
    match login {
        Some(_) => anyhow!("the proxy refused the user name and password of the setting `proxy`"),
        None => anyhow!("the proxy wants a user name and password in the setting `proxy`"),
    }
}
