// Names plug-ins, in the same way for the CLI and for an agent that loads them by itself.
#include "wire/plugins.h"

#include <stdio.h>
#include <string.h>

void wire_plugin_name(const char *path, char name[WIRE_PLUGIN_NAME_SIZE])
{
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path;
    if (strstr(file, "lib") == file && file[3] != '.' && file[3] != '\0') {
        file += 3;
    }
    snprintf(name, WIRE_PLUGIN_NAME_SIZE, "%s", file);
    char *extension = strstr(name, ".so");
    if (extension && extension != name) {
        *extension = '\0';
    }
}
