// Begins a GC while the thread that starts or stops a session is in its last managed code.
using System.Diagnostics.Tracing;

namespace Workloads;

sealed class CollectsAtSessions : Scenario
{
    volatile bool isWanted;
    volatile bool hasBegun;
    volatile int spins;
    int collections;

    public override void Start(string[] arguments)
    {
        EventSource.GetSources().Single(source => source.Name == "Microsoft-Windows-DotNETRuntime")
            .EventCommandExecuted += (_, _) => AwaitCollection();
        Repeat("collector", () =>
        {
            if (isWanted)
            {
                (isWanted, hasBegun) = (false, true);
                GC.Collect(0);
                collections++;
            }
        });
    }

    // It calls nothing, so that only a signal can stop it.
    void AwaitCollection()
    {
        (hasBegun, isWanted) = (false, true);
        while (!hasBegun)
        {
        }
        for (spins = 0; spins < 5_000_000; spins++)
        {
        }
    }

    public override object Report() => new { collections };
}
