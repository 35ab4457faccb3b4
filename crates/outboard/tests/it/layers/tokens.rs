//! Splits Rust source into tokens, far enough to find its paths.

/// Words, `::` and single marks. Comments are left out, and each string or character is one `"`.
pub(super) fn tokens(mut source: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = source.chars().next() {
        let word = source.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(source.len());
        let length = if first.is_whitespace() {
            first.len_utf8()
        } else if let Some(length) = comment(source) {
            length
        } else if let Some(length) = raw_string(source, word).or_else(|| quoted(source)) {
            tokens.push("\"");
            length
        } else {
            let length = if source.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
            tokens.push(&source[..length]);
            length
        };
        source = &source[length..];
    }
    tokens
}

/// The length of the comment that `source` starts with. Block comments nest.
fn comment(source: &str) -> Option<usize> {
    if source.starts_with("//") {
        return Some(source.find('\n').unwrap_or(source.len()));
    }
    let mut rest = source.strip_prefix("/*")?;
    while !rest.starts_with("*/") {
        rest = &rest[comment(rest).filter(|_| rest.starts_with("/*")).or(rest.chars().next().map(char::len_utf8))?..];
    }
    Some(source.len() - rest.len() + 2)
}

/// The length of the raw string that `source` starts with. `word` is the length of its first word.
fn raw_string(source: &str, word: usize) -> Option<usize> {
    let ("r" | "br" | "cr", rest) = source.split_at(word) else { return None };
    let content = rest.trim_start_matches('#').strip_prefix('"')?;
    let end = format!("\"{}", "#".repeat(rest.len() - content.len() - 1));
    Some(source.len() - content.len() + content.find(&end)? + end.len())
}

/// The length of the string or character that `source` starts with.
fn quoted(source: &str) -> Option<usize> {
    let mut chars = source.char_indices();
    let (_, quote) = chars.next().filter(|(_, it)| matches!(it, '"' | '\''))?;
    let is_lifetime = quote == '\'' && !source.starts_with("'\\") && source.chars().nth(2) != Some('\'');
    if is_lifetime {
        return None;
    }
    loop {
        match chars.next()? {
            (_, '\\') => drop(chars.next()),
            (at, found) if found == quote => return Some(at + 1),
            _ => {}
        }
    }
}

/// Splits tokens that start with an opening bracket into what is inside the pair and what follows it.
pub(super) fn bracketed<'t, 's>(tokens: &'t [&'s str]) -> (&'t [&'s str], &'t [&'s str]) {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += i32::from(matches!(*token, "(" | "[" | "{")) - i32::from(matches!(*token, ")" | "]" | "}"));
        depth == 0
    });
    let end = end.expect("brackets come in pairs");
    (&tokens[1..end], &tokens[end + 1..])
}
