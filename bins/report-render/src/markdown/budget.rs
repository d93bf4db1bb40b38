//! Fits a document into a number of bytes by leaving out whole rows.

use lib_common::text::counted;

/// Every section shows this many rows before any shows more, so that one cannot crowd out the rest.
const FAIR_SHARE: usize = 5;

#[derive(Default)]
pub struct Section {
    /// Always shown, so it must be short whatever the input.
    before: String,
    /// Shown if any row is.
    header: String,
    rows: Vec<String>,
    /// How many of `noun` each row stands for, where that is not one.
    counts: Vec<usize>,
    /// What a row is, for the count of those left out.
    noun: &'static str,
    after: &'static str,
}

impl Section {
    pub fn text(text: impl Into<String>) -> Self {
        Self { before: text.into() + "\n\n", ..Self::default() }
    }

    /// Nothing at all if there are no rows.
    pub fn rows(header: String, noun: &'static str, rows: impl IntoIterator<Item = String>) -> Self {
        Self { header, noun, rows: rows.into_iter().collect(), ..Self::default() }
    }

    pub fn standing_for(self, counts: impl IntoIterator<Item = usize>) -> Self {
        Self { counts: counts.into_iter().collect(), ..self }
    }

    fn count_from(&self, first_row: usize) -> usize {
        (first_row..self.rows.len()).map(|row| self.counts.get(row).unwrap_or(&1)).sum()
    }

    pub fn titled(self, title: &str) -> Self {
        if self.rows.is_empty() { self } else { Self { before: format!("### {title}\n\n"), ..self } }
    }

    pub fn folded(self, summary: &str) -> Self {
        if self.rows.is_empty() {
            return self;
        }
        let before = format!("<details><summary>{summary} ({})</summary>\n\n", self.count_from(0));
        Self { before, after: "</details>\n\n", ..self }
    }

    fn omission(&self, rows: usize) -> String {
        format!("_{} left out to fit the size limit._\n\n", counted(rows, self.noun))
    }

    /// The most that it takes besides its rows.
    fn frame_bytes(&self) -> usize {
        let around_rows =
            if self.rows.is_empty() { 0 } else { self.header.len() + 1 + self.omission(usize::MAX).len() };
        self.before.len() + around_rows + self.after.len()
    }

    fn render(&self, shown: usize, out: &mut String) {
        *out += &self.before;
        if shown > 0 {
            *out += &self.header;
            out.extend(self.rows[..shown].iter().map(String::as_str));
            out.push('\n');
        }
        if shown < self.rows.len() {
            *out += &self.omission(self.count_from(shown));
        }
        *out += self.after;
    }
}

/// Sections and their rows come in order of importance; the last rows of the last sections go first.
pub fn fit(sections: &[Section], limit: usize) -> String {
    let mut left = limit.saturating_sub(sections.iter().map(Section::frame_bytes).sum());
    let mut shown = vec![0; sections.len()];
    // A few long logs must not use up the first round either.
    for (most_rows, most_bytes) in [(FAIR_SHARE, left / 4), (usize::MAX, left / 2), (usize::MAX, left)] {
        for (section, shown) in sections.iter().zip(&mut shown) {
            let mut allowance = most_bytes.min(left);
            for row in section.rows.iter().take(most_rows).skip(*shown) {
                let Some(rest) = allowance.checked_sub(row.len()) else { break };
                (allowance, left, *shown) = (rest, left - row.len(), *shown + 1);
            }
        }
    }
    let mut text = String::new();
    sections.iter().zip(shown).for_each(|(section, shown)| section.render(shown, &mut text));
    text.truncate(text.trim_end().len());
    text + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_whole_or_counted_and_the_limit_holds() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let sizes: Vec<usize> = (0..random.usize(1..6)).map(|_| random.usize(0..80)).collect();
            let mut row = |_| format!("<{}>\n", "é".repeat(random.usize(1..200)));
            let section = |size: &usize| Section::rows(String::new(), "row", (0..*size).map(&mut row)).folded("Rows");
            let sections: Vec<Section> = sizes.iter().map(section).collect();
            let limit = random.usize(1000..30_000);
            let text = fit(&sections, limit);
            assert!(text.len() <= limit);
            let shown = text.lines().filter(|line| line.starts_with("<é") && line.ends_with("é>")).count();
            let left_out =
                text.lines().filter_map(|line| line.strip_prefix('_')?.split(' ').next()?.parse::<usize>().ok());
            assert_eq!(shown + left_out.sum::<usize>(), sizes.iter().sum::<usize>());
            assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
        }
    }
}
