//! The formats of images, and the settings of samplers, with the names that OpenCL gives them.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use opencl3::memory as cl;
use serde::{Deserialize, Serialize};

/// Each channel order has its number of channels here.
const ORDERS: [(&str, u32, u64); 12] = [
    ("R", cl::CL_R, 1),
    ("A", cl::CL_A, 1),
    ("RG", cl::CL_RG, 2),
    ("RA", cl::CL_RA, 2),
    ("RGBA", cl::CL_RGBA, 4),
    ("BGRA", cl::CL_BGRA, 4),
    ("ARGB", cl::CL_ARGB, 4),
    ("ABGR", cl::CL_ABGR, 4),
    ("sRGBA", cl::CL_sRGBA, 4),
    ("INTENSITY", cl::CL_INTENSITY, 1),
    ("LUMINANCE", cl::CL_LUMINANCE, 1),
    ("RGB", cl::CL_RGB, 3),
];

/// Each channel type has the type that stores it here. The last three pack a whole `RGB` pixel.
const CHANNEL_TYPES: [(&str, u32, &str); 15] = [
    ("SNORM_INT8", cl::CL_SNORM_INT8, "char"),
    ("SNORM_INT16", cl::CL_SNORM_INT16, "short"),
    ("UNORM_INT8", cl::CL_UNORM_INT8, "uchar"),
    ("UNORM_INT16", cl::CL_UNORM_INT16, "ushort"),
    ("SIGNED_INT8", cl::CL_SIGNED_INT8, "char"),
    ("SIGNED_INT16", cl::CL_SIGNED_INT16, "short"),
    ("SIGNED_INT32", cl::CL_SIGNED_INT32, "int"),
    ("UNSIGNED_INT8", cl::CL_UNSIGNED_INT8, "uchar"),
    ("UNSIGNED_INT16", cl::CL_UNSIGNED_INT16, "ushort"),
    ("UNSIGNED_INT32", cl::CL_UNSIGNED_INT32, "uint"),
    ("HALF_FLOAT", cl::CL_HALF_FLOAT, "half"),
    ("FLOAT", cl::CL_FLOAT, "float"),
    ("UNORM_SHORT_565", cl::CL_UNORM_SHORT_565, "ushort"),
    ("UNORM_SHORT_555", cl::CL_UNORM_SHORT_555, "ushort"),
    ("UNORM_INT_101010", cl::CL_UNORM_INT_101010, "uint"),
];
const FIRST_PACKED: usize = 12;

const ADDRESSING_MODES: [(&str, u32); 5] = [
    ("none", cl::CL_ADDRESS_NONE),
    ("clamp_to_edge", cl::CL_ADDRESS_CLAMP_TO_EDGE),
    ("clamp", cl::CL_ADDRESS_CLAMP),
    ("repeat", cl::CL_ADDRESS_REPEAT),
    ("mirrored_repeat", cl::CL_ADDRESS_MIRRORED_REPEAT),
];

/// Both fields are indices into the tables above.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImageFormat {
    order: usize,
    channel_type: usize,
}

impl ImageFormat {
    pub fn from_codes(order: u32, channel_type: u32) -> Option<Self> {
        Some(Self {
            order: ORDERS.iter().position(|known| known.1 == order)?,
            channel_type: CHANNEL_TYPES.iter().position(|known| known.1 == channel_type)?,
        })
    }

    pub(super) fn codes(self) -> cl::cl_image_format {
        cl::cl_image_format {
            image_channel_order: ORDERS[self.order].1,
            image_channel_data_type: CHANNEL_TYPES[self.channel_type].1,
        }
    }

    /// Returns the name of the OpenCL C type that stores one pixel.
    pub fn pixel_type(self) -> String {
        let scalar = CHANNEL_TYPES[self.channel_type].2;
        match ORDERS[self.order].2 {
            1 | 3 => scalar.into(),
            channels => format!("{scalar}{channels}"),
        }
    }

    /// Whether integers stand for floats.
    pub fn is_normalized(self) -> bool {
        CHANNEL_TYPES[self.channel_type].0.contains("NORM")
    }

    /// Returns the endings of the `read_image` and `write_image` functions that suit it.
    pub fn function_suffixes(self) -> &'static [&'static str] {
        match CHANNEL_TYPES[self.channel_type].0.split('_').next() {
            Some("SIGNED") => &["i"],
            Some("UNSIGNED") => &["ui"],
            _ => &["f", "h"],
        }
    }
}

impl FromStr for ImageFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.to_uppercase().replace("CL_", "");
        let find = || {
            let (order, channel_type) = words.split_whitespace().collect_tuple()?;
            Some(Self {
                order: ORDERS.iter().position(|known| known.0.to_uppercase() == order)?,
                channel_type: CHANNEL_TYPES.iter().position(|known| known.0 == channel_type)?,
            })
        };
        let format = find().ok_or_else(|| {
            format!(
                "`{text}` is no image format; write an order ({}) and then a type ({})",
                ORDERS.iter().map(|known| known.0).join(", "),
                CHANNEL_TYPES.iter().map(|known| known.0).join(", ")
            )
        })?;
        if (ORDERS[format.order].2 == 3) != (format.channel_type >= FIRST_PACKED) {
            return Err(format!("OpenCL has no format `{format}`: RGB goes with the packed types"));
        }
        Ok(format)
    }
}

impl fmt::Display for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", ORDERS[self.order].0, CHANNEL_TYPES[self.channel_type].0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SamplerSettings {
    pub is_normalized: bool,
    /// This is a `cl_addressing_mode`.
    pub addressing: u32,
    pub is_linear: bool,
}

impl SamplerSettings {
    pub fn from_codes(is_normalized: u32, addressing: u32, filter: u32) -> Self {
        Self {
            is_normalized: is_normalized != 0,
            addressing,
            is_linear: filter == cl::CL_FILTER_LINEAR,
        }
    }
}

impl FromStr for SamplerSettings {
    type Err = String;

    /// Takes the words alone, or as OpenCL C spells them.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut settings =
            Self { is_normalized: false, addressing: cl::CL_ADDRESS_CLAMP, is_linear: false };
        for word in text.to_lowercase().split(['|', ',', ' ']).filter(|word| !word.is_empty()) {
            let prefixes = ["clk_", "cl_", "address_", "filter_"];
            let bare = prefixes.iter().fold(word, |rest, prefix| rest.trim_start_matches(prefix));
            let mode = ADDRESSING_MODES.iter().find(|(name, _)| *name == bare);
            match (bare, mode) {
                (_, Some(&(_, mode))) => settings.addressing = mode,
                ("normalized" | "normalized_coords_true", _) => settings.is_normalized = true,
                ("linear", _) => settings.is_linear = true,
                ("nearest" | "normalized_coords_false", _) => {}
                _ => {
                    return Err(format!(
                        "`{word}` is no setting of a sampler; write normalized, nearest, linear, or one of {}",
                        ADDRESSING_MODES.iter().map(|(name, _)| name).join(", ")
                    ));
                }
            }
        }
        let repeats = [cl::CL_ADDRESS_REPEAT, cl::CL_ADDRESS_MIRRORED_REPEAT];
        if repeats.contains(&settings.addressing) && !settings.is_normalized {
            return Err("a sampler repeats only with `normalized` coordinates".into());
        }
        Ok(settings)
    }
}

impl fmt::Display for SamplerSettings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mode = ADDRESSING_MODES.iter().find(|(_, mode)| *mode == self.addressing);
        let words = [
            self.is_normalized.then_some("normalized"),
            mode.map(|(name, _)| *name),
            Some(if self.is_linear { "linear" } else { "nearest" }),
        ];
        words.iter().flatten().format(" | ").fmt(f)
    }
}
