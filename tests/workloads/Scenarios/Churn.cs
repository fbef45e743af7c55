// Allocates on four threads, runs background GCs, loads and unloads assemblies and starts processes,
// beside a ring of objects whose count never changes.
using System.Diagnostics;
using System.Runtime.Loader;

namespace Workloads;

sealed class Churn : Scenario
{
    const int RingLength = 50_000;

    static readonly Bead Ring = MakeRing();
    static readonly int Beads = RingLength;
    static readonly byte[] Ballast = new byte[8 << 20]; // a small heap gets no background GC
    static long allocations, unloads, processes;

    readonly byte[] image = File.ReadAllBytes(typeof(Churn).Assembly.Location);

    public override void Start(string[] arguments)
    {
        GC.KeepAlive((Ring, Ballast));
        for (int count = 0; count < 4; count++)
        {
            var kept = new object[2000];
            Repeat("allocator", () => Allocate(kept));
        }
        Repeat("collector", () =>
        {
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            Thread.Sleep(30);
        });
        Repeat("loader", LoadAndUnload);
        Repeat("starter", StartProcess);
    }

    public override object Report() => new
    {
        allocations,
        unloads,
        processes,
        background = GC.GetGCMemoryInfo(GCKind.Background).Index,
    };

    static Bead MakeRing()
    {
        var first = new Bead();
        Bead last = first;
        for (int count = 1; count < RingLength; count++)
        {
            last = last.Next = new Bead();
        }
        return last.Next = first;
    }

    static void Allocate(object[] kept)
    {
        for (int count = 0; count < 5000; count++)
        {
            int size = count == 0 ? 100_000 : count % 200;
            kept[Random.Shared.Next(kept.Length)] =
                count % 2 == 0 ? new byte[size] : new List<object>([kept]);
        }
        Interlocked.Increment(ref allocations);
        Thread.Sleep(2);
    }

    void LoadAndUnload()
    {
        var context = new AssemblyLoadContext("plug-in", isCollectible: true);
        Type type =
            context.LoadFromStream(new MemoryStream(image)).GetType(typeof(Guest).FullName!)!;
        object?[] guests = [.. Enumerable.Range(0, 100).Select(_ => Activator.CreateInstance(type))];
        Thread.Sleep(10);
        GC.KeepAlive(guests);
        context.Unload();
        unloads++;
    }

    static void StartProcess()
    {
        using Process child = Process.Start("/bin/sh", ["-c", $"exit {Beads % 7}"]);
        child.WaitForExit();
        if (child.ExitCode != Beads % 7)
        {
            Environment.FailFast("a child's status was lost");
        }
        processes++;
        Thread.Sleep(20);
    }

    sealed class Bead
    {
        public Bead? Next;
    }

    sealed class Guest
    {
        public static readonly List<string> Shared = ["kept by a collectible type"];
        public readonly object Own = Shared;
    }
}
