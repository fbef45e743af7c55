// The in-process EventPipe sessions. Throws (throws.h), requests and their calls have one each, so
// that none is missed while the scope of the general one changes. Starting or stopping one runs
// managed code and can wait for a GC, and the thread that did so is refused most of the profiling
// interface afterwards; so each change is made by a thread of its own. Agent thread only, unless
// said otherwise.
#pragma once

#include "agent/clr/abi.h"
#include "base/cursor.h"
#include "wire/protocol.h"

#define SESSION_KESTREL u"Microsoft-AspNetCore-Server-Kestrel"
#define SESSION_HTTP_CLIENT u"System.Net.Http"
#define SESSION_NPGSQL u"Npgsql.Sql"
#define SESSION_SQL_CLIENT u"Microsoft.Data.SqlClient.EventSource"

struct runtime_session_scope {
    uint64_t keywords; // 0: no session
    bool is_verbose;
};

void runtime_session_want(struct runtime_session_scope scope);
// Counts a listener for throws in or out. The agent thread then starts or stops their session,
// which takes a moment. For any thread.
void runtime_session_want_throws(bool is_listening);
// Moves towards what is wanted, and waits for it until the deadline: WIRE_OK, WIRE_LATER, or
// WIRE_SYSTEM_ERROR with errno if the session for the scope could not be started.
enum wire_status runtime_session_settle(uint64_t deadline);
// The same two for Kestrel's events, and for those of the clients above.
void runtime_session_want_requests(bool wants_requests, bool wants_calls);
enum wire_status runtime_session_settle_requests(uint64_t deadline);
// Once settled. False, with errno, if throws have listeners and no session.
bool runtime_session_has_throws(void);
// How often the general one has been started, and whether a start is due, as when it has no thread.
uint32_t runtime_session_starts(void);
bool runtime_session_is_behind(void);
// Whether an event is the runtime's: a session also gets EventPipe's own. For any thread.
bool runtime_session_is_provider(clr_id provider);
// Steps over a text in an event, and returns its UTF-16 with the terminator. For any thread.
struct cursor runtime_session_read_text(struct cursor *payload);
