//! Makes one list of a search's two, where the provider takes either but not both.

use crate::json::{Json, Node};

/// The fields of Anthropic's and xAI's tools that exclude each other: what is allowed, and what is blocked.
const EXCLUSIVE: [(&str, &str); 3] = [
    ("allowed_domains", "blocked_domains"),
    ("allowed_domains", "excluded_domains"),
    ("allowed_x_handles", "excluded_x_handles"),
];

/// `definition` with one list that has the effect of both. Fails with the reason if there is no such list.
pub(crate) fn with_one_list(definition: &Json) -> Result<Json, String> {
    let mut edited = Node::from(definition);
    for (allowed_key, blocked_key) in EXCLUSIVE {
        let mut list = |key| edited.get(key)?.to_json().decode::<Vec<String>>().ok();
        let (Some(allowed), Some(blocked)) = (list(allowed_key), list(blocked_key)) else { continue };
        if allowed.is_empty() {
            edited.take(allowed_key);
            continue;
        }
        let left = without(allowed, &blocked)
            .map_err(|why| format!("it takes `{allowed_key}` or `{blocked_key}` but not both, and {why}"))?;
        edited.set(allowed_key, Node::from_iter(left));
        edited.take(blocked_key);
    }
    Ok(edited.to_json())
}

fn without(mut allowed: Vec<String>, blocked: &[String]) -> Result<Vec<String>, String> {
    allowed.retain(|allowed| !blocked.iter().any(|blocked| Site::of(blocked).covers(&Site::of(allowed))));
    // An empty list would allow everything.
    if allowed.is_empty() {
        return Err("all that is allowed is also blocked".into());
    }
    for site in &allowed {
        if let Some(part) = blocked.iter().find(|blocked| Site::of(blocked).overlaps(&Site::of(site))) {
            return Err(format!("one list cannot allow {site} without {part}: list the parts of it to allow"));
        }
    }
    Ok(allowed)
}

/// An entry of a list: a host with its subdomains, under a path.
struct Site {
    host: String,
    path: String,
    /// It had a `*`, so `host` and `path` stand for more than it does.
    is_pattern: bool,
}

impl Site {
    fn of(entry: &str) -> Self {
        let entry = entry.trim().to_lowercase();
        let entry = entry.split_once("://").map_or(&*entry, |(_, rest)| rest);
        let (host, path) = entry.split_once('/').unwrap_or((entry, ""));
        let host = host.rsplit_once('*').map_or(host, |(_, end)| end.split_once('.').map_or("", |(_, parent)| parent));
        let path = path.split('*').next().unwrap_or_default().trim_end_matches('/');
        Self { host: host.trim_matches(['.', '@']).into(), path: path.into(), is_pattern: entry.contains('*') }
    }

    fn has_host(&self, other: &Self) -> bool {
        self.host.is_empty() || other.host == self.host || other.host.ends_with(&format!(".{}", self.host))
    }

    /// Whether it is sure that all of `other` is in this one.
    fn covers(&self, other: &Self) -> bool {
        let has_path = self.path.is_empty() || format!("{}/", other.path).starts_with(&format!("{}/", self.path));
        !self.is_pattern && self.has_host(other) && has_path
    }

    /// Whether a page may be in both.
    fn overlaps(&self, other: &Self) -> bool {
        (self.has_host(other) || other.has_host(self))
            && (self.path.starts_with(&other.path) || other.path.starts_with(&self.path))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_is_blocked_is_taken_out_where_it_can_be() {
        let cases = [
            ("a.com b.com", "c.com nota.com", Some("a.com b.com")),
            ("a.com docs.b.com b.com/x", "https://B.com/", Some("a.com")),
            ("a.com/docs", "a.com/blog", Some("a.com/docs")),
            ("a.com", "ads.a.com", None),
            ("a.com", "a.com/blog", None),
            ("docs.a.com", "a.com/blog", None),
            ("a.com b.com", "*.a.com", None),
            ("a.com/docs b.com", "a.com/*/old", None),
            ("a.com", "a.com", None),
        ];
        for (allowed, blocked, left) in cases {
            let list = |names: &str| names.split(' ').map(str::to_owned).collect::<Vec<_>>();
            assert_eq!(super::without(list(allowed), &list(blocked)).ok(), left.map(list), "{allowed} - {blocked}");
        }
    }
}
