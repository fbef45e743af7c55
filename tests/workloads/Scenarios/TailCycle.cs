// Each question starts an all but endless cycle of tail calls, and collects while that runs.
namespace Workloads;

sealed class TailCycle : Scenario
{
    readonly Func<int, int> even = HandWritten.Load("Lasting", collectible: false)[0];

    public override void Start(string[] arguments)
    {
    }

    public override object Report()
    {
        var cycle = new Thread(() => even(-1)) { IsBackground = true };
        cycle.Start();
        for (int count = 0; count < 10; count++)
        {
            Thread.Sleep(10);
            GC.Collect();
        }
        return cycle.IsAlive;
    }
}
