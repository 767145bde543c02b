//! Saves one launch as it is: its program, its arguments, and their memory before and after.
//! clsweep makes a config of those files. Each line of the manifest has fields with tabs between them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::dispatch::Handle;
use crate::protocol::{CAPTURE_FOLDER, MANIFEST};
use crate::recorder::spell_sides;
use crate::settings::SETTINGS;
use crate::{cl, lock, log};

const MEM_OBJECT_BUFFER: u32 = 0x10f0;
const MEM_PARENT: u32 = 0x1107;
const MEM_OFFSET: u32 = 0x1108;
const IMAGE_FORMAT: u32 = 0x1110;
const IMAGE_SIDES: [u32; 3] = [0x1114, 0x1115, 0x1116];
const SAMPLER_SETTINGS: [u32; 3] = [0x1152, 0x1153, 0x1154];
const PROGRAM_BINARIES: u32 = 0x1166;
const PROGRAM_IL: u32 = 0x1169;
const BUILD_OPTIONS: u32 = 0x1182;
const KERNEL_ARGUMENT_COUNT: u32 = 0x1191;
const KERNEL_PROGRAM: u32 = 0x1194;
const ARGUMENT_SPACE: u32 = 0x1196;
const LOCAL_SPACE: u32 = 0x119c;
const ARGUMENT_TYPE: u32 = 0x1198;
const ARGUMENT_NAME: u32 = 0x119a;

static KNOWN: Mutex<Known> = Mutex::new(Known {
    arguments: BTreeMap::new(),
    memory: BTreeSet::new(),
    samplers: BTreeSet::new(),
    shared_memory: BTreeMap::new(),
});

/// An argument's bytes do not say what it is, so the handles that the program has made are kept.
struct Known {
    arguments: BTreeMap<(Handle, u32), Argument>,
    memory: BTreeSet<Handle>,
    samplers: BTreeSet<Handle>,
    /// Each SVM allocation has its size here, by its address.
    shared_memory: BTreeMap<Handle, usize>,
}

#[derive(Clone)]
enum Argument {
    Value(Vec<u8>),
    /// It was given with this size and no value, as local memory and null buffers are.
    Empty(usize),
    Pointer(Handle),
}

#[derive(Clone, Copy, PartialEq)]
enum Memory {
    Buffer(Handle),
    Image(Handle, [usize; 3]),
    Shared(Handle),
}

pub struct Capture {
    queue: Handle,
    folder: PathBuf,
    manifest: String,
    /// Each has its size here. Files are named by the index.
    memories: Vec<(Memory, usize)>,
}

fn note(change: impl FnOnce(&mut Known)) {
    if SETTINGS.capture.is_some() {
        change(&mut lock(&KNOWN));
    }
}

pub fn note_memory(memory: Handle) {
    note(|known| known.memory.extend(Some(memory).filter(|&memory| memory != 0)));
}

/// A size of 0 means that it is freed.
pub fn note_shared_memory(address: Handle, size: usize) {
    note(|known| {
        known.shared_memory.insert(address, size);
        known.shared_memory.retain(|_, size| *size > 0);
    });
}

fn note_argument(kernel: Handle, index: u32, argument: impl FnOnce() -> Argument) {
    note(|known| known.arguments.extend([((kernel, index), argument())]));
}

fn noted_sampler(sampler: Handle) -> Handle {
    note(|known| known.samplers.extend([sampler]));
    sampler
}

intercept! {
    38 clSetKernelArg(kernel: Handle, index: u32, size: usize, value: *const u8) -> i32, |kernel, beneath| {
        let code = beneath(kernel, index, size, value);
        if code == cl::SUCCESS {
            note_argument(kernel, index, || {
                if value.is_null() { Argument::Empty(size) } else { Argument::Value(std::slice::from_raw_parts(value, size).into()) }
            });
        }
        code
    }

    134 clSetKernelArgSVMPointer(kernel: Handle, index: u32, address: Handle) -> i32, |kernel, beneath| {
        note_argument(kernel, index, || Argument::Pointer(address));
        beneath(kernel, index, address)
    }

    22 clCreateSampler(context: Handle, is_normalized: u32, addressing: u32, filter: u32, code: Handle) -> Handle, |context, beneath| {
        noted_sampler(beneath(context, is_normalized, addressing, filter, code))
    }

    133 clCreateSamplerWithProperties(context: Handle, properties: Handle, code: Handle) -> Handle, |context, beneath| {
        noted_sampler(beneath(context, properties, code))
    }
}

impl Capture {
    /// Starts a capture if this is the launch to capture. `grid` is its global size, local size and offset.
    pub unsafe fn begin(
        queue: Handle,
        kernel: Handle,
        name: &str,
        grid: [[usize; 3]; 3],
        count: u32,
        after: *const Handle,
    ) -> Option<Self> {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        let (wanted, number) = SETTINGS.capture.as_ref()?;
        if name != wanted || LAUNCHES.fetch_add(1, Ordering::Relaxed) + 1 != *number {
            return None;
        }
        // Of several processes, only the first can create the folder.
        let folder = SETTINGS.folder.as_ref()?.join(CAPTURE_FOLDER);
        fs::create_dir(&folder).ok()?;
        if count > 0 {
            cl::wait(std::slice::from_raw_parts(after, count as usize));
        }
        let [global, local, offset] = grid;
        let device = cl::value(cl::queue_info, queue, cl::QUEUE_DEVICE)?;
        let manifest = format!(
            "launch\t{}\t{}\t{}\t{}\n",
            spell_sides(global),
            spell_sides(local),
            offset.map(|side| side.to_string()).join("x"),
            cl::text(cl::device_info, device, cl::DEVICE_NAME)
        );
        let mut capture = Self { queue, folder, manifest, memories: Vec::new() };
        let mut indices = 0..cl::value::<u32>(cl::kernel_info, kernel, KERNEL_ARGUMENT_COUNT)?;
        let begun = indices.try_for_each(|index| capture.add_argument(kernel, index));
        let begun = begun.and_then(|()| {
            capture.save_program(kernel, device).ok_or("its program cannot be saved")
        });
        begun.and_then(|()| capture.save_memories("before")).map_err(log::warn).ok()?;
        Some(capture)
    }

    pub unsafe fn end(self, code: i32) {
        let launched = if code == cl::SUCCESS { Ok(()) } else { Err("the launch failed") };
        let saved = launched.and_then(|()| self.save_memories("after"));
        let written = saved.and_then(|()| {
            fs::write(self.folder.join(MANIFEST), &self.manifest).or(Err("the disk is full"))
        });
        written.unwrap_or_else(log::warn);
    }

    unsafe fn add_argument(&mut self, kernel: Handle, index: u32) -> Result<(), &'static str> {
        let argument = lock(&KNOWN).arguments.get(&(kernel, index)).cloned();
        let about = |name| {
            cl::as_text(&cl::answer(|room, value, size| {
                cl::argument_info(kernel, index, name, room, value, size)
            }))
        };
        let mut space = 0u32;
        cl::argument_info(
            kernel,
            index,
            ARGUMENT_SPACE,
            size_of::<u32>(),
            (&raw mut space).cast(),
            null_mut(),
        );
        let is_local = space == LOCAL_SPACE;
        let is_pointer = about(ARGUMENT_TYPE).ends_with('*');
        let details =
            match argument.ok_or("an argument was set through an extension, such as USM")? {
                Argument::Empty(size) if is_local || size != size_of::<Handle>() => {
                    format!("local\t{size}")
                }
                Argument::Empty(_) | Argument::Pointer(0) => "null".into(),
                Argument::Value(bytes) if is_pointer && bytes == [0; size_of::<Handle>()] => {
                    "null".into()
                }
                Argument::Pointer(address) => {
                    let before = lock(&KNOWN)
                        .shared_memory
                        .range(..=address)
                        .next_back()
                        .map(|(&start, &size)| (start, size));
                    let within = before.filter(|(start, size)| address < start + size);
                    let (start, size) =
                        within.ok_or("a pointer leads to memory that is not from clSVMAlloc")?;
                    format!(
                        "buffer\t{}\t{}\t{size}",
                        self.number(Memory::Shared(start), size),
                        address - start
                    )
                }
                Argument::Value(bytes) => self
                    .describe_value(&bytes)
                    .ok_or("an image is of a kind that a config cannot have")?,
            };
        let _ = writeln!(
            self.manifest,
            "{}\t{}\t{details}",
            about(ARGUMENT_NAME),
            about(ARGUMENT_TYPE)
        );
        Ok(())
    }

    unsafe fn describe_value(&mut self, bytes: &[u8]) -> Option<String> {
        let handle = bytes.try_into().map_or(0, usize::from_ne_bytes);
        if handle != 0 && lock(&KNOWN).samplers.contains(&handle) {
            let settings = SAMPLER_SETTINGS.map(|name| {
                cl::value::<u32>(cl::sampler_info, handle, name).unwrap_or(0).to_string()
            });
            return Some(format!("sampler\t{}", settings.join("\t")));
        }
        if !lock(&KNOWN).memory.contains(&handle) {
            return Some(format!(
                "value\t{}",
                bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()
            ));
        }
        let size: usize = cl::value(cl::memory_info, handle, cl::MEM_SIZE)?;
        let kind: u32 = cl::value(cl::memory_info, handle, cl::MEM_TYPE)?;
        if kind == MEM_OBJECT_BUFFER {
            let whole = cl::value(cl::memory_info, handle, MEM_PARENT)
                .filter(|&parent| parent != 0)
                .unwrap_or(handle);
            let offset: usize = cl::value(cl::memory_info, handle, MEM_OFFSET).unwrap_or(0);
            let number = self
                .number(Memory::Buffer(whole), cl::value(cl::memory_info, whole, cl::MEM_SIZE)?);
            return Some(format!("buffer\t{number}\t{offset}\t{}", offset + size));
        }
        // These are CL_MEM_OBJECT_IMAGE1D, IMAGE2D and IMAGE3D.
        let dimensions = 1 + [0x10f4, 0x10f1, 0x10f2].iter().position(|&known| known == kind)?;
        let side = |axis: usize| {
            if axis < dimensions {
                cl::value(cl::image_info, handle, IMAGE_SIDES[axis]).unwrap_or(0)
            } else {
                0
            }
        };
        let sides: [usize; 3] = std::array::from_fn(side);
        let region = sides.map(|side| side.max(1));
        let size = region.iter().product::<usize>()
            * cl::value::<usize>(cl::image_info, handle, cl::IMAGE_ELEMENT_SIZE)?;
        let [order, channel_type]: [u32; 2] = cl::value(cl::image_info, handle, IMAGE_FORMAT)?;
        Some(format!(
            "image\t{}\t{order}\t{channel_type}\t{}",
            self.number(Memory::Image(handle, region), size),
            spell_sides(sides)
        ))
    }

    /// Memory that is passed twice gets the same number.
    fn number(&mut self, memory: Memory, size: usize) -> usize {
        self.memories.iter().position(|&(known, _)| known == memory).unwrap_or_else(|| {
            self.memories.push((memory, size));
            self.memories.len() - 1
        })
    }

    unsafe fn save_program(&self, kernel: Handle, device: Handle) -> Option<()> {
        let program = cl::value(cl::kernel_info, kernel, KERNEL_PROGRAM)?;
        let options = cl::answer(|room, value, size| {
            cl::build_info(program, device, BUILD_OPTIONS, room, value, size)
        });
        fs::write(self.folder.join("options.txt"), cl::as_text(&options)).ok()?;
        let mut source: Vec<u8> = cl::list(cl::program_info, program, cl::PROGRAM_SOURCE);
        source.retain(|&byte| byte != 0);
        let spirv: Vec<u8> = cl::list(cl::program_info, program, PROGRAM_IL);
        let (name, bytes) = match (source.is_empty(), spirv.len()) {
            (false, _) => ("program.cl", source),
            (_, 4..) => ("program.spv", spirv),
            _ => ("program.bin", binary(program, device)?),
        };
        fs::write(self.folder.join(name), bytes).ok()
    }

    unsafe fn save_memories(&self, moment: &str) -> Result<(), &'static str> {
        cl::finish(self.queue);
        for (number, &(memory, size)) in self.memories.iter().enumerate() {
            let bytes = self.read(memory, size).ok_or("an argument's memory cannot be read")?;
            fs::write(self.folder.join(format!("{number}.{moment}")), bytes)
                .or(Err("the disk is full"))?;
        }
        Ok(())
    }

    /// The data goes through a plain buffer, since the program's own may bar the host from reading.
    unsafe fn read(&self, memory: Memory, size: usize) -> Option<Vec<u8>> {
        let queue = self.queue;
        let mut bytes = vec![0; size];
        let copy = cl::create_buffer(
            cl::value(cl::queue_info, queue, cl::QUEUE_CONTEXT)?,
            0,
            size,
            0,
            null_mut(),
        );
        let mut code = match memory {
            _ if copy == 0 => return None,
            Memory::Buffer(buffer) => {
                cl::copy_buffer(queue, buffer, copy, 0, 0, size, 0, null(), null_mut())
            }
            Memory::Image(image, region) => cl::copy_image_to_buffer(
                queue,
                image,
                copy,
                [0; 3].as_ptr(),
                region.as_ptr(),
                0,
                0,
                null(),
                null_mut(),
            ),
            Memory::Shared(start) => {
                cl::svm_copy(queue, 1, bytes.as_mut_ptr(), start, size, 0, null(), null_mut())
            }
        };
        cl::finish(queue);
        if code == cl::SUCCESS && !matches!(memory, Memory::Shared(_)) {
            code =
                cl::read_buffer(queue, copy, 1, 0, size, bytes.as_mut_ptr(), 0, null(), null_mut());
        }
        cl::release_memory(copy);
        (code == cl::SUCCESS).then_some(bytes)
    }
}

unsafe fn binary(program: Handle, device: Handle) -> Option<Vec<u8>> {
    let index = cl::list::<Handle>(cl::program_info, program, cl::PROGRAM_DEVICES)
        .iter()
        .position(|&known| known == device)?;
    let sizes: Vec<usize> = cl::list(cl::program_info, program, cl::PROGRAM_BINARY_SIZES);
    let mut binaries: Vec<Vec<u8>> = sizes.iter().map(|&size| vec![0; size]).collect();
    let mut places: Vec<*mut u8> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
    let code = cl::program_info(
        program,
        PROGRAM_BINARIES,
        size_of_val(&places[..]),
        places.as_mut_ptr().cast(),
        null_mut(),
    );
    binaries.into_iter().nth(index).filter(|_| code == cl::SUCCESS)
}
