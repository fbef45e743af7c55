// Each question answers with the method whose frame Callee runs in: Caller, while it is inlined.
using System.Diagnostics;

namespace Workloads;

sealed class Reverted : Scenario
{
    public override void Start(string[] arguments)
    {
    }

    public override object Report() => Caller();

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static string Caller() => Callee().GetMethod()!.Name;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static StackFrame Callee() => new();
}
