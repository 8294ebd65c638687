// 1,000 threads are alive at once, and thread c makes marks n = 1 to 4, two on each side of a barrier. Then another
// 1,000 do the same, one after the other.
#include "tests/programs/gpu.h"

enum { THREADS = 1000, STACK_BYTES = 256 * 1024 };

static pthread_barrier_t all_alive;

static void *make_marks(void *argument) {
    int c = (int)(intptr_t)argument;
    void *tensor = new_tensor();
    REQUIRE(mark(tensor, 1, c) == 0 && mark(tensor, 2, c) == 0);
    if (c < THREADS)
        pthread_barrier_wait(&all_alive);
    REQUIRE(mark(tensor, 3, c) == 0 && mark(tensor, 4, c) == 0);
    REQUIRE(cudnnDestroyTensorDescriptor(tensor) == 0);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_alive, NULL, THREADS);
    for (intptr_t c = 0; c < THREADS; c++)
        threads[c] = start_thread(make_marks, (void *)c, STACK_BYTES);
    for (int c = 0; c < THREADS; c++)
        pthread_join(threads[c], NULL);
    for (intptr_t c = THREADS; c < THREADS + THREADS; c++)
        pthread_join(start_thread(make_marks, (void *)c, STACK_BYTES), NULL);
    puts("done");
    return 0;
}
