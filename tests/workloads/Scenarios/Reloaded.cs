// Answers as Reverted does, from a second copy of this assembly that the first question loads.
using System.Reflection;
using System.Runtime.Loader;

namespace Workloads;

sealed class Reloaded : Scenario
{
    Assembly? copy;

    public override void Start(string[] arguments)
    {
    }

    public override object Report()
    {
        copy ??= new AssemblyLoadContext("copy").LoadFromAssemblyPath(GetType().Assembly.Location);
        return copy.GetType("Workloads.Reverted")!
            .GetMethod("Caller", BindingFlags.NonPublic | BindingFlags.Static)!.Invoke(null, null)!;
    }
}
