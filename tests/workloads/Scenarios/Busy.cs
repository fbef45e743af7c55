// One thread that computes and counts its operations, beside any number of sleeping ones.
using System.Diagnostics;

namespace Workloads;

sealed class Busy : Scenario
{
    long operations;

    public override void Start(string[] arguments)
    {
        StartSleepers(arguments.Length > 0 ? int.Parse(arguments[0]) : 0);
        Repeat("busy", Operate);
    }

    public override object Report() => new
    {
        operations = Volatile.Read(ref operations),
        wall_ns = Stopwatch.GetTimestamp(),
        cpu_ns = Work.ProcessCpuNanoseconds(),
    };

    public static void StartSleepers(int count)
    {
        for (int index = 0; index < count; index++)
        {
            Spawn("sleeper", Sleeper);
        }
    }

    [MethodImpl(Work.Stable)]
    static void Sleeper()
    {
        Thread.Sleep(Timeout.Infinite);
        Work.Sink++;
    }

    [MethodImpl(Work.Stable)]
    void Operate()
    {
        Work.Sink += Work.Spin(10_000);
        operations++;
    }
}
