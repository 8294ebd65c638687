// Preloaded, this makes reserving a file take three seconds, as on a busy file server.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

int posix_fallocate(int fd, off_t offset, off_t len) {
    sleep(3);
    return ((__typeof__(posix_fallocate) *)dlsym(RTLD_NEXT, "posix_fallocate"))(fd, offset, len);
}
