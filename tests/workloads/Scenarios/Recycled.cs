// Emits methods that each throw their own name, and frees them, so that their addresses are reused.
// The argument is how often each one throws.
using System.Reflection.Emit;

namespace Workloads;

sealed class Recycled : Scenario
{
    public override void Start(string[] arguments)
    {
        int times = arguments.Length > 0 ? int.Parse(arguments[0]) : 1;
        // The runtime gives up a code heap that falls empty, and maps the next one elsewhere.
        Action anchor = Run("Anchor", 1);
        for (int index = 0; index < 40; index++)
        {
            RunAndForget($"Thrower{index}", times);
            for (int round = 0; round < 3; round++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        GC.KeepAlive(anchor);
    }

    [MethodImpl(Work.Stable)]
    static void RunAndForget(string name, int times) => Run(name, times);

    [MethodImpl(Work.Stable)]
    static Action Run(string name, int times)
    {
        var method = new DynamicMethod(name, null, []);
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldstr, name);
        code.Emit(OpCodes.Newobj, typeof(Exception).GetConstructor([typeof(string)])!);
        code.Emit(OpCodes.Throw);
        Action thrower = method.CreateDelegate<Action>();
        for (int count = 0; count < times; count++)
        {
            try
            {
                thrower();
            }
            catch (Exception error) when (error.Message == name)
            {
                Work.Sink++;
            }
        }
        return thrower;
    }
}
