//! Text as outlines, so that no font is needed where the image is made or shown.

use std::sync::LazyLock;

use ab_glyph::OutlineCurve::{Cubic, Line, Quad};
use ab_glyph::{Font, FontRef, Point};
use tiny_skia::{Path, PathBuilder};

static REGULAR: LazyLock<FontRef> =
    LazyLock::new(|| load(include_bytes!("../../assets/fonts/Inter-Regular-subset.otf")));
static BOLD: LazyLock<FontRef> = LazyLock::new(|| load(include_bytes!("../../assets/fonts/Inter-SemiBold-subset.otf")));

fn load(bytes: &'static [u8]) -> FontRef<'static> {
    FontRef::try_from_slice(bytes).expect("the embedded font is valid")
}

/// A character that the font lacks is drawn as a box.
#[derive(Clone, Copy)]
pub struct Face {
    font: &'static FontRef<'static>,
    /// Pixels per unit of the font.
    scale: f32,
}

impl Face {
    pub fn regular(size: f32) -> Self {
        Self::new(&REGULAR, size)
    }

    pub fn bold(size: f32) -> Self {
        Self::new(&BOLD, size)
    }

    fn new(font: &'static FontRef<'static>, size: f32) -> Self {
        Self { font, scale: size / font.units_per_em().expect("the embedded font is valid") }
    }

    fn advance(self, character: char) -> f32 {
        self.font.h_advance_unscaled(self.font.glyph_id(character)) * self.scale
    }

    pub fn width(self, text: &str) -> f32 {
        text.chars().map(|character| self.advance(character)).sum()
    }

    /// As much of the start as fits in `width`.
    pub fn start_of(self, text: &str, width: f32) -> String {
        self.fitting(text.chars(), width).into_iter().collect()
    }

    /// As much of the end as fits in `width`, which is the telling part of a path.
    pub fn end_of(self, text: &str, width: f32) -> String {
        self.fitting(text.chars().rev(), width).into_iter().rev().collect()
    }

    fn fitting(self, characters: impl Iterator<Item = char>, mut room: f32) -> Vec<char> {
        let mut kept = Vec::new();
        for character in characters.map(|it| if it.is_control() { ' ' } else { it }) {
            room -= self.advance(character);
            kept.push(character);
            if room < 0.0 {
                while room < self.advance('…')
                    && let Some(last) = kept.pop()
                {
                    room += self.advance(last);
                }
                kept.push('…');
                break;
            }
        }
        kept
    }

    /// `None` for blank text.
    pub fn outline(self, text: &str, mut left: f32, baseline: f32) -> Option<Path> {
        let mut path = PathBuilder::new();
        for character in text.chars() {
            let x = |point: Point| left + point.x * self.scale;
            let y = |point: Point| baseline - point.y * self.scale;
            let mut pen = None;
            for curve in self.font.outline(self.font.glyph_id(character)).map_or_else(Vec::new, |it| it.curves) {
                let (Line(from, to) | Quad(from, _, to) | Cubic(from, _, _, to)) = curve;
                if pen != Some(from) {
                    path.move_to(x(from), y(from));
                }
                match curve {
                    Line(..) => path.line_to(x(to), y(to)),
                    Quad(_, a, _) => path.quad_to(x(a), y(a), x(to), y(to)),
                    Cubic(_, a, b, _) => path.cubic_to(x(a), y(a), x(b), y(b), x(to), y(to)),
                }
                pen = Some(to);
            }
            left += self.advance(character);
        }
        path.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_weights_have_the_marks_that_the_card_uses() {
        for character in ('!'..='~').chain("✓✗–…·▲▼±éЖλ".chars()) {
            assert!([&REGULAR, &BOLD].iter().all(|font| font.glyph_id(character).0 != 0), "{character}");
        }
    }

    #[test]
    fn shortened_text_fits_and_short_text_is_whole() {
        let (face, mut random) = (Face::regular(13.0), fastrand::Rng::with_seed(1));
        for _ in 0..300 {
            let text: String =
                (0..random.usize(..60)).map(|_| random.choice(['W', 'i', '/', '語', 'é']).unwrap()).collect();
            let width = 20.0 + random.f32() * 400.0;
            for short in [face.start_of(&text, width), face.end_of(&text, width)] {
                assert!(face.width(&short) <= width + 0.01, "{short}");
                assert_eq!(short == text, face.width(&text) <= width, "{text}");
            }
        }
        assert!(face.end_of("a/long/path/to/file.cpp", 70.0).ends_with("file.cpp"));
    }
}
