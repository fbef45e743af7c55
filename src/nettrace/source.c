// Plain reads, not a mapping: memory stays the same for any size of file, and a file that shrinks
// meanwhile is no crash. Not gzread(), which would hold back a live pipe's bytes.
#include "nettrace/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"

#define GZIP_MAGIC "\x1f\x8b"

enum {
    CHUNK_SIZE = 1 << 20,
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
};

struct inflater {
    z_stream stream;
    unsigned char *output;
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

bool nettrace_source_read(const char *path, nettrace_consumer *consume, void *context,
                          struct error *error)
{
    CLEANUP(cleanup_close)
    int descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return error_set_errno(error, "cannot open the file");
    }
    CLEANUP(cleanup_free) char *chunk = memory_allocate(CHUNK_SIZE, 1);
    size_t size;
    if (!read_chunk(descriptor, chunk, strlen(GZIP_MAGIC), &size, error)) {
        return false;
    }
    if (memcmp(chunk, GZIP_MAGIC, strlen(GZIP_MAGIC)) != 0) {
        return pump(descriptor, chunk, size, consume, context, error);
    }
    CLEANUP(cleanup_free) unsigned char *output = memory_allocate(CHUNK_SIZE, 1);
    struct inflater inflater = {.output = output, .consume = consume, .context = context};
    if (inflateInit2(&inflater.stream, GZIP_WINDOW_BITS) != Z_OK) {
        return error_set(error, "cannot inflate the file: out of memory");
    }
    bool accepted = pump(descriptor, chunk, size, inflate_chunk, &inflater, error);
    inflateEnd(&inflater.stream);
    return accepted && (inflater.ended || error_set(error, "the gzip data is cut short"));
}
