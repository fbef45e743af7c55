// Does what is most dangerous to a profiler. Arguments pick activities; the default is all.
using System.Runtime.Loader;

namespace Workloads;

sealed class Storm : Scenario
{
    readonly Dictionary<string, StrongBox<long>> rounds = new();
    readonly byte[] image = File.ReadAllBytes(typeof(Storm).Assembly.Location);

    public override void Start(string[] arguments)
    {
        // The pauses leave CPU for dnprof on a two-core machine.
        (Action Step, int PauseMilliseconds)[] activities =
        [
            (NullReferences, 0), (Collections, 20), (Threads, 2), (DynamicMethods, 2), (Unloads, 5),
        ];
        foreach ((Action step, int pause) in activities)
        {
            string name = step.Method.Name;
            if (arguments.Length > 0 && !arguments.Contains(name))
            {
                continue;
            }
            StrongBox<long> done = rounds[name] = new();
            Repeat(name, () =>
            {
                step();
                done.Value++;
                Thread.Sleep(pause);
            });
        }
    }

    public override object Report() =>
        rounds.ToDictionary(pair => pair.Key, pair => pair.Value.Value);

    [MethodImpl(Work.Stable)]
    static int Dereference(StrongBox<int>? box) => box!.Value;

    [MethodImpl(Work.Stable)]
    void NullReferences()
    {
        for (int count = 0; count < 100; count++)
        {
            try
            {
                Dereference(null);
                Environment.FailFast("a null dereference did not throw");
            }
            catch (NullReferenceException)
            {
            }
        }
    }

    void Collections() =>
        GC.Collect(Random.Shared.Next(3), GCCollectionMode.Forced, Random.Shared.Next(2) == 0);

    void Threads()
    {
        var thread = new Thread(() => Work.Sink += Work.Spin(Work.Jitter(200_000)));
        thread.Start();
        thread.Join();
    }

    void DynamicMethods() => Work.Sink += Emitted.Dynamic("Transient")(Work.Jitter(200_000));

    void Unloads()
    {
        var context = new AssemblyLoadContext("plug-in", isCollectible: true);
        Type work = context.LoadFromStream(new MemoryStream(image)).GetType("Workloads.Work")!;
        work.GetMethod(nameof(Work.Spin))!.Invoke(null, [(long)Work.Jitter(500_000)]);
        context.Unload();
    }
}
