// Runs `counted` on 8 threads, and ends in the way that its argument names.
#include <cassert>
#include <cuda.h>
#include <dlfcn.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

// Wall time, so that a kernel takes as long on a slow or shared GPU.
#define NOW ({ long now; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); now; })
void reset_in_cpp();
__device__ int result;
__global__ void counted(long nanoseconds) {
    for (long start = NOW; NOW - start < nanoseconds;) {}
    result = 1; // the line that is looked at
}

__global__ void failing(int *nowhere, bool is_true) {
    assert(is_true);
    *nowhere = 1;
}

static void launch() {
    counted<<<1, 8>>>(0);
    cudaDeviceSynchronize();
}

static void launch_by_pointer() {
    long nanoseconds = 0;
    void *arguments[] = {&nanoseconds};
    cudaLaunchKernel((void *)counted, 1, 8, arguments);
    cudaDeviceSynchronize();
}

struct LaunchesLast {
    ~LaunchesLast() { launch(); }
};

template <class Work> static void in_child(Work work) {
    if (fork() == 0) work();
    wait(nullptr);
}

int main(int, char **arguments) {
    std::string how = arguments[1];
    if (how == "return") launch();
    if (how == "pointer") launch_by_pointer();
    if (how == "exit-in-thread") std::thread([] { launch(), exit(0); }).join();
    if (how == "pointer-exit-in-thread") std::thread([] { launch_by_pointer(), exit(0); }).join();
    if (how == "reset") counted<<<1, 3>>>(0), cudaDeviceReset(), counted<<<1, 5>>>(0);
    if (how == "reset-in-cpp") launch(), reset_in_cpp();
    if (how == "reset-in-cpp-and-go-on") launch(), reset_in_cpp(), cudaFree(nullptr);
    if (how == "abort") launch(), abort();
    if (how == "_exit") launch_by_pointer(), _exit(0);
    if (how == "fault") launch(), failing<<<1, 1>>>(nullptr, true);
    if (how == "assert") launch(), failing<<<1, 1>>>(nullptr, false), cudaDeviceSynchronize();
    if (how == "fault-and-reset") launch(), failing<<<1, 1>>>(nullptr, true), cudaDeviceReset();
    if (how == "endless") counted<<<1, 8>>>(1L << 60);
    if (how == "child-_exit") in_child([] { launch(), _exit(0); });
    if (how == "child-exec") in_child([] { execlp("true", "true", nullptr); }), launch();
    if (how == "child-exit") launch(), in_child([] { exit(0); });
    if (how == "still-running") {
        cudaStream_t stream;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        counted<<<1, 8, 0, stream>>>(1L << 28);
    }
    if (how == "destructor") {
        cudaFree(nullptr);
        static LaunchesLast last;
    }
    if (how == "own-context") {
        CUcontext context;
        void *driver = dlopen("libcuda.so.1", RTLD_NOW);
        ((CUresult(*)(unsigned))dlsym(driver, "cuInit"))(0);
        ((CUresult(*)(CUcontext *, unsigned, CUdevice))dlsym(driver, "cuCtxCreate_v2"))(&context, 0, 0);
        launch();
    }
    return 0;
}

extern "C" void launch_in_plugin() { launch(); }
