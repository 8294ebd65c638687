/* A made-up rule over a whole job, on the traces of the golden pack. */
#include "tests/unit/unit.h"

#include "decoder/analysis/diagnosis.h"

RULE(last_process, .id = "test.last-process", .grade = GRADE_PROVEN, .stage = STAGE_BUILT_IN);

static const void *keep_pid(const struct trace *trace, struct arena *arena) {
    uint32_t pid = trace->file.header.pid;
    return arena_copy(arena, &pid, sizeof pid);
}

static void blame_last_process(const struct job *job, const void *const *pids) {
    for (size_t i = 0; i < job->process_count; i++)
        assert_int_equal(*(const uint32_t *)pids[i], job->processes[i].pid);
    struct finding *finding = job_add_finding(job, &last_process, job->process_count - 1);
    if (finding)
        report(finding, "the last of %zu", job->process_count);
}

JOB_RULE(made_up, .stage = JOB_STAGE_FIND, .summarise = keep_pid, .check = blame_last_process);

static struct path_list paths;

static const struct finding *made_up_finding(const struct diagnosis *diagnosis) {
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        if (diagnosis->findings.findings[i].rule == &last_process)
            return &diagnosis->findings.findings[i];
    return NULL;
}

static void its_finding_is_ranked_and_described_with_the_others(void **state) {
    (void)state;
    struct diagnosis diagnosis = diagnose(&paths);
    const struct finding *finding = made_up_finding(&diagnosis);
    assert_non_null(finding);
    assert_true(paths.count > 1);
    assert_string_equal(finding->summary, text("the last of %zu", paths.count));
    assert_string_equal(finding->trace->path, diagnosis.processes[paths.count - 1].path);
    assert_string_equal(finding->details[0].label, "in");
    /* It follows the failed calls that were explained, and precedes those that were survived. */
    assert_true(finding > diagnosis.findings.findings);
    assert_true(finding < &diagnosis.findings.findings[diagnosis.findings.count - 1]);
    diagnosis_free(&diagnosis);
}

static void it_can_be_ignored(void **state) {
    (void)state;
    assert_true(rules_ignore(last_process.id));
    struct diagnosis diagnosis = diagnose(&paths);
    assert_null(made_up_finding(&diagnosis));
    diagnosis_free(&diagnosis);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(its_finding_is_ranked_and_described_with_the_others),
        cmocka_unit_test(it_can_be_ignored),
    };
    paths = find_traces(1, (char *[]){"tests/golden/v1-pack.gpushim"});
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    path_list_free(&paths);
    return failures;
}
