// Code that is made, run and unloaded so fast that its addresses are used again and again. Each
// piece has the name of the method that it calls, so a stale name shows.
using System.Reflection;
using System.Reflection.Emit;

namespace Workloads;

sealed class Reused : Scenario
{
    public override void Start(string[] arguments) => Repeat("reuse", () =>
    {
        Run(arguments[0] == "modules", Random.Shared.Next(2) == 0 ? "Red" : "Blue");
        GC.Collect();
        GC.WaitForPendingFinalizers();
    });

    [MethodImpl(Work.Stable)]
    static void Run(bool inModule, string colour)
    {
        MethodInfo method;
        if (inModule)
        {
            TypeBuilder type = AssemblyBuilder
                .DefineDynamicAssembly(new("Made"), AssemblyBuilderAccess.RunAndCollect)
                .DefineDynamicModule("Made").DefineType("Made", TypeAttributes.Public);
            const MethodAttributes kind = MethodAttributes.Public | MethodAttributes.Static;
            Write(type.DefineMethod(colour, kind, typeof(ulong), []).GetILGenerator(), colour);
            method = type.CreateType().GetMethod(colour)!;
        }
        else
        {
            var dynamic = new DynamicMethod($"Made.{colour}", typeof(ulong), []);
            Write(dynamic.GetILGenerator(), colour);
            method = dynamic;
        }
        Work.Sink += method.CreateDelegate<Func<ulong>>()();
    }

    static void Write(ILGenerator code, string colour)
    {
        code.Emit(OpCodes.Call, typeof(Colours).GetMethod(colour)!);
        code.Emit(OpCodes.Not);
        code.Emit(OpCodes.Ret);
    }
}

public static class Colours
{
    [MethodImpl(Work.Stable)]
    public static ulong Red() => Work.Mix(Work.Jitter(8_000_000));

    [MethodImpl(Work.Stable)]
    public static ulong Blue() => Work.Mix(Work.Jitter(8_000_000));
}
