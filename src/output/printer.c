// Gives stdio a write function of our own.
#include "output/printer.h"

#include <errno.h>

#include "base/file.h"
#include "base/memory.h"

// After a failure a smaller write might fit, but would leave a hole.
static ssize_t write_bytes(void *printer_pointer, const char *bytes, size_t size)
{
    struct printer *printer = printer_pointer;
    if (!printer->failure &&
        !file_write_sparing(printer->descriptor, &printer->reserve, bytes, size)) {
        printer->failure = errno;
    }
    errno = printer->failure ? printer->failure : errno;
    return printer->failure ? 0 : (ssize_t)size;
}

FILE *printer_open(struct printer *printer, int descriptor)
{
    *printer = (struct printer){.descriptor = descriptor};
    file_spare_room(descriptor, &printer->reserve); // now, so that forks share it
    printer->stream = fopencookie(printer, "w", (cookie_io_functions_t){.write = write_bytes});
    if (!printer->stream) {
        memory_give_up();
    }
    setvbuf(printer->stream, printer->buffer, _IOFBF, sizeof printer->buffer);
    return printer->stream;
}

bool printer_close(struct printer *printer)
{
    fclose(printer->stream);
    errno = printer->failure;
    return printer->failure == 0;
}
