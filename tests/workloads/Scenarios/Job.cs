// Works on the main thread, runs the command given after the exit status, if any, and exits.
using System.Diagnostics;

namespace Workloads;

sealed class Job : Scenario
{
    public override void Start(string[] arguments)
    {
        Work.Sink += Work.SpinFor(milliseconds: 300);
        if (arguments.Length > 1)
        {
            Process.Start(arguments[1], arguments[2..]).WaitForExit();
        }
        Console.WriteLine("job done");
        Environment.Exit(int.Parse(arguments[0]));
    }
}
