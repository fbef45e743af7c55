// A ring in shared memory with many writers, which never wait, and one reader in another process.
// The only index that is shared is the reader's, and a wrong one can lose records but cannot send
// a writer outside the ring. A record becomes visible when it is stamped with its own position,
// XORed with a random key so that stale bytes cannot pass for a stamp.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/cursor.h"

enum {
    RING_HEADER_SIZE = 4096
}; // before the records

struct ring {
    uint8_t *memory;   // RING_HEADER_SIZE + capacity bytes, zeroed at first
    uint64_t capacity; // a power of two
    uint64_t stamp_key;
    _Atomic uint64_t position; // this side's own: of the next record to write, or to read
};

struct ring_reservation {
    void *bytes;
    uint64_t position;
};

// Signal-safe. False if there is no room; otherwise fill the bytes and commit.
bool ring_reserve(struct ring *ring, size_t size, struct ring_reservation *reservation);
void ring_commit(struct ring *ring, const struct ring_reservation *reservation);
// Signal-safe. The bytes that the reader has not freed, as far as it says.
uint64_t ring_backlog(const struct ring *ring);

enum ring_result {
    RING_EMPTY,
    RING_RECORD,
    RING_CORRUPT
};

// Frees the record that it last gave and gives the next, in place.
enum ring_result ring_next(struct ring *ring, struct cursor *record);
