// What glibc's builds of libstdc++ and libgcc_s import and musl lacks, so that they can serve a
// musl build of .NET. It takes the name of glibc's loader, which libstdc++ asks for.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

char __libc_single_threaded;
unsigned __cpu_model[4];

int __cpu_indicator_init(void)
{
    return 0;
}

uint32_t arc4random(void)
{
    uint32_t value;
    return getrandom(&value, sizeof value, 0) == sizeof value ? value : 0;
}

size_t __strftime_l(char *text, size_t size, const char *format, const struct tm *time,
                    locale_t locale)
{
    return strftime_l(text, size, format, time, locale);
}

struct destructor {
    void (*destroy)(void *object);
    void *object;
    struct destructor *next;
};

static pthread_key_t destructors;

static void run_destructors(void *first)
{
    for (struct destructor *one = first, *next; one; one = next) {
        one->destroy(one->object);
        next = one->next;
        free(one);
    }
}

__attribute__((constructor)) static void make_key(void)
{
    pthread_key_create(&destructors, run_destructors);
}

int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *library)
{
    (void)library;
    struct destructor *one = malloc(sizeof *one);
    *one = (struct destructor){destroy, object, pthread_getspecific(destructors)};
    return pthread_setspecific(destructors, one);
}

static int find_frames(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct dl_find_object *found = context;
    int holds = 0;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        holds |=
            part->p_type == PT_LOAD && (uintptr_t)found->dlfo_map_start - start < part->p_memsz;
        if (part->p_type == PT_GNU_EH_FRAME) {
            found->dlfo_eh_frame = (void *)start;
        }
    }
    return holds;
}

int _dl_find_object(void *address, struct dl_find_object *found)
{
    *found = (struct dl_find_object){.dlfo_map_start = address};
    return dl_iterate_phdr(find_frames, found) ? 0 : -1;
}
