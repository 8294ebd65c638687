// A count of a process's GPU calls that shares nothing with the shim: an LD_AUDIT module for x86-64. It puts a counter
// in front of each function that the loader binds or cuGetProcAddress returns, and at exit writes "NAME COUNT" lines to
// the file that WITNESS names. libcudnn's forwards to its own sub-libraries are left out.
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_COUNTERS = 1 << 15, CODE_SIZE = 32, MOST_LOOKUPS = 2 };

typedef int lookup_function(const char *name, void **function, int version, uint64_t flags, void *result);

static struct counter {
    uint64_t calls;
    char name[88];
} counters[MOST_COUNTERS];
static int counter_count;
static uint8_t *code;
static lookup_function *real_lookups[MOST_LOOKUPS];

static uint8_t *emit(uint8_t *at, const void *bytes, size_t size) {
    return (uint8_t *)memcpy(at, bytes, size) + size;
}

static uintptr_t counted(uintptr_t function, const char *name) {
    int index = __atomic_fetch_add(&counter_count, 1, __ATOMIC_RELAXED);
    if (index >= MOST_COUNTERS)
        abort();
    snprintf(counters[index].name, sizeof counters[index].name, "%s", name);
    uint64_t *calls = &counters[index].calls;
    uint8_t *start = code + index * CODE_SIZE, *at = start;
    at = emit(emit(at, "\x49\xbb", 2), &calls, 8);    // mov $calls, %r11
    at = emit(at, "\xf0\x49\xff\x03", 4);             // lock incq (%r11)
    at = emit(emit(at, "\x49\xbb", 2), &function, 8); // mov $function, %r11
    emit(at, "\x41\xff\xe3", 3);                      // jmp *%r11
    return (uintptr_t)start;
}

static uintptr_t stand_in(uintptr_t function, const char *name, bool second_form);

static int look_up(int form, const char *name, void **function, int version, uint64_t flags, void *result) {
    int status = real_lookups[form](name, function, version, flags, result);
    if (status == 0 && *function && strcmp(name, "cuGetExportTable") != 0)
        *function = (void *)stand_in((uintptr_t)*function, name, version >= 12000);
    return status;
}

static int look_up_v1(const char *name, void **function, int version, uint64_t flags, void *result) {
    return look_up(0, name, function, version, flags, result);
}

static int look_up_v2(const char *name, void **function, int version, uint64_t flags, void *result) {
    return look_up(1, name, function, version, flags, result);
}

static uintptr_t stand_in(uintptr_t function, const char *name, bool second_form) {
    if (strncmp(name, "cuGetProcAddress", strlen("cuGetProcAddress")) != 0)
        return counted(function, name);
    real_lookups[second_form] = (lookup_function *)function;
    return counted((uintptr_t)(second_form ? look_up_v2 : look_up_v1), name);
}

static bool is_named(uintptr_t object, const char *prefix) {
    const char *path = ((const struct link_map *)object)->l_name, *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, prefix, strlen(prefix)) == 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
unsigned la_version(unsigned version) {
    code =
        mmap(NULL, MOST_COUNTERS * CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

unsigned la_objopen(struct link_map *object, Lmid_t list, uintptr_t *cookie) {
    (void)object, (void)list;
    bool provides = is_named(*cookie, "libcuda.so") || is_named(*cookie, "libcudnn") || is_named(*cookie, "libcublas");
    return LA_FLG_BINDFROM | (provides ? LA_FLG_BINDTO : 0);
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *user, uintptr_t *provider, unsigned *flags,
                       const char *name) {
    (void)index, (void)provider, (void)flags;
    bool wanted =
        strncmp(name, "cu", 2) == 0 && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && !is_named(*user, "libcudnn.so");
    return wanted ? stand_in(symbol->st_value, name, strstr(name, "_v2") != NULL) : symbol->st_value;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

__attribute__((destructor)) static void write_counts(void) {
    const char *path = getenv("WITNESS");
    FILE *file = path && counter_count ? fopen(path, "a") : NULL;
    for (int i = 0; file && i < counter_count; i++)
        if (counters[i].calls)
            fprintf(file, "%s %lu\n", counters[i].name, counters[i].calls);
    if (file)
        fclose(file);
}
