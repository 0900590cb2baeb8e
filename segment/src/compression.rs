//! Compresses the pages of a table of integers.

use std::io;

use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

const LEVEL: i32 = 1;
/// It only looks for repeats, and does not code bytes by their frequency.
const QUICK_LEVEL: i32 = -1;
/// Shorter repeats among numbers are mostly chance, and cost more to note than they save.
const MIN_MATCH_BYTES: u32 = 7;
/// A larger table finds many more such among times.
const HASH_BITS: u32 = 8;

/// Random sectors are a third of the work, and shrink by less than this part.
const POOR_GAIN_DIVISOR: usize = 5;
const LEAST_JUDGED_BYTES: usize = 8 << 10;
/// After a poor gain, so many of the column's pages get the quick level.
const QUICK_PAGES: u8 = 15;

pub struct PageCompressor {
    compressor: Compressor<'static>,
    /// By column.
    quick_pages_left: Vec<u8>,
}

impl PageCompressor {
    pub fn new(columns: usize) -> io::Result<Self> {
        let mut compressor = Compressor::new(LEVEL)?;
        compressor.set_parameter(CParameter::MinMatch(MIN_MATCH_BYTES))?;
        compressor.set_parameter(CParameter::HashLog(HASH_BITS))?;
        Ok(Self { compressor, quick_pages_left: vec![0; columns] })
    }

    pub fn compress(&mut self, column: usize, page: &[u8]) -> io::Result<Vec<u8>> {
        let left = &mut self.quick_pages_left[column];
        let is_large = page.len() >= LEAST_JUDGED_BYTES;
        let is_quick = is_large && *left > 0;
        let level = if is_quick { QUICK_LEVEL } else { LEVEL };
        self.compressor.set_parameter(CParameter::CompressionLevel(level))?;
        let frame = self.compressor.compress(page)?;
        if is_quick {
            *left -= 1;
        } else if is_large && frame.len() > page.len() - page.len() / POOR_GAIN_DIVISOR {
            *left = QUICK_PAGES;
        }
        Ok(frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_column_that_hardly_shrinks_is_spared_the_work_and_only_for_a_while() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut page = |most| Vec::from_iter((0..30_000).map(|_| random.u8(..=most)));
        let (noise, telling, mut compressor) =
            (page(127), page(15), PageCompressor::new(2).unwrap());
        let mut shrinks = |column, page: &[u8]| {
            let frame = compressor.compress(column, page).unwrap();
            assert_eq!(zstd::bulk::decompress(&frame, page.len()).unwrap(), page);
            frame.len() < page.len() * 9 / 10
        };
        for turn in 0..40 {
            assert_eq!(shrinks(0, &noise), turn % (QUICK_PAGES + 1) == 0, "turn {turn}");
            assert!(shrinks(1, &telling));
        }
    }
}
