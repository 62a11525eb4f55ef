/* Sums each 3 x 3 neighbourhood of a small image, on the CPU, from plain C. */
#include <halconv.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 4 };

int main(void) {
    float image[SIZE * SIZE], box[3 * 3], output[SIZE * SIZE];
    for (int i = 0; i < SIZE * SIZE; ++i) image[i] = (float)i;
    for (int i = 0; i < 3 * 3; ++i) box[i] = 1;

    halconv_problem problem = halconv_default_problem();
    problem.batch = problem.in_channels = problem.out_channels = 1;
    problem.height = problem.width = SIZE;
    problem.filter_height = problem.filter_width = 3;
    problem.same_padding = 1;

    halconv_plan* plan = NULL;
    halconv_status status = halconv_plan_create(&problem, NULL, &plan);
    const size_t workspace_size = halconv_plan_workspace_size(plan);
    void* workspace = malloc(workspace_size);
    if (status == HALCONV_OK) {
        status = halconv_run(plan, image, box, NULL, output, workspace, workspace_size, NULL);
    }
    free(workspace);
    halconv_plan_destroy(plan);
    if (status != HALCONV_OK) {
        fprintf(stderr, "%s\n", halconv_last_error());
        return 1;
    }

    for (int i = 0; i < SIZE * SIZE; ++i)
        printf("%g%c", output[i], i % SIZE < SIZE - 1 ? ' ' : '\n');
    return 0;
}
