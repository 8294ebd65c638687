#include "shim/trace/room.h"

#include "shim/os/process.h"
#include "shim/os/system.h"
#include "shim/trace/mapping.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_LEFT_FREE (1024 * MIB)
#define BETWEEN_LOOKS_AT_THE_VOLUME (256 * KIB)

static uint8_t *claimed; /* a flag for each page */
static size_t page_size, page_count;
static const char *trace_path;
static uint64_t allowance[2]; /* by use; under the room lock */

bool room_start(const char *path) {
    page_size = getauxval(AT_PAGESZ);
    page_count = round_up(layout.file_size, page_size) / page_size;
    trace_path = path;
    allowance[FOR_HISTORY] = allowance[FOR_FAILURES] = 0;
    return (claimed = map_private(page_count)) != NULL;
}

/* Some file systems give no figures. */
static bool volume_has_room(enum room_use use) {
    struct statfs volume;
    if (statfs(trace_path, &volume) != 0 || !volume.f_blocks)
        return true;
    uint64_t block = (uint64_t)volume.f_bsize, left_free = min_u64(volume.f_blocks * block / 4, MOST_LEFT_FREE);
    return volume.f_bavail * block > (use == FOR_HISTORY ? left_free : left_free / 2);
}

static uint8_t *page_at(size_t page) {
    return (uint8_t *)trace + page * page_size;
}

/* A write that the kernel makes fails with EFAULT where ours would raise the signal. This one changes nothing. */
static bool can_write(uint8_t *page) {
    uint32_t nobody = 0;
    return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, NULL, page,
                   FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0 ||
           errno != EFAULT;
}

static bool may_take(uint64_t bytes, enum room_use use) {
    if (allowance[use] < bytes && volume_has_room(use))
        allowance[use] = bytes + BETWEEN_LOOKS_AT_THE_VOLUME;
    if (allowance[use] < bytes)
        return false;
    allowance[use] -= bytes;
    return true;
}

static void hide(size_t page) {
    if (mmap(page_at(page), page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
        MAP_FAILED)
        count_loss(LOSS_DISK_ROOM, page_size);
}

/* Needs the room lock. Many pages at once take the kernel far less time, from Linux 5.14 on. */
static bool take_pages(size_t first, size_t end, enum room_use use, bool insists) {
    size_t bytes = (end - first) * page_size;
    bool allowed = may_take(bytes, use),
         populated = allowed && madvise(page_at(first), bytes, MADV_POPULATE_WRITE) == 0;
    for (size_t page = first; page < end; page++) {
        if (!claimed[page] && !populated && !(allowed && can_write(page_at(page)))) {
            if (!insists)
                return false;
            hide(page);
        }
        __atomic_store_n(&claimed[page], true, __ATOMIC_RELEASE);
    }
    return true;
}

static bool claim(const void *start, size_t size, enum room_use use, bool insists) {
    size_t offset = (size_t)((const uint8_t *)start - (const uint8_t *)trace);
    size_t first = offset / page_size, end = min_u64(round_up(offset + size, page_size) / page_size, page_count);
    while (first < end && __atomic_load_n(&claimed[first], __ATOMIC_ACQUIRE))
        first++;
    if (first >= end)
        return true;
    if (!lock_take(&process->room_lock))
        return false;
    struct job_state saved = job_state_save();
    bool taken = take_pages(first, end, use, insists);
    job_state_restore(saved);
    lock_release(&process->room_lock);
    return taken;
}

bool room_claim(const void *start, size_t size, enum room_use use) {
    return claim(start, size, use, false);
}

void room_insist(const void *start, size_t size) {
    claim(start, size, FOR_FAILURES, true);
}

void room_copy_claimed(uint8_t *into, size_t size) {
    for (size_t page = 0; page < page_count && page * page_size < size; page++)
        if (__atomic_load_n(&claimed[page], __ATOMIC_ACQUIRE))
            memcpy(into + page * page_size, page_at(page), min_u64(page_size, size - page * page_size));
}
