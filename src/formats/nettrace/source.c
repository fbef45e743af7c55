// Reads a file, a pipe or gzip data. Not gzread(), which would hold back a live pipe's bytes.
#include "formats/nettrace/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "formats/nettrace/mapped_input.h"

#define GZIP_MAGIC "\x1f\x8b"

enum {
    CHUNK_SIZE = 1 << 20,
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
};

struct inflater {
    z_stream stream;
    unsigned char *output;
    uint64_t taken;
    bool ended;
    nettrace_consumer *consume;
    void *context;
};

static bool inflate_chunk(void *context, const void *bytes, size_t size, struct error *error)
{
    struct inflater *inflater = context;
    z_stream *stream = &inflater->stream;
    stream->next_in = (unsigned char *)bytes;
    stream->avail_in = (unsigned)size;
    inflater->taken += size;
    do {
        if (inflater->ended) {
            inflateReset(stream); // gzip files may be joined end to end
        }
        stream->next_out = inflater->output;
        stream->avail_out = CHUNK_SIZE;
        int status = inflate(stream, Z_NO_FLUSH);
        inflater->ended = status == Z_STREAM_END;
        if (!inflater->consume(inflater->context, inflater->output, CHUNK_SIZE - stream->avail_out,
                               error)) {
            return false;
        }
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
            return error_set(error, "the gzip data is damaged: %s",
                             stream->msg ? stream->msg : zError(status));
        }
    } while (stream->avail_in > 0 || (stream->avail_out == 0 && !inflater->ended));
    return true;
}

// Reads at least `least` bytes, unless the input ends first.
static bool read_chunk(int descriptor, char *chunk, size_t least, size_t *size, struct error *error)
{
    for (*size = 0; *size < least;) {
        ssize_t count = read(descriptor, chunk + *size, CHUNK_SIZE - *size);
        if (count == 0) {
            break;
        }
        if (count < 0 && errno != EINTR) {
            return error_set_errno(error, "cannot read the file");
        }
        *size += (size_t)MAXIMUM(count, 0);
    }
    return true;
}

// Starts with the `size` bytes that are in the chunk.
static bool pump(int descriptor, char *chunk, size_t size, nettrace_consumer *consume,
                 void *context, struct error *error)
{
    while (size > 0) {
        if (!consume(context, chunk, size, error) ||
            !read_chunk(descriptor, chunk, 1, &size, error)) {
            return false;
        }
    }
    return true;
}

static bool read_all(int descriptor, nettrace_consumer *consume, void *context, struct error *error)
{
    CLEANUP(cleanup_free) char *chunk = memory_allocate(CHUNK_SIZE, 1);
    size_t size;
    if (!read_chunk(descriptor, chunk, strlen(GZIP_MAGIC), &size, error)) {
        return false;
    }
    if (memcmp(chunk, GZIP_MAGIC, strlen(GZIP_MAGIC)) != 0) {
        // The reads that follow the mapping take a pipe, or what a file has grown by.
        return (size == 0 || consume(context, chunk, size, error)) &&
               mapped_input_feed(descriptor, consume, context, error) &&
               read_chunk(descriptor, chunk, 1, &size, error) &&
               pump(descriptor, chunk, size, consume, context, error);
    }
    CLEANUP(cleanup_free) unsigned char *output = memory_allocate(CHUNK_SIZE, 1);
    struct inflater inflater = {.output = output, .consume = consume, .context = context};
    if (inflateInit2(&inflater.stream, GZIP_WINDOW_BITS) != Z_OK) {
        return error_set(error, "cannot inflate the file: out of memory");
    }
    bool accepted = pump(descriptor, chunk, size, inflate_chunk, &inflater, error);
    inflateEnd(&inflater.stream);
    if (accepted && !inflater.ended) {
        error_set(error, "the gzip data is cut short at byte %" PRIu64, inflater.taken);
        error->number = ENODATA;
    }
    return accepted && inflater.ended;
}

static int open_input(const char *path, struct error *error)
{
    int descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        error_set_errno(error, "cannot open the file");
    }
    return descriptor;
}

bool nettrace_source_read(const char *path, nettrace_consumer *consume, void *context,
                          struct error *error)
{
    CLEANUP(cleanup_close) int descriptor = open_input(path, error);
    return descriptor >= 0 && read_all(descriptor, consume, context, error);
}

static bool refuse_copy(struct error *error)
{
    error_set_errno(error, "cannot keep a copy of the input in %s", file_temporary_folder());
    size_t length = strlen(error->message);
    snprintf(error->message + length, sizeof error->message - length,
             "; set TMPDIR to another folder");
    return false;
}

struct spool {
    int descriptor;
    uint64_t reserve;
};

static bool copy_chunk(void *context, const void *bytes, size_t size, struct error *error)
{
    struct spool *spool = context;
    return file_write_sparing(spool->descriptor, &spool->reserve, bytes, size) ||
           refuse_copy(error);
}

static bool copy_input(int descriptor, int *copy, struct error *error)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    buffer_append_format(&path, "%s/dnprof-XXXXXX", file_temporary_folder());
    *copy = mkostemp(path.data, O_CLOEXEC);
    if (*copy < 0 || unlink(path.data) != 0) {
        return refuse_copy(error);
    }
    CLEANUP(cleanup_free) char *chunk = memory_allocate(CHUNK_SIZE, 1);
    size_t size;
    return read_chunk(descriptor, chunk, 1, &size, error) &&
           pump(descriptor, chunk, size, copy_chunk, &(struct spool){*copy, 0}, error);
}

int nettrace_source_open(const char *path, struct error *error)
{
    int descriptor = open_input(path, error);
    struct stat status;
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                           lseek(descriptor, 0, SEEK_CUR) == 0)) {
        return descriptor;
    }
    int copy;
    if (!copy_input(descriptor, &copy, error)) {
        cleanup_close(&copy);
    }
    close(descriptor);
    return copy;
}

bool nettrace_source_replay(int descriptor, nettrace_consumer *consume, void *context,
                            struct error *error)
{
    return lseek(descriptor, 0, SEEK_SET) == 0 ? read_all(descriptor, consume, context, error)
                                               : error_set_errno(error, "cannot read the file");
}
