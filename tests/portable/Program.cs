// Gives every verb something to find. Unlike the workloads it runs on .NET 6 and later, and can be
// published as one file or with NativeAOT.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Portable;

sealed class Parcel
{
    public readonly byte[] Contents = new byte[20_000];
}

static class Program
{
    static readonly List<Parcel> Kept = new();
    static readonly object Gate = new();
    static int Answer;
    [ThreadStatic] static int PerThread;
    static long rounds;
    static volatile bool isWorking;
    static object? latest;
    static long[][]? hoard;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work()
    {
        for (int index = 0; index < 200_000; index++)
        {
            latest = index % 10_000 == 0 ? Guid.NewGuid() : latest;
            latest = index % 20_000 == 0 ? new byte[20_000] : latest;
        }
        try
        {
            throw new InvalidTimeZoneException();
        }
        catch (InvalidTimeZoneException)
        {
            Interlocked.Increment(ref rounds);
        }
    }

    static void KeepWorking()
    {
        PerThread = 7;
        while (true)
        {
            Work();
            Thread.Sleep(isWorking ? 0 : 10);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void AwaitGate()
    {
        lock (Gate)
        {
            Answer = 0;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hoard() => hoard = Enumerable.Range(0, 40)
        .Select([MethodImpl(MethodImplOptions.NoInlining)] (_) => new long[50_000]).ToArray();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Contend()
    {
        object turn = new();
        long before = Monitor.LockContentionCount;
        var rival = new Thread(() => { lock (turn) { } });
        lock (turn)
        {
            rival.Start();
            SpinWait.SpinUntil(() => Monitor.LockContentionCount > before);
            Thread.Sleep(20);
        }
        rival.Join();
    }

    // Answers each line of input with its count of rounds; after "work" it no longer rests between
    // them. With arguments it does a little work, runs them as a command, and returns 7.
    static int Main(string[] arguments)
    {
        Answer = 42;
        while (Kept.Count < 123)
        {
            Kept.Add(new Parcel());
        }
        if (arguments.Length > 0)
        {
            return RunCommand(arguments);
        }
        // Tests compare its address at two moments. .NET 6 pins only what is blittable.
        if (Environment.Version.Major > 6)
        {
            GCHandle.Alloc(Gate, GCHandleType.Pinned);
        }
        Monitor.Enter(Gate);
        new Thread(KeepWorking) { Name = "worker", IsBackground = true }.Start();
        new Thread(AwaitGate) { Name = "waiter", IsBackground = true }.Start();
        SpinWait.SpinUntil(() => Volatile.Read(ref rounds) > 0 && Monitor.LockContentionCount > 0);
        Console.WriteLine("ready");
        while (Console.ReadLine() is string line)
        {
            isWorking = line == "work";
            if (isWorking)
            {
                Hoard();
                GC.Collect();
                Contend();
            }
            Console.WriteLine(Volatile.Read(ref rounds));
        }
        return 0;
    }

    static int RunCommand(string[] arguments)
    {
        using Process self = Process.GetCurrentProcess();
        TimeSpan goal = self.TotalProcessorTime + TimeSpan.FromMilliseconds(200);
        for (; self.TotalProcessorTime < goal; self.Refresh())
        {
            Work();
        }
        using Process child = Process.Start(arguments[0], arguments[1..]);
        child.WaitForExit();
        return 7;
    }
}
