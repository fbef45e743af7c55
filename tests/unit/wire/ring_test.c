// The ring under many writers, and with either side misbehaving.
#include "unit.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/memory.h"
#include "wire/ring.h"

enum {
    CAPACITY = 16384,
    WRITERS = 4,
    RECORDS = 20000
};

static struct ring writer;
static _Atomic unsigned dropped, finished;

static struct ring open_rings(void)
{
    writer = (struct ring){memory_allocate(1, RING_HEADER_SIZE + CAPACITY), CAPACITY, 0x1234, 0};
    return (struct ring){writer.memory, CAPACITY, 0x1234, 0};
}

// Its writer, its number, then that number's low byte as often as fits.
static bool write_record(uint32_t who, uint32_t number)
{
    struct ring_reservation record;
    size_t size = 8 + number % 701;
    if (!ring_reserve(&writer, size, &record)) {
        return false;
    }
    memset(record.bytes, (uint8_t)number, size);
    memcpy(record.bytes, (uint32_t[]){who, number}, 8);
    ring_commit(&writer, &record);
    return true;
}

static void *write_records(void *who)
{
    for (uint32_t number = 1; number <= RECORDS; number++) {
        dropped += !write_record((uint32_t)(uintptr_t)who, number);
        if (number % 64 == 0) {
            sched_yield();
        }
    }
    finished++;
    return NULL;
}

TEST(received_and_dropped_add_up_to_sent)
{
    struct ring reader = open_rings();
    pthread_t threads[WRITERS];
    for (uintptr_t who = 0; who < WRITERS; who++) {
        assert_int_equal(pthread_create(&threads[who], NULL, write_records, (void *)who), 0);
    }
    uint32_t last[WRITERS] = {0};
    unsigned received = 0;
    for (bool is_last_round = false; !is_last_round; sched_yield()) {
        is_last_round = finished == WRITERS;
        for (struct cursor record; ring_next(&reader, &record) == RING_RECORD; received++) {
            uint32_t who = cursor_u32(&record);
            uint32_t number = cursor_u32(&record);
            assert_true(who < WRITERS && number > last[who]);
            last[who] = number;
            assert_int_equal(cursor_remaining(&record), number % 701);
            while (cursor_remaining(&record)) {
                assert_int_equal(cursor_u8(&record), (uint8_t)number);
            }
        }
    }
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_true(received > 0);
    assert_int_equal(received + dropped, WRITERS * RECORDS);
    free(writer.memory);
}

TEST(a_record_is_not_seen_before_its_commit)
{
    struct ring reader = open_rings();
    struct ring_reservation first;
    struct cursor record;
    assert_true(ring_reserve(&writer, 8, &first));
    assert_true(write_record(0, 1));
    assert_int_equal(ring_next(&reader, &record), RING_EMPTY);
    ring_commit(&writer, &first);
    assert_int_equal(ring_next(&reader, &record), RING_RECORD);
    assert_int_equal(ring_next(&reader, &record), RING_RECORD);
    assert_int_equal(record.size, 9);
    free(writer.memory);
}

// ASan would see a write outside the ring.
TEST(a_lying_reader_cannot_send_a_writer_astray)
{
    open_rings();
    unsigned seed = 1;
    unsigned written = 0;
    for (uint32_t number = 0; number < 100000; number++) {
        uint64_t lie = writer.position + (uint64_t)(rand_r(&seed) % (4 * CAPACITY)) - 2 * CAPACITY;
        memcpy(writer.memory, &lie, sizeof lie);
        written += write_record(0, number);
    }
    assert_in_range(written, 1, 99999);
    free(writer.memory);
}

TEST(a_size_beyond_the_ring_is_corruption)
{
    struct ring reader = open_rings();
    assert_true(write_record(0, 1));
    memcpy(writer.memory + RING_HEADER_SIZE + 8, &(uint32_t){CAPACITY}, 4);
    struct cursor record;
    assert_int_equal(ring_next(&reader, &record), RING_CORRUPT);
    free(writer.memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(received_and_dropped_add_up_to_sent),
        cmocka_unit_test(a_record_is_not_seen_before_its_commit),
        cmocka_unit_test(a_lying_reader_cannot_send_a_writer_astray),
        cmocka_unit_test(a_size_beyond_the_ring_is_corruption),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
