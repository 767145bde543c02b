// A small OpenCL program to trace. `jobs MODE COUNT [KIB]` runs COUNT jobs in one of several ways, and
// prints a sum of what it reads back.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *SOURCE =
    "typedef struct { char tag; uint steps; } Work;\n"
    "__kernel void churn(__global uint *data, uint steps) {\n"
    "    uint state = data[get_global_id(0)];\n"
    "    for (uint i = 0; i < steps; i++) state = (state ^ (state >> 15)) * 2654435761u + i;\n"
    "    data[get_global_id(0)] = state;\n"
    "}\n"
    "__kernel void grouped(__global uint *data, uint steps) { data[get_global_id(0)] += get_local_size(0) + steps; }\n"
    "__kernel void mixed(__global const uint *from, __global uint *to, __global uint *same, __global const float *shared,\n"
    "                    __global int *absent, __local uint *spare, Work work, float3 scale) {\n"
    "    const size_t i = get_global_id(0) - 8;\n"
    "    spare[get_local_id(0)] = from[i] + work.steps;\n"
    "    to[i] = spare[get_local_id(0)] + (uint)(shared[i] * scale.z) + (absent ? 0 : 1);\n"
    "    same[2048 + i] = i;\n"
    "}\n";

static cl_context context;
static cl_device_id device;
static cl_program program;
static const char *mode;
static long jobs;
static size_t bytes = 4096;

static int is(const char *name) { return strcmp(mode, name) == 0; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static cl_program build(void) {
    cl_program built = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    if (clBuildProgram(built, 1, &device, "", NULL, NULL))
        exit(3);
    return built;
}

// One launch has every awkward kind of argument.
static void launch_mixed(cl_command_queue queue, cl_mem data) {
    const cl_buffer_region region = {4096, 1024};
    cl_mem part = clCreateSubBuffer(data, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL), absent = NULL;
    float *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0), value = 2.5f;
    clEnqueueSVMMemFill(queue, shared, &value, sizeof value, 4096, 0, NULL, NULL);
    const struct { cl_char tag; cl_uint steps; } work = {1, 77};
    const cl_float3 scale = {{1, 2, 4.1f}};
    cl_kernel kernel = clCreateKernel(program, "mixed", NULL);
    clSetKernelArg(kernel, 0, sizeof data, &data);
    clSetKernelArg(kernel, 1, sizeof part, &part);
    clSetKernelArg(kernel, 2, sizeof data, &data);
    clSetKernelArgSVMPointer(kernel, 3, shared + 3);
    clSetKernelArg(kernel, 4, sizeof absent, &absent);
    clSetKernelArg(kernel, 5, 64, NULL);
    clSetKernelArg(kernel, 6, sizeof work, &work);
    clSetKernelArg(kernel, 7, sizeof scale, &scale);
    clEnqueueNDRangeKernel(queue, kernel, 1, (size_t[]){8}, (size_t[]){256}, (size_t[]){16}, 0, NULL, NULL);
}

// Prints what a program could notice of the hook.
static void look(cl_command_queue queue, cl_event event) {
    cl_command_queue_properties properties = 1;
    size_t list_size = 1;
    cl_ulong start;
    clWaitForEvents(1, &event);
    clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &list_size);
    const int code = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    printf("properties %lu, list %zu, profiling %d\n", (unsigned long)properties, list_size, code);
}

static void *work(void *unused) {
    const cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, is("timed") ? profiling : NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, is("grouped") ? "grouped" : "churn", NULL);
    const int is_fresh = is("fresh"), moves = is_fresh || is("moving");
    const size_t items = moves ? 1024 : bytes / 4;
    cl_uint *array = calloc(bytes, 1), sum = 0;
    for (size_t i = 0; i < bytes / 4; i++)
        array[i] = i + (is("random") ? getpid() : 0);
    cl_mem data = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, array, NULL);
    double on_device = 0, start = now();
    for (long job = 0; job < jobs; job++) {
        const cl_uint steps = is("tiny") || is("waiting") || moves ? 1 : 200 + job % 7 * 50;
        cl_event event;
        const int wants_event = is("timed") || is("looking");
        if (job == 1)
            start = now();
        if (is("rebuilding"))
            clReleaseProgram(build());
        if (is_fresh) {
            clReleaseMemObject(data);
            data = clCreateBuffer(context, 0, bytes, NULL, NULL);
        }
        if (moves)
            clEnqueueWriteBuffer(queue, data, CL_TRUE, 0, bytes, array, 0, NULL, NULL);
        clSetKernelArg(kernel, 0, sizeof data, &data);
        clSetKernelArg(kernel, 1, sizeof steps, &steps);
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){is("tiny") ? 1 : items}, NULL, 0, NULL, wants_event ? &event : NULL);
        if (moves)
            clEnqueueReadBuffer(queue, data, CL_TRUE, 0, bytes, array, 0, NULL, NULL);
        if (is("waiting") || is("timed") || job % 1000 == 0)
            clFinish(queue);
        if (is("looking"))
            look(queue, event);
        if (is("timed")) {
            cl_ulong times[2];
            clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8, &times[0], NULL);
            clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &times[1], NULL);
            on_device += (times[1] - times[0]) / 1e6;
        }
        if (wants_event)
            clReleaseEvent(event);
    }
    if (is("mixed"))
        launch_mixed(queue, data);
    clEnqueueReadBuffer(queue, data, CL_TRUE, 0, bytes, array, 0, NULL, NULL);
    fprintf(stderr, "%f microseconds a job, %f ms on the device\n", 1e6 * (now() - start) / jobs, on_device);
    for (size_t i = 0; i < bytes / 4; i++)
        sum += array[i];
    printf("sum %u\n", sum);
    fflush(stdout);
    return unused;
}

int main(int count, char **arguments) {
    if (count < 3)
        return 2;
    mode = arguments[1];
    jobs = atol(arguments[2]);
    if (count > 3)
        bytes = 1024 * atol(arguments[3]);
    cl_platform_id platforms[8];
    cl_uint platform_count = 0;
    clGetPlatformIDs(8, platforms, &platform_count);
    const char *wanted = getenv("JOBS_DEVICE");
    for (cl_uint i = 0; i < platform_count && !device; i++)
        clGetDeviceIDs(platforms[i], wanted && !strcmp(wanted, "gpu") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    if (is("listing"))
        return 0;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    program = build();
    pthread_t thread;
    if (is("threads"))
        pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    if (is("threads"))
        pthread_join(thread, NULL);
    if (is("aborting"))
        abort();
    if (is("pausing"))
        pause();
    return is("failing") ? getchar() : 0;
}
