// For each report, gives the nanoseconds of a call into C, which raises two callbacks if a profiler
// wants them; or with the argument "mix", of a round of allocation with some exceptions.
using System.Diagnostics;

namespace Workloads;

sealed class Crossings : Scenario
{
    bool mixes;

    public override void Start(string[] arguments) => mixes = arguments.Contains("mix");

    // The best of many short turns, some of which the scheduler leaves alone.
    public override object Report() =>
        mixes ? Time(Mix, 200_000) : Enumerable.Range(0, 50).Min(_ => Time(Call, 1000));

    static double Time(Action<int> work, int rounds)
    {
        long start = Stopwatch.GetTimestamp();
        work(rounds);
        return Stopwatch.GetElapsedTime(start).TotalNanoseconds / rounds;
    }

    [MethodImpl(Work.Stable)]
    static void Call(int rounds)
    {
        for (int count = 0; count < rounds; count++)
        {
            abs(count);
        }
    }

    [MethodImpl(Work.Stable)]
    static void Mix(int rounds)
    {
        for (int count = 0; count < rounds; count++)
        {
            try
            {
                GC.KeepAlive(count % 500 == 0 ? throw new FormatException() : new byte[count % 2000]);
            }
            catch (FormatException)
            {
            }
        }
    }

    [DllImport("libc")]
    static extern int abs(int value);
}
