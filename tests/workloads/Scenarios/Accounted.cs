// Spins, sleeps, allocates, throws and waits for a lock, once, and keeps its own account of each.
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;

namespace Workloads;

sealed class Accounted : Scenario
{
    const string HostileName = "</script><img src=x onerror=alert(1)>\u001b[2J;\n=1";
    const int Mebibyte = 1 << 20;

    sealed class Crumb
    {
        public long Value = 1;
    }

    sealed class Refusal<T>(string message) : Exception(message);

    static object? kept;

    readonly Dictionary<string, double> account = [];

    public override object Report() => account;

    public override void Start(string[] arguments)
    {
        var sleeper = new Thread(() => account["sleep_ns"] = Timed(Sleep));
        sleeper.Start();
        account["spin_ns"] = Timed(Spin);
        sleeper.Join();
        account["crumb_bytes"] = Weighed(AllocateCrumbs);
        account["slab_bytes"] = Weighed(AllocateSlabs);
        Throw(30, () => new Refusal<int>("secret one"));
        Throw(12, () => new TimeoutException($"secret {HostileName}"));
        Contend();
        RunHostile();
        GC.Collect(1);
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        GC.Collect();
        for (int generation = 0; generation < 3; generation++)
        {
            account[$"collections_{generation}"] = GC.CollectionCount(generation);
        }
        account["pause_ns"] = GC.GetTotalPauseDuration().TotalNanoseconds;
        account["heap_bytes"] = GC.GetGCMemoryInfo().HeapSizeBytes;
        account["methods"] = JitInfo.GetCompiledMethodCount();
    }

    static double Timed(Action work)
    {
        long start = Stopwatch.GetTimestamp();
        work();
        return Stopwatch.GetElapsedTime(start).TotalNanoseconds;
    }

    static double Weighed(Action work)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        work();
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    [MethodImpl(Work.Stable)]
    static void Sleep()
    {
        Thread.Sleep(400);
        Work.Sink++;
    }

    [MethodImpl(Work.Stable)]
    static void Spin() => Work.Sink += Work.SpinFor(300);

    [MethodImpl(Work.Stable)]
    static void AllocateCrumbs()
    {
        for (int count = 0; count < 200 * Mebibyte / 24; count++)
        {
            kept = new Crumb();
        }
    }

    [MethodImpl(Work.Stable)]
    static void AllocateSlabs()
    {
        for (int count = 0; count < 1000; count++)
        {
            kept = new float[50_000];
        }
    }

    [MethodImpl(Work.Stable)]
    static void Throw(int times, Func<Exception> make)
    {
        for (int count = 0; count < times; count++)
        {
            try
            {
                throw make();
            }
            catch (Exception error)
            {
                kept = error;
            }
        }
    }

    void Contend()
    {
        object gate = new();
        var waiter = new Thread(() => account["wait_ns"] = Timed(() => Enter(gate)));
        lock (gate)
        {
            long before = Monitor.LockContentionCount;
            waiter.Start();
            while (Monitor.LockContentionCount == before)
            {
                Thread.Sleep(5);
            }
            account["held_ns"] = Timed(() => Thread.Sleep(150));
        }
        waiter.Join();
    }

    [MethodImpl(Work.Stable)]
    static void Enter(object gate)
    {
        lock (gate)
        {
            kept = gate;
        }
    }

    static void RunHostile()
    {
        var method = new DynamicMethod(HostileName, typeof(int), []);
        ILGenerator code = method.GetILGenerator();
        MethodInfo sleep = typeof(Thread).GetMethod("Sleep", [typeof(int)])!;
        code.Emit(OpCodes.Ldc_I4, 100);
        code.Emit(OpCodes.Call, sleep);
        code.Emit(OpCodes.Ldc_I4_0);
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Func<int>>()();
    }
}
