//! On trees laid out as the kernel's documentation has them.

use std::time::Duration;

use tempfile::TempDir;

use super::*;
use crate::model::units::Bytes;
use crate::sensors::Power;
use crate::sensors::trace::Trace;

struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, folder: &str, files: &str) -> Self {
        for (name, value) in files.split(", ").filter_map(|file| file.split_once('=')) {
            let path = self.0.path().join(folder).join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{value}\n")).unwrap();
        }
        self
    }

    fn probes(&self, class: Class, domain: Option<u32>, bus: u32) -> Probes {
        find(self.0.path(), class, Some(PciAddress { domain, bus, device: 0, function: 0 }))
    }
}

fn read(probes: &Probes) -> Result<Power, String> {
    probes.power.as_ref().map_err(String::clone)?.read()
}

const PACKAGE_0: &str = "class/powercap/intel-rapl:0";
const CARD_3: &str = "bus/pci/devices/0000:03:00.0";

fn two_packages() -> Tree {
    Tree::new()
        .with(PACKAGE_0, "name=package-0, energy_uj=9000000, max_energy_range_uj=10000000")
        .with("class/powercap/intel-rapl:0:0", "name=core, energy_uj=500000")
        .with("class/powercap/intel-rapl:1", "name=package-1, energy_uj=2000000")
        .with("class/powercap/intel-rapl:2", "name=psys, energy_uj=70000000")
        .with("class/powercap/intel-rapl-mmio:0", "name=package-0, energy_uj=9000000")
}

#[test]
fn rapl_adds_up_each_package_once_and_survives_a_wrap() {
    let tree = two_packages();
    let probes = tree.probes(Class::Cpu, None, 0);
    assert_eq!(read(&probes), Ok(Power::Joules(11.0)));
    let _tree = tree.with(PACKAGE_0, "energy_uj=500000");
    assert_eq!(read(&probes), Ok(Power::Joules(12.5)));
}

#[test]
fn a_stuck_counter_gives_no_watts() {
    let tree = two_packages();
    let probes = tree.probes(Class::Host, None, 0);
    let mut trace = Trace::default();
    (0..30).for_each(|tick| trace.add(Duration::from_millis(50 * tick), read(&probes)));
    assert!(
        trace
            .watts(Duration::from_millis(100)..Duration::from_secs(1))
            .unwrap_err()
            .contains("does not move")
    );
}

#[test]
fn what_is_missing_is_named() {
    let lack = |tree: &Tree, class| tree.probes(class, Some(0), 3).survey().lack.unwrap();
    assert!(lack(&Tree::new(), Class::Cpu).contains("no RAPL counter"));
    assert!(
        lack(&Tree::new().with(PACKAGE_0, "name=package-0"), Class::Cpu)
            .starts_with("energy_uj cannot be read")
    );
    assert!(lack(&two_packages(), Class::Discrete).contains("no one device at its PCI address"));
    let silent = two_packages().with(CARD_3, "hwmon/hwmon2/name=amdgpu, gpu_busy_percent=0");
    assert!(lack(&silent, Class::Discrete).contains("no power sensor"));
    assert_eq!(silent.probes(Class::Discrete, Some(0), 3).survey().others, ["busy"]);
}

#[test]
fn two_identical_cards_are_told_apart_by_their_address_alone() {
    let files = |watts: u32| {
        format!(
            "hwmon/hwmon{0}/name=amdgpu, hwmon/hwmon{0}/power1_average={watts}000000, hwmon/hwmon{0}/freq1_input=2100000000, \
             hwmon/hwmon{0}/temp1_input=61000, gpu_busy_percent=7, mem_info_vram_used=4096, \
             current_link_speed=16.0 GT/s PCIe, current_link_width=4, max_link_width=16",
            200 - watts
        )
    };
    let tree =
        Tree::new().with(CARD_3, &files(78)).with("bus/pci/devices/0000:c1:00.0", &files(151));
    assert_eq!(read(&tree.probes(Class::Discrete, Some(0), 3)), Ok(Power::Watts(78.0)));
    let second = tree.probes(Class::Discrete, None, 0xc1);
    assert_eq!(read(&second), Ok(Power::Watts(151.0)));
    let gauges = second.gpu.as_ref().unwrap().gauges();
    assert_eq!(
        (gauges.busy_percent, gauges.clock_mhz, gauges.temperature_c, gauges.pcie_link),
        (Some(7.0), Some(2100.0), Some(61.0), Some("4.0 x4".into()))
    );
    assert!(second.survey().warnings[0].contains("4 lanes out of 16"));

    // Without the domain, two cards on the same bus number cannot be told apart.
    let tree = tree.with("bus/pci/devices/0001:03:00.0", &files(99));
    assert!(read(&tree.probes(Class::Discrete, None, 3)).is_err());
    assert_eq!(read(&tree.probes(Class::Discrete, Some(1), 3)), Ok(Power::Watts(99.0)));
}

#[test]
fn intels_cards_give_energy_and_throttling_and_its_integrated_gpus_the_packages() {
    let i915 = "hwmon/hwmon1/name=i915_gt0, hwmon/hwmon1/energy1_input=1, hwmon/hwmon2/name=i915, hwmon/hwmon2/energy1_input=5000000, \
        drm/card1/gt/gt0/rps_act_freq_mhz=900, drm/card1/gt/gt0/throttle_reason_status=1";
    let xe = "hwmon/hwmon0/name=xe, hwmon/hwmon0/energy2_input=5000000, tile0/gt0/freq0/act_freq=900, tile0/gt0/freq0/throttle/status=1";
    for files in [i915, xe] {
        let tree = Tree::new().with(CARD_3, files);
        let probes = tree.probes(Class::Discrete, Some(0), 3);
        assert_eq!(read(&probes), Ok(Power::Joules(5.0)));
        assert!(probes.clock().is_some_and(|clock| clock.mhz == 900.0 && clock.limit.is_some()));
    }
    let integrated = two_packages().with(CARD_3, "current_link_width=0, max_link_width=255");
    let sensors = integrated.probes(Class::Integrated, Some(0), 3).survey();
    assert!(sensors.energy.unwrap().starts_with("RAPL") && sensors.warnings.is_empty());
}

const APU: &str = "hwmon/hwmon0/name=amdgpu, hwmon/hwmon0/power1_input=9000, mem_info_vram_used=100, \
    mem_info_gtt_used=4000, current_link_speed=16.0 GT/s PCIe, current_link_width=8, max_link_width=16";

#[test]
fn an_apu_is_known_by_the_format_of_its_metrics() {
    let address = PciAddress { domain: None, bus: 3, device: 0, function: 0 };
    let has_format = |format: char| {
        let tree = Tree::new().with(CARD_3, &format!("gpu_metrics=x\0{format}\x01"));
        is_apu(tree.0.path(), address)
    };
    assert_eq!(['\x01', '\x02', '\x03'].map(has_format), [false, true, true]);
    assert!(!is_apu(Tree::new().with(CARD_3, APU).0.path(), address));
}

#[test]
fn an_apu_gets_rapl_and_all_its_memory_and_never_its_hwmon_or_a_link() {
    let tree = two_packages().with(CARD_3, APU);
    let probes = tree.probes(Class::Integrated, Some(0), 3);
    assert_eq!(read(&probes), Ok(Power::Joules(11.0)));
    let gauges = probes.gpu.as_ref().unwrap().gauges();
    assert_eq!((gauges.device_memory, gauges.pcie_link), (Some(Bytes(4100)), None));
    assert!(probes.survey().warnings.is_empty());

    let without_rapl = Tree::new().with(CARD_3, APU);
    assert!(
        read(&without_rapl.probes(Class::Integrated, Some(0), 3)).unwrap_err().contains("RAPL")
    );
}

#[test]
fn the_link_is_the_slots_even_behind_a_switch_on_the_card() {
    // Each function is given from the root port down, as its vendor and its link's width.
    let link = |functions: &[(&str, u32)]| {
        let mut tree = Tree::new();
        let mut folder = String::from("devices/pci0000:00");
        for (bus, (vendor, lanes)) in functions.iter().enumerate() {
            folder += &format!("/0000:0{bus}:00.0");
            let speed = if *lanes == 1 { "2.5" } else { "16.0" };
            let files = format!(
                "vendor={vendor}, current_link_speed={speed} GT/s PCIe, current_link_width={lanes}, max_link_width=16"
            );
            tree = tree.with(&folder, &files);
        }
        let root = tree.0.path();
        fs::create_dir_all(root.join("bus/pci/devices")).unwrap();
        std::os::unix::fs::symlink(root.join(folder), root.join(CARD_3)).unwrap();
        let gpu = tree.probes(Class::Discrete, Some(0), 3).gpu.unwrap();
        (gpu.gauges().pcie_link.unwrap(), gpu.lanes().unwrap().0)
    };
    let [intel, radeon, ryzen, broadcom] = ["0x8086", "0x1002", "0x1022", "0x1000"];
    let narrow = ("4.0 x4".to_owned(), 4);
    assert_eq!(link(&[(intel, 4), (intel, 4), (intel, 1), (intel, 1)]), narrow);
    assert_eq!(link(&[(ryzen, 4), (radeon, 4), (radeon, 16), (radeon, 16)]), narrow);
    assert_eq!(link(&[(intel, 8), (intel, 4)]), narrow);
    assert_eq!(link(&[(ryzen, 16), (broadcom, 16), (broadcom, 4), (radeon, 4)]), narrow);
}

#[test]
fn a_counter_that_only_root_may_read_is_opened_to_a_group_and_not_to_all() {
    let advice = explain(Path::new("/sys/energy_uj"), &ErrorKind::PermissionDenied.into());
    assert!(
        advice.contains("chgrp GROUP /sys/energy_uj") && advice.contains("chmod g+r"),
        "{advice}"
    );
    assert!(advice.contains("secrets") && !advice.contains("a+r"), "{advice}");
}
