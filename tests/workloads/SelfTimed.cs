// A scenario that knows the true answer: how much CPU each of its phases has used.
using System.Collections.Concurrent;

namespace Workloads;

abstract class SelfTimed : Scenario
{
    readonly ConcurrentDictionary<string, StrongBox<long>> phases = new();

    /// <summary>Nanoseconds of thread CPU time, by the frame name of each phase.</summary>
    public override object Report() =>
        phases.ToDictionary(phase => phase.Key, phase => Volatile.Read(ref phase.Value.Value));

    /// <summary>Wraps a method of this class so that its calls are timed.</summary>
    protected Action Timed(Action phase)
    {
        StrongBox<long> used = phases[$"{GetType().FullName}.{phase.Method.Name}"] = new();
        return () =>
        {
            long start = Work.ThreadCpuNanoseconds();
            phase();
            Interlocked.Add(ref used.Value, Work.ThreadCpuNanoseconds() - start);
        };
    }

    /// <summary>Runs the phases on one thread for ever, in random order.</summary>
    protected void Cycle(params Action[] methods)
    {
        Action[] timed = methods.Select(Timed).ToArray();
        Repeat("phases", () => timed[Random.Shared.Next(timed.Length)]());
    }
}
