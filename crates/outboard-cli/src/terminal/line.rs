//! One line of styled text.

use console::Style;

use super::safe::safe;

/// Whatever is added is made safe and kept on one line, so it cannot pass for a line of ours.
#[derive(Clone, Default)]
#[must_use]
pub(crate) struct Line(Vec<(Option<Style>, String)>);

macro_rules! styles {
    ($($style:ident),*) => {$(
        pub(crate) fn $style(self, text: impl AsRef<str>) -> Self {
            self.add(Some(Style::new().$style().force_styling(true)), text.as_ref())
        }
    )*};
}

impl Line {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn error(message: impl AsRef<str>) -> Self {
        Self::new().red("error: ").plain(message)
    }

    pub(crate) fn warning(message: impl AsRef<str>) -> Self {
        Self::new().yellow("warning: ").plain(message)
    }

    pub(crate) fn note(message: impl AsRef<str>) -> Self {
        Self::new().cyan("note: ").plain(message)
    }

    pub(crate) fn plain(self, text: impl AsRef<str>) -> Self {
        self.add(None, text.as_ref())
    }

    styles!(bold, dim, cyan, green, red, yellow);

    pub(crate) fn then(mut self, other: Line) -> Self {
        self.0.extend(other.0);
        self
    }

    fn add(mut self, style: Option<Style>, text: &str) -> Self {
        self.0.push((style, safe(text).replace(['\n', '\t'], " ")));
        self
    }

    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| console::measure_text_width(text)).sum()
    }

    /// The line, ending in an ellipsis if it had more than `columns`.
    pub(crate) fn clipped(mut self, columns: usize) -> Self {
        if self.width() <= columns {
            return self;
        }
        let mut room = Some(columns.saturating_sub(1));
        self.0.retain_mut(|(_, text)| {
            let Some(left) = room else { return false };
            room = left.checked_sub(console::measure_text_width(text));
            if room.is_none() {
                *text = console::truncate_str(text, left, "").into_owned() + "…";
            }
            true
        });
        self
    }

    pub(crate) fn render(&self, coloured: bool) -> String {
        let span = |(style, text): &(Option<Style>, String)| match style {
            Some(style) if coloured && !text.is_empty() => style.apply_to(text).to_string(),
            _ => text.clone(),
        };
        self.0.iter().map(span).collect()
    }
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::new().plain(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_columns_across_styles() {
        let line = || Line::new().bold("ab ").plain("日本語").dim(" end");
        assert_eq!(line().clipped(13).render(false), "ab 日本語 end");
        assert_eq!(line().clipped(8).render(false), "ab 日本…");
        assert_eq!(line().clipped(4).render(false), "ab …");
    }
}
