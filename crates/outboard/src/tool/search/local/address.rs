//! Looks a host up once, and decides whether its addresses may be connected to.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use futures_util::future::BoxFuture;
use ipnet::IpNet;
use url::{Host, Url};

use super::{refused, unavailable};
use crate::error::Result;

/// This machine and private networks.
static PRIVATE: LazyLock<Vec<IpNet>> =
    LazyLock::new(|| networks("10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.168.0.0/16 ::1/128 fc00::/7"));

/// Link-local and reserved ranges, and then the metadata services of clouds that lie outside them: those of Azure,
/// Alibaba, AWS (two), Google and Scaleway.
static NEVER: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    networks(
        "0.0.0.0/8 169.254.0.0/16 192.0.0.0/24 192.0.2.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
         ::/128 64:ff9b:1::/48 100::/64 2001::/32 2001:db8::/32 fe80::/9 ff00::/8 \
         168.63.129.16/32 100.100.100.200/32 fd00:ec2::254/128 fd00:ec2::23/128 fd20:ce::254/128 fd00:42::42/128",
    )
});

type Resolver = dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync;

pub(super) struct Network {
    pub(super) resolve: Box<Resolver>,
    pub(super) is_allowed: fn(IpAddr) -> bool,
}

impl Network {
    pub(super) fn system(allows_private: bool) -> Self {
        let resolve = |name: String| -> BoxFuture<'static, _> {
            Box::pin(async move { Ok(tokio::net::lookup_host((name, 0)).await?.map(|found| found.ip()).collect()) })
        };
        Self { resolve: Box::new(resolve), is_allowed: if allows_private { is_public_or_private } else { is_public } }
    }

    /// Fails if any address of the URL's host is blocked. Connect to these: a second look-up may give others.
    pub(super) async fn addresses(&self, url: &Url) -> Result<Vec<IpAddr>> {
        let addresses = match url.host() {
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            Some(Host::Domain(name)) => (self.resolve)(name.into()).await.unwrap_or_default(),
            None => Vec::new(),
        };
        match addresses.iter().all(|address| (self.is_allowed)(*address)) {
            true if addresses.is_empty() => Err(unavailable("the page's host was not found")),
            true => Ok(addresses),
            false => Err(refused("the URL leads to a private or reserved address")),
        }
    }
}

fn is_public(address: IpAddr) -> bool {
    is_public_or_private(address) && !is_in(&PRIVATE, address)
}

fn is_public_or_private(address: IpAddr) -> bool {
    !is_in(&NEVER, address)
}

fn is_in(networks: &[IpNet], address: IpAddr) -> bool {
    let inner = if let IpAddr::V6(address) = address { carried(address) } else { Vec::new() };
    let mut all = inner.into_iter().map(IpAddr::V4).chain([address]);
    all.any(|address| networks.iter().any(|network| network.contains(&address)))
}

/// The IPv4 addresses that a packet for `address` may be passed on to.
fn carried(address: Ipv6Addr) -> Vec<Ipv4Addr> {
    let (segments, bits) = (address.segments(), address.to_bits());
    let is_mapped_or_nat64 =
        matches!(segments, [0, 0, 0, 0, 0 | 0xffff, 0 | 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..]);
    let is_isatap = matches!(segments, [_, _, _, _, 0 | 0x200, 0x5efe, ..]);
    let at_end = (is_mapped_or_nat64 && !address.is_loopback() || is_isatap).then_some(bits as u32);
    let six_to_four = (segments[0] == 0x2002).then_some((bits >> 80) as u32);
    at_end.into_iter().chain(six_to_four).map(Ipv4Addr::from_bits).collect()
}

fn networks(list: &str) -> Vec<IpNet> {
    list.split_whitespace().map(|network| network.parse().expect("it is written correctly")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_address_has_its_verdict() {
        let public = "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1";
        let private = "127.0.0.1 10.1.2.3 172.31.0.1 192.168.1.1 100.64.0.1 ::1 fd12::1 ::ffff:10.0.0.1 ::127.0.0.1 \
            64:ff9b::a00:1 2002:7f00:1::1 2606:4700::5efe:c0a8:101 ::ffff:0:a00:1";
        let never = "0.0.0.0 169.254.169.254 168.63.129.16 100.100.100.200 192.0.0.192 224.0.0.1 255.255.255.255 :: \
            fe80::1 ff02::1 2001::1 fd00:ec2::254 ::ffff:169.254.169.254 2002:a9fe:a9fe::1 64:ff9b:1::a00:1";
        for (addresses, verdict) in [(public, (true, true)), (private, (false, true)), (never, (false, false))] {
            for text in addresses.split_whitespace() {
                let address = text.parse().unwrap();
                assert_eq!((is_public(address), is_public_or_private(address)), verdict, "{text}");
            }
        }
    }
}
