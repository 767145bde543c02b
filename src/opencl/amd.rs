//! What AMD's drivers, and Mesa's for AMD's chips, do not say in the standard way.

use cl3::ext::CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD;
use opencl3::device::Device as ClDevice;

use crate::model::device::Device;

const VENDOR_ID: u32 = 0x1002;
const PLATFORM: &str = "AMD Accelerated Parallel Processing";

/// These chips exist only in APUs. AMD's drivers name them by LLVM's targets, and Mesa by those or by
/// their code names.
#[rustfmt::skip]
const APU_CHIPS: [&str; 31] = [
    "gfx700", "gfx703", "gfx705", "gfx801", "gfx810", "gfx902", "gfx903", "gfx909", "gfx90c", "gfx90d",
    "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1103", "gfx115",
    "kabini", "kaveri", "mullins", "carrizo", "stoney", "raven", "renoir", "vangogh", "yellow_carp",
    "rembrandt", "raphael", "phoenix", "strix1", "strix_halo", "krackan",
];

/// ROCm before 6.2 and rusticl deny that most APUs share the host's memory.
pub(super) fn is_apu(vendor_id: u32, name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    vendor_id == VENDOR_ID && words.any(|word| APU_CHIPS.iter().any(|chip| word.starts_with(chip)))
}

/// AMD's drivers give their preferred 256 as the largest work group. A kernel that declares its
/// `reqd_work_group_size` may have up to this many items.
pub(super) fn max_required_work_group(device: &ClDevice) -> Option<u64> {
    let bytes = device.get_data(CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD).ok()?;
    Some(usize::from_ne_bytes(bytes.try_into().ok()?) as u64)
}

/// The PAL and GSL back ends honour the flag. ROCm and the old CPU device accept it and ignore it, and
/// no extension announces it, so only the driver's version tells.
pub(super) fn honours_persistent_flag(device: &Device) -> bool {
    let ignores_it = ["(HSA", "(sse"].iter().any(|mark| device.driver_version.contains(mark));
    device.platform == PLATFORM && !ignores_it
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::device::{Class, example};

    #[test]
    fn an_apu_is_known_by_its_chip_under_each_driver() {
        for apu in [
            "gfx1035",
            "gfx90c:xnack-",
            "gfx902+xnack",
            "AMD Radeon R5 Graphics (stoney, LLVM 16.0.6, DRM 3.54, 6.5.5-arch1-1)",
            "Radeon 8060S Graphics (radeonsi, gfx1151, LLVM 20.1.8, DRM 3.64)",
            "AMD Radeon 780M (radeonsi, gfx1103_r1, LLVM 17.0.6)",
            "AMD Radeon 890M Graphics (radeonsi, strix1, ACO)",
            "AMD RENOIR (DRM 3.40.0, LLVM 11.0.1)",
        ] {
            assert!(is_apu(VENDOR_ID, apu), "{apu}");
        }
        for card in
            ["gfx1030", "gfx1100", "gfx90a:sramecc+", "ROG Strix RX 6700 (radeonsi, navi22)"]
        {
            assert!(!is_apu(VENDOR_ID, card), "{card}");
        }
        assert!(!is_apu(0x10de, "Phoenix GeForce RTX 3060"));
    }

    #[test]
    fn the_persistent_flag_needs_amds_platform_and_a_back_end_that_honours_it() {
        let is_honoured = |platform: &str, driver: &str| {
            let mut device = example("gfx1035", Class::Integrated);
            device.platform = platform.into();
            device.driver_version = driver.into();
            honours_persistent_flag(&device)
        };
        for driver in ["3617.0 (PAL,LC)", "2841.5 (PAL,HSAIL)", "1800.12 (VM)", "2348.3"] {
            assert!(is_honoured(PLATFORM, driver), "{driver}");
        }
        for driver in ["3614.0 (HSA1.1,LC)", "1800.12 (sse2,avx)"] {
            assert!(!is_honoured(PLATFORM, driver), "{driver}");
        }
        assert!(!is_honoured("rusticl", "24.0 (PAL)"));
    }
}
