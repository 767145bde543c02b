//! The safe interface of `opencl` refuses what would not be sound, and waits where it must.
#![cfg(target_os = "linux")]

use std::sync::{Arc, LazyLock};

use clsweep::model::units::Bytes;
use clsweep::opencl::{
    self, Access, Allocation, Binding, Blocking, Buffer, Context, Error, Grid, HostMemory, Kernel,
    Program, Queue,
};
use clsweep::overwrite::Threads;

const SIZE: Bytes = Bytes(4);
/// It takes long enough for a host that does not wait to find the old value.
const SLOW_KERNEL: &str = "__kernel void slow(volatile __global uint *x) {
    for (uint i = 0; i < 20000000; i++) *x = 1;
    *x = 7;
}";

static CONTEXT: LazyLock<Arc<Context>> = LazyLock::new(|| {
    let (devices, _) = opencl::list_devices().unwrap();
    let pocl = devices.iter().find(|(device, _)| device.platform.starts_with("Portable"));
    Context::new(opencl::locate(&pocl.unwrap().0).unwrap()).unwrap()
});

fn queue_and_buffer() -> (Arc<Queue>, Buffer) {
    let queue = Queue::new(&CONTEXT, opencl::Profiling::Off).unwrap();
    let buffer = Buffer::new(&queue, &Allocation::plain(SIZE)).unwrap();
    (queue, buffer)
}

fn slow_kernel() -> Kernel {
    Program::build(&CONTEXT, SLOW_KERNEL, "").unwrap().kernel("slow").unwrap()
}

fn launch(queue: &Queue, kernel: &mut Kernel, buffer: &Buffer) -> opencl::Result<()> {
    // SAFETY: the kernel takes one buffer, and writes its one word.
    unsafe { queue.launch(kernel, [Binding::Buffer(buffer)].into_iter(), Grid::new(&[1], None)) }
        .map(drop)
}

#[track_caller]
fn assert_refused<T>(result: opencl::Result<T>, misuse: &str) {
    assert!(matches!(result, Err(Error::Misuse(text)) if text == misuse));
}

#[test]
fn memory_that_nothing_has_written_is_never_lent_out() {
    let (_, mut buffer) = queue_and_buffer();
    let mut array = HostMemory::from_heap(SIZE, Bytes(64)).unwrap();
    assert_eq!(array.bytes().unwrap(), [0; 4]);
    assert_refused(buffer.download(&mut array, Blocking::Yes), "nothing has written it");
    assert_refused(buffer.mapped(), "it is not mapped");
    buffer.map(Access::Read, Blocking::Yes).unwrap();
    assert_refused(buffer.mapped(), "nothing has written it");
}

#[test]
fn a_map_that_discards_the_contents_lends_them_out_only_once_they_are_written_again() {
    let (_, mut buffer) = queue_and_buffer();
    buffer.fill(Threads::One, &|_, writer| writer.write(&[1; 4])).unwrap();
    buffer.map(Access::Overwrite, Blocking::Yes).unwrap();
    assert_refused(buffer.mapped(), "nothing has written it");
    buffer.overwrite(Threads::One, &|_, writer| writer.write(&[2; 4])).unwrap();
    assert_eq!(buffer.mapped().unwrap()[..], [2; 4]);
}

#[test]
fn bytes_are_lent_out_only_once_the_commands_on_them_are_complete() {
    let (queue, mut buffer) = queue_and_buffer();
    let mut kernel = slow_kernel();
    launch(&queue, &mut kernel, &buffer).unwrap();
    buffer.map(Access::Read, Blocking::No).unwrap();
    assert_eq!(buffer.mapped().unwrap()[..], 7u32.to_ne_bytes());
    buffer.unmap().unwrap();

    let mut array = HostMemory::from_heap(SIZE, Bytes(64)).unwrap();
    launch(&queue, &mut kernel, &buffer).unwrap();
    buffer.download(&mut array, Blocking::No).unwrap();
    assert_eq!(array.bytes().unwrap(), 7u32.to_ne_bytes());
}

#[test]
fn a_kernel_gets_no_buffer_that_is_mapped_or_on_another_queue() {
    let (queue, mut buffer) = queue_and_buffer();
    let (other_queue, _) = queue_and_buffer();
    let mut kernel = slow_kernel();
    assert_refused(launch(&other_queue, &mut kernel, &buffer), "it belongs to another queue");
    buffer.map(Access::Overwrite, Blocking::Yes).unwrap();
    assert_refused(launch(&queue, &mut kernel, &buffer), "it is mapped");
}

#[test]
fn a_buffer_that_takes_a_dropped_ones_place_is_bound_anew() {
    let (queue, first) = queue_and_buffer();
    let mut kernel = slow_kernel();
    launch(&queue, &mut kernel, &first).unwrap();
    drop(first);
    let mut second = Buffer::new(&queue, &Allocation::plain(SIZE)).unwrap();
    second.fill(Threads::One, &|_, writer| writer.write(&[0; 4])).unwrap();
    launch(&queue, &mut kernel, &second).unwrap();
    second.map(Access::Read, Blocking::Yes).unwrap();
    assert_eq!(second.mapped().unwrap()[..], 7u32.to_ne_bytes());
}
