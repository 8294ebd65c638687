// One thread is inside dl_iterate_phdr, in a callback that waits for a lock. (threadpoolctl's waits for Python's.) The
// holder of that lock makes its first calls, some of which fail.
#include "tests/programs/gpu.h"

#include <link.h>
#include <semaphore.h>

static pthread_mutex_t interpreter_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t in_callback;

static int visit(struct dl_phdr_info *info, size_t size, void *data) {
    (void)info, (void)size, (void)data;
    sem_post(&in_callback);
    pthread_mutex_lock(&interpreter_lock);
    pthread_mutex_unlock(&interpreter_lock);
    return 1;
}

static void *walk(void *unused) {
    dl_iterate_phdr(visit, NULL);
    return unused;
}

int main(void) {
    REQUIRE(sem_init(&in_callback, 0, 0) == 0);
    pthread_mutex_lock(&interpreter_lock);
    pthread_t walker = start_thread(walk, NULL, 0);
    sem_wait(&in_callback);

    void *context;
    uint64_t address;
    REQUIRE(cuInit(0) == 0 && cuCtxCreate_v2(&context, 0, 0) == 0 && cuMemAlloc_v2(&address, 1 << 28) == 0);
    printf("%d ", mark(NULL, 1, 1));
    printf("%d\n", cuMemAlloc_v2(&address, (size_t)1 << 40));

    pthread_mutex_unlock(&interpreter_lock);
    return pthread_join(walker, NULL);
}
