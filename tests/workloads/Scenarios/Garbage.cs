// Allocates objects that live long enough to give the collector work.
namespace Workloads;

sealed class Garbage : Scenario
{
    readonly object[] survivors = new object[100_000];

    public override void Start(string[] arguments) => Repeat("allocate", Allocate);

    [MethodImpl(Work.Stable)]
    void Allocate()
    {
        for (int count = Work.Jitter(100_000); count > 0; count--)
        {
            survivors[Random.Shared.Next(survivors.Length)] = new object[8];
        }
        // Left alone, the collector works to a budget that depends on the machine's caches.
        GC.Collect();
        Thread.Sleep(Work.Jitter(4));
    }
}
