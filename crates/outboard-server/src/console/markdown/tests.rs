use super::*;

/// Outlines a text in which each `^` ends a cited passage, and writes the outline as `tag(content)`.
fn shown(marked: &str) -> String {
    let ends = marked.match_indices('^').enumerate().map(|(before, (at, _))| at - before);
    let marks = ends.zip(1..).map(|(end, note)| Mark { end, note }).collect();
    written(outline(Answer { text: marked.replace('^', ""), marks }))
}

fn written(pieces: Vec<Piece>) -> String {
    let write = |piece| match piece {
        Piece::Open(tag) => format!("{tag}("),
        Piece::Link(url) => format!("a:{url}("),
        Piece::List(first) => format!("ol:{first}("),
        Piece::Cell { tag, align } => format!("{tag}:{align}("),
        Piece::Close => ")".into(),
        Piece::Text(text) => text,
        Piece::Code(code) => format!("code({code})"),
        Piece::Break => "⏎".into(),
        Piece::Rule => "―".into(),
        Piece::Note(note) => format!("[{note}]"),
    };
    pieces.into_iter().map(write).collect()
}

#[test]
fn a_mark_follows_the_last_word_of_its_passage() {
    assert_eq!(shown("Größe 風. ^Next.^^\n\nMore"), "p(Größe 風.[1] Next.[2][3])p(More)");
    assert_eq!(shown("**Bold**^ and &amp;^ more"), "p(strong(Bold)[1] and &[2] more)");
    assert_eq!(shown("3. one\n^4. two^"), "ol:3(li(one[1])li(two[2]))");
    assert_eq!(
        shown("|a|b|\n|-|-:|\n|1|2|^\n|3|4|"),
        "table(tr(th:start(a)th:end(b))tr(td:start(1)td:end(2[1]))tr(td:start(3)td:end(4)))"
    );
}

#[test]
fn a_mark_never_lands_inside_code_or_a_link() {
    assert_eq!(shown("Run `a^b` now"), "p(Run code(ab)[1] now)");
    assert_eq!(shown("See^[th^is](https://example.org)."), "p(See[1]a:https://example.org(this)[2].)");
    assert_eq!(shown("```\nx^\ny\n```\nAfter"), "pre(x\ny\n)[1]p(After)");
}

#[test]
fn a_mark_inside_a_character_or_past_the_end_is_kept_once() {
    let marks = [(2, 1), (1, 1), (usize::MAX, 2)].map(|(end, note)| Mark { end, note }).into();
    assert_eq!(written(outline(Answer { text: "a風b".into(), marks })), "p(a[1]風b[2])");
}

#[test]
fn html_stays_text_and_an_image_becomes_a_link() {
    assert_eq!(shown("<script>x</script>\n\nA <b>b</b><br>c"), "pre(<script>x</script>\n)p(A <b>b</b>⏎c)");
    assert_eq!(shown("![chart](https://example.org/c.png)"), "p(a:https://example.org/c.png(chart))");
}

#[test]
fn a_bare_url_becomes_a_link_without_the_punctuation_after_it() {
    assert_eq!(
        shown("(https://a.example/x_y_z?a=1&b=2).^"),
        "p((a:https://a.example/x_y_z?a=1&b=2(https://a.example/x_y_z?a=1&b=2)).[1])"
    );
    assert_eq!(shown("見て：https://a.example/風。次"), "p(見て：a:https://a.example/風(https://a.example/風)。次)");
    assert_eq!(
        shown("[https://a.example](https://b.example)\n\n    https://c.example"),
        "p(a:https://b.example(https://a.example))pre(https://c.example)"
    );
}

#[test]
fn two_tildes_strike_through_and_one_does_not() {
    assert_eq!(shown("~~Old~~^ is ~new~, 10~20 or 30~40"), "p(del(Old)[1] is ~new~, 10~20 or 30~40)");
}
