// usage: locked_failure PLUGIN
// Holds a lock while calls fail, and meanwhile another thread is inside dlopen, in a constructor that waits for that
// lock. Anything in the shim that takes the loader's lock then deadlocks. With PLUGIN defined, this is that plugin.
#include "tests/programs/gpu.h"

#include <dlfcn.h>
#include <semaphore.h>

#ifdef PLUGIN

extern pthread_mutex_t library_lock;
extern sem_t in_constructor;

__attribute__((constructor)) static void start(void) {
    sem_post(&in_constructor);
    pthread_mutex_lock(&library_lock);
    pthread_mutex_unlock(&library_lock);
}

#else

pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
sem_t in_constructor;

static void *load(void *path) {
    REQUIRE(dlopen(path, RTLD_NOW));
    return NULL;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2 && sem_init(&in_constructor, 0, 0) == 0);
    pthread_mutex_lock(&library_lock);
    pthread_t loader = start_thread(load, argv[1], 0);
    sem_wait(&in_constructor);

    void *context;
    uint64_t address;
    printf("%d\n", mark(NULL, 1, 1));
    REQUIRE(cuInit(0) == 0 && cuCtxCreate_v2(&context, 0, 0) == 0);
    printf("%d\n", cuMemAlloc_v2(&address, (size_t)1 << 40));

    pthread_mutex_unlock(&library_lock);
    return pthread_join(loader, NULL);
}

#endif
