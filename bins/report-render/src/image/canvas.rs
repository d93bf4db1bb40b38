//! Boxes, bars and text on a bitmap.

use anyhow::{Context, Result};
use tiny_skia::{FillRule, Paint, Path, PathBuilder, Pixmap, Transform};

use super::font::Face;

/// Two pixels to a unit keep the text sharp on dense screens.
const DENSITY: f32 = 2.0;

/// `0xRRGGBB`.
pub type Colour = u32;

#[derive(Clone, Copy)]
pub struct Area {
    pub left: f32,
    pub top: f32,
    pub width: f32,
    pub height: f32,
}

pub struct Canvas(Pixmap);

impl Canvas {
    pub fn new(width: f32, height: f32) -> Result<Self> {
        let mut pixels =
            Pixmap::new((width * DENSITY) as u32, (height * DENSITY) as u32).context("the card is empty")?;
        pixels.fill(tiny_skia::Color::WHITE);
        Ok(Self(pixels))
    }

    fn fill(&mut self, path: Option<Path>, colour: Colour) {
        let [_, red, green, blue] = colour.to_be_bytes();
        let mut paint = Paint::default();
        paint.set_color_rgba8(red, green, blue, u8::MAX);
        if let Some(path) = path {
            self.0.fill_path(&path, &paint, FillRule::Winding, Transform::from_scale(DENSITY, DENSITY), None);
        }
    }

    pub fn rounded(&mut self, Area { left, top, width, height }: Area, radius: f32, colour: Colour) {
        let (right, bottom, radius) = (left + width, top + height, radius.min(width / 2.0));
        let mut path = PathBuilder::new();
        path.move_to(left + radius, top);
        path.line_to(right - radius, top);
        path.quad_to(right, top, right, top + radius);
        path.line_to(right, bottom - radius);
        path.quad_to(right, bottom, right - radius, bottom);
        path.line_to(left + radius, bottom);
        path.quad_to(left, bottom, left, bottom - radius);
        path.line_to(left, top + radius);
        path.quad_to(left, top, left + radius, top);
        self.fill(path.finish().filter(|_| width > 0.0), colour);
    }

    /// Returns where the text ends.
    pub fn text(&mut self, text: &str, face: Face, left: f32, baseline: f32, colour: Colour) -> f32 {
        self.fill(face.outline(text, left, baseline), colour);
        left + face.width(text)
    }

    pub fn text_before(&mut self, text: &str, face: Face, right: f32, baseline: f32, colour: Colour) {
        self.text(text, face, right - face.width(text), baseline, colour);
    }

    pub fn pixels(&self) -> &Pixmap {
        &self.0
    }
}
