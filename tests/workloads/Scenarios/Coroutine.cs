// Managed code waits for ever on a stack that native/coroutine.c has made.
namespace Workloads;

sealed unsafe class Coroutine : Scenario
{
    static readonly ManualResetEventSlim Arrived = new();

    public override void Start(string[] arguments)
    {
        nint run = NativeLibrary.GetExport(NativeLibrary.Load(arguments[0]), "coroutine_run");
        Spawn("coroutine", () => ((delegate* unmanaged<delegate* unmanaged<void>, void>)run)(&Wait));
        Arrived.Wait();
    }

    [UnmanagedCallersOnly]
    static void Wait()
    {
        Arrived.Set();
        Thread.Sleep(Timeout.Infinite);
    }
}
