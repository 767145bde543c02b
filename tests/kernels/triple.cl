// This is the source of triple.spv, which these commands make:
//   clang -c -target spir64 -cl-std=CL1.2 -O2 -emit-llvm -o triple.bc triple.cl
//   llvm-spirv triple.bc
__kernel void triple(__global float *values) {
    values[get_global_id(0)] *= 3;
}
