//! Keeps a request to the public internet. Each connection, also after a redirect, goes to the very
//! addresses that were checked, so a name cannot answer differently the second time.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

#[derive(Debug)]
pub struct PublicResolver {
    /// The host and port of the simulator that the profile is connected to, which serves pages too.
    pub simulator: Option<String>,
}

#[derive(Debug)]
pub struct PrivateAddress;

impl fmt::Display for PrivateAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a private address")
    }
}

impl std::error::Error for PrivateAddress {}

impl Resolver for PublicResolver {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        let is_simulator =
            uri.authority().is_some_and(|it| Some(it.as_str()) == self.simulator.as_deref());
        if is_simulator || addresses.iter().all(|address| is_public(address.ip())) {
            return Ok(addresses);
        }
        Err(ureq::Error::Other(Box::new(PrivateAddress)))
    }
}

/// By IANA's registries of addresses with a special purpose.
fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = match address.octets() {
        // This network; shared by a carrier; the IETF's own; for benchmarks; multicast and reserved.
        [0, ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..] => {
            true
        }
        _ => address.is_documentation(),
    };
    !(is_special || address.is_private() || address.is_loopback() || address.is_link_local())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // A network without IPv4 reaches such an address through NAT64.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
            is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32))
        }
        // The IETF's own, with Teredo; for documentation; 6to4.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] | [0x2002, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Python's `ipaddress` agrees on each, but that it takes multicast and NAT64 for global.
    #[test]
    fn only_the_internet_is_public() {
        let private = "0.0.0.0 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.2 169.254.0.1 172.16.0.1 \
                       172.31.255.255 192.0.0.1 192.0.2.1 192.168.1.1 198.19.0.1 203.0.113.1 224.0.0.1 \
                       255.255.255.255 :: ::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2001::1 2001:db8::1 \
                       fc00::1 fd00::1 fe80::1 ff02::1";
        let public = "1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.1 198.20.0.1 223.255.255.255 \
                      64:ff9b::101:101 2001:4860::1 2a00::1";
        for (addresses, verdict) in [(private, false), (public, true)] {
            for address in addresses.split(' ') {
                assert_eq!(is_public(address.parse().unwrap()), verdict, "{address}");
            }
        }
    }
}
