// Managed code waits for ever on a stack that native/coroutine.c has made.
namespace Workloads;

sealed unsafe class Coroutine : Scenario
{
    static readonly ManualResetEventSlim Arrived = new();

    public override void Start(string[] arguments)
    {
        var run = (delegate* unmanaged<delegate* unmanaged<void>, void>)NativeLibrary.GetExport(
            NativeLibrary.Load(arguments[0]), "coroutine_run");
        Spawn("coroutine", () => run(&Wait));
        Arrived.Wait();
    }

    [UnmanagedCallersOnly]
    static void Wait()
    {
        Arrived.Set();
        Thread.Sleep(Timeout.Infinite);
    }
}
