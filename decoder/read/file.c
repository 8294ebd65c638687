#include "decoder/read/file.h"

#include "common/settings.h"
#include "decoder/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* Every region but the frame ring is read into memory, so each has a limit. */
#define LARGEST_SMALL_REGION (16 * MIB)
enum { MOST_API_TABLES = 64 };

bool trace_file_read(const struct trace_file *file, unsigned region, uint64_t offset, void *into, size_t size) {
    const struct region *bounds = &file->header.regions[region];
    size_t wanted = offset < bounds->size ? min_u64(size, bounds->size - offset) : 0, done = 0;
    for (ssize_t got; done < wanted; done += (size_t)got)
        if ((got = pread(file->descriptor, (uint8_t *)into + done, wanted - done,
                         (off_t)(bounds->offset + offset + done))) <= 0)
            break;
    memset((uint8_t *)into + done, 0, size - done);
    return done == size;
}

static bool within_limits(const struct trace_header *header) {
    if (header->file_size > LARGEST_TRACE_SIZE || header->lane_count > TRACE_MAX_LANES ||
        header->chunk_size > TRACE_MAX_CHUNK)
        return false;
    for (unsigned i = 0; i < REGIONS; i++) {
        const struct region *region = &header->regions[i];
        if (region->offset > header->file_size || region->size > header->file_size - region->offset ||
            (i != RING_FRAMES && region->size > LARGEST_SMALL_REGION))
            return false;
    }
    return true;
}

static const char *read_header(struct trace_file *file) {
    struct trace_header *header = &file->header;
    static const char no_magic[sizeof header->magic];
    ssize_t got = pread(file->descriptor, header, sizeof *header, 0);
    if (got <= 0)
        return got < 0 ? strerror(errno) : "the file is empty";
    if (memcmp(header->magic, TRACE_MAGIC, min_u64((size_t)got, sizeof header->magic)) != 0)
        return memcmp(header->magic, no_magic, sizeof no_magic) == 0
                   ? "not a gpushim trace, or one that was never filled in"
                   : "not a gpushim trace";
    if (header->version > TRACE_VERSION)
        return text("trace format %u is newer than this gpushim, which reads up to %d; upgrade gpushim",
                    header->version, TRACE_VERSION);
    if ((size_t)got < sizeof *header)
        return "the trace is cut off inside its header";
    if (header->version == 0 || header->checksum != trace_header_checksum(header))
        return "the trace's header is damaged";
    return within_limits(header) ? NULL : "the trace's header gives sizes beyond the format's limits";
}

/* Traces of one job share one table, so each is parsed once and kept. */
static const struct api_table *table_for(const char *table_text, size_t size) {
    static struct {
        uint64_t digest;
        struct api_table *table;
    } known[MOST_API_TABLES];
    uint64_t digest = hash_bytes(0, table_text, size);
    size_t i = 0;
    while (i < MOST_API_TABLES && known[i].table && known[i].digest != digest)
        i++;
    if (i == MOST_API_TABLES || known[i].table)
        return i == MOST_API_TABLES ? NULL : known[i].table;
    struct api_table *table = allocate(sizeof *table);
    if (!api_parse(table, table_text, size)) {
        free(table);
        return NULL;
    }
    known[i].digest = digest;
    return known[i].table = table;
}

static const struct api_table *read_table(const struct trace_file *file) {
    size_t packed_size = min_u64(file->header.regions[REGION_API].size, API_MAX_TEXT);
    uint8_t *packed = allocate(packed_size);
    char *table_text = allocate(API_MAX_TEXT);
    trace_file_read(file, REGION_API, 0, packed, packed_size);
    packed_size = ZSTD_findFrameCompressedSize(packed, packed_size);
    size_t size =
        ZSTD_isError(packed_size) ? packed_size : ZSTD_decompress(table_text, API_MAX_TEXT, packed, packed_size);
    const struct api_table *table = NULL;
    if (!ZSTD_isError(size) && hash_bytes(0, table_text, size) == file->header.api_digest)
        table = table_for(table_text, size);
    else if (hash_bytes(0, api_builtin_text, strlen(api_builtin_text)) == file->header.api_digest)
        table = table_for(api_builtin_text, strlen(api_builtin_text)); /* its copy is damaged, but we have the same */
    free(packed);
    free(table_text);
    return table;
}

static const char *read_start(struct trace_file *file) {
    struct stat status;
    if (fstat(file->descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return "not a regular file";
    const char *problem = read_header(file);
    if (problem)
        return problem;
    file->size = (uint64_t)status.st_size;
    file->truncated = file->size < file->header.file_size;
    file->api = read_table(file);
    return file->api ? NULL : "the trace's table of functions is damaged or cut off";
}

const char *trace_file_open(struct trace_file *file, const char *path) {
    *file = (struct trace_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (file->descriptor < 0)
        return strerror(errno);
    const char *problem = read_start(file);
    if (problem)
        trace_file_close(file);
    return problem;
}

void trace_file_close(struct trace_file *file) {
    close(file->descriptor);
    file->descriptor = -1;
}
