// Runs one problem with the plan's own choice of kernel, and again with this project's forced.
#include <halconv.hpp>
#include <iostream>
#include <vector>

int main() {
    const halconv::Problem problem("n=1,c=1,h=64,w=64,o=1,k=5");
    const std::vector<float> image(64 * 64, 2), box(5 * 5, 1);
    for (const char* kernel : {static_cast<const char*>(nullptr), "row_vectors"}) {
        halconv::Options options;
        options.kernel = kernel;
        const halconv::Plan plan(problem, options);
        std::vector<float> output(60 * 60);
        std::vector<char> workspace(plan.workspace_size());
        plan.run(image.data(), box.data(), nullptr, output.data(), workspace.data(),
                 workspace.size());
        std::cout << plan.kernel() << ": " << plan.reason() << '\n';
        if (output != std::vector<float>(output.size(), 50)) return 1;
    }
}
