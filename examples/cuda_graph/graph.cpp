// Captures a convolution on the caller's stream into a CUDA graph, replays it on fresh inputs, and
// checks each replay against the CPU, which gives the same bits.
#include <cuda_runtime.h>

#include <chrono>
#include <halconv.hpp>
#include <iostream>
#include <random>
#include <vector>

namespace {

void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

auto device_floats(size_t count) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, count * sizeof(float)));
    return std::unique_ptr<float, decltype(&cudaFree)>(static_cast<float*>(memory), cudaFree);
}

std::vector<float> random_floats(size_t count, unsigned seed) {
    std::mt19937 bits(seed);
    std::normal_distribution<float> normal;
    std::vector<float> values(count);
    for (float& value : values) value = normal(bits);
    return values;
}

void upload(float* target, const std::vector<float>& values, cudaStream_t stream) {
    check(cudaMemcpyAsync(target, values.data(), values.size() * sizeof(float), cudaMemcpyDefault,
                          stream));
}

std::vector<float> on_cpu(const halconv::Problem& problem, const std::vector<float>& input,
                          const std::vector<float>& weight, size_t outputs) {
    const halconv::Plan plan(problem);
    std::vector<float> output(outputs);
    std::vector<char> workspace(plan.workspace_size());
    plan.run(input.data(), weight.data(), nullptr, output.data(), workspace.data(),
             workspace.size());
    return output;
}

bool replay_and_compare() {
    const halconv::Problem problem("n=2,c=32,h=64,w=64,o=32,k=8");
    const size_t inputs = 2 * 32 * 64 * 64, weights = 32 * 32 * 8 * 8, outputs = 2 * 32 * 57 * 57;
    const auto x = device_floats(inputs), w = device_floats(weights), y = device_floats(outputs);
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    // Making the plan loads its kernel, so it comes before the capture.
    const auto start = std::chrono::steady_clock::now();
    const halconv::Plan plan(problem, halconv::Options(HALCONV_CUDA));
    const auto workspace = device_floats(plan.workspace_size() / sizeof(float) + 1);
    const auto convolve = [&] {
        plan.run(x.get(), w.get(), nullptr, y.get(), workspace.get(), plan.workspace_size(),
                 stream);
    };
    convolve();
    check(cudaStreamSynchronize(stream));
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    std::cout << plan.kernel() << ": the plan and its first run took " << took.count() << " ms\n";

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    convolve();
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&replay, graph, 0));

    bool all_equal = true;
    for (unsigned round = 0; round < 3; ++round) {
        const auto input = random_floats(inputs, 2 * round),
                   weight = random_floats(weights, 2 * round + 1);
        std::vector<float> output(outputs);
        upload(x.get(), input, stream);
        upload(w.get(), weight, stream);
        check(cudaGraphLaunch(replay, stream));
        check(cudaMemcpyAsync(output.data(), y.get(), outputs * sizeof(float), cudaMemcpyDefault,
                              stream));
        check(cudaStreamSynchronize(stream));
        const bool equal = output == on_cpu(problem, input, weight, outputs);
        std::cout << "replay " << round << (equal ? " equals" : " DIFFERS FROM") << " the CPU's\n";
        all_equal = all_equal && equal;
    }
    check(cudaGraphExecDestroy(replay));
    check(cudaGraphDestroy(graph));
    check(cudaStreamDestroy(stream));
    return all_equal;
}

}  // namespace

int main() {
    try {
        return replay_and_compare() ? 0 : 1;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
