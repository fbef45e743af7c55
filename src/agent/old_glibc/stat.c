// glibc exports stat only from 2.33 on. On x86-64 and arm64 its struct is the kernel's.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int stat(const char *restrict path, struct stat *restrict status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}
