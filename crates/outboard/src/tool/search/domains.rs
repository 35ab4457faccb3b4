//! Lists of the sites that results may and may not come from.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::{
    error::{Error, Result},
    text::clip,
};

/// The sites that a search or fetch is limited to, and those that it must keep out.
///
/// | Entry | Matches |
/// |---|---|
/// | `example.com` | That host and its subdomains, but not `notexample.com` |
/// | `*.example.com` | Only the subdomains |
/// | `example.com/docs` | `/docs` and what is below it, but not `/docs-old` |
/// | `example.com/*/news` | `*` stands for any characters |
/// | `example.com:8080` | Only that port |
///
/// A scheme, case, a dot at the host's end and percent-encoding make no difference. An international name matches its
/// Punycode form.
///
/// ```
/// let domains = outboard::search::Domains::new(["example.com"], ["ads.example.com"]);
///
/// assert!(domains.allows("https://www.example.com/news"));
/// assert!(!domains.allows("https://ads.example.com") && !domains.allows("https://notexample.com"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Domains {
    /// If it has any entry, a URL must match one.
    pub allowed: Vec<String>,
    /// A URL must match none of these, even if it is allowed.
    pub blocked: Vec<String>,
}

impl Domains {
    /// Both lists. Either may be empty.
    pub fn new<S: Into<String>>(allowed: impl IntoIterator<Item = S>, blocked: impl IntoIterator<Item = S>) -> Self {
        Self {
            allowed: allowed.into_iter().map(Into::into).collect(),
            blocked: blocked.into_iter().map(Into::into).collect(),
        }
    }

    /// Whether `url` is an http or https URL that the lists let through. An unreadable entry lets nothing more
    /// through: it matches no URL as an allowed entry, and every URL as a blocked one.
    pub fn allows(&self, url: &str) -> bool {
        let Some(url) = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return false;
        };
        let matches = |entry: &String| Some(Site::parse(entry)?.has(&url));
        (self.allowed.is_empty() || self.allowed.iter().any(|entry| matches(entry) == Some(true)))
            && self.blocked.iter().all(|entry| matches(entry) == Some(false))
    }

    /// Fails, naming it, if an entry is unreadable.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(entry) = self.allowed.iter().chain(&self.blocked).find(|entry| Site::parse(entry).is_none()) else {
            return Ok(());
        };
        Err(Error::usage(format!("{:?} is not a domain such as example.com or example.com/docs", clip(entry, 100))))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.allowed.is_empty() && self.blocked.is_empty()
    }

    /// The allowed list for a service that takes at most `limit` entries with no wildcards. It may let more through
    /// than ours does, and is empty if no such list holds all that we allow.
    pub(super) fn allowed_for_service(&self, limit: usize) -> Vec<Prefix> {
        let prefixes: Option<Vec<_>> = self.allowed.iter().map(|entry| Site::parse(entry)?.prefix()).collect();
        prefixes.filter(|prefixes| prefixes.len() <= limit).unwrap_or_default()
    }

    /// Up to `limit` of the hosts that are blocked as a whole.
    pub(super) fn blocked_hosts(&self, limit: usize) -> Vec<String> {
        let sites = self.blocked.iter().filter_map(|entry| Site::parse(entry));
        let whole = sites.filter(|site| site.path.is_empty() && site.port.is_none() && is_plain(&site.host));
        whole.map(|site| site.host).take(limit).collect()
    }
}

/// A host and the start of a path, in characters that have no meaning in any service's query syntax.
pub(super) struct Prefix {
    pub(super) host: String,
    /// Empty, or with a slash at its start.
    pub(super) path: String,
}

/// One entry of a list.
struct Site {
    host: String,
    port: Option<u16>,
    /// With no slash or wildcard segment at its end.
    path: String,
}

impl Site {
    fn parse(entry: &str) -> Option<Self> {
        let entry = entry.trim();
        let entry = entry.split_once("://").map_or(entry, |(_, rest)| rest).trim_start_matches('.');
        // This scheme has no port of the web as its default, so `:80` and `:443` are kept.
        let url = Url::parse(&format!("ftp://{entry}")).ok()?;
        let host = url.host_str()?.trim_end_matches('.');
        let is_host = host.starts_with('[') || is_plain(&host.replace('*', "x"));
        let path = url.path().trim_end_matches('/').trim_end_matches("/*");
        (is_host && url.username().is_empty() && !entry.starts_with('/')).then(|| Self {
            host: host.into(),
            port: url.port(),
            path: path.into(),
        })
    }

    fn has(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        fits(&format!("*.{}", self.host), &format!(".{host}"))
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
            && fits(&format!("{}*", plain_path(&self.path)), &plain_path(url.path()))
    }

    fn prefix(&self) -> Option<Prefix> {
        let host = self.host.trim_start_matches("*.");
        let segments = self.path.split('/').skip(1).take_while(|segment| is_plain(segment));
        let path = segments.flat_map(|segment| ["/", segment]).collect();
        is_plain(host).then(|| Prefix { host: host.into(), path })
    }
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

/// The one form of all the spellings that a server may take for the same path, with a slash at each end.
fn plain_path(path: &str) -> String {
    let decoded = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    let mut segments = Vec::new();
    for segment in decoded.split(['/', '\\']) {
        match segment.split(';').next().unwrap_or_default() {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    segments.into_iter().flat_map(|segment| ["/", segment]).chain(["/"]).collect()
}

/// Whether all of `text` fits `pattern`, in which `*` stands for any characters.
pub(super) fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between.and_then(|text| middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_matches_the_same_urls_in_both_lists() {
        let cases = [
            (
                "a.com",
                "http://a.com https://x.y.A.COM.:8443/p",
                "http://nota.com http://a.com.b.org http://a.com@b.org",
            ),
            (" HTTPS://A.com./ ", "http://a.com/x", "http://b.org/a.com http://b.org\\@a.com http://b.org#.a.com"),
            (".gov", "http://nasa.gov", "http://gov.uk http://xgov"),
            ("*.a.com", "http://x.a.com http://y.x.a.com", "http://a.com http://xa.com"),
            ("bücher.de", "http://xn--bcher-kva.de http://www.BÜCHER.de", "http://bucher.de"),
            ("xn--bcher-kva.de", "http://bücher。de", "http://xn--bcher-kva.de.org"),
            ("a.com/docs/", "http://a.com/docs http://a.com//%44ocs;v=1/x?y", "http://a.com/docs-old http://a.com"),
            ("a.com/docs/*", "http://a.com/x/..%2Fdocs/y", "http://a.com/docs/../x http://a.com/docs/..%2Fx"),
            ("a.com/*/news", "http://a.com/2026/01/news/x", "http://a.com/news http://a.com/2026/newsletter"),
            ("a.com:443", "https://a.com", "http://a.com https://a.com:8443"),
            ("192.0.2.1", "http://0xc0000201 http://192.0.2.1.", "http://192.0.2.11"),
            ("[2001:db8::1]", "http://[2001:DB8:0::1]", "http://[2001:db8::2]"),
        ];
        for (entry, inside, outside) in cases {
            let (allowing, blocking) = (Domains::new([entry], []), Domains::new([], [entry]));
            allowing.check().unwrap();
            for (urls, is_inside) in [(inside, true), (outside, false)] {
                for url in urls.split(' ') {
                    assert_eq!((allowing.allows(url), blocking.allows(url)), (is_inside, !is_inside), "{entry} {url}");
                }
            }
        }
    }

    #[test]
    fn an_unreadable_entry_is_an_error_and_lets_nothing_through() {
        for entry in ["", "a.com b.com", "a.com,b.com", "me@a.com", "/docs", "a.com:x"] {
            for domains in [Domains::new([entry], []), Domains::new([], [entry])] {
                assert!(domains.check().is_err() && !domains.allows("http://a.com"), "{entry}");
            }
        }
    }

    #[test]
    fn a_service_is_never_told_to_leave_out_what_is_allowed() {
        let sent = |entries: &[&str]| {
            let prefixes = Domains::new(entries.iter().copied(), []).allowed_for_service(2);
            Vec::from_iter(prefixes.into_iter().map(|prefix| prefix.host + &prefix.path))
        };
        assert_eq!(sent(&["*.A.com", "b.com/r/Rust/*/old"]), ["a.com", "b.com/r/Rust"]);
        assert!(sent(&["a.com", "b.*"]).is_empty() && sent(&["a.com", "b.com", "c.com"]).is_empty());
        assert_eq!(Domains::new([], ["a.com/x", "*.b.com", "c.com:81", "D.com."]).blocked_hosts(9), ["d.com"]);
    }
}
