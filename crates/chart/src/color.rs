use std::fmt;

/// Red, green and blue. Displays as `#rrggbb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Color(pub u32);

/// The web UI's colours, which stand out on light and dark backgrounds alike.
const PALETTE: [u32; 12] = [
    0x2f7fe8, 0xf08c1a, 0x1fa97a, 0xe5484d, 0x9466e8, 0x18aec9, 0xe056a7, 0x8aab1f, 0xb5783c, 0x6672c9, 0xd4b012,
    0x7d8b9c,
];

impl Color {
    pub const WHITE: Self = Self(0xffffff);

    /// The colour of the line at a position.
    pub fn of_line(position: usize) -> Self {
        Self(PALETTE[position % PALETTE.len()])
    }

    /// Reads gnuplot's `xRRGGBB`.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(['x', 'X', '#'])?;
        let is_hex = digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        u32::from_str_radix(digits, 16).ok().filter(|_| is_hex).map(Self)
    }

    /// A colour for text that can be read on this one.
    pub fn readable_text(self) -> Self {
        let [_, red, green, blue] = self.0.to_be_bytes().map(f64::from);
        if 0.3 * red + 0.59 * green + 0.11 * blue > 128.0 { Self(0x1c2430) } else { Self(0xe6ebf2) }
    }

    /// The colour that lies a share of the way from this one to another.
    pub fn toward(self, other: Self, share: f64) -> Self {
        let (from, to) = (self.0.to_be_bytes().map(f64::from), other.0.to_be_bytes().map(f64::from));
        Self(u32::from_be_bytes(std::array::from_fn(|i| (from[i] + (to[i] - from[i]) * share).round() as u8)))
    }
}

impl fmt::Display for Color {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "#{:06x}", self.0)
    }
}
