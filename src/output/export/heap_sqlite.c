// A heap snapshot as a SQLite database. SQLite needs a file of its own, and a large heap would not
// fit in memory twice, so the database is built in a nameless file in $TMPDIR and then copied.
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "output/export/heap.h"

enum {
    ROW_BYTES = 32, // for an object or a reference; rather too many than too few
    PAGE_BYTES = 4096,
};

// Its names are permanent.
static const char schema[] =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
    "CREATE TABLE types (id INTEGER PRIMARY KEY, name TEXT, count INTEGER, bytes INTEGER,"
    " retained INTEGER);"
    "CREATE TABLE objects (id INTEGER PRIMARY KEY, type INTEGER REFERENCES types, bytes INTEGER,"
    " retained INTEGER, dominator INTEGER REFERENCES objects);"
    "CREATE TABLE refs (source INTEGER REFERENCES objects, target INTEGER REFERENCES objects,"
    " field TEXT);"
    "CREATE TABLE roots (object INTEGER REFERENCES objects, name TEXT);"
    "CREATE TABLE warnings (text TEXT);";

struct database {
    sqlite3 *handle;
    sqlite3_stmt *insertion;
    int column;
    int status; // the first failure, after which nothing more is done
};

static void begin_table(struct database *database, const char *insertion)
{
    sqlite3_finalize(database->insertion);
    database->insertion = NULL;
    if (database->status == SQLITE_OK) {
        database->status =
            sqlite3_prepare_v2(database->handle, insertion, -1, &database->insertion, NULL);
    }
}

static void put_number(struct database *database, uint64_t number)
{
    if (database->status == SQLITE_OK) {
        database->status =
            sqlite3_bind_int64(database->insertion, ++database->column, (int64_t)number);
    }
}

// NULL is written as null. The text must last until the end of the row.
static void put_text(struct database *database, const char *text)
{
    if (database->status == SQLITE_OK) {
        database->status =
            sqlite3_bind_text(database->insertion, ++database->column, text, -1, SQLITE_STATIC);
    }
}

static void end_row(struct database *database)
{
    if (database->status == SQLITE_OK) {
        sqlite3_step(database->insertion);
        database->status = sqlite3_reset(database->insertion);
    }
    database->column = 0;
}

static void insert_objects(struct database *database, const struct heap_analysis *analysis)
{
    const struct heap_graph *graph = &analysis->graph;
    const struct heap_dominators *tree = &analysis->tree;
    CLEANUP(cleanup_free)
    uint32_t *vertices = memory_allocate(graph->objects.count, sizeof *vertices);
    for (uint32_t vertex = 1; vertex <= graph->objects.count; vertex++) {
        vertices[tree->object[vertex]] = vertex;
    }
    begin_table(database, "INSERT INTO objects VALUES (?, ?, ?, ?, ?)");
    for (uint32_t object = 0; object < graph->objects.count; object++) {
        const struct heap_dominance *vertex = &tree->vertices[vertices[object]];
        put_number(database, object);
        put_number(database, heap_graph_type(graph, object)->name);
        put_number(database, heap_graph_size(graph, object));
        put_number(database, vertex->retained);
        if (vertex->dominator == 0) {
            put_text(database, NULL);
        } else {
            put_number(database, tree->object[vertex->dominator]);
        }
        end_row(database);
    }
}

static void insert_references(struct database *database, const struct heap_graph *graph)
{
    begin_table(database, "INSERT INTO refs VALUES (?, ?, ?)");
    for (uint32_t object = 0; object < graph->objects.count; object++) {
        heap_for_each_reference (index, graph, object) {
            uint32_t field = heap_graph_field(graph, index);
            put_number(database, object);
            put_number(database, graph->references.items[index]);
            put_text(database, field == HEAP_NONE ? NULL : heap_graph_name(graph, field));
            end_row(database);
        }
    }
}

static void insert_warning(void *database, const char *notice)
{
    put_text(database, notice);
    end_row(database);
}

static void fill(struct database *database, const struct heap_report *report)
{
    const struct heap_graph *graph = &report->analysis->graph;
    begin_table(database, "INSERT INTO types VALUES (?, ?, ?, ?, ?)");
    array_for_each (type, &report->analysis->types) {
        put_number(database, type->name);
        put_text(database, heap_graph_type_name(graph, type->name));
        put_number(database, type->count);
        put_number(database, type->bytes);
        put_number(database, type->retained);
        end_row(database);
    }
    insert_objects(database, report->analysis);
    insert_references(database, graph);
    begin_table(database, "INSERT INTO roots VALUES (?, ?)");
    array_for_each (root, &graph->roots) {
        put_number(database, root->object);
        put_text(database, heap_graph_name(graph, root->name));
        end_row(database);
    }
    begin_table(database, "INSERT INTO warnings VALUES (?)");
    export_heap_notices(report, insert_warning, database);
    begin_table(database, "COMMIT");
    end_row(database);
}

// Removes the name as soon as SQLite has the file open. Returns SQLite's status.
static int build(const struct heap_report *report, const char *path, uint64_t most_bytes)
{
    // A count of 0 would leave the size unlimited.
    CLEANUP(buffer_free) struct buffer statements = {0};
    buffer_append_format(&statements, "PRAGMA page_size = %d; PRAGMA max_page_count = %d; %s",
                         PAGE_BYTES, (int)MINIMUM(MAXIMUM(most_bytes / PAGE_BYTES, 1), INT_MAX),
                         schema);
    struct database database = {0};
    database.status =
        sqlite3_open_v2(path, &database.handle,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW, NULL);
    if (database.status == SQLITE_OK) {
        database.status = sqlite3_exec(database.handle, statements.data, NULL, NULL, NULL);
    }
    unlink(path);
    fill(&database, report);
    sqlite3_finalize(database.insertion);
    sqlite3_close(database.handle);
    return database.status;
}

bool export_heap_sqlite(const struct heap_report *report, FILE *out, struct error *error)
{
    const char *folder = file_temporary_folder();
    CLEANUP(buffer_free) struct buffer path = {0};
    // SQLite opens the file by name, and is to follow no link: the target may share the folder.
    CLEANUP(cleanup_free) char *real = realpath(folder, NULL);
    buffer_append_format(&path, "%s/dnprof-XXXXXX", real ? real : folder);
    CLEANUP(cleanup_close) int descriptor = mkostemp(path.data, O_CLOEXEC);
    const struct heap_graph *graph = &report->analysis->graph;
    if (!memory_admit_write(descriptor,
                            (graph->objects.count + graph->references.count) * ROW_BYTES)) {
        unlink(path.data);
        return error_set(error,
                         "cannot build the database in %s, as on a tmpfs it would use up the "
                         "memory limit; set TMPDIR to a folder on a disk",
                         folder);
    }
    uint64_t room = file_spare_room(descriptor, &(uint64_t){0});
    int status = descriptor < 0 ? SQLITE_CANTOPEN : build(report, path.data, room);
    if (status != SQLITE_OK) {
        return error_set(error, "cannot build the database in %s: %s; set TMPDIR to another folder",
                         folder, sqlite3_errstr(status));
    }
    char chunk[1 << 16];
    for (off_t done = 0; !ferror(out);) {
        ssize_t size = TEMP_FAILURE_RETRY(pread(descriptor, chunk, sizeof chunk, done));
        if (size <= 0) {
            return size == 0 || error_set_errno(error, "cannot read the database back");
        }
        fwrite(chunk, 1, (size_t)size, out);
        done += size;
    }
    return true;
}
