// A fixed job of three stages, each given its milliseconds of CPU time; then it exits. A busy
// machine stretches the run, but not the time that the stages use.
namespace Workloads;

sealed class Stages : Scenario
{
    public override void Start(string[] arguments)
    {
        Parse(int.Parse(arguments[0]));
        Render(int.Parse(arguments[1]));
        Store(int.Parse(arguments[2]));
        Environment.Exit(0);
    }

    [MethodImpl(Work.Stable)]
    static void Parse(int milliseconds) => Burn(milliseconds);

    [MethodImpl(Work.Stable)]
    static void Render(int milliseconds) => Burn(milliseconds);

    [MethodImpl(Work.Stable)]
    static void Store(int milliseconds) => Burn(milliseconds);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Burn(int milliseconds)
    {
        long end = Work.ThreadCpuNanoseconds() + milliseconds * 1_000_000L;
        while (Work.ThreadCpuNanoseconds() < end)
        {
            Work.Sink += Work.Mix(100_000);
        }
    }
}
