/* For a real GPU. Prints the milliseconds that the program's own events give each region. */
#include <cstdio>
#include <cstdlib>

#include <scope_profiler.h>

__global__ void spin(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static void launch(const char *name, cudaStream_t named, cudaStream_t stream)
{
    sp_begin_on_stream(sp_region(name), named);
    spin<<<1, 1, 0, stream>>>(40000000);
    sp_end(sp_region(name));
}

static void measure(const char *name, cudaStream_t named, cudaStream_t stream)
{
    cudaEvent_t start, end;
    float milliseconds;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    check(cudaEventRecord(start, stream));
    launch(name, named, stream);
    check(cudaEventRecord(end, stream));
    check(cudaEventSynchronize(end));
    check(cudaEventElapsedTime(&milliseconds, start, end));
    printf("%s %f\n", name, milliseconds);
}

int main()
{
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    launch("warm-up", NULL, NULL);
    check(cudaDeviceSynchronize());
    measure("legacy", NULL, cudaStreamLegacy);
    measure("per-thread", NULL, cudaStreamPerThread);
    measure("named", stream, stream);

    cudaGraph_t graph;
    size_t nodes;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch("captured", stream, stream);
    sp_flush();
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphGetNodes(graph, NULL, &nodes));

    check(cudaDeviceReset());
    check(cudaFree(NULL));
    launch("warm-up", NULL, NULL);
    check(cudaDeviceSynchronize());
    measure("after-reset", NULL, cudaStreamLegacy);
    return nodes != 1;
}
