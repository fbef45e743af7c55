// Runs code that is soon gone: dynamic methods and collectible types whose long names never recur,
// on threads that end, while assemblies load and unload. That begins with the first question. A
// thread waits in one place throughout.
using System.Reflection;
using System.Reflection.Emit;

namespace Workloads;

sealed class Fleeting : Scenario
{
    const int MethodsPerRound = 50;

    static readonly string Padding = new('x', 900);
    static long methods;

    bool hasBegun;

    public override void Start(string[] arguments)
    {
        var sleeper = new Thread(SleepForEver) { Name = "sleeper", IsBackground = true };
        sleeper.Start();
        SpinWait.SpinUntil(() => sleeper.ThreadState.HasFlag(ThreadState.WaitSleepJoin));
    }

    public override object Report()
    {
        if (!hasBegun)
        {
            hasBegun = true;
            Repeat("starter", RunRound);
        }
        return new { methods };
    }

    static void RunRound()
    {
        var thread = new Thread(Round) { Name = $"round {methods}", IsBackground = true };
        thread.Start();
        thread.Join();
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    // Each throw is a sample, whatever the clock does.
    public static void Throw() => throw new PlantedException();

    [MethodImpl(Work.Stable)]
    static void SleepForEver() => Thread.Sleep(Timeout.Infinite);

    static void Round()
    {
        var kept = new List<Action>();
        for (int count = 0; count < MethodsPerRound; count++)
        {
            var method = new DynamicMethod($"Fleeting{methods}_{Padding}", null, null, true);
            ILGenerator code = method.GetILGenerator();
            code.Emit(OpCodes.Call, typeof(Fleeting).GetMethod(nameof(Throw))!);
            code.Emit(OpCodes.Nop);
            code.Emit(OpCodes.Ldnull);
            code.Emit(OpCodes.Throw);
            kept.Add(method.CreateDelegate<Action>());
            Catch(kept[^1]);
            methods++;
        }
        TypeBuilder type = AssemblyBuilder
            .DefineDynamicAssembly(new($"Fleeting{methods}"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Fleeting")
            .DefineType($"Fleeting{methods}Exception", TypeAttributes.Public, typeof(Exception));
        Catch(() => throw (Exception)Activator.CreateInstance(type.CreateType())!);
        Thread.Sleep(40); // code is named a moment after it has run
        GC.KeepAlive(kept);
    }

    static void Catch(Action action)
    {
        try
        {
            action();
        }
        catch (Exception)
        {
        }
    }
}
