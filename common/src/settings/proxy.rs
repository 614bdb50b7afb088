//! The `proxy` setting, and keeping its password out of all output.

use std::fmt;
use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use wa_proto::table::Arguments;
use wa_proto::{Command, rpc};

/// SOCKS5 gives a user name and a password one byte each for their length.
const MAX_LOGIN_BYTES: usize = 255;

/// Neither `Display` nor `Debug` shows the password.
#[derive(Clone, PartialEq, Eq)]
pub struct Proxy {
    pub protocol: Protocol,
    /// A name or an address; one of IPv6 in brackets.
    pub host: String,
    pub port: u16,
    pub login: Option<Login>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// HTTP's CONNECT.
    Http,
    Socks5,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: String,
}

impl Proxy {
    /// The value with which a profile does without the proxy of `[defaults]`.
    pub const NONE: &str = "none";

    /// An error says what is wrong, to follow the key's name. It quotes nothing of `url`.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        const FORM: &str = "takes \"http://HOST:PORT\" or \"socks5://HOST:PORT\", with \
                            USER:PASSWORD@ before the host if need be, or \"none\"";
        let (scheme, rest) = url.split_once("://").ok_or(FORM)?;
        let protocol = match scheme.to_ascii_lowercase().as_str() {
            "http" => Protocol::Http,
            "socks5" | "socks5h" => Protocol::Socks5,
            _ => return Err(FORM),
        };
        let (login, address) = match rest.rsplit_once('@') {
            Some((login, address)) => (Some(Login::parse(login)?), address),
            None => (None, rest),
        };
        let (host, port) = address.trim_end_matches('/').rsplit_once(':').ok_or(FORM)?;
        let port = match port.parse() {
            Ok(port @ 1..) if is_host(host) => port,
            _ => return Err(FORM),
        };
        Ok(Self { protocol, host: host.to_owned(), port, login })
    }
}

fn is_host(text: &str) -> bool {
    match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
            (1..=253).contains(&text.len()) && text.chars().all(is_allowed)
        }
    }
}

impl Login {
    fn parse(text: &str) -> Result<Self, &'static str> {
        const FORM: &str = "takes USER:PASSWORD before the @, each of 1 to 255 bytes, with %25 \
                            for a percent sign";
        let decode = |part| match percent_decode_str(part).decode_utf8() {
            Ok(text) if (1..=MAX_LOGIN_BYTES).contains(&text.len()) => Ok(text.into_owned()),
            _ => Err(FORM),
        };
        let (user, password) = text.split_once(':').ok_or(FORM)?;
        Ok(Self { user: decode(user)?, password: decode(password)? })
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.protocol {
            Protocol::Http => "http://",
            Protocol::Socks5 => "socks5://",
        })?;
        if let Some(login) = &self.login {
            write!(f, "{}:***@", login.user.escape_debug())?;
        }
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A text that may be a proxy's address or a piece of one, however mistyped, in a form to show. A
/// password comes after a colon and before an `@`.
pub fn without_password(text: &str) -> String {
    if let Ok(proxy) = Proxy::parse(text) {
        proxy.to_string()
    } else if let Some((start, _)) = text.split_once(':') {
        format!("{}:…", without_password(start))
    } else if let Some((_, end)) = text.rsplit_once('@') {
        format!("…@{end}")
    } else {
        text.to_owned()
    }
}

/// Makes the arguments of a `config` command fit to show.
pub fn hide_passwords(command: &Command, arguments: &mut Arguments) {
    if !command.is_beside(rpc::ConfigSet) {
        return;
    }
    let is_proxy = arguments.get("key").is_some_and(|key| key == "proxy");
    for value in arguments.values_mut() {
        if let Value::String(text) = value
            && (is_proxy || text.contains('@'))
        {
            *text = without_password(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_address_needs_a_known_scheme_a_host_and_a_port() {
        for (url, shown) in [
            ("http://proxy.example:3128/", "http://proxy.example:3128"),
            ("SOCKS5H://[::1]:1080", "socks5://[::1]:1080"),
            ("http://me:p@ss:/#@10.0.0.1:80", "http://me:***@10.0.0.1:80"),
        ] {
            assert_eq!(Proxy::parse(url).unwrap().to_string(), shown);
        }
        let wrong =
            ["", "h:1", "https://h:1", "http://h", "http://h:0", "http://:1", "http://::1:1"];
        for url in wrong.into_iter().chain(["http://h:1/x", "http://me@h:1", "http://me:@h:1"]) {
            assert!(Proxy::parse(url).is_err(), "{url}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_login_can_be_written(user in "\\PC{1,20}", password in "\\PC{1,20}") {
            let encoded = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
            let url = format!("socks5://{}:{}@h:1", encoded(&user), encoded(&password));
            let login = Proxy::parse(&url).unwrap().login.unwrap();
            prop_assert_eq!((login.user, login.password), (user, password));
        }

        #[test]
        fn no_mistake_shows_the_password(
            start in r#"(proxy ?[:=]? ?"?)?(http|socks5|ftp)?(://|:/|//)?"#,
            password in "[ -~]{0,4}SECRET[ -~]{0,4}",
            end in r#"@(h|\[::1\])?(:1|:x)?/?"?"#,
        ) {
            let text = format!("{start}me:{password}{end}");
            let shown = format!("{} {:?}", without_password(&text), Proxy::parse(&text));
            prop_assert!(!shown.contains("SECRET"), "{}", shown);
        }
    }
}
