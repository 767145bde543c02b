//! A device's place on the PCI bus. Sensors are matched to a device by this, never by an index.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PciAddress {
    /// AMD's own query does not give the domain.
    pub domain: Option<u32>,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(domain) = self.domain {
            write!(f, "{domain:04x}")?;
        }
        write!(f, ":{:02x}:{:02x}.{:x}", self.bus, self.device, self.function)
    }
}
