//! Colours that colour-blind readers can tell apart, from the schemes of Okabe and Ito and of Paul
//! Tol. Lines differ in their markers too.

use plotters::style::RGBColor;

use crate::analysis::compare::Verdict;
use crate::model::sample::Phase;

pub const INK: RGBColor = RGBColor(34, 34, 34);
pub const FAINT_INK: RGBColor = RGBColor(96, 96, 96);
pub const GRID: RGBColor = RGBColor(228, 228, 228);
pub const ALARM: RGBColor = RGBColor(170, 30, 50);

const LINE_COLOURS: [RGBColor; 11] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(51, 34, 136),
    RGBColor(153, 153, 51),
    RGBColor(136, 34, 85),
    RGBColor(17, 119, 51),
    RGBColor(119, 119, 119),
];

/// These differ from the lines' colours, so that a device is never taken for a strategy.
const DEVICE_COLOURS: [RGBColor; 4] =
    [RGBColor(0, 0, 0), RGBColor(170, 68, 153), RGBColor(68, 170, 153), RGBColor(140, 100, 50)];

/// These are the corners, in pixels around the origin, of a square, a triangle, a diamond, an
/// inverted triangle and an octagon.
const MARKERS: [&[(i32, i32)]; 5] = [
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (6, 4), (-6, 4)],
    &[(0, -6), (6, 0), (0, 6), (-6, 0)],
    &[(0, 6), (6, -4), (-6, -4)],
    &[(-2, -5), (2, -5), (5, -2), (5, 2), (2, 5), (-2, 5), (-5, 2), (-5, -2)],
];

#[derive(Clone, Copy)]
pub struct Look {
    pub colour: RGBColor,
    pub marker: &'static [(i32, i32)],
}

impl Look {
    pub fn of_choice(index: usize) -> Self {
        Self::nth(&LINE_COLOURS, index)
    }

    pub fn of_device(index: usize) -> Self {
        Self::nth(&DEVICE_COLOURS, index)
    }

    pub fn of_phase(phase: Phase) -> Self {
        // The host's work is green, transfers are blue, memory management is red.
        let colour = match phase {
            Phase::Platform => RGBColor(85, 85, 85),
            Phase::Context => RGBColor(187, 187, 187),
            Phase::Build => RGBColor(153, 153, 51),
            Phase::Alloc => RGBColor(204, 102, 119),
            Phase::Fill => RGBColor(68, 170, 153),
            Phase::Upload => RGBColor(136, 204, 238),
            Phase::Kernel => RGBColor(221, 204, 119),
            Phase::Download => RGBColor(51, 34, 136),
            Phase::Consume => RGBColor(17, 119, 51),
            Phase::Release => RGBColor(136, 34, 85),
        };
        Self::swatch(colour)
    }

    pub fn of_verdict(verdict: Verdict) -> Self {
        Self::swatch(match verdict {
            Verdict::Slower => ALARM,
            Verdict::Faster => RGBColor(68, 170, 153),
            Verdict::Same => RGBColor(85, 85, 85),
            Verdict::Unclear => RGBColor(187, 187, 187),
        })
    }

    /// This line stands for no measured points.
    pub const GUIDE: Self =
        Self { colour: FAINT_INK, marker: &[(-1, -1), (1, -1), (1, 1), (-1, 1)] };

    pub fn swatch(colour: RGBColor) -> Self {
        Self { colour, marker: &[(-9, -7), (9, -7), (9, 7), (-9, 7)] }
    }

    fn nth(colours: &[RGBColor], index: usize) -> Self {
        Self { colour: colours[index % colours.len()], marker: MARKERS[index % MARKERS.len()] }
    }
}

/// Returns a colour from pale for 0 to deep blue for 1, and the ink that can be read on it.
pub fn heat(share: f64) -> (RGBColor, RGBColor) {
    let depth = share.clamp(0.0, 1.0).powi(2);
    let mix = |pale: f64, deep: f64| (pale + (deep - pale) * depth) as u8;
    // The page's dark theme swaps the usual ink and paper, and must leave these alone.
    let ink = if depth > 0.55 { RGBColor(254, 254, 254) } else { RGBColor(16, 16, 16) };
    (RGBColor(mix(250.0, 8.0), mix(247.0, 81.0), mix(232.0, 156.0)), ink)
}
