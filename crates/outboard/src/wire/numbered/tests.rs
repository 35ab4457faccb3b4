use super::*;

/// The shown text, and each source as `URL:passage`, of a response that comes in these deltas.
fn read(deltas: &[&str]) -> (String, Vec<String>) {
    let result = |number: u32| (number, Source { url: Some(number.to_string()), ..Source::default() });
    let (mut markers, mut draft) = (Markers::new([1, 2, 12].map(result).into()), Draft::default());
    let mut pieces = Vec::new();
    for delta in deltas {
        draft.push_text(*delta);
        markers.edit_pieces(&mut draft);
        pieces.append(&mut draft.pieces);
    }
    markers.finish(&mut draft);
    let mut streamed = String::new();
    for piece in pieces.iter().chain(&draft.pieces) {
        let Piece::Text { offset, text } = piece else { panic!("{piece:?}") };
        assert_eq!(*offset, streamed.len());
        streamed += text;
    }
    assert_eq!(streamed, draft.text);
    let cited = |it: &Source| format!("{}:{}", it.url.as_ref().unwrap(), &streamed[it.start.unwrap()..it.end.unwrap()]);
    (draft.text, draft.sources.iter().map(cited).collect())
}

fn assert_reads(written: &str, shown: &str, sources: &[&str]) {
    let expected = (shown.to_owned(), sources.iter().map(|source| source.to_string()).collect());
    for (at, _) in written.char_indices() {
        assert_eq!(read(&[&written[..at], &written[at..]]), expected, "{written:?} split at {at}");
    }
    assert_eq!(read(&Vec::from_iter(written.split_inclusive(|_| true))), expected, "{written:?}");
}

#[test]
fn markers_become_sources_however_the_text_is_split() {
    assert_reads("Hi. It is out [1]. It is fast.[2]", "Hi. It is out. It is fast.", &["1:It is out", "2:It is fast."]);
    assert_reads("Yes [1][2], [12] and [1, 1]", "Yes and", &["1:Yes", "2:Yes", "12:Yes", "1:and"]);
    assert_reads("晴れ。雪です【2】。", "晴れ。雪です。", &["2:雪です"]);
    assert_reads("A:\n- Use `a[1]` [^1]\n", "A:\n- Use `a[1]`\n", &["1:Use `a[1]`"]);
    assert_reads("```\nx [1]\n```\nSo [2]", "```\nx [1]\n```\nSo", &["2:So"]);
    assert_reads("A ` stray\n\nSo [2]", "A ` stray\n\nSo", &["2:So"]);
    assert_reads("- A\n\n    More [1]", "- A\n\n    More", &["1:More"]);
    assert_reads("So [9][1].", "So [9].", &["1:So [9]"]);
}

#[test]
fn what_is_no_marker_is_left_alone() {
    for written in [
        "No such result [3], nor [1, 3] or [99999999999].",
        "Take a[1], m[0][1], f(x)[2], f([1]) and x = [1, 2].",
        "A link [1](https://example.com), [see [1]](x), [text][1] and https://example.com/?a=[1]",
        "Sources:\n[1] A page\n- [2]: https://example.com",
        "Code ``a ` [1]`` and `b [2]`",
        "~~~\na [1]\n\n```\nb [1]\n~~~",
        "Code:\n\n    return [1]\n    return [2]",
        "{\"ids\": [1],\n \"more\": [[1], [2]]}",
        "Cut off [1",
        "Empty [] [ ] [,] ",
    ] {
        assert_reads(written, written, &[]);
    }
}

#[test]
fn a_providers_own_spans_move_with_the_text() {
    let (mut markers, mut draft) = (Markers::new([(1, Source::default())].into()), Draft::default());
    draft.push_text("One [1]. Two.");
    draft.cite(Source { start: Some(9), end: Some(13), ..Source::default() });
    markers.edit_pieces(&mut draft);
    markers.finish(&mut draft);
    assert_eq!(&draft.text[draft.sources[0].start.unwrap()..draft.sources[0].end.unwrap()], "Two.");
}
