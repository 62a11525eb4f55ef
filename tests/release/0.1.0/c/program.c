/* Calls every function of the halconv.h beside it, and exits with 0 if all answers are right. */
#include <stdio.h>

#include "halconv.h"

#define CHECK(condition)                                                           \
    if (!(condition)) {                                                            \
        fprintf(stderr, "not true: %s (%s)\n", #condition, halconv_last_error()); \
        return 1;                                                                  \
    }

static int is_right(const float* output) {
    /* Sums of 2 x 2 windows of the numbers 0 to 8, plus a half, stored transposed. */
    return output[0] == 8.5F && output[1] == 20.5F && output[2] == 12.5F && output[3] == 24.5F;
}

int main(void) {
    static char workspace[1 << 20], prepared[1 << 20];
    const float image[9] = {0, 1, 2, 3, 4, 5, 6, 7, 8}, box[4] = {1, 1, 1, 1}, bias = 0.5F;
    float output[4] = {0};

    /* Whatever follows a struct in the caller's memory must be neither read nor written. */
    struct {
        halconv_problem problem;
        char after_problem[64];
        halconv_options options;
        char after_options[64];
    } given;
    memset(&given, 0x7f, sizeof given);
    given.problem = halconv_default_problem();
    given.options = halconv_default_options();
    given.options.threads = 2;
    given.options.workspace_limit = sizeof workspace;

    CHECK(halconv_problem_parse("n=1,c=1,h=3,w=3,o=1,k=2,bias=1", &given.problem) == HALCONV_OK)
    CHECK(given.after_problem[0] == 0x7f)
    const halconv_layout transposed = {1, 0, {4, 4, 1, 2}};
    given.problem.output = transposed;
    int64_t shape[4];
    CHECK(halconv_output_shape(&given.problem, shape) == HALCONV_OK && shape[3] == 2)

    halconv_plan* plan = NULL;
    CHECK(halconv_plan_create(&given.problem, &given.options, &plan) == HALCONV_OK)
    CHECK(*halconv_plan_kernel(plan) && *halconv_plan_reason(plan) && *halconv_version())
    CHECK(halconv_run(plan, image, box, &bias, output, workspace, halconv_plan_workspace_size(plan),
                      NULL) == HALCONV_OK)
    CHECK(is_right(output))

    memset(output, 0, sizeof output);
    const size_t size = halconv_plan_prepared_size(plan);
    CHECK(size <= sizeof prepared)
    CHECK(halconv_prepare_weight(plan, box, prepared, size, NULL) == HALCONV_OK)
    CHECK(halconv_run_prepared(plan, image, prepared, size, &bias, output, workspace,
                               halconv_plan_prepared_workspace_size(plan), NULL) == HALCONV_OK)
    CHECK(is_right(output))
    CHECK(halconv_run(plan, NULL, box, &bias, output, workspace, sizeof workspace, NULL) ==
          HALCONV_INVALID_ARGUMENT)
    halconv_plan_destroy(plan);
    return 0;
}
