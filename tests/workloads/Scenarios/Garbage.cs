// Allocates objects that live long enough to give the collector work.
namespace Workloads;

sealed class Garbage : Scenario
{
    readonly object[] survivors = new object[500_000];

    public override void Start(string[] arguments) => Repeat("allocate", Allocate);

    [MethodImpl(Work.Stable)]
    void Allocate() => survivors[Random.Shared.Next(survivors.Length)] = new object[8];
}
