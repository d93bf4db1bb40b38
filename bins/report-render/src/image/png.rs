//! The card as a PNG file that says what it shows and who wrote it.

use std::io::{self, Write};
use std::path::Path;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use tiny_skia::Pixmap;

use crate::folder;

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
const SOFTWARE: &str = "Software\0report-render";

/// tiny-skia's own encoder cannot add text, and keeps an alpha channel that an opaque picture does not need.
pub fn encode(pixels: &Pixmap, description: &str) -> io::Result<Vec<u8>> {
    let mut packed = ZlibEncoder::new(Vec::new(), Compression::new(3));
    for row in pixels.data().chunks(pixels.width() as usize * 4) {
        // Each row begins with its filter, here none.
        let mut bytes = vec![0];
        row.chunks_exact(4).for_each(|pixel| bytes.extend_from_slice(&pixel[..3]));
        packed.write_all(&bytes)?;
    }
    let eight_bit_rgb = [8, 2, 0, 0, 0];
    let header = [&pixels.width().to_be_bytes()[..], &pixels.height().to_be_bytes(), &eight_bit_rgb].concat();
    let description = format!("Description\0\0\0\0\0{}", description.replace('\0', " "));

    let mut file = SIGNATURE.to_vec();
    add_chunk(&mut file, b"IHDR", &header);
    add_chunk(&mut file, b"tEXt", SOFTWARE.as_bytes());
    add_chunk(&mut file, b"iTXt", description.as_bytes());
    add_chunk(&mut file, b"IDAT", &packed.finish()?);
    add_chunk(&mut file, b"IEND", &[]);
    Ok(file)
}

fn add_chunk(file: &mut Vec<u8>, kind: &[u8; 4], data: &[u8]) {
    let mut checksum = Crc::new();
    checksum.update(kind);
    checksum.update(data);
    file.extend([&(data.len() as u32).to_be_bytes(), kind, data, &checksum.sum().to_be_bytes()].concat());
}

/// Whether the file is a card of ours.
pub fn is_card(path: &Path) -> bool {
    folder::head(path).contains(&format!("tEXt{SOFTWARE}"))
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
