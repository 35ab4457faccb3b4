//! Makes links of the URLs that an answer has as plain text.

use linkify::{LinkFinder, LinkKind};

use super::Piece;

/// Chinese and Japanese put no space between a URL and the mark that follows it.
const WIDE_PUNCTUATION: [char; 12] = ['。', '、', '，', '；', '：', '！', '？', '（', '）', '」', '』', '】'];

pub(super) fn link(pieces: Vec<Piece>) -> Vec<Piece> {
    // For each open element, whether it is a link or a block of code.
    let (mut linked, mut open, mut text) = (Vec::new(), Vec::new(), String::new());
    for piece in pieces {
        // The parser cuts a text at characters such as `_`, which URLs have too.
        if let Piece::Text(more) = &piece
            && !open.contains(&true)
        {
            text += more;
            continue;
        }
        add_text(&std::mem::take(&mut text), &mut linked);
        match piece {
            Piece::Link(_) | Piece::Open("pre") => open.push(true),
            Piece::Open(_) | Piece::List(_) | Piece::Cell { .. } => open.push(false),
            Piece::Close => drop(open.pop()),
            _ => {}
        }
        linked.push(piece);
    }
    add_text(&text, &mut linked);
    linked
}

fn add_text(text: &str, pieces: &mut Vec<Piece>) {
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Url]);
    for span in text.split_inclusive(WIDE_PUNCTUATION).flat_map(split_last_mark).flat_map(|part| finder.spans(part)) {
        let text = Piece::Text(span.as_str().into());
        match span.kind() {
            Some(_) => pieces.extend([Piece::Link(span.as_str().into()), text, Piece::Close]),
            None => pieces.push(text),
        }
    }
}

fn split_last_mark(part: &str) -> [&str; 2] {
    part.split_at(part.trim_end_matches(WIDE_PUNCTUATION).len()).into()
}
