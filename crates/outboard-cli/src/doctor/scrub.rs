//! Takes out of a provider's message whatever could identify an account or a machine.
//!
//! The library has already hidden the key. Providers also quote parts of keys, organisations, projects and addresses.

const MAX_WORDS: usize = 80;
const HIDDEN: &str = "[hidden]";

/// `message` on one line, with only its plain words and short numbers, and the `model`'s name.
pub(super) fn scrub(message: &str, model: &str) -> String {
    let (mut words, mut previous) = (Vec::new(), String::new());
    for word in message.split_whitespace().take(MAX_WORDS) {
        let bare = word.trim_matches(|letter: char| letter.is_ascii_punctuation() && !matches!(letter, '/' | '*'));
        let is_named =
            ["account", "organization", "organisation", "project", "team", "user", "workspace"].contains(&&*previous);
        let looks_like_a_name =
            bare != word.trim_end_matches(['.', ',', ':']) || !bare.bytes().all(|it| it.is_ascii_lowercase());
        let is_safe = bare == model && !model.contains("arn:") || is_plain(bare) && !(is_named && looks_like_a_name);
        words.push(if is_safe || bare.is_empty() { word.to_owned() } else { word.replace(bare, HIDDEN) });
        previous = bare.to_lowercase();
    }
    words.join(" ")
}

/// A word, a field such as `tools.0.max_uses`, a variable such as `OPENAI_API_KEY`, or a number such as a status.
fn is_plain(word: &str) -> bool {
    let is_piece = |piece: &str| {
        let is_word = piece.len() <= 16 && piece.chars().all(|letter| letter.is_alphabetic() || letter == '\'');
        let has_inner_capitals = piece.chars().skip(1).filter(|it| it.is_uppercase()).count() > 2;
        let is_random = has_inner_capitals && piece.chars().any(char::is_lowercase);
        is_word && !is_random || piece.len() <= 4 && piece.bytes().all(|byte| byte.is_ascii_digit())
    };
    let is_id = ["org-", "org_", "proj-", "proj_", "sk-", "key-"].iter().any(|start| word.starts_with(start));
    let is_host = word.contains('.') && !word.contains('_') && word.parse::<f64>().is_err() && !word.contains(".0.");
    !is_id && !is_host && word.parse::<std::net::IpAddr>().is_err() && word.split(['_', '-', '.']).all(is_piece)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_identifies_an_account_goes_and_the_reason_stays() {
        for (said, shown) in [
            (
                "Incorrect API key provided: sk-ab***cd. See https://x.test/k.",
                "Incorrect API key provided: [hidden]. See [hidden].",
            ),
            ("Limit for gpt-5.6 in organization org-AbC (429)", "Limit for gpt-5.6 in organization [hidden] (429)"),
            ("ada@example.com at 10.0.0.7, db.corp.test:443 or llm.corp", "[hidden] at [hidden], [hidden] or [hidden]"),
            ("User: arn:aws:iam::123456789012:user/ada /home/ada", "User: [hidden] [hidden]"),
            (
                "Denied on project 'my-shop' and 123456789012 by aBcDeFgH",
                "Denied on project '[hidden]' and [hidden] by [hidden]",
            ),
        ] {
            assert_eq!(scrub(said, "gpt-5.6"), shown);
        }
        let plain = "tools.0.max_uses: Extra inputs aren't permitted, your account is over 0.5. Set OPENAI_API_KEY.";
        assert_eq!(scrub(plain, "gpt-5.6"), plain);
    }
}
