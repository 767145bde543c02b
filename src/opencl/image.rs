//! Images and samplers. To the host, an image is a [`Buffer`] with its pixels in reading order.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use itertools::Itertools;
use opencl3::error_codes::{CL_IMAGE_FORMAT_NOT_SUPPORTED, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR};
use opencl3::memory as cl;
use serde::{Deserialize, Serialize};

use super::{
    Blocking, Buffer, Context, During, Error, Event, ImageFormat, Result, SamplerSettings,
};
use crate::model::device::Device;

pub(super) const ORIGIN: [usize; 3] = [0; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Image {
    pub format: ImageFormat,
    pub dimensions: usize,
    /// A side beyond its dimensions is 1.
    sides: [usize; 3],
}

impl Image {
    /// There must be one to three sides.
    pub fn new(format: ImageFormat, sides: &[u64]) -> Self {
        Self { format, dimensions: sides.len(), sides: super::kernel::three_sides(sides) }
    }

    pub(super) fn region(&self) -> &[usize; 3] {
        &self.sides
    }

    /// Says why the device cannot have it, as far as its limits tell.
    pub fn obstacle(self, device: &Device) -> Option<String> {
        let Some(limits) = device.image_limits else {
            return Some("the device has no images (CL_DEVICE_IMAGE_SUPPORT)".into());
        };
        if device.lacks_opencl_1_2() {
            return Some("clsweep's images need OpenCL 1.2".into());
        }
        let most = match self.dimensions {
            3 => &limits.solid[..],
            dimensions => &limits.planar[..dimensions],
        };
        let is_too_large = self.sides.iter().zip(most).any(|(&side, &most)| side as u64 > most);
        is_too_large.then(|| {
            format!(
                "the device's largest such image has {} pixels (CL_DEVICE_IMAGE{}D_MAX_*)",
                most.iter().join("x"),
                self.dimensions.max(2)
            )
        })
    }

    /// # Safety
    /// `host` must be what the flags demand of it.
    pub(super) unsafe fn create(
        self,
        context: &Context,
        flags: u64,
        host: *mut c_void,
    ) -> Result<*mut c_void> {
        let types =
            [cl::CL_MEM_OBJECT_IMAGE1D, cl::CL_MEM_OBJECT_IMAGE2D, cl::CL_MEM_OBJECT_IMAGE3D];
        let side = |axis: usize| if axis < self.dimensions { self.sides[axis] } else { 0 };
        let description = cl::cl_image_desc {
            image_type: types[self.dimensions - 1],
            image_width: side(0),
            image_height: side(1),
            image_depth: side(2),
            image_array_size: 0,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        };
        let format = self.format.codes();
        // SAFETY: the driver reads both structs during the call, and the caller vouches for `host`.
        let created = unsafe {
            cl3::memory::create_image(context.handle.get(), flags, &format, &description, host)
        };
        match created {
            Err(CL_IMAGE_FORMAT_NOT_SUPPORTED | CL_INVALID_IMAGE_FORMAT_DESCRIPTOR) => {
                Err(Error::Lacks(format!("the device has no images of the format {}", self.format)))
            }
            created => created.during("clCreateImage"),
        }
    }
}

impl Buffer {
    /// # Safety
    /// `from` must have the image's bytes, which stay unchanged until the command is complete.
    pub(super) unsafe fn write_image(
        &self,
        image: Image,
        from: *const u8,
        blocking: Blocking,
    ) -> Result<Event> {
        self.command("clEnqueueWriteImage", |library, queue, event| {
            let [origin, region] = [&ORIGIN, image.region()].map(|sides| sides.as_ptr());
            let blocks = blocking.as_cl_bool();
            let from = from.cast_mut().cast();
            library.clEnqueueWriteImage(
                queue,
                self.handle,
                blocks,
                origin,
                region,
                0,
                0,
                from,
                0,
                null(),
                event,
            )
        })
    }

    /// # Safety
    /// `to` must have room for the image, which nothing else uses until the command is complete.
    pub(super) unsafe fn read_image(
        &self,
        image: Image,
        to: *mut u8,
        blocking: Blocking,
    ) -> Result<Event> {
        self.command("clEnqueueReadImage", |library, queue, event| {
            let [origin, region] = [&ORIGIN, image.region()].map(|sides| sides.as_ptr());
            let blocks = blocking.as_cl_bool();
            library.clEnqueueReadImage(
                queue,
                self.handle,
                blocks,
                origin,
                region,
                0,
                0,
                to.cast(),
                0,
                null(),
                event,
            )
        })
    }

    /// One of the two must be `image`, and the other a plain buffer of its size.
    pub(super) fn copy_with_image(&self, to: &Self, image: Image) -> Result<Event> {
        let [origin, region] = [&ORIGIN, image.region()].map(|sides| sides.as_ptr());
        if self.image.is_some() {
            return self.command("clEnqueueCopyImageToBuffer", |library, queue, event| {
                library.clEnqueueCopyImageToBuffer(
                    queue,
                    self.handle,
                    to.handle,
                    origin,
                    region,
                    0,
                    0,
                    null(),
                    event,
                )
            });
        }
        self.command("clEnqueueCopyBufferToImage", |library, queue, event| {
            library.clEnqueueCopyBufferToImage(
                queue,
                self.handle,
                to.handle,
                0,
                origin,
                region,
                0,
                null(),
                event,
            )
        })
    }
}

pub struct ImageSampler {
    pub(super) handle: *mut c_void,
    pub settings: SamplerSettings,
}

// SAFETY: OpenCL's calls on samplers are thread-safe.
unsafe impl Send for ImageSampler {}

impl ImageSampler {
    pub fn new(context: &Context, settings: SamplerSettings) -> Result<Self> {
        let filter = if settings.is_linear { cl::CL_FILTER_LINEAR } else { cl::CL_FILTER_NEAREST };
        let is_normalized = settings.is_normalized.into();
        let handle = cl3::sampler::create_sampler(
            context.handle.get(),
            is_normalized,
            settings.addressing,
            filter,
        );
        Ok(Self { handle: handle.during("clCreateSampler")?, settings })
    }
}

impl Drop for ImageSampler {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the handle.
        let _ = unsafe { cl3::sampler::release_sampler(self.handle) };
    }
}
