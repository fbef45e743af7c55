// Each question answers with the nanoseconds that a call of Traced and of its twin take. With the
// argument "once" it prints one answer and exits.
using System.Diagnostics;

namespace Workloads;

sealed class CallCost : Scenario
{
    // Most rounds are too short to be preempted.
    const int Calls = 2_000;
    const int Rounds = 501;

    public override void Start(string[] arguments)
    {
        if (arguments.Contains("once"))
        {
            Console.WriteLine(System.Text.Json.JsonSerializer.Serialize(Report()));
            Environment.Exit(0);
        }
    }

    public override unsafe object Report() =>
        new { traced = Median(&Traced), plain = Median(&Plain) };

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static int Traced(int x) => x + 1;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static int Plain(int x) => x + 1;

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static unsafe double Median(delegate*<int, int> method)
    {
        var times = new double[Rounds];
        for (int round = 0; round < Rounds; round++)
        {
            long start = Stopwatch.GetTimestamp();
            for (int i = 0; i < Calls; i = method(i))
            {
            }
            times[round] = Stopwatch.GetElapsedTime(start).TotalNanoseconds / Calls;
        }
        Array.Sort(times);
        return times[Rounds / 2];
    }
}
