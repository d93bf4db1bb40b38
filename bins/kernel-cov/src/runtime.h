// Written by kernel-cov, which has nvcc include it before the source. It saves that source's GPU counters.
//
// Each process adds lines to one file for each object: `open` when it starts, `counts` or `lost` for each CUDA
// context, and `close` once all is saved. So a process that dies leaves an `open` with no `close`.
#pragma GCC system_header
// nvcc also includes it in the C and C++ sources of the same command.
#ifdef __CUDACC__

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

// The counters' address, the length of a row of them, the number of rows and the module's ID. They are set in the PTX.
static __device__ unsigned long long __kernel_cov_table[4];

extern "C" cudaError_t CUDARTAPI __cudaPopCallConfiguration(dim3 *, dim3 *, size_t *, void *);
extern "C" int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);

#ifdef __CUDA_ARCH__
// Unoptimized code calls CUDA's wrappers of these barriers instead of inlining them, and cooperative groups use them.
// With separable compilation the barrier's number is then unknown, so a block takes all 16 and fewer blocks fit.
extern __device__ __device_builtin__ void __nvvm_barrier_sync(unsigned);
extern __device__ __device_builtin__ void __nvvm_barrier_sync_cnt(unsigned, unsigned);
// Only calls are replaced, since a built-in has no address.
#define __barrier_sync(...) __nvvm_barrier_sync(__VA_ARGS__)
#define __barrier_sync_count(...) __nvvm_barrier_sync_cnt(__VA_ARGS__)
#endif

// Each library may have a CUDA runtime of its own, so no function is shared. None is to show in the host's coverage.
#define KERNEL_COV_FUNCTION static __attribute__((used, no_profile_instrument_function))

namespace __kernel_cov_1 {

// <unistd.h> and <errno.h> would take names that the source may use for something else.
long system_call(long, ...) __asm__("syscall");
int *last_error() __asm__("__errno_location");

typedef unsigned long long Count;
enum { max_contexts = 256, seconds_to_wait = 10, driver_not_started = 3 };

struct Source {
    Source *next;
    char *path;
    void (*append)(Source *, const char *);
    void (*save)(Source *);
};

struct Process {
    pthread_mutex_t mutex;
    Source *sources;
    bool is_open;
    bool has_exit_handler;
    // The IDs of the contexts in which kernels were launched since they were last saved.
    Count unsaved[max_contexts];
    int unsaved_count;
};

// One for the program and all its libraries, so that a reset in one of them saves the counters of all.
__attribute__((weak, visibility("default"))) Process process;

struct Driver {
    int (*device_count)(int *);
    int (*primary_state)(int, unsigned *, int *);
    int (*retain_primary)(void **, int);
    int (*release_primary)(int);
    int (*current)(void **);
    int (*set_current)(void *);
    int (*id_of)(void *, Count *);
    int (*synchronize)();
};

// Null unless the program has loaded the driver. Coverage never starts CUDA.
KERNEL_COV_FUNCTION void *driver_function(const char *name) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *function = library ? dlsym(library, name) : 0;
    if (!function) dlerror();
    return function;
}

KERNEL_COV_FUNCTION Driver find_driver() {
    Driver driver;
    *(void **)&driver.device_count = driver_function("cuDeviceGetCount");
    *(void **)&driver.primary_state = driver_function("cuDevicePrimaryCtxGetState");
    *(void **)&driver.retain_primary = driver_function("cuDevicePrimaryCtxRetain");
    *(void **)&driver.release_primary = driver_function("cuDevicePrimaryCtxRelease_v2");
    *(void **)&driver.current = driver_function("cuCtxGetCurrent");
    *(void **)&driver.set_current = driver_function("cuCtxSetCurrent");
    *(void **)&driver.id_of = driver_function("cuCtxGetId");
    *(void **)&driver.synchronize = driver_function("cuCtxSynchronize");
    return driver;
}

// One write in append mode, so that the lines of several processes do not mix.
KERNEL_COV_FUNCTION void append(Source *source, const char *text) {
    char *line = 0;
    int length = asprintf(&line, "@LINE_START@ %s\n", text);
    FILE *file = length < 0 ? 0 : fopen(source->path, "ae");
    if (file) setvbuf(file, 0, _IONBF, 0);
    if (!file || fwrite(line, length, 1, file) != 1) {
        fprintf(stderr, "kernel-cov: cannot write %s: %s\n", source->path, strerror(*last_error()));
    }
    if (file) fclose(file);
    if (length >= 0) free(line);
}

KERNEL_COV_FUNCTION void append_to_all(const char *text) {
    for (Source *source = process.sources; source; source = source->next) source->append(source, text);
}

KERNEL_COV_FUNCTION cudaError_t append_counts(Source *source, const Count *table) {
    Count row_length = table[1], rows = table[2];
    size_t bytes = row_length * rows * sizeof(Count), text_bytes = 0;
    Count *counts = (Count *)malloc(bytes);
    cudaError_t error = counts ? cudaMemcpy(counts, (void *)table[0], bytes, cudaMemcpyDeviceToHost) : cudaErrorMemoryAllocation;
    char *text = 0;
    FILE *stream = error ? 0 : open_memstream(&text, &text_bytes);
    if (stream) {
        fprintf(stream, "counts %llx", table[3]);
        for (Count counter = 0; counter < row_length; ++counter) {
            Count sum = 0;
            for (Count row = 0; row < rows; ++row) sum += counts[row * row_length + counter];
            if (sum) fprintf(stream, " %llu:%llu", counter, sum);
        }
        fclose(stream);
        // The destructors of static objects may launch more kernels, and then it is saved again.
        if (strchr(text, ':')) {
            append(source, text);
            error = cudaMemset((void *)table[0], 0, bytes);
        }
    } else if (!error) {
        error = cudaErrorMemoryAllocation;
    }
    free(text);
    free(counts);
    return error;
}

// From the current context.
KERNEL_COV_FUNCTION void save_source(Source *source) {
    Count table[4];
    cudaError_t error = cudaMemcpyFromSymbol(table, __kernel_cov_table, sizeof table);
    // Code that was not built for this GPU cannot have run on it.
    if (error == cudaErrorNoKernelImageForDevice) return;
    if (!error && table[1]) error = append_counts(source, table);
    if (error) {
        char text[200];
        snprintf(text, sizeof text, "lost they could not be read (%s)", cudaGetErrorName(error));
        append(source, text);
    }
}

// The threads below do not look the driver up, since the loader's lock may be held by a thread that waits for ours.
struct Job {
    Driver driver;
    void *context;
};

KERNEL_COV_FUNCTION void *wait_for_kernels(void *argument) {
    Job job = *(Job *)argument;
    int error = job.driver.set_current(job.context);
    return (void *)(long)(error ? error : job.driver.synchronize());
}

KERNEL_COV_FUNCTION void *save_sources(void *argument) {
    Job job = *(Job *)argument;
    job.driver.set_current(job.context);
    for (Source *source = process.sources; source; source = source->next) source->save(source);
    job.driver.synchronize();
    return 0;
}

KERNEL_COV_FUNCTION timespec end_of_wait() {
    timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += seconds_to_wait;
    return time;
}

// Other threads do the work, so that the program's current device and last error stay as they are, and so that a
// kernel that never ends cannot keep the program from ending.
KERNEL_COV_FUNCTION void save_context(const Driver &driver, void *context) {
    Count id = 0;
    if (driver.id_of) driver.id_of(context, &id);
    for (int at = process.unsaved_count - 1; at >= 0; --at) {
        if (process.unsaved[at] == id) process.unsaved[at] = process.unsaved[--process.unsaved_count];
    }

    pthread_t thread;
    Job job = {driver, context};
    timespec deadline = end_of_wait();
    void *error = 0;
    char text[200];
    if (pthread_create(&thread, 0, wait_for_kernels, &job)) {
        append_to_all("lost no thread could be started to save them");
    } else if (pthread_timedjoin_np(thread, &error, &deadline)) {
        pthread_detach(thread);
        append_to_all("lost a kernel was still running, and did not end within 10 s");
    } else if (error) {
        snprintf(text, sizeof text, "lost a kernel failed (%s)", cudaGetErrorName((cudaError_t)(long)error));
        append_to_all(text);
    } else if (pthread_create(&thread, 0, save_sources, &job) || pthread_join(thread, 0)) {
        append_to_all("lost no thread could be started to save them");
    }
}

// Says whether the device's primary context is `other`.
KERNEL_COV_FUNCTION bool save_device(const Driver &driver, int device, void *other) {
    unsigned flags;
    int is_active = 0;
    void *context = 0;
    if (driver.primary_state(device, &flags, &is_active) || !is_active) return false;
    int error = driver.retain_primary(&context, device);
    if (error) {
        char text[200];
        snprintf(text, sizeof text, "lost a kernel failed (%s)", cudaGetErrorName((cudaError_t)error));
        append_to_all(text);
        process.unsaved_count = 0;
        return true;
    }
    save_context(driver, context);
    driver.release_primary(device);
    return context == other;
}

KERNEL_COV_FUNCTION void finish() {
    int saved_errno = *last_error(), devices = 0;
    Driver driver = find_driver();
    int error = driver.device_count ? driver.device_count(&devices) : driver_not_started;
    // A signal handler may call exit while its own thread has the lock. The missing `close` then shows the loss.
    timespec deadline = end_of_wait();
    if (pthread_mutex_timedlock(&process.mutex, &deadline)) return;
    if (!error) {
        // The program may have made a context of its own. One that was destroyed has no ID.
        void *own = 0;
        Count id;
        if (!driver.id_of || driver.current(&own) || driver.id_of(own, &id)) own = 0;
        for (int device = 0; device < devices; ++device) {
            if (save_device(driver, device, own)) own = 0;
        }
        if (own) save_context(driver, own);
    }
    if (error == cudaErrorCudartUnloading && process.is_open) {
        append_to_all("lost CUDA had shut down, as it has when a thread other than the main one calls exit");
    } else if (process.unsaved_count) {
        append_to_all("lost their context was destroyed; call cudaDeviceReset only from a CUDA source");
    }
    if (process.is_open) append_to_all("close");
    process.is_open = process.has_exit_handler = false;
    process.unsaved_count = 0;
    pthread_mutex_unlock(&process.mutex);
    *last_error() = saved_errno;
}

KERNEL_COV_FUNCTION void finish_main_thread(void *) { finish(); }

// The context that a launch goes to. The launch would start it if this did not.
KERNEL_COV_FUNCTION Count context_of_launch() {
    static void *known_function;
    void *function = __atomic_load_n(&known_function, __ATOMIC_RELAXED);
    int device;
    if (!function && cudaGetDevice(&device) == cudaSuccess) {
        function = driver_function("cuCtxGetId");
        __atomic_store_n(&known_function, function, __ATOMIC_RELAXED);
    }
    int (*id_of)(void *, Count *) = (int (*)(void *, Count *))function;
    Count id = 0;
    if (id_of && id_of(0, &id) && cudaGetDevice(&device) == cudaSuccess && cudaSetDevice(device) == cudaSuccess) {
        id_of(0, &id);
    }
    return id;
}

KERNEL_COV_FUNCTION void note_launch() {
    Count id = context_of_launch();
    if (!id) return;
    pthread_mutex_lock(&process.mutex);
    if (!process.is_open) append_to_all("open");
    // CUDA has registered its own handler by now, so this one runs first, whichever thread calls exit.
    if (!process.has_exit_handler) atexit(finish);
    process.is_open = process.has_exit_handler = true;
    int at = 0;
    while (at < process.unsaved_count && process.unsaved[at] != id) ++at;
    if (at == process.unsaved_count && at < max_contexts) process.unsaved[process.unsaved_count++] = id;
    pthread_mutex_unlock(&process.mutex);
}

// A child has none of its parent's contexts. It may only be about to call exec, so it opens at its first launch.
KERNEL_COV_FUNCTION void start_child() {
    pthread_mutex_init(&process.mutex, 0);
    process.is_open = process.has_exit_handler = false;
    process.unsaved_count = 0;
}

KERNEL_COV_FUNCTION char *path_of_counts() {
    const char *dir = getenv("@DIR_VARIABLE@");
    if (!dir || !*dir) return strdup("@DEFAULT_PATH@");
    // The program may change its working directory.
    char *absolute = realpath(dir, 0), *path = 0;
    if (asprintf(&path, "%s/@FILE_NAME@", absolute ? absolute : dir) < 0) abort();
    free(absolute);
    return path;
}

KERNEL_COV_FUNCTION __attribute__((constructor(101))) void start() {
    static Source source;
    int saved_errno = *last_error();
    // A library has to stay loaded until its counters are saved.
    Dl_info library;
    if (dladdr(&source, &library) && !dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) dlerror();

    source.path = path_of_counts();
    source.append = append;
    source.save = save_source;
    pthread_mutex_lock(&process.mutex);
    bool is_first = !process.sources;
    source.next = process.sources;
    process.sources = &source;
    process.is_open |= is_first;
    if (process.is_open) append(&source, "open");
    pthread_mutex_unlock(&process.mutex);
    if (is_first) {
        pthread_atfork(0, 0, start_child);
        // A kernel that is launched through a pointer or a graph does not pass `note_launch`, and this handler will
        // run after CUDA has shut down. But exit runs the destructors of its thread before any handler.
        atexit(finish);
        if (system_call(SYS_gettid) == system_call(SYS_getpid)) __cxa_thread_atexit_impl(finish_main_thread, 0, &source);
    }
    *last_error() = saved_errno;
}

} // namespace __kernel_cov_1

// The stub of every <<<...>>> calls the function of this name, and its last argument fits this overload better.
KERNEL_COV_FUNCTION cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    cudaError_t error = __cudaPopCallConfiguration(grid, block, shared, (void *)stream);
    if (!error) __kernel_cov_1::note_launch();
    return error;
}

KERNEL_COV_FUNCTION cudaError_t __kernel_cov_device_reset() {
    __kernel_cov_1::Driver driver = __kernel_cov_1::find_driver();
    int device;
    if (driver.primary_state && cudaGetDevice(&device) == cudaSuccess) {
        pthread_mutex_lock(&__kernel_cov_1::process.mutex);
        __kernel_cov_1::save_device(driver, device, 0);
        pthread_mutex_unlock(&__kernel_cov_1::process.mutex);
    }
    return cudaDeviceReset();
}

#define cudaDeviceReset __kernel_cov_device_reset
#undef KERNEL_COV_FUNCTION
#endif
