// Makes marks (1 to 3, 1) from a thread's destructor, an exit handler and a program destructor, while another thread
// goes on calling through the exit.
#include "tests/programs/gpu.h"

static void *make_marks_for_ever(void *tensor) {
    while (mark(tensor, 1, 2) == 0)
        sched_yield();
    return NULL;
}

static void at_thread_exit(void *tensor) {
    printf("thread destructor %d\n", mark(tensor, 1, 1));
}

static void *leave_work_for_exit(void *unused) {
    void *tensor = new_tensor();
    REQUIRE(mark(tensor, 1, 3) == 0);
    // A key made this late has its destructor run after any of the shim's.
    pthread_key_t key;
    REQUIRE(pthread_key_create(&key, at_thread_exit) == 0 && pthread_setspecific(key, tensor) == 0);
    return unused;
}

static void at_exit(void) {
    printf("exit handler %d\n", mark(new_tensor(), 2, 1));
}

__attribute__((destructor)) static void at_unload(void) {
    printf("destructor %d\n", mark(new_tensor(), 3, 1));
}

int main(void) {
    REQUIRE(atexit(at_exit) == 0);
    pthread_join(start_thread(leave_work_for_exit, NULL, 0), NULL);
    pthread_detach(start_thread(make_marks_for_ever, new_tensor(), 0));
    return 3;
}
