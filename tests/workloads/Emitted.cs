// Methods made at run time, each of which burns CPU in a callee.
using System.Reflection;
using System.Reflection.Emit;

namespace Workloads;

public static class Emitted
{
    const int MethodsPerType = 100;

    public static Func<long, ulong> Dynamic(string name)
    {
        var method = new DynamicMethod(name, typeof(ulong), [typeof(long)]);
        WriteBody(method.GetILGenerator());
        return method.CreateDelegate<Func<long, ulong>>();
    }

    /// <summary>Defines and compiles the methods Generated.TypeN.MethodN.</summary>
    public static IEnumerable<Func<long, ulong>> Compile(int count) =>
        Enumerable.Range(0, count / MethodsPerType).Chunk(20).AsParallel().SelectMany(CompileTypes);

    /// <summary>What emitted code calls: unlike Work, it is public.</summary>
    [MethodImpl(Work.Stable)]
    public static ulong Spin(long rounds) => Work.Mix(rounds);

    // Emitting slows down as a module grows, hence many modules.
    static IEnumerable<Func<long, ulong>> CompileTypes(int[] numbers)
    {
        ModuleBuilder module = AssemblyBuilder
            .DefineDynamicAssembly(new($"Generated{numbers[0]}"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Generated");
        foreach (int number in numbers)
        {
            TypeBuilder type = module.DefineType($"Generated.Type{number}", TypeAttributes.Public);
            for (int index = 0; index < MethodsPerType; index++)
            {
                const MethodAttributes kind = MethodAttributes.Public | MethodAttributes.Static;
                WriteBody(type.DefineMethod($"Method{index}", kind, typeof(ulong), [typeof(long)])
                    .GetILGenerator());
            }
            foreach (MethodInfo method in type.CreateType().GetMethods().Where(m => m.IsStatic))
            {
                var compiled = method.CreateDelegate<Func<long, ulong>>();
                compiled(0);
                yield return compiled;
            }
        }
    }

    static void WriteBody(ILGenerator code)
    {
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Call, typeof(Emitted).GetMethod(nameof(Spin))!);
        code.Emit(OpCodes.Not);
        code.Emit(OpCodes.Ret);
    }
}
