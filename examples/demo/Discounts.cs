// Compiles a pricing rule afresh for each request, as a rules engine with no cache does.
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Shop;

static class Discounts
{
    static long rules;

    public static string Apply()
    {
        long number = Interlocked.Increment(ref rules);
        var rule = new DynamicMethod($"Rule{number}", typeof(long), [], typeof(Discounts));
        ILGenerator code = rule.GetILGenerator();
        code.Emit(OpCodes.Ldc_I8, number);
        code.Emit(OpCodes.Call, ((Func<long, long>)Price).Method);
        code.Emit(OpCodes.Neg);
        code.Emit(OpCodes.Ret);
        return $"{rule.CreateDelegate<Func<long>>()()}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Price(long seed)
    {
        for (int round = 0; round < 200_000; round++)
        {
            seed = (seed ^ (seed >> 29)) * 31 + 1;
        }
        return seed % 100;
    }
}
