//! Google's Search Suggestions, which its terms require beside an answer that is grounded in its search.

use outboard::event::RequestCompleted;
use reqwest::Url;

/// Those of one turn, each once.
#[derive(Default)]
pub(super) struct Suggestions(Vec<Suggestion>);

pub(super) struct Suggestion {
    pub(super) text: String,
    pub(super) link: Url,
}

impl Suggestions {
    pub(super) const HEADING: &str = "Google Search Suggestions";

    pub(super) fn add(&mut self, response: &RequestCompleted) {
        let metadata = response.provider_metadata.to_value();
        let grounding = &metadata["google"]["groundingMetadata"];
        let mut found = links(grounding["searchEntryPoint"]["renderedContent"].as_str().unwrap_or_default());
        if found.is_empty() {
            // Google's own links are to searches for these.
            let queries = grounding["webSearchQueries"].as_array().into_iter().flatten();
            found.extend(queries.filter_map(|query| search_for(query.as_str()?)));
        }
        for suggestion in found {
            if !suggestion.text.is_empty() && self.0.iter().all(|known| known.text != suggestion.text) {
                self.0.push(suggestion);
            }
        }
    }

    pub(super) fn list(&self) -> &[Suggestion] {
        &self.0
    }
}

fn search_for(query: &str) -> Option<Suggestion> {
    let link = Url::parse_with_params("https://www.google.com/search", [("q", query)]).ok()?;
    Some(Suggestion { text: query.trim().into(), link })
}

/// The web links in Google's widget, which has one `<a class="chip" href="…">` for each suggestion.
fn links(html: &str) -> Vec<Suggestion> {
    let link = |anchor: &str| {
        let (attributes, rest) = anchor.split_once('>')?;
        let (address, _) = attributes.split_once("href=\"")?.1.split_once('"')?;
        let link = Url::parse(&unescape(address)).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let pieces = rest.split_once("</a>")?.0.split('<');
        let text: String = pieces.map(|piece| piece.split_once('>').map_or(piece, |(_tag, text)| text)).collect();
        Some(Suggestion { text: unescape(text.trim()), link })
    };
    html.split("<a ").skip(1).filter_map(link).collect()
}

/// Reads the character references that escaping text for HTML gives.
fn unescape(html: &str) -> String {
    let mut pieces = html.split('&');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (character, rest) =
            piece.split_once(';').and_then(|(name, rest)| Some((character(name)?, rest))).unwrap_or(('&', piece));
        text.push(character);
        text.push_str(rest);
    }
    text
}

fn character(reference: &str) -> Option<char> {
    const NAMED: [(&str, char); 5] = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];
    let Some(number) = reference.strip_prefix('#') else {
        return NAMED.iter().find(|(name, _)| *name == reference).map(|(_, character)| *character);
    };
    let code = number.strip_prefix(['x', 'X']).map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16));
    char::from_u32(code.ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_widget_gives_its_texts_and_web_links_only() {
        let html = r#"<style>.chip { color: red }</style><div class="carousel">
            <a class="chip" href="https://search.example/r?a=1&amp;b=2">&quot;tides&quot; at St <b>Abb&#39;s</b> R&D</a>
            <a class="chip" href="javascript:run()">Run</a>
            <a href="https://search.example/two" target="_blank">1 &lt; 2 &#x65E5;</a></div><a href="#;
        let found: Vec<_> = links(html).iter().map(|found| format!("{} | {}", found.text, found.link)).collect();
        assert_eq!(
            found,
            [r#""tides" at St Abb's R&D | https://search.example/r?a=1&b=2"#, "1 < 2 日 | https://search.example/two"]
        );
    }
}
