//! Text for people at a terminal or in a CI log.

use console::{Alignment, measure_text_width, pad_str, style};

/// Users' text on one line, unable to drive a terminal or to be taken for a workflow command.
pub fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => safe.push_str("    "),
            '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => safe.extend(character.escape_default()),
            _ if character.is_control() => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    // GitHub's runner obeys `::name::` after leading blanks, and `##[name]` anywhere in a line.
    if safe.trim_start().starts_with("::") {
        safe = safe.replacen("::", "\\::", 1);
    }
    safe.replace("##[", "##\\[")
}

/// [`inert`] for text of several lines.
pub fn inert_lines(text: &str) -> String {
    text.lines().map(inert).collect::<Vec<_>>().join("\n")
}

/// Aligned columns under a bold header. Cells may be styled, so pass users' text through [`inert`].
pub struct Table {
    alignments: Vec<Alignment>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A title that begins with `>` makes its column right-aligned.
    pub fn new(titles: &[&str]) -> Self {
        let alignment = |title: &&str| {
            if title.starts_with('>') { Alignment::Right } else { Alignment::Left }
        };
        let header = titles.iter().map(|title| style(title.trim_start_matches('>')).bold().to_string());
        Self { alignments: titles.iter().map(alignment).collect(), rows: vec![header.collect()] }
    }

    pub fn row<C: ToString>(&mut self, cells: impl IntoIterator<Item = C>) {
        self.rows.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }

    pub fn render(&self) -> String {
        let width = |column: usize| {
            self.rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max()
        };
        let widths: Vec<usize> = (0..self.alignments.len()).map(|column| width(column).unwrap_or(0)).collect();
        let mut text = String::new();
        for row in &self.rows {
            let cells = row.iter().zip(&widths).zip(&self.alignments);
            let padded: Vec<_> =
                cells.map(|((cell, width), alignment)| pad_str(cell, *width, *alignment, None)).collect();
            text.push_str(padded.join("  ").trim_end());
            text.push('\n');
        }
        text
    }
}
