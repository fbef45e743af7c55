// For each report, times calls into C, which raise two callbacks each if a profiler wants them, and
// a mix of allocation and exceptions.
using System.Diagnostics;

namespace Workloads;

sealed class Crossings : Scenario
{
    const int Rounds = 200_000;

    public override void Start(string[] arguments)
    {
    }

    public override object Report() => new { call_ns = Time(Call), mix_ns = Time(Mix) };

    static double Time(Action work)
    {
        long start = Stopwatch.GetTimestamp();
        work();
        return Stopwatch.GetElapsedTime(start).TotalNanoseconds / Rounds;
    }

    [MethodImpl(Work.Stable)]
    static void Call()
    {
        for (int count = 0; count < Rounds; count++)
        {
            abs(count);
        }
    }

    [MethodImpl(Work.Stable)]
    static void Mix()
    {
        for (int count = 0; count < Rounds; count++)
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
