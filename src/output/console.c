// Writes messages, and tells what kind of thing the standard streams are.
#include "output/console.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/unicode.h"
#include "output/printer.h"

enum {
    USUAL_WIDTH = 80
};

// A message may repeat a word of the command line, and a URL may hold a password.
static void hide_credentials(char *text)
{
    for (char *start = text; (start = strstr(start, "://"));) {
        start += strlen("://");
        char *end = memrchr(start, '@', strcspn(start, " /"));
        if (end) {
            memset(start, '*', (size_t)(end - start));
        }
    }
}

void console_say(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hide_credentials(text);
    CLEANUP(buffer_free) struct buffer line = {0};
    utf8_append_printable(&line, text);
    fprintf(stderr, "dnprof: %s\n", buffer_text(&line));
}

void console_say_warnings(const struct warnings *warnings)
{
    array_for_each (warning, warnings) {
        console_say("%s", *warning);
    }
}

int console_fail(enum exit_status status, const struct error *error)
{
    console_say("%s", error->message);
    return (int)status;
}

bool console_reader_left(int descriptor, int cause)
{
    // A terminal that has hung up gives EIO.
    struct stat status;
    return cause == EPIPE ||
           (cause == EIO && fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode));
}

static int stdout_failure; // the first errno

bool console_check_output(void)
{
    if (ferror(stdout) && !stdout_failure) {
        stdout_failure = errno;
    }
    return !ferror(stdout);
}

int console_flush(void)
{
    fflush(stdout);
    if (console_check_output() || console_reader_left(STDOUT_FILENO, stdout_failure)) {
        return EXIT_STATUS_DONE;
    }
    console_say("cannot write to standard output: %s", strerror(stdout_failure));
    return EXIT_STATUS_FAILED;
}

bool console_is_decorated(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(no_color && no_color[0]) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

unsigned console_width(FILE *stream)
{
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0) {
        return 0;
    }
    return size.ws_col ? size.ws_col : USUAL_WIDTH;
}

void console_reserve_streams(void)
{
    int descriptor;
    do {
        descriptor = open("/dev/null", O_RDWR);
    } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0) {
        close(descriptor);
    }
}

void console_spare_disk(void)
{
    static struct printer printer;
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode)) {
        stdout = printer_open(&printer, STDOUT_FILENO);
    }
}
