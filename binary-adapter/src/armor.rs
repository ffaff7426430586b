// SPDX-License-Identifier: BSD-3-Clause
//! Finds the PEM blocks among other text, so that none is lost and none revived in silence.

use std::ops::Range;

use pem::Pem;
use zeroize::Zeroizing;

use crate::text;

const BEGIN: &str = "-----BEGIN";
const END: &str = "-----END";

/// The number of the line at which a damaged block starts.
pub struct Damaged(pub usize);

/// Whether a line is a block's first or last, or what an editor has left of a key's.
fn is_boundary(line: &str) -> bool {
    let names_a_key = line.contains(" KEY") && (line.contains("BEGIN ") || line.contains("END "));
    names_a_key || line.contains(BEGIN) || line.contains(END)
}

/// The blocks of `text`, each with the number of its first line. A `#` before `BEGIN` leaves a
/// block out.
pub fn blocks(text: &str) -> Result<Vec<(usize, Pem)>, Damaged> {
    let lines = Vec::from_iter(text::lines(text).flat_map(|(number, line)| {
        // Files that were joined with no line end leave several boundaries in one line.
        let most = if line.starts_with('#') { 1 } else { usize::MAX };
        line.split_inclusive("KEY-----").take(most).map(move |part| (number, text::trim(part)))
    }));
    let (mut blocks, mut next) = (Vec::new(), 0);
    while let Some(&(number, line)) = lines.get(next) {
        let span = span(&lines, next);
        if line.starts_with(BEGIN) {
            let block = lines[span.clone()].iter().map(|it| it.1).filter(|it| !it.is_empty());
            let block = Zeroizing::new(Vec::from_iter(block).join("\n"));
            blocks.push((number, pem::parse(&*block).map_err(|_| Damaged(number))?));
        } else if is_boundary(line) && !line.starts_with('#') {
            return Err(Damaged(number));
        }
        next = span.end;
    }
    Ok(blocks)
}

/// The lines of the block that starts at `first`. A line that starts no whole block stands alone.
fn span(lines: &[(usize, &str)], first: usize) -> Range<usize> {
    let mut boundaries = (first + 1..lines.len()).filter(|&index| is_boundary(lines[index].1));
    let last = lines[first].1.contains(BEGIN).then(|| boundaries.next()).flatten();
    first..last.filter(|&last| lines[last].1.contains(END)).unwrap_or(first) + 1
}
