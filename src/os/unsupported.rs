//! Systems that clsweep refuses to compile for.

#[cfg(all(windows, target_pointer_width = "32"))]
compile_error!(
    "clsweep needs 64-bit Windows: on 32 bits, cl3 calls OpenCL with the wrong convention"
);
