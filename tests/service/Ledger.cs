// The service's own account of each route: its requests, its CPU time, and its time in each await.
using System.Collections.Concurrent;
using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Service;

sealed class Ledger
{
    const int ThreadCpuClock = 3;
    const int MostKept = 100_000;

    static readonly ConcurrentDictionary<string, Ledger> routes = new();
    static readonly AsyncLocal<Ledger?> current = new();
    static readonly ConcurrentQueue<string> spans = new();

    readonly ConcurrentDictionary<string, Wait> waits = new();
    readonly ConcurrentQueue<long> latencies = new();
    long requests;
    long cpuNanoseconds;

    /// <summary>"TRACE-SPAN" of the requests whose caller asked for them to be recorded.</summary>
    public static IEnumerable<string> Spans => spans;

    /// <summary>Books to `route` what this async flow does from here on.</summary>
    public static Ledger Open(string route)
    {
        if (Activity.Current is { Recorded: true } activity && spans.Count < MostKept)
        {
            spans.Enqueue($"{activity.TraceId}-{activity.SpanId}");
        }
        return current.Value = routes.GetOrAdd(route, _ => new());
    }

    public void Close(TimeSpan latency)
    {
        if (Interlocked.Increment(ref requests) <= MostKept)
        {
            latencies.Enqueue((long)latency.TotalNanoseconds);
        }
    }

    /// <summary>Burns that much CPU time, on average, in the frame of its caller.</summary>
    /// <remarks>
    /// Each route has a method of its own that calls this, so a sample's leaf tells the true route.
    /// </remarks>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static ulong Burn(int microseconds)
    {
        long start = ThreadCpuNanoseconds();
        // A random amount, so as not to keep step with the tick.
        long end = start + microseconds * (500L + Random.Shared.Next(1000));
        ulong state = 1;
        long now;
        do
        {
            for (int round = 0; round < 20_000; round++)
            {
                state = (state ^ (state >> 29)) * 6364136223846793005 + 1;
            }
        }
        while ((now = ThreadCpuNanoseconds()) < end);
        Interlocked.Add(ref current.Value!.cpuNanoseconds, now - start);
        return state;
    }

    /// <summary>Times the await on the line after `using (Ledger.Await("name"))`.</summary>
    public static Timer Await(string name, [CallerLineNumber] int line = 0) =>
        new(current.Value!.waits.GetOrAdd(name, static (_, at) => new() { Line = at }, line + 1),
            Stopwatch.GetTimestamp());

    public static object Report() => routes.ToDictionary(route => route.Key, route => new
    {
        route.Value.requests,
        cpu_ns = route.Value.cpuNanoseconds,
        latencies_ns = route.Value.latencies,
        waits = route.Value.waits.ToDictionary(
            wait => wait.Key,
            wait => new { line = wait.Value.Line, count = wait.Value.Count, ns = wait.Value.Time }),
    });

    static unsafe long ThreadCpuNanoseconds()
    {
        long* time = stackalloc long[2];
        clock_gettime(ThreadCpuClock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    [DllImport("libc"), SuppressGCTransition]
    static extern unsafe int clock_gettime(int clock, long* time);

    public sealed class Wait
    {
        public int Line;
        public long Count;
        public long Time;
    }

    public readonly struct Timer(Wait wait, long start) : IDisposable
    {
        /// <summary>Leaves out the work of making the task, which the thread has just done.</summary>
        public Task<T> From<T>(Task<T> task)
        {
            Interlocked.Add(ref wait.Time, -(long)Stopwatch.GetElapsedTime(start).TotalNanoseconds);
            return task;
        }

        public void Dispose()
        {
            Interlocked.Increment(ref wait.Count);
            Interlocked.Add(ref wait.Time, (long)Stopwatch.GetElapsedTime(start).TotalNanoseconds);
        }
    }
}

static class Marks
{
    /// <summary>For a method that must keep its frame, and its code, from first to last.</summary>
    public const MethodImplOptions Stable =
        MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;
}
