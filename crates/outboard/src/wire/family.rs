//! What a provider tool does, whatever its vendor and date.

/// A kind of hosted tool. It ties a call to the provider tool that declared it, and a provider tool to its fee.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Family(&'static str);

/// The first prefix that a type starts with gives its family, so a new dated version needs no line of its own.
const PREFIXES: &[(Family, &[&str])] = &[
    (Family::WEB_SEARCH, &["web_search", "googleSearch", "google_search", "enterpriseWebSearch", "browser_search"]),
    (Family::WEB_SEARCH, &["nova_grounding", "enterprise_web_search", "exaAiSearch", "parallelAiSearch"]),
    (Family::WEB_FETCH, &["web_fetch", "urlContext", "url_context", "fetch_url", "web_extractor", "visit_website"]),
    (Family::CODE, &["code_execution", "codeExecution", "code_interpreter", "nova_code_interpreter", "sandbox"]),
    (Family::CODE, &["bash_code_execution", "text_editor_code_execution"]),
    (Family::FILE_SEARCH, &["file_search", "fileSearch", "retrieval"]),
    (Family::X_SEARCH, &["x_search"]),
    (Family::MAPS, &["googleMaps", "google_maps"]),
    (Family::IMAGE, &["image_generation"]),
    (Family::TOOL_SEARCH, &["tool_search"]),
    (Family::ADVISOR, &["advisor"]),
    (Family::MCP, &["mcp"]),
];

impl Family {
    pub(crate) const WEB_SEARCH: Self = Self("web_search");
    pub(crate) const WEB_FETCH: Self = Self("web_fetch");
    pub(crate) const CODE: Self = Self("code_execution");
    pub(crate) const FILE_SEARCH: Self = Self("file_search");
    pub(crate) const X_SEARCH: Self = Self("x_search");
    pub(crate) const MAPS: Self = Self("maps");
    pub(crate) const IMAGE: Self = Self("image_generation");
    pub(crate) const TOOL_SEARCH: Self = Self("tool_search");
    pub(crate) const ADVISOR: Self = Self("advisor");
    pub(crate) const MCP: Self = Self("mcp");
    pub(crate) const OTHER: Self = Self("other");

    /// The family of a definition's type or a call's name. A gateway's namespace, as in `vercel:exa_search`, is ignored.
    pub(crate) fn of(kind: &str) -> Self {
        let (is_gateways, kind) = kind.split_once(':').map_or((false, kind), |(_, kind)| (true, kind));
        let known = PREFIXES.iter().find(|(_, prefixes)| prefixes.iter().any(|prefix| kind.starts_with(prefix)));
        match known {
            Some((family, _)) => *family,
            None if is_gateways && kind.ends_with("_search") => Self::WEB_SEARCH,
            None if is_gateways && kind.ends_with("_fetch") => Self::WEB_FETCH,
            None => Self::OTHER,
        }
    }

    /// The family of a hosted call by its name, which at Groq is not that of its tool.
    pub(crate) fn of_call(name: &str) -> Self {
        match name {
            "browser.search" | "search" => Self::WEB_SEARCH,
            "browser.open" | "visit" => Self::WEB_FETCH,
            "python" => Self::CODE,
            name => Self::of(name),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.0
    }

    /// Whether its uses count towards `maxServerToolRequests`, so that it is withdrawn when that is spent.
    pub(crate) fn is_metered(self) -> bool {
        [Self::WEB_SEARCH, Self::WEB_FETCH, Self::FILE_SEARCH, Self::X_SEARCH, Self::MAPS, Self::IMAGE].contains(&self)
    }
}
