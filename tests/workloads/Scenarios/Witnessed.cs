// For each report, does once all that a plug-in can hear of, and tells what it should have heard.
// With "storm" it throws on four threads instead; with "background" it runs background GCs.
using System.Diagnostics;
using System.Runtime.Loader;

namespace Workloads;

sealed unsafe class Witnessed : Scenario
{
    readonly ConditionalWeakTable<Alarm, Leaf> table = new();
    object[]? ballast;
    bool takesTurns;
    long thrown;
    Alarm? kept;

    public override void Start(string[] arguments)
    {
        takesTurns = arguments.Length == 0;
        for (int count = 0; count < 4 && arguments.Contains("storm"); count++)
        {
            Repeat("thrower", () => Catch(new Alarm()));
        }
        if (arguments.Contains("background"))
        {
            ballast = [.. Enumerable.Range(0, 300_000).Select(_ => new Leaf())];
            Repeat("collector", () =>
            {
                GC.Collect(2, GCCollectionMode.Forced, blocking: false);
                Thread.Sleep(50);
            });
        }
    }

    public override object Report()
    {
        if (!takesTurns)
        {
            long background = GC.GetGCMemoryInfo(GCKind.Background).Index;
            return new { thrown, background, collections = GC.CollectionCount(2) };
        }
        object? facts = null;
        var thread = new Thread(() => facts = TakeTurn()) { Name = "witnessed" };
        thread.Start();
        thread.Join();
        Collect();
        return new { turn = facts, address = AddressOf(kept!), collections = GC.CollectionCount(0) };
    }

    object TakeTurn()
    {
        Collect();
        Litter();
        Catch(kept = new Alarm());
        long born = AddressOf(kept);
        table.Add(kept, new Leaf());
        GCHandle handle = GCHandle.Alloc(kept);
        long handleId = GCHandle.ToIntPtr(handle);
        GC.KeepAlive(new Leaf[20_000]);
        ((delegate* unmanaged<void>)&CalledFromC)();
        WeakReference context = Visit(out string caller);
        RunDynamic();
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: false);
        for (int count = 0; count < 3 || (context.IsAlive && count < 100); count++)
        {
            Collect();
        }
        handle.Free();
        double rune = System.Text.Rune.GetNumericValue(new System.Text.Rune('7'));
        return new
        {
            tid = gettid(), born, handle = handleId, caller, rune, answer = Answer(),
            hooked = HookedOuter(1.5, 3),
        };
    }

    static void Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    static long AddressOf(object value) => Unsafe.As<object, long>(ref value);

    [MethodImpl(Work.Stable)]
    static void Litter() => GC.KeepAlive(new object[] { new Doomed(), new byte[4000] });

    [MethodImpl(Work.Stable)]
    static void RunDynamic() => Emitted.Dynamic("Fleeting")(1);

    [MethodImpl(Work.Stable)]
    static void Throw(Alarm alarm) => throw alarm;

    [MethodImpl(Work.Stable)]
    void Finally(Alarm alarm)
    {
        try
        {
            Throw(alarm);
        }
        finally
        {
            Interlocked.Increment(ref thrown);
        }
    }

    [MethodImpl(Work.Stable)]
    void Catch(Alarm alarm)
    {
        try
        {
            Finally(alarm);
        }
        catch (Alarm caught) when (caught.Payload != null)
        {
        }
    }

    [MethodImpl(Work.Stable)]
    static WeakReference Visit(out string caller)
    {
        string path = typeof(Witnessed).Assembly.Location;
        var context = new AssemblyLoadContext("visitor", isCollectible: true);
        using FileStream image = File.OpenRead(path);
        using FileStream symbols = File.OpenRead(Path.ChangeExtension(path, "pdb"));
        Type guest = context.LoadFromStream(image, symbols).GetType("Workloads.Witnessed+Guest")!;
        caller = (string)guest.GetMethod("Outer")!.Invoke(null, null)!;
        context.Unload();
        return new WeakReference(context, trackResurrection: true);
    }

    [MethodImpl(Work.Stable)]
    static int Answer() => 41;

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static double HookedOuter(double value, int times) => HookedLoop(value + 1, times);

    [MethodImpl(Work.Stable)]
    static double HookedLoop(double value, int times)
    {
        for (int count = 0; count < times; count++)
        {
            value = HookedLeaf(value);
        }
        return value;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static double HookedLeaf(double value) => value * 2;

    [UnmanagedCallersOnly]
    static void CalledFromC() => Work.Sink++;

    [DllImport("libc")]
    static extern int gettid();

    sealed class Leaf;

    sealed class Alarm() : Exception("süß")
    {
        public readonly Leaf Payload = new();
    }

    sealed class Doomed
    {
        ~Doomed() => Work.Sink++;
    }

    // Tells whether Inner was inlined: its frame is then missing.
    static class Guest
    {
        [MethodImpl(Work.Stable)]
        public static string Outer() => Inner().Trim();

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        static string Inner() => NameCaller().ToLowerInvariant();

        [MethodImpl(Work.Stable)]
        static string NameCaller() => new StackFrame(1).GetMethod()!.Name + " ";
    }
}
