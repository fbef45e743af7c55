// Both ends of the ring. A record never wraps: a filler takes the room up to the end instead.
#include "wire/ring.h"

#include "base/macros.h"

struct frame {
    _Atomic uint64_t stamp;
    _Atomic uint32_t size; // of the bytes that follow
    _Atomic uint32_t is_filler;
};

static _Atomic uint64_t *read_position(const struct ring *ring)
{
    return (_Atomic uint64_t *)ring->memory;
}

static uint64_t offset_of(const struct ring *ring, uint64_t position)
{
    return position & (ring->capacity - 1);
}

static struct frame *frame_at(const struct ring *ring, uint64_t position)
{
    return (struct frame *)(ring->memory + RING_HEADER_SIZE + offset_of(ring, position));
}

// Odd, so never the 0 of untouched memory.
static uint64_t stamp_of(const struct ring *ring, uint64_t position)
{
    return (position ^ ring->stamp_key) | 1;
}

static uint64_t footprint(uint64_t size)
{
    return sizeof(struct frame) + ALIGN_UP(size, sizeof(struct frame));
}

static void *open_frame(struct ring *ring, uint64_t position, uint64_t size, bool is_filler)
{
    struct frame *frame = frame_at(ring, position);
    atomic_store_explicit(&frame->size, (uint32_t)size, memory_order_relaxed);
    atomic_store_explicit(&frame->is_filler, is_filler, memory_order_relaxed);
    return frame + 1;
}

bool ring_reserve(struct ring *ring, size_t size, struct ring_reservation *reservation)
{
    if (size > ring->capacity / 4) {
        return false;
    }
    uint64_t position;
    uint64_t filler;
    do {
        // In this order, the reader's position is never ahead of ours.
        uint64_t read = atomic_load(read_position(ring));
        position = atomic_load(&ring->position);
        uint64_t until_end = ring->capacity - offset_of(ring, position);
        filler = footprint(size) > until_end ? until_end : 0;
        if (position + filler + footprint(size) - read > ring->capacity) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&ring->position, &position,
                                           position + filler + footprint(size)));
    if (filler) {
        open_frame(ring, position, filler - sizeof(struct frame), true);
        ring_commit(ring, &(struct ring_reservation){.position = position});
    }
    reservation->position = position + filler;
    reservation->bytes = open_frame(ring, reservation->position, size, false);
    return true;
}

void ring_commit(struct ring *ring, const struct ring_reservation *reservation)
{
    atomic_store_explicit(&frame_at(ring, reservation->position)->stamp,
                          stamp_of(ring, reservation->position), memory_order_release);
}

uint64_t ring_backlog(const struct ring *ring)
{
    uint64_t read = atomic_load(read_position(ring));
    return atomic_load(&ring->position) - read;
}

enum ring_result ring_next(struct ring *ring, struct cursor *record)
{
    for (uint64_t skipped = 0; skipped < ring->capacity;) {
        uint64_t position = ring->position;
        atomic_store_explicit(read_position(ring), position, memory_order_release);
        struct frame *frame = frame_at(ring, position);
        if (atomic_load_explicit(&frame->stamp, memory_order_acquire) != stamp_of(ring, position)) {
            return RING_EMPTY;
        }
        uint64_t size = frame->size;
        if (footprint(size) > ring->capacity - offset_of(ring, position)) {
            break;
        }
        ring->position = position + footprint(size);
        if (!frame->is_filler) {
            *record = cursor_make(frame + 1, size);
            return RING_RECORD;
        }
        skipped += footprint(size);
    }
    return RING_CORRUPT;
}
