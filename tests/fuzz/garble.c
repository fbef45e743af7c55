// Linked with the CLI into `garbled_dnprof`, which hears a real target wrongly. GARBLE_SEED picks
// one channel, how much of it passes unharmed at first, and how often it is damaged after that.
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"
#include "wire/message.h"
#include "wire/ring.h"

__typeof__(wire_receive) __real_wire_receive, __wrap_wire_receive;
__typeof__(ring_next) __real_ring_next, __wrap_ring_next;
__typeof__(pread) __real_pread, __wrap_pread;
__typeof__(recv) __real_recv, __wrap_recv;

enum channel {
    CHANNEL_ANSWERS,
    CHANNEL_RING,
    CHANNEL_MEMORY,
    CHANNEL_STREAMS, // the walker's, and the runtime's own
    CHANNEL_COUNT,
};

static enum channel chosen = CHANNEL_COUNT;
static long spared;
static long rarity;

__attribute__((constructor)) static void choose(void)
{
    const char *text = getenv("GARBLE_SEED");
    if (text) {
        unsigned seed = (unsigned)strtoul(text, NULL, 10);
        srandom(seed);
        chosen = seed % CHANNEL_COUNT;
        spared = random() % (2L << random() % 11);
        rarity = 1L << random() % 6;
    }
}

static void damage(uint8_t *bytes, size_t size)
{
    static const uint64_t edges[] = {0, 1, '\033', 255, 65535, INT32_MAX, 1U << 31, UINT64_MAX};
    size_t width = (size_t)1 << random() % 4;
    if (size < width) {
        return;
    }
    // Headers and counts come first.
    size_t reach = random() % 2 ? MINIMUM(size, 64) : size;
    uint8_t *place = bytes + (size_t)random() % (reach / width) * width;
    uint64_t value = 0;
    uint64_t neighbour = 0;
    memcpy(&value, place, width);
    memcpy(&neighbour, bytes + (size_t)random() % (size / width) * width, width);
    uint64_t choices[] = {edges[(size_t)random() % COUNT_OF(edges)], neighbour,
                          value ^ UINT64_C(1) << (size_t)random() % (8 * width),
                          value + (uint64_t)(random() % 33 - 16)};
    memcpy(place, &choices[(size_t)random() % COUNT_OF(choices)], width);
}

static void garble(enum channel channel, void *bytes, ssize_t size)
{
    if (channel == chosen && size > 0 && spared-- <= 0 && random() % rarity == 0) {
        for (long count = random() % (2 + size / 256); count >= 0; count--) {
            damage(bytes, (size_t)size);
        }
    }
}

// A header is left alone, as damage to it only ends the run.
ssize_t __wrap_wire_receive(int socket, void *packet, size_t capacity, int *descriptor)
{
    const ssize_t header = sizeof(struct wire_header);
    ssize_t size = __real_wire_receive(socket, packet, capacity, descriptor);
    garble(CHANNEL_ANSWERS, (char *)packet + header, size - header);
    return size;
}

enum ring_result __wrap_ring_next(struct ring *ring, struct cursor *record)
{
    const ssize_t framing = 4;
    enum ring_result result = __real_ring_next(ring, record);
    if (result == RING_RECORD) {
        garble(CHANNEL_RING, (char *)record->data + framing, (ssize_t)record->size - framing);
    }
    return result;
}

ssize_t __wrap_pread(int descriptor, void *bytes, size_t capacity, off_t offset)
{
    ssize_t size = __real_pread(descriptor, bytes, capacity, offset);
    garble(CHANNEL_MEMORY, bytes, size);
    return size;
}

ssize_t __wrap_recv(int socket, void *bytes, size_t capacity, int flags)
{
    ssize_t size = __real_recv(socket, bytes, capacity, flags);
    garble(CHANNEL_STREAMS, bytes, size);
    return size;
}
