#include "decoder/job/bundle.h"

#include "decoder/base/output.h"
#include "decoder/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* A small file from a stranger must not fill the disk. */
#define LARGEST_UNPACKED (2048 * MIB)
enum { MAGIC_SIZE = 8, BLOCK = 64 * 1024, WINDOW_LOG = 23, COMPRESSION_LEVEL = 9, SMALLEST_COST = 64 * 1024 };

/* ---- Writing ---- */

static void compress(struct bundle *bundle, const void *bytes, size_t size, ZSTD_EndDirective directive) {
    uint8_t block[BLOCK];
    ZSTD_inBuffer in = {bytes, size, 0};
    for (size_t left = 1; directive == ZSTD_e_end ? left != 0 : in.pos < in.size;) {
        ZSTD_outBuffer out = {block, sizeof block, 0};
        if (ZSTD_isError(left = ZSTD_compressStream2(bundle->compressor, &out, &in, directive)))
            fail("cannot compress: %s", ZSTD_getErrorName(left));
        fwrite(block, 1, out.pos, bundle->out);
    }
}

struct bundle bundle_begin(FILE *out) {
    struct bundle bundle = {out, ZSTD_createCCtx(), 0};
    if (!bundle.compressor)
        fail("out of memory");
    ZSTD_CCtx_setParameter(bundle.compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(bundle.compressor, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(bundle.compressor, ZSTD_c_checksumFlag, 1);
    fputs(BUNDLE_MAGIC, out);
    return bundle;
}

void bundle_add(struct bundle *bundle, const struct buffer *trace) {
    uint64_t size = trace->size;
    if ((bundle->unpacked_size += max_u64(size, SMALLEST_COST)) > LARGEST_UNPACKED)
        fail("a pack holds at most %s of traces; name fewer of them, or lower --last", size_text(LARGEST_UNPACKED));
    compress(bundle, &size, sizeof size, ZSTD_e_continue);
    compress(bundle, trace->bytes, trace->size, ZSTD_e_continue);
}

void bundle_end(struct bundle *bundle) {
    compress(bundle, NULL, 0, ZSTD_e_end);
    ZSTD_freeCCtx(bundle->compressor);
}

/* ---- Reading ---- */

struct reader {
    const char *path;
    int file;
    ZSTD_DCtx *context;
    ZSTD_inBuffer in;
    bool ended; /* the frame is whole, and its checksum is right */
    uint8_t block[BLOCK];
};

/* Returns less than `size` at the end, and at damage. */
static size_t read_plain(struct reader *reader, void *into, size_t size) {
    ZSTD_outBuffer out = {into, size, 0};
    while (out.pos < size && !reader->ended) {
        size_t before = out.pos;
        ssize_t got = 1;
        if (reader->in.pos == reader->in.size && (got = read(reader->file, reader->block, BLOCK)) > 0)
            reader->in = (ZSTD_inBuffer){reader->block, (size_t)got, 0};
        size_t left = ZSTD_decompressStream(reader->context, &out, &reader->in);
        reader->ended = left == 0;
        if (ZSTD_isError(left) || (got <= 0 && out.pos == before))
            break;
    }
    return out.pos;
}

int nameless_file(const char *source_path) {
    const char *folder = getenv("TMPDIR");
    char *name = text("%s/gpushim-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkostemp(name, O_CLOEXEC);
    if (file < 0)
        fail("%s: cannot unpack it into %s: %s", source_path, folder_of(name), strerror(errno));
    unlink(name);
    return file;
}

static void unpack_member(struct reader *reader, uint64_t size, struct path_list *list) {
    uint8_t block[BLOCK];
    int file = nameless_file(reader->path);
    for (size_t got; size; size -= got) {
        if (!(got = read_plain(reader, block, min_u64(size, BLOCK))))
            fail("%s: the pack is damaged or cut off", reader->path);
        if (write(file, block, got) != (ssize_t)got)
            fail("%s: there is no room to unpack it; set TMPDIR to a larger folder", reader->path);
    }
    APPEND(list->paths, list->count) = copy_text(text("/proc/self/fd/%d", file));
}

static void unpack_members(struct reader *reader, struct path_list *list) {
    struct rlimit files;
    size_t before = list->count;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    for (uint64_t size, room = LARGEST_UNPACKED; read_plain(reader, &size, sizeof size) == sizeof size;) {
        if (max_u64(size, SMALLEST_COST) > room)
            fail("%s: the pack claims to hold more than %s", reader->path, size_text(LARGEST_UNPACKED));
        room -= max_u64(size, SMALLEST_COST);
        unpack_member(reader, size, list);
    }
    if (!reader->ended || list->count == before)
        fail("%s: the pack is damaged or cut off", reader->path);
}

bool bundle_unpack(const char *path, struct path_list *list) {
    char magic[MAGIC_SIZE];
    struct stat status;
    bool regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    struct reader reader = {.path = path, .file = regular ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1};
    if (reader.file < 0)
        return false;
    bool is_bundle = read(reader.file, magic, MAGIC_SIZE) == MAGIC_SIZE && memcmp(magic, BUNDLE_MAGIC, MAGIC_SIZE) == 0;
    if (is_bundle) {
        if (!(reader.context = ZSTD_createDCtx()))
            fail("out of memory");
        ZSTD_DCtx_setParameter(reader.context, ZSTD_d_windowLogMax, WINDOW_LOG);
        unpack_members(&reader, list);
        ZSTD_freeDCtx(reader.context);
    }
    close(reader.file);
    return is_bundle;
}
