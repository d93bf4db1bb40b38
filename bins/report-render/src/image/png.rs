//! The card as a PNG file that says what it shows and who wrote it.

use std::io;
use std::path::Path;

use png::{ColorType, DeflateCompression, Encoder, Filter};
use tiny_skia::Pixmap;

use crate::folder;

const SOFTWARE: &str = "report-render";

/// tiny-skia's own encoder cannot add text, and keeps an alpha channel that an opaque picture does not need.
pub fn encode(pixels: &Pixmap, description: &str) -> io::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, pixels.width(), pixels.height());
    encoder.set_color(ColorType::Rgb);
    encoder.set_deflate_compression(DeflateCompression::Level(3));
    encoder.set_filter(Filter::NoFilter);
    encoder.add_text_chunk("Software".into(), SOFTWARE.into())?;
    encoder.add_itxt_chunk("Description".into(), description.replace('\0', " "))?;
    let rgb: Vec<[u8; 3]> = pixels.pixels().iter().map(|pixel| [pixel.red(), pixel.green(), pixel.blue()]).collect();
    let mut writer = encoder.write_header()?;
    writer.write_image_data(rgb.as_flattened())?;
    writer.finish()?;
    Ok(file)
}

/// Whether the file is a card of ours.
pub fn is_card(path: &Path) -> bool {
    folder::head(path).contains(&format!("tEXtSoftware\0{SOFTWARE}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_decoder_reads_the_same_pixels() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut pixels = Pixmap::new(37, 11).unwrap();
        for pixel in pixels.data_mut().chunks_mut(4) {
            pixel.copy_from_slice(&[random.u8(..), random.u8(..), random.u8(..), u8::MAX]);
        }
        assert_eq!(Pixmap::decode_png(&encode(&pixels, "é\0").unwrap()).unwrap(), pixels);
    }
}
