// Among many sleeping threads, some that wake seldom, only to move to another wait for a while.
using System.Diagnostics;

namespace Workloads;

sealed class Stirring : Scenario
{
    long stirred;

    public override void Start(string[] arguments)
    {
        Busy.StartSleepers(int.Parse(arguments[0]));
        foreach (int index in Enumerable.Range(0, 4))
        {
            Repeat("stirring", () =>
            {
                Thread.Sleep(1_200 + 90 * index);
                Stir();
            });
        }
    }

    public override object Report() => new { stirred_ns = Volatile.Read(ref stirred) };

    [MethodImpl(Work.Stable)]
    void Stir()
    {
        long start = Stopwatch.GetTimestamp();
        Thread.Sleep(100);
        Interlocked.Add(ref stirred, Stopwatch.GetTimestamp() - start);
    }
}
